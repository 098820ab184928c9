/*
 * Splits values into the digits of compute/group/cell.h, a vector at a time, and adds each value's
 * digits to its cell together. `starts` has the first word of each cell. A last vector may read
 * past the values, but adds nothing for what it finds there.
 */
#ifndef CPU_GROUP_DIGITS_H
#define CPU_GROUP_DIGITS_H

#include "compute/group/cell.h"
#include "cpu/vector/narrow.h"
#include "cpu/vector/prefetch.h"

typedef uint64_t two_words VECTOR_OF(16);
typedef uint64_t four_words VECTOR_OF(32);

/* Where the digits of a vector of values go. Only the first `count` lanes are added. */
struct digit_places {
    uint64_t *table;
    const uint32_t *starts;
    size_t count;
};

/* Adds each lane of two vectors to two adjacent words, which lie `offsets` into its cell. */
INLINE void pairs_add(struct digit_places to, naturals offsets, const naturals digits[2])
{
    words pairs[2] = {words_lower_halves((words)digits[0], (words)digits[1], 1),
                      words_upper_halves((words)digits[0], (words)digits[1], 1)};
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        if (i < to.count)
            *(two_words *)(to.table + to.starts[i] + offsets[i]) +=
                (two_words){pairs[i % 2][i / 2 * 2], pairs[i % 2][i / 2 * 2 + 1]};
}

/* The same for four. */
INLINE void quads_add(struct digit_places to, naturals offsets, const naturals digits[4])
{
#if LANES == 2
    pairs_add(to, offsets, digits);
    pairs_add(to, offsets + 2, digits + 2);
#else
    words pairs[4], quads[4];
    UNROLLED
    for (size_t i = 0; i < 4; i += 2) {
        pairs[i] = words_lower_halves((words)digits[i], (words)digits[i + 1], 1);
        pairs[i + 1] = words_upper_halves((words)digits[i], (words)digits[i + 1], 1);
    }
    UNROLLED
    for (size_t i = 0; i < 2; i++) {
        quads[i] = words_lower_halves(pairs[i], pairs[i + 2], 2);
        quads[i + 2] = words_upper_halves(pairs[i], pairs[i + 2], 2);
    }
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        if (i < to.count)
            *(four_words *)(to.table + to.starts[i] + offsets[i]) +=
                ((const four_words *)&quads[i % 4])[i / 4];
#endif
}

/* All ones for each value that is negative. */
INLINE naturals values_signs(uint32_t dtype, naturals values)
{
    return (naturals)(((words)values < 0) & words_splat(-!dtype_is_unsigned(dtype)));
}

/* Near the top of float64, the rounders of a narrow window would overflow. */
INLINE bool window_is_narrow(const struct cell_layout *layout)
{
    return layout->limbs == TERM_DIGITS && layout->unit < 900;
}

/*
 * Adding this rounds a float to a multiple of 2^exponent, and leaves the number of those units in
 * the low bits of the sum. Digits that are made so have either sign.
 */
INLINE reals rounder_make(int32_t exponent)
{
    return (reals)words_splat((int64_t)(1023 + 52 + exponent) << 52 | INT64_C(1) << 51);
}

/* Adds to `rounder` as much of `rest` as it can hold, and leaves the remainder. */
INLINE reals digit_take(reals *rest, reals rounder)
{
    reals rounded = *rest + rounder;
    *rest -= rounded - rounder;
    return rounded;
}

/* The counts and sums of a narrow window. */
INLINE void narrow_sums_add(int32_t unit, uint32_t dtype, struct digit_places to, naturals values)
{
    naturals digits[4] = {(naturals)words_splat(1), values & EXACT_DIGIT_MASK, values >> DIGIT_BITS,
                          values_signs(dtype, values)};
    reals rest = (reals)values;
    UNROLLED
    for (int32_t digit = TERM_DIGITS - 1; digit >= 0; digit--) {
        if (!dtype_is_float(dtype))
            break;
        reals rounder = rounder_make(unit + DIGIT_BITS * digit);
        digits[1 + digit] = (naturals)digit_take(&rest, rounder) - (naturals)rounder;
    }
    quads_add(to, (naturals){0}, digits);
}

struct placed_summands {
    naturals digits[TERM_DIGITS], first;
};

/* summand_place() of each finite value. */
INLINE struct placed_summands summands_place(const struct cell_layout *layout, uint32_t dtype,
                                             naturals values)
{
    if (!dtype_is_float(dtype)) {
        naturals signs = values_signs(dtype, values);
        naturals magnitudes = (values ^ signs) - signs;
        return (struct placed_summands){{magnitudes & EXACT_DIGIT_MASK, magnitudes >> DIGIT_BITS}};
    }
    naturals fields = (values & ~SIGN_BIT) >> 52, scales = fields + (naturals)((words)fields > 0);
    words offsets = (words)scales + (LEAST_EXPONENT - layout->unit);
    naturals is_taken = (naturals)((offsets >= 0) & (offsets <= (int64_t)layout->span));
    naturals magnitudes = ((values & ~SIGN_BIT) - (scales << 52)) & is_taken;
    naturals shifts = (naturals)offsets & is_taken;
    naturals first = (naturals)narrow_extreme(4, false, (words)(shifts / DIGIT_BITS),
                                              words_splat(layout->limbs - TERM_DIGITS));
    shifts -= first * DIGIT_BITS;
    naturals low = magnitudes << shifts;
    return (struct placed_summands){
        {low & EXACT_DIGIT_MASK, low >> DIGIT_BITS, magnitudes >> 1 >> (63 - shifts)}, first};
}

