/*
 * A failure records what went wrong on a stream, until the client acknowledges it. The stream
 * shares it with the events that were recorded after it, and with the buffers that missed a write.
 */
#ifndef DAEMON_BUFFER_FAILURE_H
#define DAEMON_BUFFER_FAILURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct failure {
    size_t references;
    uint64_t request; /* the id of the operation that failed */
    bool is_allocated;
    bool is_acknowledged;
    bool is_orphaned; /* Its stream is gone, so it cannot be acknowledged. */
    bool is_refusal;  /* The queue had no room, so the client heard of it out of turn. */
    char message[ERROR_MESSAGE_SIZE];
};

/* This never returns NULL. If memory and the reserve have both run out, it returns a shared failure
 * that says so. */
struct failure *failure_new(const char *message);

/* These do nothing for NULL. */
struct failure *failure_hold(struct failure *failure);
void failure_put(struct failure *failure);

/* Marks `*failure` as seen by the client, drops that reference, and leaves NULL. */
void failure_acknowledge(struct failure **failure);

#endif
