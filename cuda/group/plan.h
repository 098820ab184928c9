/* Shares out the shared memory of a block of group_add between its edges and its slots. */
#ifndef CUDA_GROUP_PLAN_H
#define CUDA_GROUP_PLAN_H

#include "cuda/group/launch.h"

/* How many cells can all have slots in so many bytes. */
uint64_t slots_that_fit(const struct cell_layout *layout, uint64_t bytes);

/*
 * Plans the axes and the slots of blocks that each add about `block_places` places. Returns how
 * many of the `most_bytes` a block then needs.
 */
uint32_t block_plan(struct group_launch *launch, uint64_t most_bytes, uint64_t block_places);

#endif
