/* Merges the totals of a region's tiles in the tree of compute/state.h, and makes states. */
#ifndef CPU_VECTOR_TILE_TREE_H
#define CPU_VECTOR_TILE_TREE_H

#include "cpu/vector/finish.h"

/* A bit for each total that merges by addition. */
INLINE uint32_t recipe_added_totals(const struct recipe *recipe)
{
    uint32_t needs = recipe->needs, totals = 1u << TOTAL_COUNT;
    if (needs & NEED_INTEGER_SUM)
        totals |=
            dtype_size(recipe->dtype) == 8 ? 1u << TOTAL_HIGH | 1u << TOTAL_LOW : 1u << TOTAL_SUM;
    totals |= needs & NEED_NONZERO ? 1u << TOTAL_NONZERO : 0;
    totals |= needs & NEED_NANS && dtype_is_float(recipe->dtype) ? 1u << TOTAL_NANS : 0;
    totals |= needs & NEED_SUM ? 1u << TOTAL_SUM : 0;
    totals |= needs & NEED_MAGNITUDES ? 1u << TOTAL_MAGNITUDES : 0;
    totals |= needs & NEED_SQUARES ? 1u << TOTAL_SQUARES : 0;
    return totals | (needs & NEED_PRODUCTS ? 1u << TOTAL_PRODUCTS : 0);
}

INLINE void totals_merge_deviations(struct totals *totals, size_t left, size_t right)
{
    const double *counts = totals->of[TOTAL_COUNT], *sums = totals->of[TOTAL_SUM];
    double *deviations = totals->of[TOTAL_DEVIATIONS];
    deviations[left] = (deviations[left] + deviations[right]) +
                       deviations_between((uint32_t)counts[left], sums[left],
                                          (uint32_t)counts[right], sums[right]);
}

/* The state of one row, without its extrema. */
INLINE struct state totals_state(const struct totals *totals, const struct recipe *recipe,
                                 size_t row)
{
    struct state state = state_empty();
    uint32_t needs = recipe->needs;
    state.count = (uint32_t)totals->of[TOTAL_COUNT][row];
    if (needs & NEED_NONZERO)
        state.nonzero = (uint32_t)totals->of[TOTAL_NONZERO][row];
    if (needs & NEED_NANS && dtype_is_float(recipe->dtype))
        state.nans = (uint32_t)totals->of[TOTAL_NANS][row];
    if (needs & NEED_INTEGER_SUM)
        state.integer_sum = totals_integer_sum(totals, recipe->dtype, row);
    if (needs & NEED_SUM)
        state.sum = totals->of[TOTAL_SUM][row];
    if (needs & NEED_DEVIATIONS)
        state.deviations = totals->of[TOTAL_DEVIATIONS][row];
    if (needs & NEED_MAGNITUDES)
        state.magnitudes = totals->of[TOTAL_MAGNITUDES][row];
    if (needs & NEED_SQUARES)
        state.squares = totals->of[TOTAL_SQUARES][row];
    if (needs & NEED_PRODUCTS)
        state.products = totals->of[TOTAL_PRODUCTS][row];
    return state;
}

/*
 * The totals are those of all rows for the first tile, then for the second, and so on. There are at
 * most MAX_TOTALS, so counts and integer sums stay exact in float64.
 */
static void tiles_merge(struct workspace *workspace, const struct recipe *recipe, size_t tiles,
                        size_t rows)
{
    struct totals *totals = &workspace->totals;
    uint32_t added = recipe_added_totals(recipe);
    for (size_t gap = rows, end = tiles * rows; gap < end; gap *= 2) {
        for (size_t row = 0; row < rows && recipe->needs & NEED_DEVIATIONS; row++)
            for (size_t left = row; left + gap < end; left += 2 * gap)
                totals_merge_deviations(totals, left, left + gap);
        for (uint32_t rest = added; rest; rest &= rest - 1)
            for (size_t row = 0; row < rows; row++)
                for (double *of = totals->of[__builtin_ctz(rest)], *left = of + row;
                     left < of + (end - gap); left += 2 * gap)
                    *left += left[gap];
    }
    for (size_t row = 0; row < rows; row++)
        workspace->states[row] = tiles > 0 ? totals_state(totals, recipe, row) : state_empty();
}

#endif
