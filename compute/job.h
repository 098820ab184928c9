/*
 * The descriptors that cross into a back end, and what comes back. They are plain data. The
 * daemon has checked that every element they describe is aligned and inside its buffer, and that
 * nothing written overlaps anything else. Only what a job reads from buffers (segment offsets,
 * bin edges, indices) is unchecked, and a client can change that at any moment.
 *
 * A job has `rows.count` rows of `walk.count` places. An operand's element lies at
 *
 *     address + shape_offset(&rows, row_strides, row) + shape_offset(&walk, strides, place)
 *
 * Dimensions are listed fastest first. Those of length 1 are dropped and neighbours are joined
 * where every operand allows, so contiguous data has rank 1 and a stride of one element. Rank is
 * at least 1; extents beyond it are 1 and strides 0. `rows.count` is never 0; `walk.count` can
 * be, except in copies and fills. With several rows, the two ranks add up to at most MAX_RANK.
 */
#ifndef COMPUTE_JOB_H
#define COMPUTE_JOB_H

#include "compute/histogram.h"
#include "compute/op.h"

#define MAX_RANK 4

struct shape {
    uint64_t count;
    uint64_t extents[MAX_RANK];
    uint32_t rank;
};

struct operand {
    uint64_t address; /* as the job's device sees it */
    uint64_t host;    /* the same element in the daemon's address space; 0 in device memory */
    int64_t strides[MAX_RANK]; /* in bytes */
    int64_t row_strides[MAX_RANK];
    uint32_t dtype; /* DTYPE_NONE when the operand is absent */
};

/* Where the results of one operation go, one for each row. */
struct output {
    uint64_t address;
    int64_t row_strides[MAX_RANK];
    uint32_t op;
    bool is_on_host;
};

enum job_kind {
    /* Copies `source` to `destination`, of the same type, in one row. A copy between two host
     * buffers goes to the CPU. */
    JOB_COPY,
    /* Writes one value to each element of `destination`, in one row. */
    JOB_FILL,
    /* Reduces each row of `source`, with `second` as the other factor of products. */
    JOB_REDUCE,
    /* Counts each row of `source` into int64 cells that lie `destination.strides[0]` apart. With
     * weights, several axes or a partial result, it has JOB_GROUPED instead. */
    JOB_HISTOGRAM,
    /* Reduces the elements of `second` that have each key of `source`. It has JOB_GROUPED. */
    JOB_GROUP,
    /* Writes what `program` computes to `destination`, in one row. An input may be the very same
     * elements as the destination, and then the job has JOB_READS_DESTINATION. */
    JOB_STORE,
    /* Gathers the row of an array that each integer of `source` names. */
    JOB_TAKE,
    /* Gathers the rows of an array, in order, at the places where `source` has a byte other than 0.
     * Without an array it gathers the elements of `second` or, without that, the positions. */
    JOB_COMPRESS,
    /* Finds the best rows of `source` for several queries (compute/search/pass.h). */
    JOB_SEARCH,
    /* Finds the greatest or least elements of each row of `source` (compute/topk.h). */
    JOB_TOPK,
    /* Finds quantiles of each row of `source` (compute/quantile/quantile.h). */
    JOB_QUANTILE,
    JOB_KIND_END
};

enum job_flag {
    /* NaN elements are not selected. Nor, for a product or a weight, is a NaN in `second`. */
    JOB_SKIP_NAN = 1 << 0,
    /* One row, whose state (and carried exact sum) is returned in the outcome. */
    JOB_WHOLE = 1 << 1,
    /* Positions are shape_offset(&walk, position_strides, place), not the places themselves. */
    JOB_TRANSPOSED = 1 << 2,
    /* A histogram adds to its destination. No other such job on that buffer runs meanwhile. */
    JOB_ACCUMULATE = 1 << 3,
    /* The outcome's `busy_ns` is wanted. */
    JOB_TIMED = 1 << 4,
    /* A store reads what it overwrites. Once started, it is never cancelled, nor is an
     * accumulation. */
    JOB_READS_DESTINATION = 1 << 5,
    /* Whatever its kind, a back end runs it as a JOB_GROUP (compute/group/job.h). */
    JOB_GROUPED = 1 << 6,
};

struct fill_job {
    uint64_t value; /* the bytes of one element, in the low end */
};

struct reduce_job {
    struct recipe recipe;
    /* With JOB_TRANSPOSED. Otherwise only the daemon reads them: unless they are zeros, they go
     * with `rows`, and give each row's number in C order. */
    int64_t position_strides[MAX_RANK];
    uint32_t output_count;
    struct output outputs[OP_END];
};

struct histogram_job {
    struct binning binning;
};

/*
 * The job has one row, which is walked in C order, and `destination` is contiguous. Each place
 * stands for a row of the array: `array.strides` go with `leading` and find where a row starts,
 * and `array.row_strides` go with `row`. For positions, `leading` is the mask's shape, and a row
 * has a coordinate for each of its dimensions, slowest first.
 */
