/*
 * What buffers, streams, events and plans have in common: a handle and a count of references.
 *
 * Releasing an object and acknowledging a stream are one-way requests, which get no reply. Each is
 * stored inside its object until there is memory to encode it, and no later request is encoded
 * before it. So posting one cannot fail, block or change the order of requests.
 */
#ifndef CLIENT_LIBRARY_STATE_OBJECT_TABLE_H
#define CLIENT_LIBRARY_STATE_OBJECT_TABLE_H

#include <assert.h>
#include <gpuoffload.h>
#include <stdlib.h>

#include "base/list.h"
#include "client/library/transport/link.h"

struct object_table {
    uint64_t last_handle;
    size_t live_count;  /* the objects that have not been freed, which keep the connection alive */
    struct list posted; /* the one-way requests that are not yet encoded, oldest first */
};

/* An object's `release` asks for its release. Any other acknowledges the failure of a stream. */
struct one_way_request {
    struct list node;
    struct object *object; /* referenced while the request is posted */
};

/* This is the first member of each type of object. */
struct object {
    struct gpuoffload *gpu;
    struct object_table *table;
    uint64_t handle;
    size_t references;
    bool is_known_to_daemon;
    struct one_way_request release;
};

void object_table_init(struct object_table *table);

/* Allocates a zeroed struct of `size` bytes that starts with an object, which has one reference.
 * Returns NULL if out of memory. */
void *object_new(struct object_table *table, struct gpuoffload *gpu, size_t size);

/* Drops one reference, and frees the object with the last. The daemon is not told. */
static inline void object_drop(struct object *object)
{
    assert(object->references > 0);
    if (--object->references > 0)
        return;
    object->table->live_count--;
    free(object);
}

void one_way_init(struct one_way_request *request, struct object *object);

/* Queues the request and returns true, unless there is no need to send it. */
bool one_way_post(struct one_way_request *request);

static inline bool object_table_has_posted(const struct object_table *table)
{
    return !list_is_empty(&table->posted);
}

/* Encodes the posted requests. Returns false if some remain, for lack of memory. */
bool object_table_write_posted(struct object_table *table, struct link *link);

void object_table_discard_posted(struct object_table *table);

#endif
