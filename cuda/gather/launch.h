/*
 * What cuda/gather/gather.c and its kernels agree on. Their launch has the job restated in words of
 * `source_size` bytes, with the shape of a gathered row as `job.rows`. So it covers `places`
 * places from `first_place` on, and `rows` columns from `first_row` on.
 *
 * A block takes `team` columns of `tiles` neighbouring places, which is at most GATHER_BLOCK_WORDS
 * words. `chunks` blocks share the same places.
 *
 * In the report, a compress gives the number of selected places as gather[0]. A take gives the
 * halves of its first bad index, low one first, each under the complement of its place in the
 * launch. The greatest such words then belong to the same place.
 */
#ifndef CUDA_GATHER_LAUNCH_H
#define CUDA_GATHER_LAUNCH_H

#include "compute/gather.h"
#include "cuda/launch.h"

#define GATHER_BLOCK_WORDS (BLOCK_THREADS * BATCH_LENGTH)

/* A launch has at most this many runs of `tiles` places. Their counts are summed in bundles. */
#define MAX_TALLIED_RUNS 32768
#define BUNDLE_RUNS 256

/* What gather_count leaves at `cells`, so that gather_rows need not read the mask again. */
struct mask_tally {
    uint64_t earlier; /* the places that earlier slices selected */
    uint32_t bundle_counts[MAX_TALLIED_RUNS / BUNDLE_RUNS];
    uint32_t counts[MAX_TALLIED_RUNS];
    uint64_t bits[MAX_TALLIED_RUNS][GATHER_BLOCK_WORDS / 64];
};

#endif