struct gather_job {
    struct operand array;
    struct shape leading, row;
    /* The rest is for JOB_COMPRESS. */
    uint64_t capacity;      /* how many places the destination has room for */
    uint64_t group;         /* how many selected places count as one: at least 1 */
    uint64_t count_address; /* where to write that count, as an int64; or 0 */
};

struct group_job;    /* compute/group/job.h */
struct program;      /* compute/program.h */
struct search_pass;  /* compute/search/pass.h */
struct topk_job;     /* compute/topk.h */
struct quantile_job; /* compute/quantile/quantile.h */

/* What every kind of job has, and then what only one kind has. */
struct job {
    uint32_t kind, flags;
    struct shape rows, walk;
    struct operand source, second, destination;
    struct operand mask; /* one byte an element; not zero selects */
    /*
     * With `offsets`, both shapes have rank 1, and row r is the places from offset r up to offset
     * r + 1 (integers, `offsets.row_strides[0]` apart). Its tiles and positions start there.
     */
    struct operand offsets;
    uint64_t scratch; /* device memory of the size that the back end asked for, not cleared */
    /*
     * NULL, or a program that lasts as long as the job. With one, all of `source`, `second` and
     * `mask` that are present are its results: they have a type, but no address and no strides.
     */
    const struct program *program;

    /*
     * Only the member that `kind` names may be read; a copy has none. The largest comes first,
     * because an initialiser clears only the first member of a union.
     */
    union {
        struct reduce_job reduce;
        struct fill_job fill;
        struct histogram_job histogram;
        struct gather_job gather;
        /* These are in the daemon's memory, and last as long as the job. */
        const struct group_job *group;
        struct search_pass *search;
        const struct topk_job *topk;
        const struct quantile_job *quantile;
    };
};

enum outcome_code {
    OUTCOME_DONE,
    OUTCOME_CANCELLED,
    OUTCOME_NO_MEMORY,
    OUTCOME_BAD_INDEX,   /* `index` is the first place with one, and `value` is what it held */
    OUTCOME_NO_ROOM,     /* `index` is the count or the size, which is over the capacity */
    OUTCOME_BAD_SEGMENT, /* `index` is the first row that segment_is_valid() refuses */
    OUTCOME_BAD_EDGES,   /* `index` is bad_edges_index(); nothing was written */
    OUTCOME_REFUSED_ROW, /* `index` is the first row that lacks a result; never with JOB_WHOLE */
};

struct outcome {
    uint32_t code;
    uint32_t warnings; /* enum program_warning; needs a value only if the job has a program */
    uint64_t index, value;
    uint64_t busy_ns; /* on the device, without the time that other jobs had between slices */
    struct state state;
    struct exact exact;
};

/* The kind whose code a back end runs. */
COMPUTE_INLINE uint32_t job_running_kind(const struct job *job)
{
    return job->flags & JOB_GROUPED ? (uint32_t)JOB_GROUP : job->kind;
}

/* Stopping such a job halfway would lose what its destination held, so once started it goes on. */
COMPUTE_INLINE bool job_updates_in_place(const struct job *job)
{
    return job->flags & (JOB_ACCUMULATE | JOB_READS_DESTINATION);
}

COMPUTE_INLINE int64_t shape_offset(const struct shape *shape, const int64_t *strides,
                                    uint64_t index)
{
    uint64_t offset = 0;
    uint32_t dimension = 0;
    for (; dimension + 1 < shape->rank; dimension++) {
        offset += index % shape->extents[dimension] * (uint64_t)strides[dimension];
        index /= shape->extents[dimension];
    }
    return (int64_t)(offset + index * (uint64_t)strides[dimension]);
}

COMPUTE_INLINE uint64_t segment_offset(const struct operand *offsets, uint64_t index)
{
    return dtype_load(offsets->dtype, offsets->address + index * (uint64_t)offsets->row_strides[0]);
}

/* Check the very values that will be used. A negative offset widens to a huge one. */
COMPUTE_INLINE bool segment_is_valid(uint64_t start, uint64_t end, uint64_t length)
{
    return start <= end && end <= length;
}

COMPUTE_INLINE void job_write_result(const struct job *job, const struct output *output,
                                     uint64_t row, const struct state *state)
{
    int64_t offset = shape_offset(&job->rows, output->row_strides, row);
    element_write(output->address + (uint64_t)offset,
                  dtype_size(op_result_dtype(output->op, job->reduce.recipe.dtype)),
                  op_finish(output->op, &job->reduce.recipe, state));
}

/* Finishes one row into the job's outputs. With NEED_EXACT, the state has taken its exact sum. */
COMPUTE_INLINE void job_write_row(const struct job *job, uint64_t row, const struct state *state)
{
    for (uint32_t i = 0; i < job->reduce.output_count; i++)
        job_write_result(job, &job->reduce.outputs[i], row, state);
}

#endif
