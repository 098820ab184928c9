/* Merges the totals of a region's tiles in the tree of compute/state.h, and makes states. */
#ifndef CPU_VECTOR_TILE_TREE_H
#define CPU_VECTOR_TILE_TREE_H

#include "compute/tree.h"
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
                                          const struct region *region, size_t row)
{
    const struct job *job = context->strategy->job;
    const struct recipe *recipe = &job->reduce.recipe;
    const struct totals *totals = &context->workspace->totals;
    struct region line = {region->row + row, 1, region->start, region->first, region->length};
    struct tree tree;
    tree.leaves = 0;
    for (size_t tile = 0, at = row; tile * TILE_LENGTH < region->length;
         tile++, at += region->rows) {
        struct state state = totals_state(totals, recipe, at);
        if (totals_next_doubt(totals, recipe, at, at + 1, true) == at) {
            struct tile_operands operands =
                tile_read(context, region_part(&line, tile, TILE_LENGTH));
            operands_refold(job, &operands, &state);
        }
        tree_append(&tree, &state, recipe->needs);
    }
    return tree_root(&tree, recipe->needs);
}

/*
 * The totals are those of all rows for the first tile, then for the second, and so on. There are at
 * most MAX_TOTALS, so counts and integer sums stay exact in float64. Split products would not.
 */
static void tiles_merge(const struct slice_context *context, const struct region *region)
{
    const struct recipe *recipe = &context->strategy->job->reduce.recipe;
    struct workspace *workspace = context->workspace;
    struct totals *totals = &workspace->totals;
    size_t rows = region->rows, tiles = divide_up(region->length, TILE_LENGTH);
    if (recipe_splits_products(recipe) ||
        totals_next_doubt(totals, recipe, 0, tiles * rows, true) < tiles * rows) {
        for (size_t row = 0; row < rows; row++)
            workspace->states[row] = tiles_merge_as_states(context, region, row);
        return;
    }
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
