/*
 * A buffer is either a portion of one of its client's arenas, or a hold on a block of device
 * memory. Work holds references to its buffers, so memory is reused only after everything that
 * touches it has ended.
 */
#ifndef DAEMON_BUFFER_BUFFER_H
#define DAEMON_BUFFER_BUFFER_H

#include "daemon/buffer/failure.h"
#include "daemon/buffer/unwritten.h"
#include "daemon/buffer/version.h"
#include "daemon/session/object.h"

#define BUFFER_FAILED_WRITES 4

struct buffer {
    struct object object;
    uint64_t size;
    struct pool_portion pinned; /* only in a host buffer */
    struct hold *hold;          /* only in a device buffer */
    bool is_ready;              /* It has been cleared, pinned or opened. */
    bool is_read_only;

    uint64_t pending_writes;
    struct call *when_written; /* made due when no write is pending any more */
    /* The reasons why writes did not happen. If there are more reasons than slots, the last slot
     * stands for the rest. */
    struct failure *failed_writes[BUFFER_FAILED_WRITES];
    struct byte_range unwritten;

    bool is_accumulating;     /* A job is adding to it. */
    struct list accumulators; /* the calls of the jobs that wait to add to it */

    struct version_reader reader; /* once it has been published or opened */
};

struct buffer *buffer_new(struct client *client, uint64_t handle, struct error *error);

/* Returns a buffer that is ready, without a new reference, or NULL. */
struct buffer *buffer_find(struct client *client, uint64_t handle, struct error *error);

/* Makes it a device buffer, and takes over the hold. */
void buffer_attach(struct buffer *buffer, struct hold *hold);

/* Lets its client address only the first `size` bytes of a device buffer from now on. */
void buffer_shorten(struct buffer *buffer, uint64_t size);

/* Returns NULL for a host buffer. */
static inline struct device *buffer_device(const struct buffer *buffer)
{
    return buffer->hold ? buffer->hold->block->device : NULL;
}

/* Returns the address of its first byte, as `device` sees it. */
uint64_t buffer_address(const struct buffer *buffer, const struct device *device);

/* Fails while the client has not acknowledged a write that did not happen. A failure that can no
 * longer be acknowledged is reported once. */
int buffer_check_no_failed_write(struct buffer *buffer, struct error *error);

/* Fails if any byte from `low` up to `high` is left half written. */
int buffer_check_range_written(const struct buffer *buffer, uint64_t low, uint64_t high,
                               struct error *error);

/* Ends a pending write. `failure` says why it did not happen. It is NULL after success, and if the
 * client need not acknowledge the failure. */
void buffer_end_write(struct buffer *buffer, struct failure *failure);

#endif
