/*
 * Uploads and downloads pass through pinned staging buffers. Allocating one takes a round trip,
 * which would double the time of a small transfer, so a few small ones are kept here. A larger one
 * is freed after each transfer, because only the daemon can take memory back from an idle client.
 */
#ifndef CLIENT_LIBRARY_STATE_STAGING_CACHE_H
#define CLIENT_LIBRARY_STATE_STAGING_CACHE_H

#include <gpuoffload.h>

#define MAX_IDLE_STAGING 4
#define LARGEST_KEPT_STAGING ((size_t)16 << 10)

/* A zeroed cache is empty. */
struct staging_cache {
    struct idle_staging {
        struct gpuoffload_buffer *buffer; /* NULL if this place is free */
        uint64_t size;
    } idle[MAX_IDLE_STAGING];
};

/* Removes and returns the smallest buffer of at least `size` bytes, or returns NULL. */
struct gpuoffload_buffer *staging_cache_take(struct staging_cache *cache, uint64_t size);

/* Adds a buffer. If there are now too many, returns the smallest for the caller to release. */
struct gpuoffload_buffer *staging_cache_put(struct staging_cache *cache,
                                            struct gpuoffload_buffer *buffer, uint64_t size);

#endif
