/* What went wrong on a stream, shared with the event records and buffers that it spoiled. */
#ifndef DAEMON_BUFFER_FAILURE_H
#define DAEMON_BUFFER_FAILURE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct failure {
    size_t references;
    bool is_allocated;
    bool is_acknowledged;
    bool is_orphaned; /* its stream is gone, so it cannot be acknowledged */
    bool is_refusal;  /* for want of room in the queue, so the client heard of it out of turn */
    char message[ERROR_MESSAGE_SIZE];
};

/* Never NULL: after a long want of memory, it gives a shared one that says so. */
struct failure *failure_new(const char *message);

/* These are harmless on NULL. */
struct failure *failure_hold(struct failure *failure);
void failure_put(struct failure *failure);

/* Marks `*failure` as seen by the client, puts it, and leaves NULL. */
void failure_acknowledge(struct failure **failure);

#endif
