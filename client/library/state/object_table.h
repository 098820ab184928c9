/*
 * What buffers, streams, events and plans have in common: a handle, and a count of references.
 *
 * A note is a request with no reply: a release or an acknowledgement. It is stored in its object
 * until there is memory to encode it, and nothing later is encoded before then. So posting one
 * cannot fail, block or fall out of order.
 */
#ifndef CLIENT_LIBRARY_STATE_OBJECT_TABLE_H
#define CLIENT_LIBRARY_STATE_OBJECT_TABLE_H

#include "client/library/connection/connection.h"

struct note {
    struct list node;
    struct object *object; /* referenced while the note is posted */
};

/* The first member of its type. */
struct object {
    struct gpuoffload *gpu;
    uint64_t handle;
    size_t references;
    bool is_known; /* to the daemon */
    struct note release;
};

/* A zeroed struct of `size` bytes that starts with an object. NULL if out of memory. */
void *object_new(struct gpuoffload *gpu, size_t size);

void object_drop(struct object *object);

/* Gives the handle back to the daemon, and drops the owner's reference. */
void object_release(struct object *object);

/* Fails, reporting it, unless `object` is from this connection. Needs no lock. */
int object_check(const struct object *object, const struct gpuoffload *gpu, const char *what);

void note_init(struct note *note, struct object *object);

/* Any note but its object's `release` is an acknowledgement. */
void note_post(struct note *note);

/* Encodes the posted notes. False if some remain for want of memory. */
bool notes_write(struct gpuoffload *gpu);

void notes_discard(struct gpuoffload *gpu);

#endif
