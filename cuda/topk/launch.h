/* The parameter of the kernels of top k, compiled by both the host compiler and nvcc. */
#ifndef CUDA_TOPK_LAUNCH_H
#define CUDA_TOPK_LAUNCH_H

#include "compute/topk.h"
#include "cuda/launch.h"

/* How many hits the warps of one block have between them, in shared memory. */
#define BLOCK_HITS 2048

/* The places that a warp loads at once. */
#define ROUND_PLACES (WARP_THREADS * BATCH_LENGTH)

/* Lists of hits in device memory, each in order and filled up with missing hits. */
struct hit_lists {
    uint64_t address;
    uint32_t count; /* for each row */
    uint32_t width; /* of each list */
};

struct topk_launch {
    struct launch launch;
    struct topk_job topk;
    struct hit_lists from; /* what topk_merge merges in pairs */
    struct hit_lists to;   /* With no address, each row's one list goes to the job's results. */
    uint64_t carry;        /* the best k of the row's earlier slices, or 0 */
    uint32_t room;         /* the hits that each warp has: a power of two */
    uint32_t chunk_places;
};

static_assert(sizeof(struct topk_launch) == sizeof(struct launch) + sizeof(struct topk_job) + 48,
              "a launch has no padding");
static_assert(sizeof(struct topk_launch) <= 4096, "a launch fits a kernel's parameter space");

#endif
