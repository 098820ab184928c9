/* Finds the tiles whose totals are in doubt, and reads them again for cpu/reduction/refold.h. */
#ifndef CPU_REDUCTION_DOUBT_H
#define CPU_REDUCTION_DOUBT_H

#include "cpu/job_kind.h"
#include "cpu/reduction/range_faults.h"
#include "cpu/reduction/reader.h"
#include "cpu/reduction/refold.h"
#include "cpu/reduction/totals.h"

/* The needs whose totals can be in doubt. Types of up to 32 bits are far from every limit. */
INLINE uint32_t recipe_doubtful_needs(const struct recipe *recipe)
{
    uint32_t needs = 0;
    if (recipe->dtype == DTYPE_FLOAT64)
        needs = SCALED_NEEDS | NEED_EXACT;
    else if (dtype_size(recipe->dtype) == 8)
        needs = NEED_DEVIATIONS | NEED_INTEGER_PRODUCTS;
    if (recipe->second_dtype == DTYPE_FLOAT64)
        needs |= NEED_PRODUCTS;
    else if (recipe->second_dtype == DTYPE_INT64 || recipe->second_dtype == DTYPE_UINT64)
        needs |= NEED_INTEGER_PRODUCTS;
    return needs & recipe->needs;
}

INLINE words total_is_below(const struct totals *totals, enum total total, size_t row, int power)
{
    return reals_abs(total_at(totals, total, row)) <
           double_from_bits((uint64_t)(1023 + power) << 52);
}

/* Without an overflow, a total that is not finite is right. */
INLINE words total_is_large(const struct totals *totals, enum total total, size_t row, int power,
                            int faults)
{
    words large = ~total_is_below(totals, total, row, power);
    if (!(faults & FE_OVERFLOW))
        large &= total_is_below(totals, total, row, 1024);
    return large;
}

/* Without an underflow, a total of zero is right. */
INLINE words total_may_be_lost(const struct totals *totals, enum total total, size_t row,
                               int faults)
{
    return faults & FE_UNDERFLOW ? words_splat(-1) : (words)(total_at(totals, total, row) != 0);
}

INLINE words deviations_are_in_doubt(const struct totals *totals, uint32_t dtype, size_t row,
                                     int faults)
{
    if (dtype == DTYPE_FLOAT64)
        return total_is_large(totals, TOTAL_SUM, row, ORDINARY_CENTER_LIMIT, faults) |
               total_is_large(totals, TOTAL_DEVIATIONS, row, ORDINARY_SQUARES_LIMIT, faults) |
               (total_is_below(totals, TOTAL_DEVIATIONS, row, -SQUARES_LIMIT) &
                total_is_below(totals, TOTAL_SUM, row, SMALL_SUM_LIMIT) &
                (total_may_be_lost(totals, TOTAL_DEVIATIONS, row, faults) |
                 total_may_be_lost(totals, TOTAL_SUM, row, faults)));
    reals count = total_at(totals, TOTAL_COUNT, row), sum = total_at(totals, TOTAL_SUM, row);
    return (reals_abs(sum) >= count * LEAST_TIGHT_INTEGER) &
           (total_at(totals, TOTAL_DEVIATIONS, row) * count < sum * sum * TIGHT_VARIANCE_RATIO);
}

/*
 * With all RANGE_FAULTS, the opposite of state_is_ordinary() for a vector of tiles, with a bit for
 * each byte. It also finds integer products that the loops gave up, and exact sums that are
 * infinite.
 */
