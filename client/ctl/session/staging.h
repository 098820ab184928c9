/*
 * A long array passes through two pinned slots, a piece at a time. While the daemon works on one
 * slot, we read or write the other. The slots shrink to fit a small quota.
 */
#ifndef CLIENT_CTL_SESSION_STAGING_H
#define CLIENT_CTL_SESSION_STAGING_H

#include "client/ctl/session/session.h"

struct staging {
    struct gpuoffload_buffer *buffer;
    uint64_t capacity; /* elements in a piece: GPUOFFLOAD_TILE_LENGTH times a power of two */
    size_t width;
};

/* Makes slots for an array of `count` elements of `width` bytes. `count` is UINT64_MAX if unknown.
 */
void staging_open(struct staging *staging, struct session *session, size_t width, uint64_t count);
void staging_close(struct staging *staging);

/* Returns a view of the first `count` elements in the slot that piece number `piece` uses. */
struct gpuoffload_view staging_view(const struct staging *staging, uint64_t piece,
                                    enum gpuoffload_dtype dtype, uint64_t count);

/* Returns the address of the first element of a view of a host buffer. */
void *view_data(struct gpuoffload_view view);

/* Starts a copy. */
struct gpuoffload_operation *copy_start(struct session *session, struct gpuoffload_view destination,
                                        struct gpuoffload_view source);

/* Waits for an operation, which may be NULL, and frees it. Fails if it did. */
void operation_finish(struct gpuoffload_operation *operation);

#endif
