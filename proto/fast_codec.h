/*
 * Packs and unpacks the commonest exchange by hand: a reduction with no operand but its source, and
 * a reply of success. protobuf-c's walk over descriptors costs several times the rest of such an
 * operation. The bytes are the same as protobuf-c's, and any other message is left to it.
 */
#ifndef PROTO_FAST_CODEC_H
#define PROTO_FAST_CODEC_H

#include <stdbool.h>

#include "proto/wire.h"

/* Up to this size, the length of every part fits in one byte. */
#define FAST_CODEC_MAX_SIZE 127

/* The most that fast_codec_pack() writes, even when it gives up. */
#define FAST_CODEC_ROOM 256

#define FAST_CODEC_MAX_RANK 4
#define FAST_CODEC_MAX_VALUES 16

union fast_codec_message {
    struct {
        WireRequest request;
        WireReduce reduce;
        WireView source;
        uint64_t shape[FAST_CODEC_MAX_RANK];
        int64_t strides[FAST_CODEC_MAX_RANK];
    };
    struct {
        WireReply reply;
        WireResults results;
        uint64_t values[FAST_CODEC_MAX_VALUES];
    };
};

/* Returns the packed size, or 0 if there is no fast path for this message. */
size_t fast_codec_pack(const ProtobufCMessage *message, uint8_t bytes[FAST_CODEC_ROOM]);

/* Returns the message, inside `storage`, or NULL if there is no fast path for these bytes. It has
 * no unknown field. */
ProtobufCMessage *fast_codec_unpack(const ProtobufCMessageDescriptor *descriptor,
                                    const uint8_t *bytes, size_t size,
                                    union fast_codec_message *storage);

#endif
