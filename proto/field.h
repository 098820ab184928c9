/* Reads and checks the fields of a packed message without unpacking it. */
#ifndef PROTO_FIELD_H
#define PROTO_FIELD_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "base/error.h"

/* Bytes that are still to be read. */
struct cursor {
    const uint8_t *at, *end;
};

static inline bool field_take_varint(struct cursor *cursor, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Returns false if the next field is malformed. A varint's payload is given as empty. */
static inline bool field_take(struct cursor *cursor, uint64_t *tag, struct cursor *payload)
{
    uint64_t size;
    if (!field_take_varint(cursor, tag) || *tag >> 3 == 0)
        return false;
    unsigned type = *tag & 7;
    if (type == PROTOBUF_C_WIRE_TYPE_64BIT || type == PROTOBUF_C_WIRE_TYPE_32BIT)
        size = type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
    else if ((type != PROTOBUF_C_WIRE_TYPE_VARINT &&
              type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) ||
             !field_take_varint(cursor, &size))
        return false;
    if (type == PROTOBUF_C_WIRE_TYPE_VARINT)
        size = 0;
    if (size > (uint64_t)(cursor->end - cursor->at))
        return false;
    *payload = (struct cursor){cursor->at, cursor->at + size};
    cursor->at = payload->end;
    return true;
}

/* These count the items of the repeated field with this number. */
size_t field_count_messages(struct cursor bytes, uint64_t number);
size_t field_count_varints(struct cursor bytes, uint64_t number);

typedef int message_check(const ProtobufCMessageDescriptor *descriptor, struct cursor bytes,
                          struct error *error);

/*
 * Returns -EOPNOTSUPP if protobuf-c would pass over any of these bytes in silence: an unknown
 * field, or the first of two parts for one place, which it does not merge as protobuf prescribes.
 * Either could change what the message means. Returns -EPROTO if they are not fields at all.
 * `check` is NULL, or sees each message before its parts; its -EINVAL gains the path to that one.
 */
int fields_check(const ProtobufCMessageDescriptor *descriptor, struct cursor bytes,
                 message_check *check, struct error *error);

#endif
