/*
 * Passes over a block of elements, each with one small job. Those that compare do so in the
 * elements' own width, and depend only on their size. All take BLOCK_STEP elements at a time, so
 * their arrays must reach that far past the end.
 */
#ifndef CPU_VECTOR_ELEMENTS_H
#define CPU_VECTOR_ELEMENTS_H

#include "cpu/vector/load.h"
#include "cpu/vector/prefetch.h"

/* Some strips of adjacent elements. In a copy, and in flags, there is no gap between them. */
struct elements {
    const char *bytes;
    uint32_t dtype;
    uint32_t count, strips; /* `count` is that of each strip */
    int64_t stride;         /* the bytes from one strip to the next */
    struct lookahead ahead; /* for the first strip; the others' lie a stride apart too */
};

/* Describes a copy of the elements, which may have another type. */
INLINE struct elements elements_copied(struct elements x, const void *copy, uint32_t dtype)
{
    return (struct elements){copy, dtype, x.count, x.strips, (int64_t)x.count * dtype_size(dtype)};
}

INLINE struct elements elements_strip(struct elements x, size_t strip)
{
    x.bytes += (int64_t)strip * x.stride;
    x.ahead.address += strip * (uint64_t)x.stride;
    return x;
}

/* A test of an element's bits, as an unsigned integer: low <= (bits & mask) <= high. */
struct bit_range {
    uint64_t mask, low, high;
};

/* The bits of an element that tell whether it is zero: all but a float's sign. */
INLINE uint64_t dtype_value_bits(uint32_t dtype)
{
    return UINT64_MAX >> (64 - 8 * dtype_size(dtype) + dtype_is_float(dtype));
}

INLINE struct bit_range range_of_nonzeros(uint32_t dtype)
{
    return (struct bit_range){dtype_value_bits(dtype), 1, dtype_value_bits(dtype)};
}

/* These two are for floats only. */
INLINE struct bit_range range_of_nans(uint32_t dtype)
{
    uint64_t all = dtype_value_bits(dtype);
    return (struct bit_range){all, dtype_infinity(dtype) + 1, all};
}

INLINE struct bit_range range_of_numbers(uint32_t dtype)
{
    return (struct bit_range){dtype_value_bits(dtype), 0, dtype_infinity(dtype)};
}

/* ---- Flags ---- */

/* The range is moved to the bottom of the signed integers, where one comparison tests it. */
struct range_test {
    words mask, shift, limit;
};

INLINE struct range_test range_test_make(uint32_t size, struct bit_range range)
{
    return (struct range_test){narrow_splat(size, range.mask),
                               narrow_splat(size, range.low + narrow_sign(size)),
                               narrow_splat(size, range.high - range.low + 1 + narrow_sign(size))};
}

INLINE words range_test_shift(uint32_t size, const struct range_test *test, words bits)
{
    return narrow_subtract(size, bits & test->mask, test->shift);
}

INLINE words range_test_apply(uint32_t size, const struct range_test *test, words bits)
{
    return narrow_greater(size, test->limit, range_test_shift(size, test, bits));
}

INLINE void elements_test_as(uint32_t size, struct elements all, struct bit_range range,
                             uint8_t *flags)
{
    struct range_test test = range_test_make(size, range);
    for (size_t strip = 0; strip < all.strips; strip++, flags += all.count) {
        struct elements x = elements_strip(all, strip);
        for (size_t i = 0; i < x.count; i += BLOCK_STEP) {
            lookahead_step(&x.ahead, BLOCK_STEP * size);
            words conditions[BLOCK_STEP / LANES];
            UNROLLED
            for (size_t k = 0; k < BLOCK_STEP * size / VECTOR_BYTES; k++)
                conditions[k] =
                    range_test_apply(size, &test, ((const words *)(x.bytes + i * size))[k]);
            UNROLLED
            for (size_t k = 0; k < BLOCK_STEP / VECTOR_BYTES; k++)
                ((words *)(flags + i))[k] = narrow_to_flags(size, conditions + k * size);
        }
    }
}