/* The sums of floats in any window. The word before the three digits gets zero. */
INLINE void sums_add(struct digit_places to, const struct placed_summands *placed, naturals values)
{
    naturals signs = values_signs(DTYPE_FLOAT64, values), digits[4] = {{0}};
    UNROLLED
    for (size_t i = 0; i < TERM_DIGITS; i++)
        digits[1 + i] = (placed->digits[i] ^ signs) - signs;
    quads_add(to, placed->first, digits);
}

/* Adds placed_square() of each. `offsets` are those of the lowest digits. */
INLINE void squares_add(struct digit_places to, const struct placed_summands *placed,
                        naturals offsets)
{
    naturals a = placed->digits[0], b = placed->digits[1], c = placed->digits[2];
    naturals aa = digits_multiply(a, a), ab = digits_multiply(a, b), bb = digits_multiply(b, b);
    naturals ac = digits_multiply(a, c) + (ab >> DIGIT_BITS);
    naturals bc = digits_multiply(b, c) + (ac >> DIGIT_BITS);
    naturals digits[2 * TERM_DIGITS] = {aa, 2 * (ab & EXACT_DIGIT_MASK),
                                        2 * (ac & EXACT_DIGIT_MASK) + (bb & EXACT_DIGIT_MASK),
                                        2 * (bc & EXACT_DIGIT_MASK) + (bb >> DIGIT_BITS),
                                        2 * (bc >> DIGIT_BITS) + digits_multiply(c, c)};
    UNROLLED
    for (size_t i = 0; i + 1 < 2 * TERM_DIGITS; i++) {
        digits[i + 1] += digits[i] >> DIGIT_BITS;
        digits[i] &= EXACT_DIGIT_MASK;
    }
    quads_add(to, offsets, digits);
    pairs_add(to, offsets + 4, digits + 4);
}

/* Adds to the counts and, unless the type is DTYPE_NONE, to the sums. */
INLINE void vector_add(const struct cell_layout *layout, struct digit_places to,
                       const uint64_t *from, uint32_t dtype, bool is_narrow, bool has_squares)
{
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        if (!is_narrow && i < to.count)
            to.table[to.starts[i]]++;
    if (dtype == DTYPE_NONE)
        return;
    naturals values = *(const naturals *)from;
    struct placed_summands placed = summands_place(layout, dtype, values);
    if (is_narrow)
        narrow_sums_add(layout->unit, dtype, to, values);
    else
        sums_add(to, &placed, values);
    if (has_squares)
        squares_add(to, &placed, layout->squares + placed.first * (is_narrow ? 0U : 2U));
}

/* At most a step of values, and the words where their cells start. */
struct addends {
    const uint32_t *starts;
    const uint64_t *values;
    size_t count;
    const uint32_t *places; /* counted from `first_place` */
    uint64_t first_place;
    struct lookahead ahead[2]; /* Adding leaves memory idle, so it asks for later places. */
};

/* Does what cell_add() does, but for the extrema. The values are finite, and of a wide type. */
typedef void digits_adder(const struct cell_layout *layout, uint64_t *table,
                          const struct addends *from);

#define LINE_PLACES (LINE_BYTES / 8)

/* Defines a digits_adder that calls `add(layout, to, values, ...)` for each vector. */
#define DIGITS_ADDER(name, add, ...)                                                               \
    static void name(const struct cell_layout *given, uint64_t *table,                             \
                     const struct addends *addends)                                                \
    {                                                                                              \
        const struct cell_layout layout = *given;                                                  \
        struct addends from = *addends;                                                            \
        size_t i = 0;                                                                              \
        for (; i + LINE_PLACES <= from.count; i += LINE_PLACES) {                                  \
            lookahead_step(&from.ahead[0], LINE_BYTES);                                            \
            lookahead_step(&from.ahead[1], LINE_BYTES);                                            \
            UNROLLED                                                                               \
            for (size_t k = 0; k < LINE_PLACES; k += LANES)                                        \
                add(&layout, (struct digit_places){table, from.starts + i + k, LANES},             \
                    from.values + i + k, __VA_ARGS__);                                             \
        }                                                                                          \
        for (; i < from.count; i += LANES)                                                         \
            add(&layout, (struct digit_places){table, from.starts + i, from.count - i},            \
                from.values + i, __VA_ARGS__);                                                     \
    }

DIGITS_ADDER(counts_add, vector_add, DTYPE_NONE, false, false)
DIGITS_ADDER(wide_floats_add, vector_add, DTYPE_FLOAT64, false, false)
DIGITS_ADDER(wide_floats_and_squares_add, vector_add, DTYPE_FLOAT64, false, true)
DIGITS_ADDER(floats_add, vector_add, DTYPE_FLOAT64, true, false)
DIGITS_ADDER(floats_and_squares_add, vector_add, DTYPE_FLOAT64, true, true)
DIGITS_ADDER(signed_add, vector_add, DTYPE_INT64, true, false)
DIGITS_ADDER(signed_and_squares_add, vector_add, DTYPE_INT64, true, true)
DIGITS_ADDER(unsigned_add, vector_add, DTYPE_UINT64, true, false)
DIGITS_ADDER(unsigned_and_squares_add, vector_add, DTYPE_UINT64, true, true)

static digits_adder *digits_adder_choose(const struct cell_layout *layout, uint32_t dtype)
{
    if (!layout->limbs)
        return counts_add;
    if (!window_is_narrow(layout))
        return layout->squares ? wide_floats_and_squares_add : wide_floats_add;
    if (dtype_is_float(dtype))
        return layout->squares ? floats_and_squares_add : floats_add;
    if (dtype_is_unsigned(dtype))
        return layout->squares ? unsigned_and_squares_add : unsigned_add;
    return layout->squares ? signed_and_squares_add : signed_add;
}

#endif
