/*
 * Lets any kind of job that reads rows take its operands from a program. Each slice first stores
 * the program's results for its own rows and places in a *piece* of scratch memory, which is small
 * enough to stay in a large GPU's cache. The kind sees a plain job, whose operands point there.
 *
 * Long rows of sums and counts need no piece: the kernel that runs the program accumulates them.
 */
#ifndef CUDA_PROGRAM_PIECE_H
#define CUDA_PROGRAM_PIECE_H

#include "cuda/gpu_job.h"

/* Makes the job that a kind is to see in place of one with a program. */
void plain_job_make(struct job *plain, const struct job *job);

/* Narrows the strategy that a kind chose for the plain job to what suits the program. */
void piece_strategy_narrow(struct strategy *strategy, const struct tuning *tuning,
                           const struct job *job);

/*
 * Fills the piece for what the launch covers, unless the strategy fuses, and points the plain job
 * and the launch at it. This takes the place of uploading the launch's spans.
 */
void piece_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct launch *launch);

#endif
