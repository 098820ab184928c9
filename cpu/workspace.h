/*
 * All the memory that one thread needs for any slice. Most jobs touch only a few pages of it.
 *
 * A reduction takes its source a block at a time. A block is few enough elements for its working
 * copies to stay in the nearest cache: a tile of a long row, several short rows, or some places of
 * neighbouring columns.
 */
#ifndef CPU_WORKSPACE_H
#define CPU_WORKSPACE_H

#include "compute/exact.h"
#include "cpu/program/evaluator.h"

/* The most short rows or segments in a block. */
#define MAX_SHORT_ROWS 256

/* Loops over a block take this many elements at a time, and may run that far past its end. */
#define BLOCK_STEP 64

/* The first step of a fold adds up this many evenly spaced strips. */
#define FOLD_STRIPS 8

/* The lengths of the arrays. Their slack also keeps them from competing for the same cache sets. */
#define BLOCK_ROOM (MAX_BLOCK_LENGTH + 3 * BLOCK_STEP)
#define MAX_HELD_ROWS COMPARED_GROUP_ROWS
#define ROWS_ROOM (MAX_HELD_ROWS + BLOCK_STEP)
#define FOLDED_ROOM (TILE_LENGTH / FOLD_STRIPS * PLAIN_GROUP_ROWS + BLOCK_STEP)

_Static_assert(PLAIN_GROUP_ROWS <= MAX_BLOCK_LENGTH / FOLD_STRIPS, "a block of columns fits");
_Static_assert(GATHERED_TILE_BYTES <= PRIVATE_GROUPS_BYTES / RESULT_END,
               "the table holds a copy of each operand");

/* What is added up over at most a tile of a row. Each is exact, or follows compute/tile.h. */
enum total {
    TOTAL_COUNT,
    TOTAL_NONZERO,
    TOTAL_NANS,
    TOTAL_HIGH, /* an integer sum or an exact sum is this plus TOTAL_LOW */
    TOTAL_LOW,
    TOTAL_REMAINDER, /* not zero if those two miss a part of an exact sum */
    TOTAL_SUM,
    TOTAL_DEVIATIONS,
    TOTAL_MAGNITUDES,
    TOTAL_SQUARES,
    TOTAL_HIGH_PRODUCTS, /* split products of integers are this plus TOTAL_PRODUCTS */
    TOTAL_PRODUCTS,
    TOTAL_MEAN, /* TOTAL_SUM over TOTAL_COUNT, where deviations are needed */
    TOTAL_END
};

/* The states of a block's rows, field by field, so that vectors can finish them. */
struct totals {
    double of[TOTAL_END][ROWS_ROOM];
    /* These have the minimum, then the maximum. A row with no selected element has position -1. */
    int64_t positions[2][ROWS_ROOM];
    uint64_t winners[2][ROWS_ROOM]; /* adjacent elements of the source's type */
};

/* What a workspace holds of the region that it has reduced. */
enum held {
    HELD_NOTHING, /* The results are written. */
    HELD_TOTALS,
    HELD_STATES,
};

struct workspace {
    /* Copies of a block in the operands' own types. */
    _Alignas(64) uint64_t source[BLOCK_ROOM];
    uint64_t other[BLOCK_ROOM];   /* of the second operand or the mask */
    uint64_t zeroed[BLOCK_ROOM];  /* with zero for each element that is not selected */
    uint64_t altered[BLOCK_ROOM]; /* for one pass */
    /* One flag for each element. */
    uint8_t truths[BLOCK_ROOM], unmasked[BLOCK_ROOM], selected[BLOCK_ROOM], flags[BLOCK_ROOM];
    /* One float64 for each element. */
    double values[BLOCK_ROOM], factors[BLOCK_ROOM], spare[BLOCK_ROOM];
    /* A second operand that all columns share, and the place of each element of a strip. */
    double tile_factors[TILE_LENGTH + BLOCK_STEP];
    int64_t strip_places[PLAIN_GROUP_ROWS];

    /* One value for each row, or for each element of a strip of columns. */
    double parameters[ROWS_ROOM];
    int64_t keys[2][ROWS_ROOM];
    uint64_t results[ROWS_ROOM];
    struct totals totals;

    /* The terms of each total after the first step of its fold. */
    double folded[TOTAL_END][FOLDED_ROOM];

    /* What a region comes to, for each of its rows, and what its sibling does. */
    struct state states[COMPARED_GROUP_ROWS], sibling_states[COMPARED_GROUP_ROWS];
    struct exact exacts[GROUP_ROWS];

    struct evaluator evaluator;

    /* A histogram's cells, and the index for a row that is not cut into pieces. A compress
     * keeps what it selects in the table, and columns and long rows gather operands there. A
     * grouped job has its cells or buckets there, and a small one has all its state in the index.
     */
    _Alignas(64) uint64_t table[PRIVATE_GROUPS_BYTES / 8 + BLOCK_STEP];
    _Alignas(64) uint64_t index[2 * PRIVATE_TABLE_BYTES / 8];
};

#endif
