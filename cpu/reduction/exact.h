/*
 * Exact sums without touching the wide accumulator for each value. Adding a large constant to a
 * value and subtracting it again rounds the value to a multiple of the constant's last place, and
 * a tile of such multiples sums exactly in float64. So each value is cut into a high part, a low
 * part and a remainder. The two parts cover about 90 bits below the sum of the magnitudes, which is
 * all that most data has. Where a remainder is not zero, the row's values are added one by one
 * instead. That is also the way of infinities, NaNs and values so great that the constant
 * overflows.
 */
#ifndef CPU_REDUCTION_EXACT_H
#define CPU_REDUCTION_EXACT_H

#include "cpu/reduction/block.h"

/* The constant for the high parts of values with this sum of magnitudes. */
INLINE reals cut_constant(reals magnitudes)
{
    reals power = reals_keep(magnitudes, words_splat((int64_t)INFINITY_BITS));
    return reals_max(power, reals_splat(0x1p-982)) * 6;
}

/* Makes each row's constant its parameter. */
static void block_find_cut_constants(const struct cpu_block *block, size_t rows)
{
    const double *magnitudes = block_totals(block, TOTAL_MAGNITUDES);
    double *constants = block->workspace->parameters;
    for (size_t row = 0; row < rows; row += LANES)
        *(reals *)(constants + row) = cut_constant(reals_at(magnitudes + row));
}

/* The second pass of an exact sum. It adds up TOTAL_HIGH, TOTAL_LOW and TOTAL_REMAINDER. */
static void block_add_up_parts(struct cpu_block *block)
{
    block->fold(block, TERM_CUT, block_zeroed(block), NULL, block->workspace->parameters,
                TOTAL_HIGH);
}

INLINE bool block_row_has_remainder(const struct cpu_block *block, size_t row)
{
    return block_totals(block, TOTAL_REMAINDER)[row] != 0;
}

static bool block_has_remainders(const struct cpu_block *block, size_t rows)
{
    const double *remainders = block_totals(block, TOTAL_REMAINDER);
    words found = {0};
    for (size_t row = 0; row < rows; row += LANES)
        found |= (reals_at(remainders + row) != 0) & (words_counting() < (int64_t)(rows - row));
    return words_any(found);
}

/* The selected elements as float64, for adding one by one. */
static const double *block_values(struct cpu_block *block)
{
    return elements_widen(block_zeroed(block), block->workspace->values);
}

static void exact_add_each(struct exact *sum, const double *values, size_t count, size_t step)
{
    for (size_t i = 0; i < count; i++)
        exact_add(sum, values[i * step]);
}

INLINE void block_add_parts(const struct cpu_block *block, size_t row, struct exact *sum)
{
    exact_add(sum, block_totals(block, TOTAL_HIGH)[row]);
    exact_add(sum, block_totals(block, TOTAL_LOW)[row]);
}

/* Sums a whole row one value at a time, and leaves the rounded result as its high part. */
static void block_replace_parts(const struct cpu_block *block, size_t row, const double *values,
                                size_t count, size_t step)
{
    struct exact sum = {0};
    exact_add_each(&sum, values, count, step);
    exact_carry(&sum);
    block_totals(block, TOTAL_HIGH)[row] = exact_round(&sum);
    block_totals(block, TOTAL_LOW)[row] = 0;
}

/* Makes every pass over a block of whole rows or tiles. Returns whether it has remainders. */
static bool block_add_up_rows(struct cpu_block *block, size_t rows, uint32_t needs)
{
    block_add_up(block, needs);
    if (needs & NEED_DEVIATIONS) {
        block_find_means(block, rows);
        block_add_up_deviations(block, block_totals(block, TOTAL_MEAN));
    }
    if (!(needs & NEED_EXACT))
        return false;
    block_find_cut_constants(block, rows);
    block_add_up_parts(block);
    return block_has_remainders(block, rows);
}

#endif
