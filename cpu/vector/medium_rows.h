/* The traversal of rows that fill vectors and have at most a tile. A block is a few rows. */
#ifndef CPU_VECTOR_MEDIUM_ROWS_H
#define CPU_VECTOR_MEDIUM_ROWS_H

#include "cpu/vector/row_block.h"
#include "cpu/vector/row_extrema.h"

static void reduce_medium_rows(struct slice_context *context, struct row_range *range)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    struct row_block rows = row_block_make(context);
    rows.length = (uint32_t)job->walk.count;
    /* Leaving elements out zeroes their factors, which then differ from row to row. */
    rows.shares_factors =
        strategy->shares_second && !job->mask.dtype && !(job->flags & JOB_SKIP_NAN);
    uint64_t most = greater(strategy->block_length / rows.length, 1), unfinished = range->first;
    int64_t starts[MAX_BLOCK_LENGTH / LONGEST_SHORT_ROW],
        lengths[MAX_BLOCK_LENGTH / LONGEST_SHORT_ROW];
    for (size_t row = 0; row < most; row++) {
        starts[row] = (int64_t)(row * rows.length);
        lengths[row] = rows.length;
    }
    for (; range->first < range->end; rows.has_factors = strategy->shares_second) {
        rows.rows = (uint32_t)lesser(most, range->end - range->first);
        rows.tiles = rows.length == TILE_LENGTH ? rows.rows : 0;
        rows.block.first_total = range->first - unfinished;
        if (row_block_add_up(&rows, strategy, range->first * rows.length)) {
            const double *values = block_values(&rows.block);
            for (size_t row = 0; row < rows.rows; row++)
                if (block_row_has_remainder(&rows.block, row))
                    block_replace_parts(&rows.block, row, values + row * rows.length, rows.length,
                                        1);
        }
        if (job->reduce.recipe.needs & NEEDS_OF_EXTREMA)
            rows_find_extrema(&rows.block, (struct row_list){rows.rows, starts, lengths});
        range->first += rows.rows;
        if (range->first - unfinished >= ROWS_FINISHED_TOGETHER || range->first == range->end) {
            totals_finish(context, unfinished, range->first - unfinished, NULL);
            unfinished = range->first;
        }
    }
}

#endif
