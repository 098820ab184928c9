/*
 * The loops of a histogram, which cpu/histogram/loops.c defines for each instruction set. Their
 * table has a histogram's cells in the order of their values: underflow, the bins, overflow, NaN.
 */
#ifndef CPU_HISTOGRAM_LOOPS_H
#define CPU_HISTOGRAM_LOOPS_H

#include "cpu/program/evaluator.h"

#define SPARE_CELLS 32        /* past the cells, where the loops count what belongs in none */
#define MAX_COPIED_CELLS 2560 /* with a copy for each lane, which then fit the nearest cache */
#define PATTERNS (1 << 16)    /* of a 16-bit type */
#define MAX_SLOTS(bins) lesser(UINT64_C(16) * (bins), 1 << 18)

/* With this many elements for each bit pattern, an index always has the patterns' cells. */
#define USES_OF_A_PATTERN 16

/* A shorter row would not repay the clearing and emptying of a tally. */
#define LEAST_LENGTH_FOR_TALLY (UINT64_C(4) * USES_OF_A_PATTERN * PATTERNS)

/* Shortens the way to a cell. Its arrays follow it, and are volatile to rule out slow gathers. */
struct cell_index {
    const volatile uint32_t *patterns; /* the cell of each bit pattern of a narrow type, or NULL */
    /* A value's slot has the first of its `window` cells. With no window, bins are not searched. */
    uint32_t *slots, last_slot, window;
    uint32_t reachable;  /* no key reaches more bounds than this */
    bool is_logarithmic; /* slots go by the upper bits of a value, rather than the value */
    double origin, scale;
    volatile uint64_t bounds[]; /* the least key that reaches each edge, or passes the last */
};

/* The most that an index and its arrays take. */
static inline uint64_t cell_index_bytes(uint32_t bins, uint32_t dtype)
{
    uint64_t cells = bins + HISTOGRAM_EXTRAS, patterns = dtype_size(dtype) <= 2 ? PATTERNS : 0;
    return sizeof(struct cell_index) + cells * sizeof(uint64_t) +
           (MAX_SLOTS(cells) + patterns) * sizeof(uint32_t);
}

struct histogram_loops {
    /* Makes an index for `length` elements of this type. */
    void (*index_fill)(const struct binning *binning, uint32_t dtype, uint64_t length,
                       struct cell_index *index);
    /* Finds the cells of at most 512 adjacent elements. Returns whether guessing them, if that
     * was allowed, is worth trying again. */
    bool (*find)(const struct binning *binning, uint32_t dtype, const struct cell_index *index,
                 const void *from, uint32_t *cells, size_t count, bool guesses);
    /* Adds to the table, which has room for the spare cells and for at least MAX_COPIED_CELLS.
     * A tally has a byte for each 16-bit pattern, and holds counts that the table is still owed.
     * It may be NULL, and must be unless the index is for LEAST_LENGTH_FOR_TALLY or more. */
    void (*count)(const struct job *job, struct evaluator *evaluator, const struct region *region,
                  const struct cell_index *index, uint64_t *table, uint8_t *tally);
};

#define HISTOGRAM_LOOPS_NAMED(kernels) kernels##_histogram
#define HISTOGRAM_LOOPS(kernels) HISTOGRAM_LOOPS_NAMED(kernels)
extern const struct histogram_loops HISTOGRAM_LOOPS(KERNELS);

#endif
