/* A search's work has these as its `details`. Its job is never sent: run/search_run.h makes passes.
 */
#ifndef DAEMON_JOB_KINDS_SEARCH_H
#define DAEMON_JOB_KINDS_SEARCH_H

#include "compute/job.h"
#include "compute/search/pass.h"

/* Searches whose matrices are equal in all of this can share a pass. It has no padding. */
struct search_matrix {
    uint64_t address, host;
    int64_t row_stride, column_stride;
    uint32_t dtype, columns;
};

struct search {
    struct search_matrix matrix;
    uint64_t query_count;
    /* Each later query is the first with its addresses moved on by these strides. If the work has
     * a program, that gives the filter, and its inputs are laid out over the rows. */
    struct search_query first;
    int64_t elements_stride, filter_stride, scores_stride, rows_stride;
    uint32_t filter_dtype;
};

#endif
