/*
 * Totals beyond the range of float64. Such a total is kept with a scale, which says that its
 * elements were first multiplied by a power of two. That changes no bit of a total which neither
 * overflows nor underflows, so the limits here decide only how a total is stored.
 */
#ifndef COMPUTE_SCALE_H
#define COMPUTE_SCALE_H

#include "compute/portable.h"

enum scale {
    SCALE_PLAIN,
    SCALE_LARGE,
    SCALE_SMALL, /* only for sums of squares */
};

struct scaled {
    double value;
    uint32_t scale;
};

/* The terms of a large sum are divided by this, so that MAX_ELEMENTS of them cannot overflow. */
#define LARGE_SUM_UNIT 0x1p64

/* A sum of squares is scaled if it is at least 2 to this power, or below the reciprocal. */
#define SQUARES_LIMIT 900

/* Deviations are large if the sum reaches 2 to the first, and small only below 2 to the second. */
#define LARGE_SUM_LIMIT 500
#define SMALL_SUM_LIMIT (-390)

/* Whether |value| < 2^power, which never holds for NaN. A GPU does this without float64. */
COMPUTE_INLINE bool magnitude_is_below(double value, int power)
{
    return ((uint32_t)(bits_from_double(value) >> 32) & INT32_MAX) < (uint32_t)(1023 + power) << 20;
}

COMPUTE_INLINE bool value_is_finite(double value)
{
    return magnitude_is_below(value, 1024);
}

/* ---- Sums ---- */

/* The sum times `factor`. With a factor of 1, a large sum is infinite. */
COMPUTE_INLINE double sum_times(struct scaled sum, double factor)
{
    return sum.value * (sum.scale == SCALE_LARGE ? factor * LARGE_SUM_UNIT : factor);
}

/* Takes a sum in large units. It stays in them only if that alone keeps it finite. */
COMPUTE_INLINE struct scaled sum_settle(double large)
{
    double plain = large * LARGE_SUM_UNIT;
    bool stays = value_is_finite(large) && !value_is_finite(plain);
    struct scaled sum = {stays ? large : plain, (uint32_t)(stays ? SCALE_LARGE : SCALE_PLAIN)};
    return sum;
}

COMPUTE_INLINE struct scaled sum_merge(struct scaled a, struct scaled b)
{
    struct scaled plain = {a.value + b.value, SCALE_PLAIN};
    if ((a.scale | b.scale) == SCALE_PLAIN && value_is_finite(plain.value))
        return plain;
    return sum_settle(sum_times(a, 1 / LARGE_SUM_UNIT) + sum_times(b, 1 / LARGE_SUM_UNIT));
}

/* ---- Sums of squares ---- */

/* What each element is multiplied by before it is squared. */
COMPUTE_INLINE double scale_factor(uint32_t scale)
{
    return scale == SCALE_PLAIN ? 1 : scale == SCALE_LARGE ? 0x1p-600 : 0x1p600;
}

COMPUTE_INLINE double scale_inverse(uint32_t scale)
{
    return scale == SCALE_PLAIN ? 1 : scale == SCALE_LARGE ? 0x1p600 : 0x1p-600;
}

/* The sum of squares in another scale, where it may overflow or underflow. */
COMPUTE_INLINE double squares_in(struct scaled squares, uint32_t scale)
{
    if (squares.scale == scale)
        return squares.value;
    double inverse = scale_inverse(squares.scale), factor = scale_factor(scale);
    return squares.value * inverse * inverse * factor * factor;
}

COMPUTE_INLINE double squares_root(struct scaled squares)
{
    double root = sqrt(squares.value);
    return squares.scale == SCALE_PLAIN ? root : root * scale_inverse(squares.scale);
}

/* The scale for squares whose plain sum is this. */
COMPUTE_INLINE uint32_t squares_scale(double plain)
{
    if (magnitude_is_below(plain, -SQUARES_LIMIT))
        return SCALE_SMALL;
    return magnitude_is_below(plain, SQUARES_LIMIT) ? SCALE_PLAIN : SCALE_LARGE;
}

/* The same for squared deviations. Those of values with a sizeable sum cannot underflow. */
COMPUTE_INLINE uint32_t deviations_scale(double plain, double sum)
{
    uint32_t scale = magnitude_is_below(sum, LARGE_SUM_LIMIT) ? squares_scale(plain) : SCALE_LARGE;
    return scale == SCALE_SMALL && !magnitude_is_below(sum, SMALL_SUM_LIMIT) ? SCALE_PLAIN : scale;
}

/* Zero, infinity and NaN are the same in every scale, so they are always plain. */
COMPUTE_INLINE struct scaled squares_settle(double value, uint32_t scale)
{
    struct scaled squares = {value,
                             value != 0 && value_is_finite(value) ? scale : (uint32_t)SCALE_PLAIN};
    return squares;
}

COMPUTE_INLINE struct scaled squares_merge(struct scaled a, struct scaled b)
{
    uint32_t scale = squares_scale(squares_in(a, SCALE_PLAIN) + squares_in(b, SCALE_PLAIN));
    return squares_settle(squares_in(a, scale) + squares_in(b, scale), scale);
}

#endif
