/* Which kernel a reduction gets, how much of it fits a slice, and how a launch divides that. */
#ifndef CUDA_REDUCE_KERNEL_CHOICE_H
#define CUDA_REDUCE_KERNEL_CHOICE_H

#include "cuda/gpu_job.h"

struct kernel_choice {
    enum kernel kernel;
    uint64_t threads;
};

void reduce_strategy_choose(struct strategy *strategy, const struct tuning *tuning,
                            const struct job *job);

/* Divides the rows and places that `launch` names into chunks, and gives those to teams. */
struct kernel_choice reduce_kernel_shape(const struct gpu_job *gpu_job, struct launch *launch);

#endif