/* Flags the elements that are in the range. If there is `among`, they must be flagged there too. */
static const uint8_t *elements_test(struct elements x, struct bit_range range, const uint8_t *among,
                                    uint8_t *flags)
{
    WITH_SIZE(dtype_size(x.dtype), elements_test_as, x, range, flags);
    for (size_t i = 0; among && i < (size_t)x.strips * x.count; i += VECTOR_BYTES)
        *(words *)(flags + i) &= *(const words *)(among + i);
    return flags;
}

/* `count` is at most a tile, so no byte of the sum overflows. */
static uint32_t flags_count(const uint8_t *flags, uint32_t count)
{
    naturals sums = {0};
    size_t i = 0;
    for (; i + VECTOR_BYTES <= count; i += VECTOR_BYTES)
        sums += *(const naturals *)(flags + i);
    if (i < count)
        sums += *(const naturals *)(flags + i) & (naturals)(bytes_counting() < (int8_t)(count - i));
    sums = (sums & 0x00ff00ff00ff00ff) + (sums >> 8 & 0x00ff00ff00ff00ff);
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        sums += (naturals)words_swap_halves((words)sums, half);
    return (uint32_t)(sums[0] * 0x0001000100010001 >> 48);
}

INLINE void elements_select_as(uint32_t size, struct elements all, const uint8_t *selected,
                               uint64_t filler, char *copy)
{
    words fillers = narrow_splat(size, filler);
    for (size_t strip = 0; strip < all.strips; strip++) {
        struct elements x = elements_strip(all, strip);
        for (size_t i = 0, to = strip * x.count; i < x.count; i += BLOCK_STEP, to += BLOCK_STEP) {
            lookahead_step(&x.ahead, BLOCK_STEP * size);
            UNROLLED
            for (size_t k = 0; k < BLOCK_STEP; k += VECTOR_BYTES / size)
                *(words *)(copy + (to + k) * size) =
                    words_choose(narrow_from_flags(size, selected + to + k),
                                 *(const words *)(x.bytes + (i + k) * size), fillers);
        }
    }
}

/* Copies the elements, with `filler` in the place of each one that is not selected. */
static struct elements elements_select(struct elements x, const uint8_t *selected, uint64_t filler,
                                       void *copy)
{
    WITH_SIZE(dtype_size(x.dtype), elements_select_as, x, selected, filler, copy);
    return elements_copied(x, copy, x.dtype);
}

INLINE void elements_pick_as(uint32_t size, const uint64_t *addresses, size_t count, char *copy)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(copy + i * size, (const void *)addresses[i], size);
}

/* Copies the elements at these addresses. */
static void elements_pick(uint32_t size, const uint64_t *addresses, size_t count, void *copy)
{
    WITH_SIZE(size, elements_pick_as, addresses, count, copy);
}

/* ---- Widening ---- */

INLINE void elements_widen_as(uint32_t dtype, struct elements all, double *values)
{
    size_t size = dtype_size(dtype);
    for (size_t strip = 0; strip < all.strips; strip++, values += all.count) {
        struct elements x = elements_strip(all, strip);
        for (size_t i = 0; i < x.count; i += 8 * LANES) {
            lookahead_step(&x.ahead, 8 * LANES * size);
            UNROLLED
            for (size_t k = 0; k < 8 * LANES; k += LANES)
                *(reals *)(values + i + k) = reals_load(dtype, x.bytes + (i + k) * size);
        }
    }
}

/* Converts the elements to float64. */
static const double *elements_widen(struct elements x, double *values)
{
#define WIDEN_CASE(each)                                                                           \
    if (x.dtype == (each))                                                                         \
        elements_widen_as(each, x, values);
    FOR_EACH_NUMERIC_DTYPE(WIDEN_CASE)
    return values;
}

#endif
