/*
 * A job on its way through a GPU: where it has got to, and what it carries between slices. The
 * file of its kind queues the commands of its next slice, and reads what each slice sent back.
 * Nothing here knows of threads or of other jobs.
 */
#ifndef CUDA_GPU_JOB_H
#define CUDA_GPU_JOB_H

#include "cuda/strategy.h"

enum pace {
    PACE_READY,   /* The next slice can be issued now. */
    PACE_WAITING, /* The next slice can be issued once all the earlier ones have retired. */
    PACE_ISSUED,  /* There is no further slice. The outcome is final once all have retired. */
};

/* The part of a job that one slice covers, and what that slice sends to its mailbox. */
struct slice_scope {
    uint64_t first_place; /* set only by a kind that needs it to read its report */
    uint64_t places;      /* of each row */
    uint32_t rows;
    uint32_t leaves;  /* states for each row */
    uint32_t cost;    /* up to FAIR_TURN */
    bool first, last; /* among the slices of its rows */
    bool reports, scans_segments;
};

/* The rows that a job is working on. cuda/row_group.h chooses them. */
struct row_group {
    uint64_t first_row;
    const struct span *spans; /* in place of `first_row`, for long segments */
    uint32_t rows;            /* 0 between groups */
    uint64_t length;          /* of the longest row */
    uint64_t places_per_slice;
    bool scans_segments; /* these are segments whose offsets have not been read yet */
};

/* Host memory that stays with a job's record, so that the next job need not allocate. */
struct reused_memory {
    void *memory;
    size_t size;
};

struct gpu_job {
    const struct job *given;
    const struct job *job; /* as its kind sees it: `given`, or `plain` */
    struct outcome *outcome;
    struct tuning tuning;
    struct strategy strategy;
    enum pace pace;
    uint32_t unread_reports; /* of the slices in flight */

    uint64_t row;   /* the first that no group has taken */
    uint64_t place; /* the first of this group, or of a copy, that no slice has taken */
    struct row_group group;
    uint32_t scan_limit;            /* the most segments that the next scan may take */
    uint32_t span_count, span_next; /* the long segments that the last scan found */
    struct reused_memory spans;

    /* Each kind of job uses these as it likes. `stage` starts at 0. */
    uint32_t stage;
    struct reused_memory carries;

    struct job plain; /* cuda/program/piece.h */
};

/* What differs between kinds of job. cuda/job_kinds.c has the table of them. */
struct gpu_job_kind {
    /* Completes a strategy that starts as the compute channel and no typed kernel. */
    void (*choose)(struct strategy *strategy, const struct tuning *tuning, const struct job *job);
    /* How much the job needs in `job->scratch`. NULL for a kind that never needs any. */
    uint64_t (*scratch_bytes)(const struct strategy *strategy, const struct job *job);
    /* Queues the next slice's commands, describes them in `scope`, and sets the job's pace. */
    void (*issue)(struct gpu_job *gpu_job, struct gpu_slice *slice, struct slice_scope *scope);
    /* Reads what a slice sent back, unless the job has stopped. It may stop the job only after a
     * slice with a report. May be NULL. */
    void (*retire)(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                   const struct slice_scope *scope);
};

extern const struct gpu_job_kind gpu_copy_kind, gpu_reduce_kind, gpu_histogram_kind, gpu_group_kind,
    gpu_store_kind, gpu_gather_kind, gpu_search_kind, gpu_topk_kind, gpu_quantile_kind;

/* Issues no more slices, and ends with this outcome. */
void gpu_job_stop(struct gpu_job *gpu_job, enum outcome_code code, uint64_t index);

/* Whether the job will end as done, without another slice, unless the GPU itself fails. */
bool gpu_job_is_certain(const struct gpu_job *gpu_job);

/* Makes room for `size` bytes, whose contents are lost. If it cannot, it stops the job. */
bool gpu_job_reserve(struct gpu_job *gpu_job, struct reused_memory *reused, size_t size);

/* Frees the memory that is not worth keeping for the next job, or all of it. */
void gpu_job_end(struct gpu_job *gpu_job, bool keep_small);

/*
 * Gives the slice's kernels an empty report, which reaches the mailbox after them. This is the
 * only way for a job to fail on its data.
 */
void report_request(struct gpu_slice *slice, struct slice_scope *scope, struct launch *launch);

#endif
