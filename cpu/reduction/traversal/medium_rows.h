/* The traversal of rows that fill vectors and have at most a tile. A block is a few rows. */
#ifndef CPU_REDUCTION_TRAVERSAL_MEDIUM_ROWS_H
#define CPU_REDUCTION_TRAVERSAL_MEDIUM_ROWS_H

#include "cpu/reduction/traversal/row_block.h"
#include "cpu/reduction/traversal/row_extrema.h"

/* Takes the block of rows that starts at this one of the job. */
static void medium_rows_add_up(struct row_block *rows, const struct cpu_strategy *strategy,
                               uint64_t first_row, struct row_list list)
{
    rows->rows = (uint32_t)list.count;
    rows->tiles = rows->length == TILE_LENGTH ? rows->rows : 0;
    if (row_block_add_up(rows, strategy, first_row * rows->length) &&
        block_drop_remainders(&rows->block, rows->rows)) {
        const double *values = block_values(&rows->block);
        for (size_t row = 0; row < rows->rows; row++)
            if (block_row_has_remainder(&rows->block, row))
                block_replace_parts(&rows->block, row, values + row * rows->length, rows->length,
                                    1);
    }
    if (strategy->job->reduce.recipe.needs & NEEDS_OF_EXTREMA)
        rows_find_extrema(&rows->block, list);
    rows->has_factors = strategy->shares_second;
}

static void reduce_medium_rows(struct slice_context *context, struct row_range *range)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    struct row_block rows = row_block_make(context);
    rows.length = (uint32_t)job->walk.count;
    /* Leaving elements out zeroes their factors, which then differ from row to row. */
    rows.shares_factors =
        strategy->shares_second && !job->mask.dtype && !(job->flags & JOB_SKIP_NAN);
    uint64_t most = greater(strategy->block_length / rows.length, 1);
    int64_t starts[MAX_BLOCK_LENGTH / LONGEST_SHORT_SUM],
        lengths[MAX_BLOCK_LENGTH / LONGEST_SHORT_SUM];
    for (size_t row = 0; row < most; row++) {
        starts[row] = (int64_t)(row * rows.length);
        lengths[row] = rows.length;
    }
    /* The rows of several blocks are finished together: enough to fill vectors, or for quarters. */
    uint64_t together =
        most * (strategy->reads_in_quarters ? MAX_HELD_ROWS / most
                                            : divide_up(ROWS_FINISHED_TOGETHER, most));
    for (uint64_t count; range->first < range->end; range->first += count) {
        count = lesser(range->end - range->first, together);
        rows.quarters = quarters_start(strategy, count / most);
        while (rows.quarters.taken * most < count) {
            uint64_t row = rows.block.first_total = quarters_take(&rows.quarters) * most;
            medium_rows_add_up(&rows, strategy, range->first + row,
                               (struct row_list){lesser(most, count - row), starts, lengths});
        }
        totals_finish(context, range->first, count, NULL);
    }
}

#endif
