/*
 * A client's buffer: a piece of one of its arenas, or a hold on a block of device memory. Work
 * holds references to its buffers, so memory is reused only after all that touches it has ended.
 */
#ifndef DAEMON_BUFFER_BUFFER_H
#define DAEMON_BUFFER_BUFFER_H

#include "daemon/buffer/failure.h"
#include "daemon/device/block.h"
#include "daemon/session/object.h"

#define BUFFER_FAILED_WRITES 4

struct buffer {
    struct object object;
    uint64_t size;
    struct pool_piece pinned; /* a host buffer has this */
    struct hold *hold;        /* and a device buffer this */
    bool is_ready;            /* cleared, pinned or opened */
    bool is_read_only;

    uint64_t pending_writes;
    struct call *when_written; /* made when they reach 0 */
    /* Why writes did not happen. If there are more reasons, the last slot stands for them all. */
    struct failure *failed_writes[BUFFER_FAILED_WRITES];

    bool is_accumulating;     /* a histogram is adding to it */
    struct list accumulators; /* of the calls that wait to be next */
};

struct buffer *buffer_new(struct client *client, uint64_t handle, struct error *error);

/* A buffer that is ready, with no new reference, or NULL. */
struct buffer *buffer_find(struct client *client, uint64_t handle, struct error *error);

/* Makes it a device buffer, and takes over the hold. */
void buffer_attach(struct buffer *buffer, struct hold *hold);

/* NULL for a host buffer. */
static inline struct device *buffer_device(const struct buffer *buffer)
{
    return buffer->hold ? buffer->hold->block->device : NULL;
}

/* Its first byte as `device` sees it. */
uint64_t buffer_address(const struct buffer *buffer, const struct device *device);

/* Fails if a write did not happen, until the client acknowledges that; once, if it cannot. */
int buffer_check_fully_written(struct buffer *buffer, struct error *error);

/* `failure` is why the write did not happen, unless the client need not acknowledge that. */
void buffer_end_write(struct buffer *buffer, struct failure *failure);

#endif
