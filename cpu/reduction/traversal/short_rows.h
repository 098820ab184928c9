/*
 * The traversal of short rows of one length. A block of them is transposed, so that each row takes
 * a lane. The rows are then columns, and need no masks and no work across the lanes of a vector.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_SHORT_ROWS_H
#define CPU_REDUCTION_TRAVERSAL_SHORT_ROWS_H

#include "cpu/reduction/exact.h"
#include "cpu/reduction/finish.h"
#include "cpu/reduction/reader.h"
#include "cpu/reduction/traversal/column_extrema.h"
#include "cpu/vector/transpose.h"

struct short_rows {
    struct cpu_block block;
    uint32_t length;
    uint32_t width; /* the rows in a block, which fill whole vectors of every operand */
};

static void short_rows_fold(struct cpu_block *block, enum term term, struct elements x,
                            const void *others, const double *parameters, enum total total)
{
    const struct short_rows *rows = container_of(block, struct short_rows, block);
    uint32_t width = rows->width;
    uint32_t places = (uint32_t)greater(power_ceiling(rows->length) / FOLD_STRIPS, 1);
    bool is_one_step = places == 1 && term_parts(term) == 1;
    struct fold fold = {x, .others = others, .parameters = parameters, .period = width,
                        .sums =
                            is_one_step ? block_totals(block, total) : block->workspace->folded[0]};
    fold_cut_into_strips(&fold, x.count, places * width);
    fold_strips(term, &fold);
    for (size_t part = 0; !is_one_step && part < term_parts(term); part++) {
        double *sums = fold.sums + part * FOLDED_ROOM, *totals = block_totals(block, total + part);
        fold_places(sums, places, width);
        for (size_t i = 0; i < width; i += LANES)
            *(reals *)(totals + i) = reals_at(sums + i);
    }
}

static void short_rows_find_extrema(struct short_rows *rows)
{
    struct cpu_block *block = &rows->block;
    struct totals *totals = &block->workspace->totals;
    struct elements x = block_elements(block);
    x.count = rows->width;
    x.strips = rows->length;
    x.stride = (int64_t)x.count * dtype_size(x.dtype);
    struct leaders_list leaders = {0};
    for (int maximum = 0; maximum < 2; maximum++)
        if (block->job->reduce.recipe.needs & need_of_extremum(maximum))
            leaders.of[leaders.count++] = (struct leaders){
                NULL, totals->positions[maximum], maximum, (char *)totals->winners[maximum]};
    leaders_improve(x, (struct strips_place){.selected = block->selected, .pitch = x.count},
                    &leaders);
}

/* Transposes `count` rows. The copy keeps the part of the lookahead that is left. */
static struct elements short_rows_read(const struct short_rows *rows, const struct reader *reader,
                                       uint64_t origin, uint64_t row, uint32_t count,
                                       uint32_t passes, void *copy)
{
    uint32_t length = rows->length, reach = rows->width * length;
    struct elements x = reader_read(reader, rows->block.workspace, origin, row * length,
                                    count * length, reach, rows->block.workspace->altered);
    if (!x.bytes)
        return x;
    struct lookahead left = x.ahead;
    x.ahead.pace = ((uint32_t)left.pace + passes) / (passes + 1);
    left.address += reach * dtype_size(x.dtype) * x.ahead.pace / LINE_BYTES;
    left.pace -= x.ahead.pace;
    elements_transpose(x, length, rows->width, copy);
    return (struct elements){copy, x.dtype, reach, 1, .ahead = left};
}

static void short_rows_reduce_block(struct slice_context *context, struct short_rows *rows,
                                    uint64_t row, uint32_t count)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    struct cpu_block *block = &rows->block;
    struct workspace *workspace = block->workspace;
    block_open(
        block,
        short_rows_read(rows, &strategy->source, job->source.address, row, count, block->passes,
                        workspace->source),
        short_rows_read(rows, &strategy->mask, job->mask.address, row, count, 0, workspace->other));
    if (block_add_up_rows(block, count, job->reduce.recipe.needs) &&
        block_drop_remainders(block, count)) {
        const double *values = block_values(block);
        for (size_t i = 0; i < count; i++)
            if (block_row_has_remainder(block, i))
                block_replace_parts(block, i, values + i, rows->length, rows->width);
    }
    if (job->reduce.recipe.needs & NEEDS_OF_EXTREMA)
        short_rows_find_extrema(rows);
    totals_finish(context, row, count, NULL);
}

static void reduce_short_rows(struct slice_context *context, struct row_range *range)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    struct workspace *workspace = context->workspace;
    uint32_t length = (uint32_t)job->walk.count, least_size = dtype_size(job->source.dtype);
    if (job->mask.dtype)
        least_size = 1;
    if (job->second.dtype)
        least_size = (uint32_t)lesser(least_size, dtype_size(job->second.dtype));
    uint64_t unit = VECTOR_BYTES / least_size;
    uint64_t units = lesser(lesser(strategy->block_length / length, MAX_SHORT_ROWS) / unit,
                            divide_up(range->end - range->first, unit));
    struct short_rows rows = {
        {job, workspace, short_rows_fold, block_count_by_folding, .factors = workspace->factors},
        length,
        (uint32_t)(greater(units, 1) * unit)};
    block_set_counts(&rows.block, rows.width, length);
    for (bool has_factors = !job->second.dtype; range->first < range->end;) {
        uint32_t count = (uint32_t)lesser(rows.width, range->end - range->first);
        if (!has_factors)
            factors_widen(workspace,
                          short_rows_read(&rows, &strategy->second, job->second.address,
                                          range->first, count, 0, workspace->other),
                          workspace->factors);
        has_factors |= strategy->shares_second;
        short_rows_reduce_block(context, &rows, range->first, count);
        range->first += count;
    }
}

#endif
