/*
 * Takes a job through its rows, a group at a time. A group that fits a slice starts and ends
 * there. A longer one is a few rows, and each slice takes an aligned power of two of their tiles.
 *
 * Segments take two steps, because only the GPU reads their offsets. A scan does the short
 * segments of a stretch and lists the long ones. Those then go out in groups of like length, just
 * as rows do, so that a huge one is spread over the whole GPU.
 */
#ifndef CUDA_ROW_GROUP_H
#define CUDA_ROW_GROUP_H

#include "cuda/gpu_job.h"

/* Takes the next places of the group, or of a new one, and describes them in `scope` and `launch`.
 */
void row_group_begin_slice(struct gpu_job *gpu_job, struct gpu_slice *slice,
                           struct slice_scope *scope, struct launch *launch);

/* Sets the job's pace once the slice's commands are queued. After its last, the group is over. */
void row_group_end_slice(struct gpu_job *gpu_job, const struct slice_scope *scope);

/* Takes over the long segments that a scan listed. It does nothing after other slices. */
void row_group_retire(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                      const struct slice_scope *scope);

/* How many threads share each row of the group, when each takes at least one batch. */
uint32_t row_group_team(const struct gpu_job *gpu_job, uint32_t most);

#endif
