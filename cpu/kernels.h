/*
 * The loops that use vector instructions. cpu/kernels.c is compiled once for each
 * instruction set, and each copy defines one of these tables.
 */
#ifndef CPU_KERNELS_H
#define CPU_KERNELS_H

#include "cpu/group/loops.h"
#include "cpu/histogram/loops.h"
#include "cpu/job_kind.h"
#include "cpu/quantile/rank_loops.h"
#include "cpu/search/loops.h"
#include "cpu/topk/sieve.h"

struct kernels {
    const char *name;
    /* The sum of a job's source, which is at most a tile of adjacent floats. */
    double (*sum_tile)(const struct job *job, struct workspace *workspace);
    /* Leaves the region's state in the workspace. With NEED_EXACT, adds to its exact sum there. */
    void (*reduce_long_row)(struct slice_context *context, const struct region *region);
    /* The same for each of its rows, unless it leaves their totals or has written their results. */
    enum held (*reduce_columns)(struct slice_context *context, const struct region *region);
    struct {
        /* Copies the workspace's totals, unless `saved` is NULL. Returns the bytes they take. */
        size_t (*save)(const struct slice_context *context, size_t columns, double *saved);
        /* Merges saved totals into those. Together they may have MAX_TOTALS tiles of a column. */
        void (*join)(const struct slice_context *context, size_t columns, const double *saved);
        /* Takes the saved totals, which overwrite the workspace's, or else the workspace's. */
        void (*make_states)(const struct slice_context *context, const struct region *region,
                            const double *saved, struct state *states);
    } column_totals;
    /* Writes the results of the range's first rows. It stops before a row that needs a state of
     * its own, and before a bad segment. Columns have NULL here. */
    void (*reduce_many[TRAVERSAL_END])(struct slice_context *context, struct row_range *rows);
    /* Lets other threads see the results of a strategy that streams them. */
    void (*streams_finish)(void);
    const struct histogram_loops *histogram;
    group_loop *group;
    const struct instruction_loops *instructions;
    const struct search_loops *search;
    sieve_loop *sieve;
    const struct rank_loops *ranks;
};

extern const struct kernels kernels_baseline;
#ifdef __x86_64__
extern const struct kernels kernels_avx2, kernels_avx512;
#endif

#endif
