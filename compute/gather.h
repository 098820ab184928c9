/* What both back ends need to know of a JOB_TAKE or a JOB_COMPRESS. */
#ifndef COMPUTE_GATHER_H
#define COMPUTE_GATHER_H

#include "compute/job.h"

/* Returns the row that a widened index names. The index is bad unless that is below `length`. */
COMPUTE_INLINE uint64_t index_resolve(uint32_t dtype, uint64_t index, uint64_t length)
{
    return !dtype_is_unsigned(dtype) && index & SIGN_BIT ? index + length : index;
}

COMPUTE_INLINE bool gather_gives_positions(const struct job *job)
{
    return !job->gather.array.dtype && !job->second.dtype;
}

/* The count that the client sees. A mask that changes meanwhile may select part of a group. */
COMPUTE_INLINE uint64_t gather_count_of(const struct gather_job *gather, uint64_t selected_places)
{
    return (selected_places + gather->group - 1) / gather->group;
}

#endif
