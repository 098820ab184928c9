/* A case of the grid, set up on one device through the daemon. Failures end the process. */
#ifndef BENCH_GPU_TRIAL_H
#define BENCH_GPU_TRIAL_H

#include "bench/gpu/piece.h"

#define MAX_OUTPUTS 4
#define MAX_KEPT_OFFSETS 4

/* A device, with the offsets of its latest segments, which take far longer to make than to use. */
struct site {
    struct gpuoffload *gpu;
    struct gpuoffload_stream *stream;
    struct kept_offsets {
        struct gpuoffload_view view;
        unsigned mean;
    } kept[MAX_KEPT_OFFSETS];
};

struct trial {
    const struct piece *piece;
    uint64_t copies;
    struct site *site;
    struct gpuoffload_view source, other, mask, offsets, edges;
    struct gpuoffload_output outputs[MAX_OUTPUTS]; /* a histogram has one, with no operation */
    unsigned output_count;
};

/* The default GPU, and the CPU. */
void sites_open(struct gpuoffload *gpu, struct site *on_gpu, struct site *on_cpu);

struct gpuoffload_view vector_new(const struct site *site, enum gpuoffload_dtype dtype,
                                  uint64_t count);

/* Holds `copies` of the `count` elements, end to end. There is no view if there is no `data`. */
struct gpuoffload_view vector_repeated(const struct site *site, enum gpuoffload_dtype dtype,
                                       const void *data, uint64_t count, uint64_t copies);

struct trial trial_open(struct site *site, const struct piece *piece, uint64_t copies);
void trial_close(struct trial *trial);

/* Queues the work this many times and waits once. Returns the nanoseconds that took. */
uint64_t trial_run(const struct trial *trial, unsigned queued);

/*
 * Whether the results of `ours` are those of `expected`; if not, prints the first that differs.
 * With as many copies, they must have the same bits. Otherwise `expected` has one copy: results
 * that repeat must have its bits, and the others must follow from it, to within rounding.
 */
bool trial_agrees(const struct trial *ours, const struct trial *expected);

#endif
