/*
 * Turns the bytes and descriptors that arrive on a socket into messages. A frame is a batch, but
 * its messages are unpacked one at a time, into memory that the next one reuses: the caller can
 * stop between any two, and a small message allocates nothing.
 */
#ifndef PROTO_FRAME_READER_H
#define PROTO_FRAME_READER_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "proto/fast_codec.h"
#include "proto/field.h"
#include "proto/ring.h"

/* The most descriptors that the kernel delivers at once (SCM_MAX_FD). */
#define FRAME_MAX_DESCRIPTORS 253

/* Zero it and set `max_frame` to start. */
struct frame_reader {
    uint32_t max_frame;
    uint32_t frame_left; /* of the frame being taken apart, which is all in the buffer */
    uint32_t taken;      /* the size of the latest message, with its tag and length */
    uint8_t *data;
    size_t capacity, start, end;
    struct ring_receiver ring;
};

struct frame_descriptors {
    size_t count;
    bool truncated; /* Some were lost, because this process has too many open. */
    int fds[FRAME_MAX_DESCRIPTORS];
};

/* Memory for one unpacked message. Several readers on one thread may share it. Zero it to start. */
struct frame_scratch {
    size_t used;    /* of the latest spill, or else of `bytes` */
    size_t spilled; /* bytes taken from the heap, for a message larger than `bytes` */
    struct spill *spills;
    bool exhausted;
    /* The bytes that fields_check() has yet to see. There are none after the fast codec. */
    struct cursor unchecked;
    union fast_codec_message fast_codec;
    _Alignas(16) uint8_t bytes[8192];
};

/*
 * Reads once without blocking. Returns the number of bytes, 0 at the end, or a negative errno
 * value such as -EAGAIN. The caller owns whatever is in `descriptors`, in every case. Call it
 * only when frame_reader_next() has returned 0. It takes from the ring if that has bytes, and
 * otherwise closes the ring and reads the socket.
 */
ssize_t frame_reader_receive(struct frame_reader *reader, int fd,
                             struct frame_descriptors *descriptors);

/* Says why frame_reader_receive() gave -EPROTO, and returns that. */
int frame_reader_explain(const struct frame_reader *reader, struct error *error);

/*
 * Returns 1 with the next message, valid until `scratch` is next used, or 0 if more bytes are
 * needed. After -EPROTO or -ENOMEM the conversation cannot go on. After -EOPNOTSUPP, for an
 * unknown field of the batch itself, it can: that field has been skipped.
 */
int frame_reader_next(struct frame_reader *reader, const ProtobufCMessageDescriptor *descriptor,
                      struct frame_scratch *scratch, ProtobufCMessage **message,
                      struct error *error);

/* The two halves of frame_reader_next(), with its results. `bytes` last until the reader is next
 * used, and the message until `scratch` is cleared or unpacked into again. */
int frame_reader_take(struct frame_reader *reader, const ProtobufCMessageDescriptor *descriptor,
                      struct cursor *bytes, struct error *error);
int frame_unpack(const ProtobufCMessageDescriptor *descriptor, struct cursor bytes,
                 struct frame_scratch *scratch, ProtobufCMessage **message, struct error *error);

/* Undoes the frame_reader_take() that has just returned 1. */
void frame_reader_put_back(struct frame_reader *reader);

void frame_reader_destroy(struct frame_reader *reader);

/* Ends the life of the latest message. */
void frame_scratch_clear(struct frame_scratch *scratch);

#endif
