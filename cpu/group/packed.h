/*
 * A worker's own table keeps the floats of a narrow window in digits of 48 bits. They are fewer
 * than those of compute/group/cell.h and so quicker to make, but have room for fewer additions. A
 * digit is added together with its rounder's bits, which are taken off when the cell is unpacked.
 */
#ifndef CPU_GROUP_PACKED_H
#define CPU_GROUP_PACKED_H

#include "cpu/group/digits.h"

#define PACKED_DIGIT_BITS 48
#define MAX_PACKED_ADDITIONS 32767

/* The words of a packed cell, after the usual first one. Any extrema follow them. */
enum {
    PACKED_ADDITIONS = 1, /* of finite values, each of which left a rounder in every digit */
    PACKED_SUM = 2,
    PACKED_SQUARES = 4,
    PACKED_END = 8,
};

/* Squares and their rounders must neither overflow nor underflow. */
INLINE bool layout_can_be_packed(const struct cell_layout *layout, uint32_t dtype)
{
    return dtype_is_float(dtype) && window_is_narrow(layout) &&
           (!layout->squares || (HAS_FMA && layout->unit > -500 && layout->unit < 400));
}

INLINE void packed_vector_add(const struct cell_layout *layout, struct digit_places to,
                              const uint64_t *from, bool has_squares)
{
    int32_t unit = layout->unit;
    naturals ones = (naturals)words_splat(1), digits[4] = {ones, ones};
    reals values = *(const reals *)from, rest = values;
    digits[3] = (naturals)digit_take(&rest, rounder_make(unit + PACKED_DIGIT_BITS));
    digits[2] = (naturals)digit_take(&rest, rounder_make(unit));
    quads_add(to, (naturals){0}, digits);
    if (!has_squares)
        return;
    /* A rounded square has nothing for the lowest digit, and its error nothing for the highest. */
    reals squares = values * values, errors = products_errors(values, values, squares);
    UNROLLED
    for (int32_t digit = 3; digit >= 0; digit--) {
        reals rounded = rounder_make(2 * unit + PACKED_DIGIT_BITS * digit);
        if (digit > 0)
            rounded = digit_take(&squares, rounded);
        if (digit < 3)
            rounded = digit_take(&errors, rounded);
        digits[digit] = (naturals)rounded;
    }
    quads_add(to, (naturals)words_splat(PACKED_SQUARES), digits);
}

DIGITS_ADDER(packed_floats_add, packed_vector_add, false)
DIGITS_ADDER(packed_floats_and_squares_add, packed_vector_add, true)

/* Adds packed digits, the lowest of which has this exponent, to limbs. Two digits make three. */
INLINE void digits_unpack(uint64_t *limbs, const uint64_t *digits, int32_t count, int32_t exponent,
                          uint64_t rounders)
{
    UNROLLED
    for (int32_t i = 0; i < count; i++) {
        int32_t bit = i * PACKED_DIGIT_BITS, shift = bit % DIGIT_BITS;
        uint64_t digit = digits[i] - rounders * ((naturals)rounder_make(exponent + bit))[0];
        limbs[bit / DIGIT_BITS] += digit << shift & EXACT_DIGIT_MASK;
        limbs[bit / DIGIT_BITS + 1] += (uint64_t)((int64_t)digit >> (DIGIT_BITS - shift));
    }
}

/* Adds the sums of a packed cell to those of one with this layout. */
INLINE void packed_sums_join(const struct cell_layout *layout, uint64_t *to, const uint64_t *packed)
{
    uint64_t rounders = packed[PACKED_ADDITIONS];
    digits_unpack(to + 1, packed + PACKED_SUM, 2, layout->unit, rounders);
    if (layout->squares)
        digits_unpack(to + layout->squares, packed + PACKED_SQUARES, 4, 2 * layout->unit, rounders);
}

#endif
