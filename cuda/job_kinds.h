/* Takes a job of any kind through its slices, by the table of kinds. */
#ifndef CUDA_JOB_KINDS_H
#define CUDA_JOB_KINDS_H

#include "cuda/gpu_job.h"

struct strategy strategy_choose(const struct tuning *tuning, const struct job *job);

/* The strategy's channel or, for a small job, the priority channel beside it. */
enum channel strategy_channel(const struct strategy *strategy, const struct job *job);

/* How much the job needs in `job->scratch`. */
uint64_t job_scratch_bytes(const struct gpu *gpu, const struct job *job,
                           const struct knob_values *knobs);

/* `gpu_job` is all zeros, or has been ended. */
void gpu_job_start(struct gpu_job *gpu_job, const struct tuning *tuning, const struct job *job,
                   struct outcome *outcome);

/* Queues the commands of the job's next slice, and describes them in `scope`. */
void gpu_job_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct slice_scope *scope);

/* Reads what a slice sent back. Slices retire in the order of their issue. */
void gpu_job_retire(struct gpu_job *gpu_job, const struct gpu_slice *slice,
                    const struct slice_scope *scope);

#endif
