/*
 * A job in progress, and how it is dealt out in slices. A slice is some rows or one piece of a
 * long row. Only the worker that reads a segment's offsets learns how long it is, so a slice of
 * rows may hand work back: a long row to be cut into pieces, and the rows that it did not reach.
 * What is handed back goes out first, so a job holds little open work for each thread.
 *
 * The caller's lock covers everything here except slice_run().
 */
#ifndef CPU_CPU_JOB_H
#define CPU_CPU_JOB_H

#include "compute/backend.h"
#include "compute/fair_queue.h"
#include "cpu/kernels.h"

/* Work that is not all claimed: the pieces of `split` or, if it has none, its rows. */
struct open_work {
    struct list link;
    struct split_region split;
    uint64_t claimed;
    unsigned running;
};

struct cpu_job {
    struct fair_node node;
    bool queued;
    struct submission *submission;
    struct cpu_strategy strategy;
    struct list open_work;
    struct open_work all_rows;
    unsigned running;
    bool alone; /* the running slice tolerates no other */
    bool is_unchecked;
    struct slice_failure failure;
    uint32_t warnings;
    uint64_t busy_ns;
};

struct slice {
    struct cpu_job *cpu_job;
    uint32_t cost; /* out of FAIR_TURN */
    bool checks_job;
    struct open_work *work_left; /* with `piece`; NULL for rows */
    uint64_t piece;
    struct row_range rows;     /* afterwards, the rows that are left */
    struct region long_region; /* afterwards, rows to cut, if any */
    struct slice_failure failure;
    uint32_t warnings;
};

void cpu_job_init(struct cpu_job *cpu_job, struct submission *submission,
                  const struct kernels *kernels, struct cpu_settings settings);

/* Whether a slice can start now. */
bool cpu_job_is_ready(const struct cpu_job *cpu_job);

void cpu_job_claim(struct cpu_job *cpu_job, struct slice *slice);
void slice_run(struct slice *slice, struct workspace *workspace);
void slice_settle(const struct slice *slice);

/* Starts no more slices. The job ends with this code once those that are running have. */
void cpu_job_abandon(struct cpu_job *cpu_job, enum outcome_code reason);

/* Once nothing is running or left to run, fills in the outcome and returns true. */
bool cpu_job_conclude(struct cpu_job *cpu_job);

#endif
