/* The parameter of the kernels of a grouped job, compiled by both the host compiler and nvcc. */
#ifndef CUDA_GROUP_LAUNCH_H
#define CUDA_GROUP_LAUNCH_H

#include "compute/group/pass.h"
#include "cuda/launch.h"

/* One such block runs on each multiprocessor, so that its cells can fill the shared memory. */
#define GROUP_THREADS 512
#define GROUP_TILE_PLACES ((uint64_t)GROUP_THREADS * BATCH_LENGTH)

enum group_task {
    GROUP_TASK_NONE,
    /* group_prepare has a thread for each item. */
    GROUP_TASK_EDGES, /* It copies an axis's edges, and checks their order. */
    GROUP_TASK_SEGMENTS,
    /* group_add takes `launch.places` places. */
    GROUP_TASK_SURVEY,
    GROUP_TASK_ADD,
    GROUP_TASK_LOCATE, /* It finds the first place of each extremum. */
    /* group_finish has a thread for each item, which is a cell. */
    GROUP_TASK_CARRY,
    GROUP_TASK_FINISH,
};

/*
 * A block keeps cells of its own in shared memory, in *slots*. If the pass's cells all fit, each
 * has a power of two of slots, which the lanes share out. Otherwise a slot goes to the first cell
 * that claims it, and the others are added to in device memory. In both cases, the commonest cell
 * of the block's first places has a further slot for each lane.
 */
struct slot_plan {
    uint32_t slots; /* without those further ones; a power of two if they are claimed */
    uint32_t copies_log, are_claimed;
    uint32_t words; /* of 32 bits, in each slot */
};

/* How a block finds the bins on one axis. */
struct axis_plan {
    uint32_t entry_size; /* of its float edges in shared memory, or 0 if they are not there */
    uint32_t offset;     /* of those edges, in bytes */
    float low, scale;    /* for edges of float32: as in a binning, or 0 where that is too coarse */
};

/* An operand whose elements are adjacent. Any other has all zeros here. */
struct dense_array {
    uint64_t address;
    uint32_t size, is_on_device;
};

struct group_launch {
    struct launch launch;
    struct group_job group;
    struct group_pass pass;
    struct slot_plan plan;
    struct divisor row_divisor;
    uint32_t task, axis, first_item, items;
    uint32_t shared_edge_bytes, unused; /* The slots follow the edges. */
    struct axis_plan axes[GROUP_MAX_AXES];
    struct dense_array dense[PROGRAM_MAX_RESULTS]; /* numbered as a program's results are */
    /* These lie in the job's scratch. */
    uint64_t checksum, table;
    uint64_t offsets;               /* a uint64 for the start of each of the pass's segments */
    uint64_t edges[GROUP_MAX_AXES]; /* as cuda/kernels/group/keys.cuh says */
};

static_assert(sizeof(struct group_launch) <= 4096, "it fits a kernel's parameter space");

/* Whether every value of the type is a float32. */
COMPUTE_INLINE bool dtype_fits_float32(uint32_t dtype)
{
    return dtype == DTYPE_FLOAT32 || dtype_size(dtype) < sizeof(float);
}

#endif
