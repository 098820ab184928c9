/*
 * Copies and fills. A fill is a copy from one element with all strides zero. The C library sees
 * only a slice, so it cannot know when a job is too large to be worth caching; this file does.
 */
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "cpu/job_kind.h"
#include "cpu/walk.h"

#define UNCACHED_MIN_BYTES (UINT64_C(32) << 20)

#ifdef __SSE2__

/* `from_mask` is all ones for a copy, and zero to repeat the same 16 bytes. */
COMPUTE_INLINE void stripes_write(char *to, const char *from, uint64_t from_mask, uint64_t bytes)
{
    for (uint64_t stripe = 0; stripe < bytes; stripe += STRIPE_BYTES)
        for (uint64_t line = stripe; line < stripe + PAGE_BYTES; line += LINE_BYTES)
            for (uint64_t at = line; at < line + STRIPE_BYTES; at += PAGE_BYTES)
#pragma GCC unroll 4
                for (uint64_t i = at; i < at + LINE_BYTES; i += sizeof(__m128i))
                    _mm_stream_si128((void *)(to + i),
                                     _mm_loadu_si128((const void *)(from + (i & from_mask))));
    _mm_sfence();
}

/* Writes whole stripes past the cache, from a place that starts a line. Returns how many places. */
static uint64_t places_stream(struct walk_view to, struct walk_view from, uint64_t first,
                              uint64_t count)
{
    uint64_t bytes = count * to.size / STRIPE_BYTES * STRIPE_BYTES;
    char *start = (char *)(to.address + first * to.size), pattern[sizeof(__m128i)];
    if (from.strides[0] == 0) {
        for (size_t i = 0; i < sizeof pattern; i += to.size)
            memcpy(pattern + i, (const void *)from.address, to.size);
        stripes_write(start, pattern, 0, bytes);
    } else {
        stripes_write(start, (const char *)(from.address + first * to.size), UINT64_MAX, bytes);
    }
    return bytes / to.size;
}

#else

static uint64_t places_stream(struct walk_view to, struct walk_view from, uint64_t first,
                              uint64_t count)
{
    (void)to, (void)from, (void)first, (void)count;
    return 0;
}

#endif

static bool destination_is_dense(const struct job *job)
{
    struct reader joined;
    reader_describe(&joined, job, &job->destination);
    return joined.shape.rank == 1 && joined.strides[0] == dtype_size(joined.dtype);
}

static void transfer_run(struct slice_context *context, const struct region *region)
{
    static const int64_t no_strides[MAX_RANK];
    const struct job *job = context->strategy->job;
    uint32_t size = dtype_size(job->destination.dtype);
    struct walk_view to = {job->destination.address, job->destination.strides, size};
    struct walk_view from = {job->source.address, job->source.strides, size};
    if (job->kind == JOB_FILL)
        from = (struct walk_view){(uintptr_t)&job->fill.value, no_strides, size};
    if (job->walk.rank > 1 && destination_is_dense(job)) {
        /* The C library is quicker with long lines. */
        if (from.strides[0] != size || job->walk.extents[0] * size < PAGE_BYTES)
            from.lead = walk_lead(&job->walk, from.strides, size);
        walk_gather(&job->walk, (void *)(to.address + region->first * size), from, region->first,
                    region->length);
        return;
    }
    uint64_t done = 0;
    if (job->walk.count >= UNCACHED_MIN_BYTES / size && job->walk.rank == 1 &&
        to.strides[0] == size && (from.strides[0] == size || from.strides[0] == 0)) {
        done = lesser((0 - to.address - region->first * size) % LINE_BYTES / size, region->length);
        walk_copy(&job->walk, to, from, region->first, done);
        done += places_stream(to, from, region->first + done, region->length - done);
    }
    walk_copy(&job->walk, to, from, region->first + done, region->length - done);
}

static void transfer_run_piece(struct slice_context *context, struct split_region *split,
                               uint64_t piece)
{
    struct region part = region_part(&split->region, piece, context->strategy->piece_length);
    transfer_run(context, &part);
}

static void transfer_prepare(struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    strategy_cut_slices(strategy, strategy_place_bytes(strategy));
    uint32_t size = dtype_size(job->source.dtype);
    struct crossing crossing = walk_crossing(&job->walk, job->source.strides, size);
    if (crossing.sharers == 1 || !destination_is_dense(job) ||
        crossing.period > strategy->slice_work)
        return;
    /* A longer piece has several lines, and reads the cache lines that they share only once. */
    strategy_cut_slices(strategy, size + lesser(2 * LINE_BYTES / crossing.sharers, LINE_BYTES));
}

const struct cpu_job_kind cpu_transfer_kind = {
    .prepare = transfer_prepare,
    .run_whole = transfer_run,
    .run_piece = transfer_run_piece,
};
