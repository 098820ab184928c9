/*
 * What reductions and histograms share: a source with its second operand and mask, cut into rows
 * as a whole, along an axis or by segments.
 */
#ifndef DAEMON_CHECK_ROWS_H
#define DAEMON_CHECK_ROWS_H

#include "daemon/check/work.h"

struct rows_request {
    const WireView *source, *second, *mask, *segments;
    const char *second_role;
    uint32_t flags; /* ReduceFlag */
    int32_t axis;
};

struct rows {
    struct view source, second, mask, segments;
    /* A kind of job that reports positions sets this after rows_check(), to where the job keeps the
     * strides that JOB_TRANSPOSED needs. Otherwise it is NULL. */
    int64_t *position_strides;
    bool is_whole;
    uint32_t axis; /* the one reduced, unless whole */
    uint32_t rank; /* and the shape of the results */
    uint64_t shape[MAX_RANK];
};

int rows_check(struct rows *rows, struct work *work, const struct rows_request *request,
               struct error *error);

/* Refuses a destination that may overlap any of the sources. */
int rows_check_apart(const struct rows *rows, const struct view *destination, struct error *error);

/* Fills in the job's shapes and sources. `results` maps the strides of the destinations, whose
 * first axes have the shape of the results. Set the job's recipe first. */
void rows_lay_out(const struct rows *rows, struct work *work, const struct stride_map *results,
                  size_t result_count);

#endif
