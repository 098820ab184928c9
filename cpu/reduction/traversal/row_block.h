/*
 * A block of rows that fill vectors by themselves, one after another. The tiles of a longer row are
 * added up as if they were such rows.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_ROW_BLOCK_H
#define CPU_REDUCTION_TRAVERSAL_ROW_BLOCK_H

#include "cpu/job_kind.h"
#include "cpu/reduction/exact.h"
#include "cpu/reduction/reader.h"
#include "cpu/reduction/traversal/row_fold.h"

struct row_block {
    struct cpu_block block;
    /* The first `tiles` rows are whole tiles, and the others have `length` elements. If there are
     * both kinds, there is only one of the others. */
    uint32_t rows, tiles, length;
    bool shares_factors;     /* every row of the block has the factors of the first */
    bool has_factors;        /* the block's factors are in the workspace already */
    const char *kept_second; /* and here in their own type, if that is the source's */
    uint64_t origins[3];     /* of the source, the second operand and the mask */
    const struct reader *readers[3];
    struct quarters quarters;
};

INLINE uint32_t row_block_length(const struct row_block *rows, size_t row)
{
    return row < rows->tiles ? TILE_LENGTH : rows->length;
}

/* Folds the rows that follow the whole tiles. `others` starts with those of the first of them. */
static void row_block_fold_rest(struct row_block *rows, enum term term, struct elements x,
                                const void *others, const double *parameters, enum total total)
{
    size_t size = dtype_size(x.dtype);
    bool is_shared = term_has_factors(term) && rows->shares_factors;
    size_t other_bytes = is_shared ? 0 : rows->length * term_other_size(x.dtype, term);
    x.bytes += rows->tiles * size * TILE_LENGTH;
    x.ahead.address += rows->tiles * size * TILE_LENGTH * x.ahead.pace / LINE_BYTES;
    x.count = rows->length;
    rows_fold_functions[x.dtype][term](&(struct row_fold){
        x, rows->rows - rows->tiles, others, other_bytes, parameters + rows->tiles,
        block_totals(&rows->block, total) + rows->tiles});
}

static void row_block_fold(struct cpu_block *block, enum term term, struct elements x,
                           const void *others, const double *parameters, enum total total)
{
    struct row_block *rows = container_of(block, struct row_block, block);
    if (rows->tiles > 0)
        fold_tiles(term, x, rows->tiles, (struct elements){others},
                   term_has_factors(term) && rows->shares_factors, parameters,
                   block_totals(block, total));
    size_t skipped = rows->tiles * term_other_size(x.dtype, term) * TILE_LENGTH;
    if (rows->tiles < rows->rows)
        row_block_fold_rest(rows, term, x, (const void *)((uintptr_t)others + skipped), parameters,
                            total);
}

static void row_block_count(struct cpu_block *block, const uint8_t *flags, enum total total)
{
    const struct row_block *rows = container_of(block, struct row_block, block);
    for (size_t row = 0; row < rows->rows; flags += row_block_length(rows, row++))
        block_totals(block, total)[row] = flags_count(flags, row_block_length(rows, row));
}

INLINE struct row_block row_block_make(const struct slice_context *context)
{
    const struct job *job = context->strategy->job;
    return (struct row_block){
        {job, context->workspace, row_block_fold, row_block_count,
         .factors = context->workspace->factors},
        .origins = {job->source.address, job->second.address, job->mask.address},
        .readers = {&context->strategy->source, &context->strategy->second,
                    &context->strategy->mask}};
}

INLINE struct elements row_block_read(const struct row_block *rows, size_t operand, uint64_t first,
                                      uint32_t count, void *copy)
{
    return quarters_look_ahead(rows->quarters,
                               reader_read(rows->readers[operand], rows->block.workspace,
                                           rows->origins[operand], first, count, count, copy));
}

/* Opens `count` elements at this place of the readers. */
INLINE void row_block_open(struct row_block *rows, uint64_t first, uint32_t count)
{
    struct workspace *workspace = rows->block.workspace;
    block_open(&rows->block, row_block_read(rows, 0, first, count, workspace->source),
               row_block_read(rows, 2, first, count, workspace->other));
}

