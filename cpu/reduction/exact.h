/*
 * Exact sums without touching the wide accumulator for each value. Adding a large constant to a
 * value and subtracting it again rounds the value to a multiple of the constant's last place, and
 * a tile of such multiples sums exactly in float64. So each value is cut into a high part, a low
 * part and a remainder. The two parts cover about 90 bits below the sum of the magnitudes, which is
 * all that most data has. A row that has remainders which matter is added up again on its own. So
 * is one with an infinity, a NaN or values so great that the constant overflows.
 */
#ifndef CPU_REDUCTION_EXACT_H
#define CPU_REDUCTION_EXACT_H

#include "cpu/reduction/block.h"

/* Cutting remainders again beats adding one by one if the magnitudes span less than this. */
#define WIDEST_CUT_RATIO double_from_bits((uint64_t)(1023 + 80 * (LANES - 1)) << 52)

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

/* The selected elements as float64, for the rows that have remainders. */
static const double *block_values(struct cpu_block *block)
{
    return elements_widen(block_zeroed(block), block->workspace->values);
}

/* Adds the values' two parts and leaves their remainders, whose sum of magnitudes it returns. */
static double exact_take_parts(struct exact *sum, reals *values, size_t vectors, double magnitudes)
{
    reals constant = cut_constant(reals_splat(magnitudes));
    reals parts[MAX_TERM_PARTS], totals[MAX_TERM_PARTS] = {0};
    for (size_t i = 0; i < vectors; i++) {
        terms_make(DTYPE_FLOAT64, TERM_CUT, (const char *)&values[i], NULL, constant, parts);
        values[i] = reals_subtract_aside(reals_subtract_aside(values[i], parts[0]), parts[1]);
        UNROLLED
        for (size_t part = 0; part < MAX_TERM_PARTS; part++)
            totals[part] += parts[part];
    }
    exact_add(sum, fold_lanes(totals[0]));
    exact_add(sum, fold_lanes(totals[1]));
    return fold_lanes(totals[2]);
}

static void exact_add_each(struct exact *sum, const double *values, size_t count, size_t step)
{
    for (size_t i = 0; i < count; i++)
        exact_add(sum, values[i * step]);
}

/* Adds the values of a tile that has remainders. The cuts end, since they are made only of values
 * whose last bits are far above the least constant's. */
static void exact_add_tile(struct exact *sum, const double *values, size_t count)
{
    if (LANES < 4) {
        exact_add_each(sum, values, count, 1);
        return;
    }
    reals rest[TILE_LENGTH / LANES], sums = {0}, negated_least = reals_splat(-INFINITY);
    words is_plus = {0}, is_minus = {0};
    size_t vectors = divide_up(count, LANES);
    for (size_t i = 0; i < vectors; i++) {
        reals x = reals_keep(reals_at(values + i * LANES),
                             words_counting() < (int64_t)(count - i * LANES));
        is_plus |= ~(x < INFINITY);
        is_minus |= ~(x > -INFINITY);
        rest[i] = reals_keep(x, reals_abs(x) < INFINITY);
        sums += reals_abs(rest[i]);
        negated_least =
            reals_max(negated_least, (reals)words_choose(rest[i] != 0, (words)-reals_abs(rest[i]),
                                                         (words)negated_least));
    }
    sum->specials |= (words_any(is_plus) ? EXACT_PLUS_INFINITY : 0) |
                     (words_any(is_minus) ? EXACT_MINUS_INFINITY : 0);
    double magnitudes = fold_lanes(sums), bound = fmax(magnitudes, 0x1p-400) / WIDEST_CUT_RATIO;
    if (magnitudes >= 0x1p1020 || words_any(-negated_least < bound))
        exact_add_each(sum, (const double *)rest, count, 1);
    else
        while (magnitudes != 0)
            magnitudes = exact_take_parts(sum, rest, vectors, magnitudes);
}

INLINE void block_add_parts(const struct cpu_block *block, size_t row, struct exact *sum)
{
    exact_add(sum, block_totals(block, TOTAL_HIGH)[row]);
    exact_add(sum, block_totals(block, TOTAL_LOW)[row]);
}

/*
 * A whole row is only rounded. So its remainders do not matter if it has a NaN, or if it rounds
 * alike whichever sign they all have. The margin also covers the roundings of this test. Returns
 * whether any still matter.
 */
static bool block_drop_remainders(const struct cpu_block *block, size_t rows)
{
    double *remainders = block_totals(block, TOTAL_REMAINDER);
    for (size_t row = 0; row < rows; row += LANES) {
        reals high = reals_at(block_totals(block, TOTAL_HIGH) + row);
        reals low = reals_at(block_totals(block, TOTAL_LOW) + row);
        reals margin = 2 * reals_at(remainders + row) + reals_abs(low) * 0x1p-51;
        words is_settled = (high + (low - margin) == high + (low + margin)) |
                           reals_are_nan(reals_at(block_totals(block, TOTAL_MAGNITUDES) + row));
        *(reals *)(remainders + row) = reals_keep(reals_at(remainders + row), ~is_settled);
    }
    return block_has_remainders(block, rows);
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
