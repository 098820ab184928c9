/*
 * Checks the sources of a job that works row by row, as reductions and histograms do. The source
 * may come with a second operand and a mask. It is one row as a whole, or is cut into rows along
 * some axes or by segments.
 */
#ifndef DAEMON_CHECK_ROWS_H
#define DAEMON_CHECK_ROWS_H

#include "daemon/check/program.h"

#define REDUCE_FLAG(name) WIRE(REDUCE_FLAG__REDUCE_FLAG_##name)

struct rows_request {
    const WireView *source, *second, *mask, *segments;
    const char *second_role;
    uint32_t flags; /* ReduceFlag */
    int32_t axis;
    const WireProgram *program; /* computes those of the first three views that name no buffer */
    const WireView *further[FURTHER_RESULTS]; /* more operands like the second, from the first on */
    const char *source_role;                  /* NULL for "source" */
    uint64_t axes;                            /* in place of `axis`, a bit for each of several */
};

struct rows {
    struct view source, second, mask, segments;
    /* A kind of job that reports positions sets this after rows_check(), to where the job keeps the
     * strides that JOB_TRANSPOSED needs. Otherwise it is NULL. */
    int64_t *position_strides;
    /* One that lets its rows be taken in the source's memory order sets this too, to zeros that
     * become the strides of their numbers in C order if that is another. */
    int64_t *number_strides;
    /* It may set these two in the same way. The first is needed only with further operands. */
    struct operand *further_operands;
    bool walks_in_c_order; /* not in memory order; rows_check() sets it unless the row is whole */
    bool is_whole;
    uint32_t axes;   /* a bit for each axis that a row runs along */
    uint64_t length; /* how many places those axes have; all of them, for segments */
    uint32_t rank;   /* with `shape`, the shape of the results: one for each row */
    uint64_t shape[MAX_RANK];
    uint32_t further_count;
    struct view further[FURTHER_RESULTS];
    struct program_inputs inputs; /* none unless the job has a program */
};

int rows_check(struct rows *rows, struct work *work, const struct rows_request *request,
               struct error *error);

/* Tells whether a view has the shape of the results and then one more axis, of any length. */
bool rows_match_lists(const struct rows *rows, const struct view *view);

/* Refuses a destination that may overlap any of the sources. */
int rows_check_apart(const struct rows *rows, const struct view *destination, struct error *error);

/* Fills in the job's shapes and sources. `results` maps the strides of the destinations, whose
 * first axes have the shape of the results. */
void rows_lay_out(const struct rows *rows, struct work *work, const struct stride_map *results,
                  size_t result_count);

#endif
