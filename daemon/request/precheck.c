#include "daemon/request/precheck.h"

#include "daemon/check/view.h"
#include "daemon/stream/plan.h"

/* The numbers of the schema's fields. */
enum {
    REQUEST_ID = 1,
    REQUEST_STREAM = 2,
    REQUEST_FLAGS = 3
};
enum {
    VIEW_SHAPE = 4,
    VIEW_STRIDES = 5,
    LAYOUT_SHAPE = 2,
    REDUCE_OUTPUTS = 9
};
enum {
    PLAN_STREAMS = 2,
    PLAN_STEPS = 3
};

static size_t messages_count(struct cursor bytes, uint64_t number)
{
    size_t count = 0;
    uint64_t tag;
    for (struct cursor payload; field_take(&bytes, &tag, &payload);)
        count += tag >> 3 == number;
    return count;
}

/* They come singly, or packed in runs. Only the last byte of each has its top bit clear. */
static size_t varints_count(struct cursor bytes, uint64_t number)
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

static int lists_check(const ProtobufCMessageDescriptor *descriptor, struct cursor bytes,
                       struct error *error)
{
    if (descriptor == &gpuoffload__wire__view__descriptor)
        return view_check_rank(varints_count(bytes, VIEW_SHAPE), varints_count(bytes, VIEW_STRIDES),
                               MAX_RANK, error);
    if (descriptor == &gpuoffload__wire__layout__descriptor)
        return view_check_rank(varints_count(bytes, LAYOUT_SHAPE), 0, WIRE_MAX_NAMED_RANK, error);
    if (descriptor == &gpuoffload__wire__new_plan__descriptor)
        return plan_check_size(varints_count(bytes, PLAN_STREAMS),
                               messages_count(bytes, PLAN_STEPS), error);
    if (descriptor != &gpuoffload__wire__reduce__descriptor)
        return 0;
    size_t outputs = messages_count(bytes, REDUCE_OUTPUTS);
    if (outputs > OP_END)
        return error_set(error, -EINVAL, "%zu outputs are over the limit of %d", outputs, OP_END);
    return 0;
}

static void envelope_read(WireRequest *envelope, struct cursor bytes)
{
    uint64_t tag, values[REQUEST_FLAGS + 1] = {0};
    for (struct cursor field = bytes, payload; field_take(&bytes, &tag, &payload); field = bytes)
        if (tag >> 3 <= REQUEST_FLAGS && (tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT &&
            field_take_varint(&field, &tag))
            field_take_varint(&field, &values[tag >> 3]);
    *envelope = (WireRequest)WIRE(REQUEST__INIT);
    envelope->id = values[REQUEST_ID];
    envelope->stream = values[REQUEST_STREAM];
    envelope->flags = (uint32_t)values[REQUEST_FLAGS];
}

int request_precheck(struct cursor bytes, WireRequest *envelope, struct error *error)
{
    int status = fields_check(&gpuoffload__wire__request__descriptor, bytes, lists_check, error);
    if (status < 0)
        envelope_read(envelope, bytes);
    return status;
}
