#include "proto/field.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Returns a bit for the place that a part fills. All members of a oneof have the same bit. No
 * message has 64 fields, or two oneofs. */
static uint64_t field_place(const ProtobufCMessageDescriptor *descriptor,
                            const ProtobufCFieldDescriptor *field)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return 0;
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? 1 : 2ull << (field - descriptor->fields);
}

/* "step 3" for a member of `steps`. A oneof's member is the kind of its message, and not a part. */
static void field_name_in(struct error *error, const ProtobufCFieldDescriptor *field, size_t index)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        error_prefix(error, "%.*s %zu", (int)strlen(field->name) - 1, field->name, index);
    else if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
        error_prefix(error, "%s", field->name);
}

/* The schema has no cycle, so the depth is bounded. No message has two lists of messages. */
int fields_check(const ProtobufCMessageDescriptor *descriptor, struct cursor bytes,
                 message_check *check, struct error *error)
{
    if (check && check(descriptor, bytes, error) < 0)
        return error->code;
    uint64_t tag, filled = 0;
    size_t listed = 0;
    for (struct cursor payload; bytes.at < bytes.end;) {
        if (!field_take(&bytes, &tag, &payload))
            return error_set(error, -EPROTO, "a field of %s is malformed", descriptor->short_name);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, (unsigned)(tag >> 3));
        if (!field)
            return error_set(error, -EOPNOTSUPP, "field %" PRIu64 " of %s is unsupported", tag >> 3,
                             descriptor->short_name);
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        uint64_t place = field_place(descriptor, field);
        if (filled & place)
            return error_set(error, -EOPNOTSUPP,
                             "field %s of %s would replace an earlier one, which is unsupported",
                             field->name, descriptor->short_name);
        filled |= place;
        int status = fields_check(field->descriptor, payload, check, error);
        if (status == -EINVAL)
            field_name_in(error, field, listed);
        if (status < 0)
            return status;
        listed += field->label == PROTOBUF_C_LABEL_REPEATED;
    }
    return 0;
}

size_t field_count_messages(struct cursor bytes, uint64_t number)
{
    size_t count = 0;
    uint64_t tag;
    for (struct cursor payload; field_take(&bytes, &tag, &payload);)
        count += tag >> 3 == number;
    return count;
}

/* Varints come singly or packed in runs. Only the last byte of each has its top bit clear. */
size_t field_count_varints(struct cursor bytes, uint64_t number)
{
    size_t count = 0;
    uint64_t tag;
    for (struct cursor payload; field_take(&bytes, &tag, &payload);) {
        if (tag >> 3 != number)
            continue;
        count += (tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT;
        for (const uint8_t *at = payload.at; at < payload.end; at++)
            count += *at < 0x80;
    }
    return count;
}
