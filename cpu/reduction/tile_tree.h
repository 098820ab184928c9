/* Merges the totals of a region's tiles in the tree of compute/state.h, and makes states. */
#ifndef CPU_REDUCTION_TILE_TREE_H
#define CPU_REDUCTION_TILE_TREE_H

#include "compute/tree.h"
#include "cpu/reduction/finish.h"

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
    totals |= recipe_splits_products(recipe) ? 1u << TOTAL_HIGH_PRODUCTS : 0;
    return totals | (needs & NEEDS_OF_PRODUCTS ? 1u << TOTAL_PRODUCTS : 0);
}

INLINE void totals_merge_deviations(struct totals *totals, size_t left, size_t right)
{
    const double *counts = totals->of[TOTAL_COUNT], *sums = totals->of[TOTAL_SUM];
    double *deviations = totals->of[TOTAL_DEVIATIONS];
    deviations[left] = (deviations[left] + deviations[right]) +
                       deviations_between((uint32_t)counts[left], sums[left],
                                          (uint32_t)counts[right], sums[right]);
}

/* Merges one row's tiles by the scalar definition, after a second look at those in doubt. */
static struct state tiles_merge_as_states(const struct slice_context *context,
                                          const struct region *region, size_t first, size_t row)
{
    const struct job *job = context->strategy->job;
    const struct recipe *recipe = &job->reduce.recipe;
    const struct totals *totals = &context->workspace->totals;
    struct region line = {region->row + row, 1, region->start, region->first, region->length};
    struct tree tree;
    tree.leaves = 0;
    for (size_t tile = 0, at = first + row; tile * TILE_LENGTH < region->length;
         tile++, at += region->rows) {
        struct state state;
        totals_read_state(totals, recipe, at, &state);
        if (totals_next_doubt(totals, recipe, at, at + 1, true) == at) {
            struct tile_operands operands =
                tile_read(context, region_part(&line, tile, TILE_LENGTH));
            operands_refold(job, &operands, &state);
        }
        tree_append(&tree, &state, recipe->needs);
    }
    return tree_root(&tree, recipe->needs);
}

/* The high parts of products are multiples of 2^32. Those of 32-bit factors are below 2^74. */
INLINE bool split_products_add_exactly(const struct totals *totals, size_t first, size_t end)
{
    bool are_small = true;
    for (size_t at = first; at < end; at++)
        are_small &= fabs(totals->of[TOTAL_HIGH_PRODUCTS][at]) < 0x1p74;
    return are_small;
}

/*
 * From index `first` on, the totals are those of all rows for the first tile, then for the second,
 * and so on. They are merged into those of the first tile. There are at most MAX_TOTALS, so counts
 * and integer sums stay exact in float64. Returns false, having changed nothing, if the tiles must
 * be merged as states instead.
 */
static bool tiles_merge(const struct slice_context *context, const struct region *region,
                        size_t first)
{
    const struct recipe *recipe = &context->strategy->job->reduce.recipe;
    struct totals *totals = &context->workspace->totals;
    size_t rows = region->rows, end = first + divide_up(region->length, TILE_LENGTH) * rows;
    if (end == first || totals_next_doubt(totals, recipe, first, end, true) < end ||
        (recipe_splits_products(recipe) && !split_products_add_exactly(totals, first, end)))
        return false;
    uint32_t added = recipe_added_totals(recipe);
    for (size_t gap = rows; first + gap < end; gap *= 2) {
        for (size_t row = first; row < first + rows && recipe->needs & NEED_DEVIATIONS; row++)
            for (size_t left = row; left + gap < end; left += 2 * gap)
                totals_merge_deviations(totals, left, left + gap);
        for (uint32_t rest = added; rest; rest &= rest - 1)
            for (size_t row = first; row < first + rows; row++)
                for (double *of = totals->of[__builtin_ctz(rest)], *left = of + row;
                     left < of + (end - gap); left += 2 * gap)
                    *left += left[gap];
    }
    return true;
}

/* Makes the states of the region's rows, after tiles_merge(). */
static void tiles_make_states(const struct slice_context *context, const struct region *region,
                              size_t first, bool is_merged, struct state *state)
{
    const struct recipe recipe = context->strategy->job->reduce.recipe;
    const struct totals *totals = &context->workspace->totals;
    for (size_t row = 0, rows = region->rows; row < rows; row++, state++) {
        if (is_merged)
            totals_read_state(totals, &recipe, first + row, state);
        else
            *state = tiles_merge_as_states(context, region, first, row);
        if (recipe.needs & NEED_MIN && totals->positions[false][first + row] >= 0)
            state->min = totals_extremum(totals, recipe.dtype, first + row, false);
        if (recipe.needs & NEED_MAX && totals->positions[true][first + row] >= 0)
            state->max = totals_extremum(totals, recipe.dtype, first + row, true);
    }
}

#endif
