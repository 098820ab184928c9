/*
 * Exact sums of float64 values, in a fixed-point integer wide enough for MAX_ELEMENTS of the
 * greatest. Bit 0 is worth 2^-1074. Each limb holds a 32-bit digit and room for carries, so
 * additions commute and may be atomic. Limbs are two's complement, and all zeros is an empty sum.
 */
#ifndef COMPUTE_EXACT_H
#define COMPUTE_EXACT_H

#include "compute/scale.h"

#define EXACT_LIMBS 68
#define EXACT_DIGIT_MASK UINT64_C(0xffffffff)

/* Carry at least once in this many additions. */
#define EXACT_MAX_ADDITIONS (UINT64_C(1) << 30)

enum exact_special {
    EXACT_PLUS_INFINITY = 1,
    EXACT_MINUS_INFINITY = 2,
    EXACT_NAN = EXACT_PLUS_INFINITY | EXACT_MINUS_INFINITY,
};

struct exact {
    uint64_t limbs[EXACT_LIMBS];
    uint64_t specials; /* the OR of enum exact_special */
};

/* What one value adds to limbs `first`, `first + 1` and `first + 2`, and ORs into `specials`. */
struct exact_term {
    uint32_t first, specials;
    uint64_t low, middle, high;
};

COMPUTE_INLINE struct exact_term exact_split(double value)
{
    struct exact_term term = {0, 0, 0, 0, 0};
    uint64_t bits = bits_from_double(value), magnitude = bits & ~SIGN_BIT;
    if (magnitude >= INFINITY_BITS) {
        term.specials = bits & SIGN_BIT ? EXACT_MINUS_INFINITY : EXACT_PLUS_INFINITY;
        if (bits_are_nan(bits))
            term.specials = EXACT_NAN;
        return term;
    }
    uint32_t exponent = (uint32_t)(magnitude >> 52), shift = exponent ? exponent - 1 : 0;
    uint64_t mantissa = magnitude - ((uint64_t)shift << 52);
    uint64_t upper = mantissa >> (32 - shift % 32), sign = 0 - (bits >> 63);
    term.first = shift / 32;
    term.low = ((mantissa << shift % 32 & EXACT_DIGIT_MASK) ^ sign) - sign;
    term.middle = ((upper & EXACT_DIGIT_MASK) ^ sign) - sign;
    term.high = (upper >> 32 ^ sign) - sign;
    return term;
}

COMPUTE_INLINE void exact_add(struct exact *sum, double value)
{
    struct exact_term term = exact_split(value);
    sum->limbs[term.first] += term.low;
    sum->limbs[term.first + 1] += term.middle;
    sum->limbs[term.first + 2] += term.high;
    sum->specials |= term.specials;
}

/* Leaves one digit in each limb, and the sign in the last. This form of a sum is unique. */
COMPUTE_INLINE void exact_carry(struct exact *sum)
{
    uint64_t carry = 0;
    for (int i = 0; i < EXACT_LIMBS - 1; i++) {
        uint64_t limb = sum->limbs[i] + carry;
        sum->limbs[i] = limb & EXACT_DIGIT_MASK;
        carry = (uint64_t)((int64_t)limb >> 32);
    }
    sum->limbs[EXACT_LIMBS - 1] += carry;
}

/* `sum` is carried before and after; `other` need not be. */
COMPUTE_INLINE void exact_merge(struct exact *sum, const struct exact *other)
{
    for (int i = 0; i < EXACT_LIMBS; i++)
        sum->limbs[i] += other->limbs[i];
    sum->specials |= other->specials;
    exact_carry(sum);
}

/* Digit `index` of the absolute value of a carried sum whose first nonzero limb is `lowest`. */
COMPUTE_INLINE uint64_t exact_magnitude_digit(const struct exact *sum, int index, int lowest,
                                              bool negative)
{
    if (index < lowest)
        return 0;
    uint64_t limb = sum->limbs[index];
    return (negative ? ~limb + (index == lowest) : limb) & EXACT_DIGIT_MASK;
}

/*
 * The bits of the absolute value of a carried, nonzero sum, rounded to nearest, ties to even. The
 * exponent of a sum beyond float64 runs on into the sign bit.
 */
COMPUTE_INLINE uint64_t exact_round_magnitude(const struct exact *sum, int lowest, bool negative)
{
    int top = EXACT_LIMBS - 1;
    while (top > lowest && exact_magnitude_digit(sum, top, lowest, negative) == 0)
        top--;
    top = top > 1 ? top : 1;
    uint64_t upper = exact_magnitude_digit(sum, top, lowest, negative) << 32 |
                     exact_magnitude_digit(sum, top - 1, lowest, negative);
    if (top == 1 && upper >> 53 == 0)
        return upper; /* such a small integer is its own encoding */
    unsigned zeros = bits_leading_zeros(upper | UINT64_C(1) << 32);
    uint64_t lower = exact_magnitude_digit(sum, top - 2, lowest, negative) << zeros;
    uint64_t window = upper << zeros | lower >> 32;
    window |= (lower & EXACT_DIGIT_MASK) != 0 || lowest < top - 2;
    uint64_t bits = ((uint64_t)(32 * (unsigned)top + 31 - zeros - 52) << 52) + (window >> 11);
    return bits + ((window & 0x7ff) + (bits & 1) > 0x400);
}

/* The correctly rounded value of a carried sum, with a scale if it is beyond float64. */
COMPUTE_INLINE struct scaled exact_round_scaled(const struct exact *sum)
{
    struct scaled rounded = {0, SCALE_PLAIN};
    if (sum->specials) {
        uint64_t sign = sum->specials == EXACT_MINUS_INFINITY ? SIGN_BIT : 0;
        rounded.value = double_from_bits(sum->specials == EXACT_NAN ? CANONICAL_NAN_BITS
                                                                    : INFINITY_BITS | sign);
        return rounded;
    }
    int lowest = 0;
    while (lowest < EXACT_LIMBS && sum->limbs[lowest] == 0)
        lowest++;
    if (lowest == EXACT_LIMBS)
        return rounded;
    uint64_t sign = sum->limbs[EXACT_LIMBS - 1] & SIGN_BIT;
    uint64_t bits = exact_round_magnitude(sum, lowest, sign != 0);
    if (bits >= INFINITY_BITS) {
        bits -= bits_from_double(LARGE_SUM_UNIT) - bits_from_double(1);
        rounded.scale = SCALE_LARGE;
    }
    rounded.value = double_from_bits((bits < INFINITY_BITS ? bits : INFINITY_BITS) | sign);
    return rounded;
}

/* The correctly rounded value of a carried sum. */
COMPUTE_INLINE double exact_round(const struct exact *sum)
{
    struct scaled rounded = exact_round_scaled(sum);
    return rounded.scale == SCALE_PLAIN ? rounded.value : sum_times(rounded, 1);
}

#endif
