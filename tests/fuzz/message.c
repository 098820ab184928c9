#include "tests/fuzz/message.h"

#include <string.h>

#include "proto/fast_codec.h"

#define MAX_LIST 70 /* just over every limit on a rank or on a plan's streams */

static struct {
    _Alignas(16) uint8_t bytes[1 << 20];
    size_t used;
} memory;

void *message_memory(size_t size)
{
    size = (size + 15) / 16 * 16;
    require(size <= sizeof memory.bytes - memory.used);
    memory.used += size;
    return memset(memory.bytes + memory.used - size, 0, size);
}

void *message_new(const ProtobufCMessageDescriptor *descriptor)
{
    void *message = message_memory(descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

void messages_clear(void)
{
    memory.used = 0;
}

void *message_select(void *message, unsigned number)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(((ProtobufCMessage *)message)->descriptor, number);
    require(field && field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF);
    *(uint32_t *)((char *)message + field->quantifier_offset) = number;
    return *(void **)((char *)message + field->offset) = message_new(field->descriptor);
}

static size_t value_size(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

static ProtobufCBinaryData choose_text(struct choices *choices)
{
    size_t size = choose(choices, 8),
           length = choose_rarely(choices, 4) ? 4 * choose(choices, 256) : size;
    uint8_t *text = message_memory(length + 8);
    choose_bytes(choices, text, size);
    for (size_t i = size; size > 0 && i < length; i++)
        text[i] = text[i - size];
    return (ProtobufCBinaryData){length, text};
}

static void value_spoil(const ProtobufCFieldDescriptor *field, void *value, struct choices *choices)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        message_spoil(*(void **)value, choices);
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        *(ProtobufCBinaryData *)value = choose_text(choices);
    else if (field->type == PROTOBUF_C_TYPE_STRING)
        *(char **)value = (char *)choose_text(choices).data;
    else if (value_size(field->type) == sizeof(uint64_t))
        memcpy(value, &(uint64_t){choose_number(choices)}, sizeof(uint64_t));
    else
        *(uint32_t *)value = (uint32_t)choose_number(choices);
}

/* A list that grows repeats its items. */
static void list_spoil(const ProtobufCFieldDescriptor *field, char **items, size_t *count,
                       struct choices *choices)
{
    size_t size = value_size(field->type);
    if (*count > 0 && !choose_rarely(choices, 3)) {
        value_spoil(field, *items + size * (choose(choices, 256) % *count), choices);
        return;
    }
    size_t length = choose(choices, MAX_LIST);
    char *resized = message_memory(length * size);
    for (size_t i = 0; i < length; i++) {
        if (*count > 0)
            memcpy(resized + i * size, *items + i % *count * size, size);
        else if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            ((void **)resized)[i] = message_new(field->descriptor);
    }
    *items = resized;
    *count = length;
}

/* Of a oneof, only the field that is set. NULL for a message without fields. */
static const ProtobufCFieldDescriptor *choose_field(const ProtobufCMessage *message,
                                                    struct choices *choices)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    if (descriptor->n_fields == 0)
        return NULL;
    const ProtobufCFieldDescriptor *field =
        &descriptor->fields[choose(choices, descriptor->n_fields)];
    if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
        return field;
    uint32_t number = *(const uint32_t *)((const char *)message + field->quantifier_offset);
    return protobuf_c_message_descriptor_get_field(descriptor, number);
}

void message_spoil(ProtobufCMessage *message, struct choices *choices)
{
    const ProtobufCFieldDescriptor *field = choose_field(message, choices);
    if (!field)
        return;
    void *value = (char *)message + field->offset;
    void *quantifier = (char *)message + field->quantifier_offset;
    bool is_part = field->type == PROTOBUF_C_TYPE_MESSAGE;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        list_spoil(field, value, quantifier, choices);
    else if (is_part && !*(void **)value)
        *(void **)value = message_new(field->descriptor);
    else if (!is_part || !choose_rarely(choices, 16))
        value_spoil(field, value, choices);
    else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *(uint32_t *)quantifier = 0;
    else
        *(void **)value = NULL;
}

static void packing_compare(const ProtobufCMessage *message, const uint8_t *bytes, size_t size)
{
    uint8_t packed[2 * FAST_CODEC_ROOM];
    require(size <= sizeof packed && protobuf_c_message_get_packed_size(message) == size);
    protobuf_c_message_pack(message, packed);
    require(memcmp(packed, bytes, size) == 0);
}

void fast_codec_check_pack(const ProtobufCMessage *message)
{
    uint8_t bytes[FAST_CODEC_ROOM];
    size_t size = fast_codec_pack(message, bytes);
    if (size == 0)
        return;
    packing_compare(message, bytes, size);
    fast_codec_check_unpack(message->descriptor, bytes, size);
}

/* Two messages are equal if protobuf-c packs them alike. */
void fast_codec_check_unpack(const ProtobufCMessageDescriptor *descriptor, const uint8_t *bytes,
                             size_t size)
{
    union fast_codec_message storage;
    const ProtobufCMessage *quick = fast_codec_unpack(descriptor, bytes, size, &storage);
    if (!quick)
        return;
    ProtobufCMessage *slow = protobuf_c_message_unpack(descriptor, NULL, size, bytes);
    uint8_t packed[2 * FAST_CODEC_ROOM];
    require(slow && protobuf_c_message_get_packed_size(quick) <= sizeof packed);
    packing_compare(slow, packed, protobuf_c_message_pack(quick, packed));
    protobuf_c_message_free_unpacked(slow, NULL);
}
