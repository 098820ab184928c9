/*
 * Gathers messages into frames and sends them without blocking. Messages appended between two
 * flushes share a frame, as far as they fit.
 */
#ifndef PROTO_FRAME_WRITER_H
#define PROTO_FRAME_WRITER_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "proto/ring.h"

/* Zero it and set `max_frame` to start. */
struct frame_writer {
    uint32_t max_frame;
    bool frame_is_open;
    size_t frame; /* where the open frame's header is */
    uint8_t *data;
    size_t capacity, start, end;
    struct ring_sender ring;
};

/* Returns 0, -ENOMEM, or -EMSGSIZE for a message that no frame could hold. */
int frame_writer_append(struct frame_writer *writer, const ProtobufCMessage *message);

/* Sends everything if the ring will take it, and otherwise nothing. */
void frame_writer_offer(struct frame_writer *writer);

/*
 * Sends what it can. Returns 0 once nothing is left, -EAGAIN if the socket is full, or another
 * negative errno value. Raises no SIGPIPE.
 */
int frame_writer_flush(struct frame_writer *writer, int fd);

/* Sends just the next byte, and `passed_fd` with it. Returns as frame_writer_flush() does. */
int frame_writer_pass(struct frame_writer *writer, int fd, int passed_fd);

/* The next message will start a frame. */
static inline void frame_writer_end_frame(struct frame_writer *writer)
{
    writer->frame_is_open = false;
}

/* Takes back the latest frame, unless some of it has been sent. */
void frame_writer_retract(struct frame_writer *writer);

static inline size_t frame_writer_pending(const struct frame_writer *writer)
{
    return writer->end - writer->start;
}

void frame_writer_destroy(struct frame_writer *writer);

#endif
