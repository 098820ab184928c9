/* The vector loops of quantiles. cpu/quantile/rank_loops.c is compiled once for each instruction
 * set. */
#ifndef CPU_QUANTILE_RANK_LOOPS_H
#define CPU_QUANTILE_RANK_LOOPS_H

#include "compute/quantile/narrowing.h"

/* The most ranks that `count` takes at once. */
#define RANK_BLOCK 4096

/* An add to a counter waits for the previous add to it, so each bin has several counters. */
#define BIN_COPIES 4

/* `sort` takes a multiple of this many rows. */
#define SORT_LANES 16

struct rank_bounds {
    uint64_t least, greatest;
};

struct rank_loops {
    /* Finds the ranks of adjacent elements, and the least and greatest of them. */
    struct rank_bounds (*rank)(uint64_t *ranks, const void *elements, size_t count, uint32_t size,
                               struct ranking ranking);
    /* Copies the ranks from `low` to `high` that the mask, if any, selects. Returns how many. */
    size_t (*keep)(uint64_t *kept, const uint64_t *ranks, const uint8_t *mask, size_t count,
                   uint64_t low, uint64_t high);
    /* Counts ranks that are all inside the window, and updates its least and greatest. */
    void (*count)(uint32_t *counters, struct rank_window *window, const uint64_t *ranks,
                  size_t count);
    /* Sorts each of `rows` rows, whose place p is at `ranks[p * rows + row]`. */
    void (*sort)(uint64_t *ranks, size_t length, size_t rows);
};

#define RANK_LOOPS_NAMED(kernels) kernels##_rank_loops
#define RANK_LOOPS(kernels) RANK_LOOPS_NAMED(kernels)
extern const struct rank_loops RANK_LOOPS(KERNELS);

#endif
