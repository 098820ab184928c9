/*
 * The loops of a histogram, which cpu/vector/histogram.c defines for each instruction set. Their
 * table has a histogram's cells in the order of their values: underflow, the bins, overflow, NaN.
 */
#ifndef CPU_HISTOGRAM_LOOPS_H
#define CPU_HISTOGRAM_LOOPS_H

#include "cpu/program/evaluator.h"

/* Shortens the way to a cell in a long row. With few bit patterns, it has the cell of each. For
 * explicit edges, a value's slot has the first of `window` bins that the value can be in. */
struct cell_index {
    double origin, scale;
    uint32_t size, window; /* the size is 0 if there is no index, and the window for patterns */
    uint32_t entries[];
};

static inline uint64_t cell_index_size(const struct job *job)
{
    const struct binning *binning = &job->histogram.binning;
    if (dtype_size(job->source.dtype) <= 2 && !job->second.dtype)
        return UINT64_C(1) << 8 * dtype_size(job->source.dtype);
    return binning->edges ? lesser(UINT64_C(16) * binning->bins, 1 << 18) : 0;
}

struct histogram_loops {
    void (*index_fill)(const struct job *job, uint64_t length, struct cell_index *index);
    void (*count)(const struct job *job, struct evaluator *evaluator, const struct region *region,
                  const struct cell_index *index, void *table);
};

#define HISTOGRAM_LOOPS_NAMED(kernels) kernels##_histogram
#define HISTOGRAM_LOOPS(kernels) HISTOGRAM_LOOPS_NAMED(kernels)
extern const struct histogram_loops HISTOGRAM_LOOPS(KERNELS);

#endif
