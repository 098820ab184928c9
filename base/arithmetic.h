/* Small helpers for sizes and counts, such as those that cut work into powers of two. */
#ifndef BASE_ARITHMETIC_H
#define BASE_ARITHMETIC_H

#include <stdint.h>

static inline uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

/* Returns the least n with 2^n >= value. */
static inline unsigned log2_ceiling(uint64_t value)
{
    return value > 1 ? 64 - (unsigned)__builtin_clzll(value - 1) : 0;
}

/* Both give 1 for 0. */
static inline uint64_t power_ceiling(uint64_t value)
{
    return UINT64_C(1) << log2_ceiling(value);
}

static inline uint64_t power_floor(uint64_t value)
{
    return UINT64_C(1) << (63 - __builtin_clzll(value | 1));
}

static inline uint64_t stride_distance(int64_t stride)
{
    return stride < 0 ? 0 - (uint64_t)stride : (uint64_t)stride;
}

#endif
