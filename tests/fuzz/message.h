/* Messages of the wire protocol as the targets make, spoil and check them. */
#ifndef TESTS_FUZZ_MESSAGE_H
#define TESTS_FUZZ_MESSAGE_H

#include "proto/wire.h"
#include "tests/fuzz/fuzz.h"

#define KIND(name) WIRE(REQUEST__KIND_##name)

/* Zeroed memory, and empty messages, that last until messages_clear(). */
void *message_memory(size_t size);
void *message_new(const ProtobufCMessageDescriptor *descriptor);
void messages_clear(void);

#define MESSAGE_NEW(name) message_new(&gpuoffload__wire__##name##__descriptor)

/* Makes field `number` of a message's oneof the one that is set, and returns its new message. */
void *message_select(void *message, unsigned number);

/* Changes or removes one field, at any depth. */
void message_spoil(ProtobufCMessage *message, struct choices *choices);

/* These hold proto/fast_codec.c to protobuf-c, wherever it offers a fast path. */
void fast_codec_check_pack(const ProtobufCMessage *message);
void fast_codec_check_unpack(const ProtobufCMessageDescriptor *descriptor, const uint8_t *bytes,
                             size_t size);

#endif
