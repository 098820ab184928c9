/*
 * The loops that use vector instructions. cpu/vector/kernels.c is compiled once for each
 * instruction set, and each copy defines one of these tables.
 */
#ifndef CPU_KERNELS_H
#define CPU_KERNELS_H

#include "compute/tree.h"
#include "cpu/histogram_loops.h"
#include "cpu/plan.h"

#define MAX_LANES 8

/* How many vectors the first step of a fold adds up in registers. */
#define FOLD_STREAMS 8

static inline uint32_t length_padded(uint32_t length, uint32_t lanes)
{
    return (uint32_t)greater(power_ceiling(length), FOLD_STREAMS * lanes);
}

/* Whether a tile is five to eight whole streams, as a full one is. */
static inline bool length_is_regular(uint32_t length, uint32_t lanes)
{
    uint32_t padded = length_padded(length, lanes);
    return length > padded / 2 && (length & (padded / FOLD_STREAMS - 1)) == 0;
}

/* A tile of one row, or a tile of each of as many rows as there are lanes. */
#define BLOCK_WORDS (TILE_LENGTH * MAX_LANES)

/* All the memory that one thread needs for any slice. Most jobs touch only a few pages of it. */
struct workspace {
    _Alignas(64) uint64_t raw[BLOCK_WORDS]; /* elements of the source, gathered */
    uint64_t other_raw[BLOCK_WORDS];        /* of the second operand or the mask */
    uint64_t wide[BLOCK_WORDS];
    uint64_t selected[BLOCK_WORDS];
    double real[BLOCK_WORDS];
    double second[BLOCK_WORDS];
    double terms[TILE_LENGTH / FOLD_STREAMS * GROUP_ROWS];
    uint64_t positions[TILE_LENGTH];
    uint64_t padded[2][TILE_LENGTH / FOLD_STREAMS];
    uint64_t table[PRIVATE_TABLE_BYTES / 8];
    struct state states[GROUP_ROWS];
    struct tree trees[GROUP_ROWS];
};

struct kernels {
    const char *name;
    uint32_t lanes;
    /* The sum of a job's source, which is at most a tile of adjacent float32 or float64. */
    double (*sum_tile)(const struct job *job, struct workspace *workspace);
    /* Leaves the state of one row's run in `states[0]`. With NEED_EXACT, adds it to `exact`. */
    void (*reduce_along)(const struct plan *plan, struct workspace *workspace,
                         const struct run *run, struct exact *exact);
    /* Leaves the state of each row of the run in `states`. */
    void (*reduce_across)(const struct plan *plan, struct workspace *workspace,
                          const struct run *run);
    /* With `sums_only` or `dots_only`, writes the results of rows of at most a tile, if it can. */
    bool (*finish_sums)(const struct plan *plan, struct workspace *workspace,
                        const struct run *run);
    const struct histogram_loops *histogram;
};

extern const struct kernels kernels_baseline;
#ifdef __x86_64__
extern const struct kernels kernels_avx2, kernels_avx512;
#endif

#endif
