/* Integers of 128 and 192 bits, which hold the exact sum and dot product of MAX_ELEMENTS. */
#ifndef COMPUTE_WIDE_INTEGER_H
#define COMPUTE_WIDE_INTEGER_H

#include "compute/dtype.h"

/* Both are in two's complement. */
struct int128 {
    uint64_t low, high;
};

struct int192 {
    uint64_t low, middle, high;
};

/* All ones if the word is negative, and otherwise zero. */
COMPUTE_INLINE uint64_t word_sign(uint64_t word)
{
    return (uint64_t)((int64_t)word >> 63);
}

/* The upper half of an unsigned product. */
COMPUTE_INLINE uint64_t word_multiply_high(uint64_t a, uint64_t b)
{
#ifdef __CUDA_ARCH__
    return __umul64hi(a, b);
#else
    return (uint64_t)((unsigned __int128)a * b >> 64);
#endif
}

COMPUTE_INLINE struct int128 int128_add(struct int128 a, struct int128 b)
{
    struct int128 sum = {a.low + b.low, a.high + b.high};
    sum.high += sum.low < a.low;
    return sum;
}

COMPUTE_INLINE struct int128 int128_from_wide(uint32_t dtype, uint64_t wide)
{
    struct int128 value = {wide, !dtype_is_unsigned(dtype) && (wide & SIGN_BIT) ? UINT64_MAX : 0};
    return value;
}

/* The value of `upper` * 2^32 + `lower`. */
COMPUTE_INLINE struct int128 int128_from_halves(int64_t upper, int64_t lower)
{
    struct int128 shifted = {(uint64_t)upper << 32, (uint64_t)(upper >> 32)};
    return int128_add(shifted, int128_from_wide(DTYPE_INT64, (uint64_t)lower));
}

/* Correctly rounded. */
COMPUTE_INLINE double int128_to_double(struct int128 value)
{
    bool negative = value.high & SIGN_BIT;
    uint64_t low = negative ? 0 - value.low : value.low;
    uint64_t high = negative ? ~value.high + (low == 0) : value.high;
    double magnitude = (double)low;
    if (high != 0) {
        unsigned zeros = bits_leading_zeros(high);
        uint64_t top = high << zeros | low >> 1 >> (63 - zeros) | (low << zeros != 0);
        magnitude = (double)top * double_from_bits((uint64_t)(1023 + 64 - zeros) << 52);
    }
    return negative ? -magnitude : magnitude;
}

COMPUTE_INLINE struct int192 int192_from_int128(struct int128 value)
{
    struct int192 wider = {value.low, value.high, word_sign(value.high)};
    return wider;
}

COMPUTE_INLINE struct int192 int192_add(struct int192 a, struct int192 b)
{
    uint64_t low = a.low + b.low, middle = a.middle + b.middle;
    uint64_t carried = middle + (low < a.low);
    struct int192 sum = {low, carried, a.high + b.high + (middle < a.middle) + (carried < middle)};
    return sum;
}

/* The product of two widened integers. Only that of two unsigned ones can reach 2^127. */
COMPUTE_INLINE struct int192 int192_product(uint32_t x_dtype, uint64_t x, uint32_t y_dtype,
                                            uint64_t y)
{
    uint64_t x_sign = int128_from_wide(x_dtype, x).high, y_sign = int128_from_wide(y_dtype, y).high;
    uint64_t middle = word_multiply_high(x, y) - (x_sign & y) - (y_sign & x);
    struct int192 product = {x * y, middle, (x_sign | y_sign) & word_sign(middle)};
    return product;
}

/* Correctly rounded. Beyond 128 bits, the lowest word matters only for breaking a tie. */
COMPUTE_INLINE double int192_to_double(struct int192 value)
{
    bool is_narrow = value.high == word_sign(value.middle);
    if (is_narrow && value.middle == word_sign(value.low))
        return (double)(int64_t)value.low;
    struct int128 top = {is_narrow ? value.low : value.middle | (value.low != 0),
                         is_narrow ? value.middle : value.high};
    return int128_to_double(top) * (is_narrow ? 1 : 0x1p64);
}

#endif
