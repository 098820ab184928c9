/*
 * How each kind of job does its work, without knowing about threads or queues. Rows that fit in a
 * slice are run whole. A longer row is cut into pieces, which several threads may run at once.
 */
#ifndef CPU_JOB_KIND_H
#define CPU_JOB_KIND_H

#include <pthread.h>

#include "base/list.h"
#include "cpu/workspace.h"

struct slice_failure {
    uint32_t code; /* enum outcome_code */
    uint64_t index, value;
};

/* One thread's turn at a job. */
struct slice_context {
    const struct cpu_strategy *strategy;
    struct workspace *workspace;
    struct outcome *outcome; /* only for the state of a JOB_WHOLE */
    struct slice_failure failure;
    bool has_index; /* whether the workspace has the index of this job's histogram */
};

/* What the pieces of a long region share. */
struct split_region {
    struct region region;
    uint64_t pieces;
    pthread_mutex_t lock;
    struct list subtrees; /* finished, and waiting for their siblings */
    /* The pieces of a JOB_COMPRESS add to the count in turn. */
    pthread_cond_t turn_passed;
    uint64_t turn, count;
    /* A last piece that runs alone may set this. All the pieces are then dealt out again. */
    bool repeats;
};

/* The rows of a slice that are still to do, and the work that those before them took. */
struct row_range {
    uint64_t first, end, work;
};

/* Segments can be longer than their mean, so a slice also ends after twice its share of work. */
static inline bool row_range_has_more(const struct row_range *rows,
                                      const struct cpu_strategy *strategy)
{
    return rows->first < rows->end && rows->work < 2 * strategy->slice_work;
}

/* The functions of one kind of job. Those that say so may be NULL. */
struct cpu_job_kind {
    /* Completes a strategy that has only its job, kernels and settings. */
    void (*prepare)(struct cpu_strategy *strategy);
    /* The device memory that the job needs. May be NULL. */
    uint64_t (*scratch_bytes)(const struct cpu_strategy *strategy);
    /* Runs alone before anything is written, if the strategy `checks_first`. May be NULL. */
    void (*check)(struct slice_context *context);
    /* Takes as many rows from the front of the range as it can do at once. May be NULL. */
    void (*run_many)(struct slice_context *context, struct row_range *rows);
    void (*run_whole)(struct slice_context *context, const struct region *region);
    void (*run_piece)(struct slice_context *context, struct split_region *split, uint64_t piece);
    /* Is asked whenever all the work so far is done, under the pool's lock. It returns how many
     * pieces the job's next stage has, or 0 at the end. May be NULL. */
    uint64_t (*next_stage)(const struct cpu_strategy *strategy, struct slice_failure *failure);
};

extern const struct cpu_job_kind cpu_transfer_kind, cpu_reduction_kind, cpu_histogram_kind,
    cpu_store_kind, cpu_search_kind, cpu_gather_kind;

/* Finds the job's kind in the table of cpu/job_kinds.c. */
const struct cpu_job_kind *cpu_job_kind_of(const struct job *job);

/* Decides how to do a job, by asking its kind. */
void strategy_init(struct cpu_strategy *strategy, const struct job *job,
                   const struct kernels *kernels, struct cpu_settings settings);

void reduction_prepare(struct cpu_strategy *strategy);

/* Frees what the pieces of an abandoned reduction left behind. */
void split_discard_subtrees(struct split_region *split);

/* Keeps the failure that a single thread would report: the lowest code, then the lowest index. */
static inline void failure_merge(struct slice_failure *failure, struct slice_failure other)
{
    if (other.code != OUTCOME_DONE &&
        (failure->code == OUTCOME_DONE || other.code < failure->code ||
         (other.code == failure->code && other.index < failure->index)))
        *failure = other;
}

/* A refused row stops nothing, because an earlier one or a worse failure may still turn up. */
static inline bool failure_stops_job(const struct slice_failure *failure)
{
    return failure->code != OUTCOME_DONE && failure->code != OUTCOME_REFUSED_ROW;
}

static inline void failure_note(struct slice_failure *failure, uint32_t code, uint64_t index)
{
    failure_merge(failure, (struct slice_failure){code, index});
}

/* Writes the results of one row of a reduction. */
static inline void row_finish(struct slice_context *context, uint64_t row,
                              const struct state *state)
{
    const struct job *job = context->strategy->job;
    job_write_row(job, row, state);
    if (!(job->flags & JOB_WHOLE) && recipe_refuses_row(&job->reduce.recipe, state))
        failure_note(&context->failure, OUTCOME_REFUSED_ROW, row);
}

#endif