INLINE uint64_t totals_find_doubts(const struct totals *totals, uint32_t needs, uint32_t dtype,
                                   size_t row, bool is_merged, int faults)
{
    words doubts = {0};
    if (needs & NEED_SUM)
        doubts |= total_is_large(totals, TOTAL_SUM, row, ORDINARY_SUM_LIMIT, faults);
    if (needs & NEED_PRODUCTS)
        doubts |= total_is_large(totals, TOTAL_PRODUCTS, row, ORDINARY_SUM_LIMIT, faults);
    if (needs & NEED_INTEGER_PRODUCTS)
        doubts |= ~total_is_below(totals, TOTAL_PRODUCTS, row, ORDINARY_SUM_LIMIT);
    if (needs & NEED_EXACT && !is_merged)
        doubts |= reals_abs(total_at(totals, TOTAL_HIGH, row)) == INFINITY;
    if (needs & NEED_SQUARES)
        doubts |= (total_is_large(totals, TOTAL_SQUARES, row, ORDINARY_SQUARES_LIMIT, faults) |
                   (total_is_below(totals, TOTAL_SQUARES, row, -SQUARES_LIMIT) &
                    total_may_be_lost(totals, TOTAL_SQUARES, row, faults))) &
                  (total_at(totals, TOTAL_COUNT, row) > 0);
    if (needs & NEED_DEVIATIONS)
        doubts |= deviations_are_in_doubt(totals, dtype, row, faults) &
                  (total_at(totals, TOTAL_COUNT, row) > (is_merged ? 0.0 : 1.0));
    return narrow_true_bytes(doubts);
}

/* The first of the tiles from `from` up to `end` that is in doubt, or `end` if none is. */
static size_t totals_next_doubt(const struct totals *totals, const struct recipe *recipe,
                                size_t from, size_t end, bool is_merged)
{
    uint32_t needs = recipe_doubtful_needs(recipe), dtype = recipe->dtype;
    size_t row = needs ? from : end;
    while (row < end && !totals_find_doubts(totals, needs, dtype, row, is_merged, RANGE_FAULTS))
        row += LANES;
    for (int faults = row < end ? range_faults_recall() : 0; row < end; row += LANES) {
        uint64_t doubts = totals_find_doubts(totals, needs, dtype, row, is_merged, faults);
        if (doubts)
            return lesser(row + (size_t)__builtin_ctzll(doubts) / 8, end);
    }
    return end;
}

INLINE const void *tile_read_operand(const struct slice_context *context, const struct region *tile,
                                     const struct reader *reader, const struct operand *operand,
                                     void *copy)
{
    const struct cpu_strategy *strategy = context->strategy;
    uint32_t length = (uint32_t)tile->length;
    if (!operand->dtype)
        return NULL;
    if (strategy->traversal == TRAVERSAL_SHORT_ROWS || strategy->traversal == TRAVERSAL_MEDIUM_ROWS)
        return reader_read(reader, context->workspace, operand->address, tile->row * length, length,
                           length, copy)
            .bytes;
    return reader_read(reader, context->workspace, region_origin(tile, strategy->job, operand),
                       tile->first, length, length, copy)
        .bytes;
}

/* A program numbers neighbouring columns first, so the places of one column are not adjacent. */
static struct tile_operands tile_compute_column(const struct job *job, struct evaluator *evaluator,
                                                const struct region *tile)
{
    uint64_t addresses[TILE_LENGTH], origin = region_origin(tile, job, &job->source);
    for (size_t i = 0; i < tile->length; i++)
        addresses[i] = origin + (tile->first + i) * (uint64_t)job->source.strides[0];
    evaluator_pick(evaluator, addresses, tile->length);
    return (struct tile_operands){evaluator->results[RESULT_SOURCE],
                                  job->second.dtype ? evaluator->results[RESULT_SECOND] : NULL,
                                  job->mask.dtype ? evaluator->results[RESULT_MASK] : NULL,
                                  (uint32_t)tile->length};
}

/* Reads a region that is one tile of one row, and is not empty. It overwrites any open block. */
static struct tile_operands tile_read(const struct slice_context *context, struct region tile)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    struct workspace *workspace = context->workspace;
    if (job->program && strategy->traversal == TRAVERSAL_COLUMNS)
        return tile_compute_column(job, &workspace->evaluator, &tile);
    return (struct tile_operands){
        tile_read_operand(context, &tile, &strategy->source, &job->source, workspace->source),
        tile_read_operand(context, &tile, &strategy->second, &job->second, workspace->other),
        tile_read_operand(context, &tile, &strategy->mask, &job->mask, workspace->altered),
        (uint32_t)tile.length};
}

#endif
