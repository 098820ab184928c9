/* Reads the totals that the loops have added up: as vectors of rows, or as the state of one row. */
#ifndef CPU_REDUCTION_TOTALS_H
#define CPU_REDUCTION_TOTALS_H

#include "compute/refold.h"
#include "cpu/vector/load.h"
#include "cpu/workspace.h"

INLINE reals total_at(const struct totals *totals, enum total total, size_t row)
{
    return reals_at(totals->of[total] + row);
}

INLINE struct int128 totals_integer_sum(const struct totals *totals, uint32_t dtype, size_t row)
{
    if (dtype_size(dtype) < 8)
        return int128_from_wide(DTYPE_INT64, (uint64_t)(int64_t)totals->of[TOTAL_SUM][row]);
    return int128_from_halves((int64_t)(totals->of[TOTAL_HIGH][row] * 0x1p-32),
                              (int64_t)totals->of[TOTAL_LOW][row]);
}

/* Factors that were too great for the loops give zero here. Their tile is multiplied afresh. */
INLINE struct int192 totals_integer_products(const struct totals *totals,
                                             const struct recipe *recipe, size_t row)
{
    double high = recipe_splits_products(recipe) ? totals->of[TOTAL_HIGH_PRODUCTS][row] : 0;
    double low = totals->of[TOTAL_PRODUCTS][row];
    if (isnan(low))
        return (struct int192){0};
    return int192_from_int128(int128_from_halves((int64_t)(high * 0x1p-32), (int64_t)low));
}

/* The state of one row, without its extrema. */
INLINE void totals_read_state(const struct totals *totals, const struct recipe *recipe, size_t row,
                              struct state *state)
{
    /* A state that was built by fields and then copied whole would wait for its stores. */
    static const struct state empty = {.min = {EXTREMUM_NONE, EXTREMUM_NONE},
                                       .max = {EXTREMUM_NONE, EXTREMUM_NONE}};
    *state = empty;
    uint32_t needs = recipe->needs;
    state->count = (uint32_t)totals->of[TOTAL_COUNT][row];
    if (needs & NEED_NONZERO)
        state->nonzero = (uint32_t)totals->of[TOTAL_NONZERO][row];
    if (needs & NEED_NANS && dtype_is_float(recipe->dtype))
        state->nans = (uint32_t)totals->of[TOTAL_NANS][row];
    if (needs & NEED_INTEGER_SUM)
        state->integer_sum = totals_integer_sum(totals, recipe->dtype, row);
    if (needs & NEED_SUM)
        state->sum = totals->of[TOTAL_SUM][row];
    if (needs & NEED_DEVIATIONS)
        state->deviations = totals->of[TOTAL_DEVIATIONS][row];
    if (needs & NEED_MAGNITUDES)
        state->magnitudes = totals->of[TOTAL_MAGNITUDES][row];
    if (needs & NEED_SQUARES)
        state->squares = totals->of[TOTAL_SQUARES][row];
    if (needs & NEED_PRODUCTS)
        state->products = totals->of[TOTAL_PRODUCTS][row];
    if (needs & NEED_INTEGER_PRODUCTS)
        state->integer_products = totals_integer_products(totals, recipe, row);
}

/* The row must have a selected element. */
INLINE struct extremum totals_extremum(const struct totals *totals, uint32_t dtype, size_t row,
                                       bool maximum)
{
    uint64_t wide =
        dtype_load(dtype, (uintptr_t)totals->winners[maximum] + row * dtype_size(dtype));
    return extremum_from_wide(dtype, wide, (uint64_t)totals->positions[maximum][row], maximum);
}

#endif
