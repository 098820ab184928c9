/*
 * The loops of a histogram, which cpu/vector/histogram.c defines for each instruction set. Their
 * table has a histogram's cells in the order of their values: underflow, the bins, overflow, NaN.
 */
#ifndef CPU_HISTOGRAM_LOOPS_H
#define CPU_HISTOGRAM_LOOPS_H

#include "cpu/program/evaluator.h"

/* The loops may use this many counts past the cells, for elements that belong in none. */
#define SPARE_CELLS 32

#define PLACES_FOR_AN_ENTRY 8 /* of an index; in a shorter row it would not repay its filling */
#define MAX_SLOTS (1 << 18)

/* Shortens the way to a cell. Its arrays follow it in memory, and are NULL if they would not pay.
 */
struct cell_index {
    /* For bins that have to be searched, the least key that reaches each edge, or passes the last.
     * No key reaches more than `reachable` of them. */
    int64_t *bounds;
    uint32_t reachable;
    /* For each slot of values, the first of the `window` cells that they can be in. */
    uint32_t *slots, slot_count, window;
    double origin, scale;
    uint32_t *patterns; /* the cell of each bit pattern of a narrow type */
};

/* The memory for the index of a row of at most this length. */
static inline uint64_t cell_index_bytes(const struct job *job, uint64_t length)
{
    uint64_t entries = lesser(length / PLACES_FOR_AN_ENTRY, MAX_SLOTS) + 1;
    return sizeof(struct cell_index) + 8 * (job->histogram.binning.bins + 1 + entries);
}

struct histogram_loops {
    void (*index_fill)(const struct job *job, uint64_t length, struct cell_index *index);
    /* A table that is not large must be a worker's own, and hold zeros. */
    void (*count)(const struct job *job, struct evaluator *evaluator, const struct region *region,
                  const struct cell_index *index, void *table);
};

#define HISTOGRAM_LOOPS_NAMED(kernels) kernels##_histogram
#define HISTOGRAM_LOOPS(kernels) HISTOGRAM_LOOPS_NAMED(kernels)
extern const struct histogram_loops HISTOGRAM_LOOPS(KERNELS);

#endif