/* Finds each tile's sum and then its deviations, while it is in the nearest cache. */
INLINE void tiles_add_up_moments(struct row_block *rows)
{
    struct cpu_block *block = &rows->block;
    /* These are two passes, so they take two shares of the lookahead. */
    struct elements x = block_elements(block);
    block_share_lookahead(block, x);
    fold_tiles(TERM_DEVIATION, x, rows->tiles, (struct elements){0}, false, NULL,
               block_totals(block, TOTAL_DEVIATIONS));
    if (rows->tiles == rows->rows)
        return;
    double *means = block_totals(block, TOTAL_MEAN);
    x.ahead.pace *= 2;
    row_block_fold_rest(rows, TERM_VALUE, x, NULL, zero_parameters, TOTAL_SUM);
    x.ahead.pace = 0;
    means[rows->tiles] = block_totals(block, TOTAL_SUM)[rows->tiles] / rows->length;
    row_block_fold_rest(rows, TERM_DEVIATION, x, NULL, means, TOTAL_DEVIATIONS);
}

/* Whole tiles are multiplied by a second operand of their own type, which is not widened first. */
INLINE void tiles_add_up_products(struct row_block *rows, struct elements second)
{
    struct cpu_block *block = &rows->block;
    struct elements x = block_elements(block);
    bool splits = recipe_splits_products(&block->job->reduce.recipe);
    enum total total = splits ? TOTAL_HIGH_PRODUCTS : TOTAL_PRODUCTS;
    fold_tiles(splits ? TERM_SAME_TYPE_SPLIT : TERM_SAME_TYPE_PRODUCT, x, rows->tiles, second,
               false, zero_parameters, block_totals(block, total));
    if (rows->tiles == rows->rows)
        return;
    size_t whole = (size_t)rows->tiles * TILE_LENGTH;
    if (!rows->has_factors) {
        second.bytes += whole * dtype_size(x.dtype);
        second.ahead.address += whole * dtype_size(x.dtype);
        second.count = rows->length;
        elements_widen(second, block->workspace->factors + whole);
    }
    row_block_fold_rest(rows, splits ? TERM_SPLIT_PRODUCT : TERM_PRODUCT, x, block->factors + whole,
                        zero_parameters, total);
}

/* Opens the block at this place and adds it up. Returns whether it has remainders. */
static bool row_block_add_up(struct row_block *rows, const struct cpu_strategy *strategy,
                             uint64_t first)
{
    struct cpu_block *block = &rows->block;
    struct workspace *workspace = block->workspace;
    uint32_t needs = strategy->job->reduce.recipe.needs;
    uint32_t count = rows->tiles * TILE_LENGTH + (rows->rows - rows->tiles) * rows->length;
    uint32_t factors = rows->shares_factors ? row_block_length(rows, 0) : count;
    row_block_open(rows, first, count);
    /* Blocks may come out of order, so nothing may spoil the totals of later rows. */
    for (size_t row = 0; row < rows->rows; row++)
        block_totals(block, TOTAL_COUNT)[row] = row_block_length(rows, row);
    struct elements second = {rows->kept_second};
    if (!rows->has_factors)
        second = row_block_read(rows, 1, first, factors, workspace->other);
    if (strategy->factors_have_same_type) {
        tiles_add_up_products(rows, second);
        needs &= ~(uint32_t)NEEDS_OF_PRODUCTS;
    } else if (needs & NEEDS_OF_PRODUCTS && !rows->has_factors) {
        factors_widen(workspace, second, workspace->factors);
    }
    if (needs & NEED_DEVIATIONS && rows->tiles > 0 && !block->selected) {
        tiles_add_up_moments(rows);
        needs &= ~(NEED_SUM | NEED_DEVIATIONS |
                   (dtype_size(block->elements.dtype) < 8 ? NEED_INTEGER_SUM : 0));
        if (strategy->traversal == TRAVERSAL_MEDIUM_ROWS)
            block_find_means(block, rows->rows);
    }
    return needs & ~NEEDS_OF_EXTREMA || block->selected
               ? block_add_up_rows(block, rows->rows, needs)
               : false;
}

#endif
