#include "proto/fast_codec.h"

#include <endian.h>
#include <string.h>

#include "proto/field.h"

#define INLINE static inline __attribute__((always_inline))

/* The one-byte tags of fields 1 to 15. The numbers are those of gpuoffload.proto. */
#define NUMBER_TAG(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_VARINT)
#define PART_TAG(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

INLINE uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

INLINE uint8_t *number_put(uint8_t *at, uint8_t field, uint64_t value)
{
    *at = NUMBER_TAG(field);
    return value ? varint_put(at + 1, value) : at;
}

/* Writes the tag and length of a part, in the two bytes left for them at `start`. */
INLINE void part_close(uint8_t *start, uint8_t field, const uint8_t *end)
{
    start[0] = PART_TAG(field);
    start[1] = (uint8_t)(end - start - 2);
}

INLINE uint8_t *list_put(uint8_t *start, uint8_t field, const uint64_t *values, size_t count,
                         bool zigzag)
{
    if (count == 0)
        return start;
    uint8_t *at = start + 2;
    for (size_t i = 0; i < count; i++)
        at = varint_put(at, zigzag ? values[i] << 1 ^ (0 - (values[i] >> 63)) : values[i]);
    part_close(start, field, at);
    return at;
}

static uint8_t *request_pack(const WireRequest *request, uint8_t *at)
{
    const WireReduce *reduce = request->reduce;
    if (request->kind_case != WIRE(REQUEST__KIND_REDUCE) || !reduce || !reduce->source ||
        reduce->axis || reduce->axes || reduce->correction != 0 || reduce->second || reduce->mask ||
        reduce->segments || reduce->n_outputs || reduce->program)
        return NULL;
    const WireView *source = reduce->source;
    if (source->n_shape > FAST_CODEC_MAX_RANK || source->n_strides > FAST_CODEC_MAX_RANK ||
        (uint32_t)source->dtype > INT32_MAX)
        return NULL;
    at = number_put(at, 1, request->id);
    at = number_put(at, 2, request->stream);
    uint8_t *reduce_start = number_put(at, 3, request->flags), *source_start = reduce_start + 2;
    at = number_put(source_start + 2, 1, source->buffer);
    at = number_put(at, 2, source->offset);
    at = number_put(at, 3, source->dtype);
    at = list_put(at, 4, source->shape, source->n_shape, false);
    at = list_put(at, 5, (const uint64_t *)source->strides, source->n_strides, true);
    part_close(source_start, 1, at);
    at = number_put(at, 2, reduce->ops);
    at = number_put(at, 3, reduce->flags);
    at = number_put(at, 5, reduce->ddof);
    part_close(reduce_start, 4, at);
    return at;
}

static uint8_t *reply_pack(const WireReply *reply, uint8_t *at)
{
    if (reply->code || reply->timing || reply->warnings || (reply->message && *reply->message))
        return NULL;
    uint8_t *results_start = number_put(at, 1, reply->id);
    if (reply->kind_case == WIRE(REPLY__KIND__NOT_SET))
        return results_start;
    const WireResults *results = reply->results;
    if (reply->kind_case != WIRE(REPLY__KIND_RESULTS) || !results || results->n_values == 0 ||
        results->n_values > FAST_CODEC_MAX_VALUES)
        return NULL;
    uint8_t *values_start = number_put(results_start + 2, 1, results->count);
    at = values_start + 2;
    for (size_t i = 0; i < results->n_values; i++, at += sizeof(uint64_t))
        memcpy(at, &(uint64_t){htole64(results->values[i])}, sizeof(uint64_t));
    part_close(values_start, 2, at);
    part_close(results_start, 5, at);
    return at;
}

size_t fast_codec_pack(const ProtobufCMessage *message, uint8_t bytes[FAST_CODEC_ROOM])
{
    const uint8_t *end = NULL;
    if (message->descriptor == &gpuoffload__wire__request__descriptor)
        end = request_pack((const WireRequest *)message, bytes);
    else if (message->descriptor == &gpuoffload__wire__reply__descriptor)
        end = reply_pack((const WireReply *)message, bytes);
    return end && end - bytes <= FAST_CODEC_MAX_SIZE ? (size_t)(end - bytes) : 0;
}

/* Unpacking takes fields in ascending order. What does not fit is left unread, so the caller sees
 * that a cursor has not reached its end, and gives up. */

/* Reads a varint of up to 63 bits. */
INLINE bool varint_take(struct cursor *cursor, size_t skip, uint64_t *value)
{
    uint64_t sum = 0;
    unsigned shift = 0;
    if (__builtin_expect(cursor->at + skip < cursor->end && cursor->at[skip] < 0x80, true)) {
        *value = cursor->at[skip];
        cursor->at += skip + 1;
        return true;
    }
    for (const uint8_t *at = cursor->at + skip; at < cursor->end && shift < 63; at++, shift += 7) {
        sum |= (uint64_t)(*at & 0x7f) << shift;
        if (*at < 0x80) {
            cursor->at = at + 1;
            *value = sum;
            return true;
        }
    }
    return false;
}

