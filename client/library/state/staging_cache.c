#include "client/library/state/staging_cache.h"

struct gpuoffload_buffer *staging_cache_take(struct staging_cache *cache, uint64_t size)
{
    struct idle_staging *best = NULL;
    for (struct idle_staging *at = cache->idle; at < cache->idle + MAX_IDLE_STAGING; at++)
        if (at->buffer && at->size >= size && (!best || at->size < best->size))
            best = at;
    if (!best)
        return NULL;
    struct gpuoffload_buffer *buffer = best->buffer;
    best->buffer = NULL;
    return buffer;
}

struct gpuoffload_buffer *staging_cache_put(struct staging_cache *cache,
                                            struct gpuoffload_buffer *buffer, uint64_t size)
{
    struct idle_staging extra = {buffer, size};
    for (size_t i = 0; extra.buffer && i < MAX_IDLE_STAGING; i++) {
        struct idle_staging kept = cache->idle[i];
        if (!kept.buffer || kept.size < extra.size) {
            cache->idle[i] = extra;
            extra = kept;
        }
    }
    return extra.buffer;
}