INLINE uint64_t number_take(struct cursor *cursor, uint8_t field)
{
    uint64_t value = 0;
    if (cursor->at < cursor->end && *cursor->at == NUMBER_TAG(field))
        varint_take(cursor, 1, &value);
    return value;
}

INLINE bool part_take(struct cursor *cursor, uint8_t field, struct cursor *part)
{
    ptrdiff_t left = cursor->end - cursor->at;
    if (left < 2 || cursor->at[0] != PART_TAG(field) || cursor->at[1] > left - 2)
        return false;
    *part = (struct cursor){cursor->at + 2, cursor->at + 2 + cursor->at[1]};
    cursor->at = part->end;
    return true;
}

INLINE bool list_take(struct cursor *cursor, uint8_t field, uint64_t *values, size_t *count)
{
    struct cursor list;
    if (!part_take(cursor, field, &list))
        return true;
    while (*count < FAST_CODEC_MAX_RANK && varint_take(&list, 0, &values[*count]))
        ++*count;
    return list.at == list.end;
}

static ProtobufCMessage *request_unpack(struct cursor whole, union fast_codec_message *storage)
{
    WireRequest *request = &storage->request;
    WireReduce *reduce = &storage->reduce;
    WireView *source = &storage->source;
    struct cursor in_reduce, in_source;
    *request = (WireRequest)WIRE(REQUEST__INIT);
    request->id = number_take(&whole, 1);
    request->stream = number_take(&whole, 2);
    request->flags = (uint32_t)number_take(&whole, 3);
    if (!part_take(&whole, 4, &in_reduce) || !part_take(&in_reduce, 1, &in_source))
        return NULL;
    request->kind_case = WIRE(REQUEST__KIND_REDUCE);
    request->reduce = reduce;
    *reduce = (WireReduce)WIRE(REDUCE__INIT);
    reduce->source = source;
    reduce->ops = (uint32_t)number_take(&in_reduce, 2);
    reduce->flags = (uint32_t)number_take(&in_reduce, 3);
    reduce->ddof = number_take(&in_reduce, 5);
    *source = (WireView)WIRE(VIEW__INIT);
    source->buffer = number_take(&in_source, 1);
    source->offset = number_take(&in_source, 2);
    source->dtype = (uint32_t)number_take(&in_source, 3);
    source->shape = storage->shape;
    source->strides = storage->strides;
    uint64_t *zigzag = (uint64_t *)storage->strides;
    if (!list_take(&in_source, 4, source->shape, &source->n_shape) ||
        !list_take(&in_source, 5, zigzag, &source->n_strides))
        return NULL;
    for (size_t i = 0; i < source->n_strides; i++)
        zigzag[i] = zigzag[i] >> 1 ^ (0 - (zigzag[i] & 1));
    bool all_read =
        whole.at == whole.end && in_reduce.at == in_reduce.end && in_source.at == in_source.end;
    return all_read ? &request->base : NULL;
}

static ProtobufCMessage *reply_unpack(struct cursor whole, union fast_codec_message *storage)
{
    WireReply *reply = &storage->reply;
    WireResults *results = &storage->results;
    struct cursor in_results, list;
    *reply = (WireReply)WIRE(REPLY__INIT);
    reply->id = number_take(&whole, 1);
    if (whole.at == whole.end)
        return &reply->base;
    if (!part_take(&whole, 5, &in_results))
        return NULL;
    reply->kind_case = WIRE(REPLY__KIND_RESULTS);
    reply->results = results;
    *results = (WireResults)WIRE(RESULTS__INIT);
    results->count = number_take(&in_results, 1);
    results->values = storage->values;
    if (!part_take(&in_results, 2, &list))
        return NULL;
    /* No message of FAST_CODEC_MAX_SIZE has room for more than FAST_CODEC_MAX_VALUES. */
    for (uint64_t value; list.end - list.at >= (ptrdiff_t)sizeof value; list.at += sizeof value) {
        memcpy(&value, list.at, sizeof value);
        results->values[results->n_values++] = le64toh(value);
    }
    bool all_read = whole.at == whole.end && in_results.at == in_results.end && list.at == list.end;
    return all_read ? &reply->base : NULL;
}

ProtobufCMessage *fast_codec_unpack(const ProtobufCMessageDescriptor *descriptor,
                                    const uint8_t *bytes, size_t size,
                                    union fast_codec_message *storage)
{
    struct cursor whole = {bytes, bytes + size};
    if (size > FAST_CODEC_MAX_SIZE)
        return NULL;
    if (descriptor == &gpuoffload__wire__request__descriptor)
        return request_unpack(whole, storage);
    return descriptor == &gpuoffload__wire__reply__descriptor ? reply_unpack(whole, storage) : NULL;
}
