/*
 * The extrema of adjacent elements. A quick pass finds their bounds, and a second finds the first
 * element that ties with a bound. A tile of a long row needs the second only if it is the best yet.
 */
#ifndef CPU_VECTOR_ROW_EXTREMA_H
#define CPU_VECTOR_ROW_EXTREMA_H

#include "cpu/vector/elements.h"

/* The bits of the minimum and of the maximum. Both are a NaN if there is one. */
struct bounds {
    uint64_t of[2];
};

/* How the bounds of a type are found. */
enum comparison {
    COMPARE_INTEGERS,
    COMPARE_FLOATS, /* those that the processor compares */
    /* As signed integers, floats are in order above zero and in reverse below it. So their signed
     * extrema and their unsigned maximum give the bounds. */
    COMPARE_FLOAT_BITS,
};

struct extremes {
    words least, greatest;
    words other; /* where floats have been NaN, or the unsigned maximum with its sign flipped */
};

INLINE words extreme_of(uint32_t size, enum comparison kind, bool maximum, words a, words b)
{
    if (kind == COMPARE_FLOATS)
        return floats_extreme(size, maximum, a, b);
    return narrow_extreme(size, maximum, a, b);
}

INLINE void extremes_add(uint32_t size, enum comparison kind, struct extremes *extremes, words a,
                         words b)
{
    words signs = narrow_splat(size, narrow_sign(size));
    extremes->least =
        extreme_of(size, kind, false, extremes->least, extreme_of(size, kind, false, a, b));
    extremes->greatest =
        extreme_of(size, kind, true, extremes->greatest, extreme_of(size, kind, true, a, b));
    if (kind == COMPARE_FLOATS)
        extremes->other = floats_mark_nans(size, extremes->other, a, b);
    if (kind == COMPARE_FLOAT_BITS)
        extremes->other = narrow_extreme(size, true, extremes->other,
                                         narrow_extreme(size, true, a ^ signs, b ^ signs));
}

/* The bits of the greatest or the least of all elements, as a signed integer. */
INLINE int64_t extreme_of_all(uint32_t size, enum comparison kind, bool maximum, words values)
{
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        values = extreme_of(size, kind, maximum, words_lower_halves(values, values, half),
                            words_upper_halves(values, values, half));
    UNROLLED
    for (unsigned bytes = 4; bytes >= size; bytes /= 2)
        values = extreme_of(size, kind, maximum, values, (words)((naturals)values >> 8 * bytes));
    return narrow_signed(size, (uint64_t)values[0]);
}

/* There is at least a vector of elements. */
INLINE struct bounds bounds_of_kind(uint32_t size, enum comparison kind, struct elements x)
{
    uint64_t sign = narrow_sign(size);
    uint64_t bias = kind == COMPARE_INTEGERS && dtype_is_unsigned(x.dtype) ? sign : 0;
    const words *next = (const words *)x.bytes;
    const words *last = (const words *)(x.bytes + (size_t)x.count * size - VECTOR_BYTES);
    words biases = narrow_splat(size, bias), bits = *last ^ biases;
    struct extremes extremes = {bits, bits, narrow_splat(size, kind == COMPARE_FLOATS ? 0 : sign)};
    extremes_add(size, kind, &extremes, bits, bits);
    for (; (uintptr_t)next + 3 * VECTOR_BYTES <= (uintptr_t)last; next += 4) {
        lookahead_step(&x.ahead, 4 * VECTOR_BYTES);
        extremes_add(size, kind, &extremes, next[0] ^ biases, next[1] ^ biases);
        extremes_add(size, kind, &extremes, next[2] ^ biases, next[3] ^ biases);
    }
    if (next < last)
        lookahead_step(&x.ahead, 4 * VECTOR_BYTES);
    for (; next < last; next++)
        extremes_add(size, kind, &extremes, *next ^ biases, *next ^ biases);

    int64_t least = extreme_of_all(size, kind, false, extremes.least);
    int64_t greatest = extreme_of_all(size, kind, true, extremes.greatest);
    uint64_t lowest = (uint64_t)least ^ bias, highest = (uint64_t)greatest ^ bias;
    bool has_nan = kind == COMPARE_FLOATS && narrow_true_bytes(extremes.other);
    if (kind == COMPARE_FLOAT_BITS) {
        highest = greatest < 0 ? lowest : highest;
        lowest =
            least < 0 ? (uint64_t)extreme_of_all(size, kind, true, extremes.other) ^ sign : lowest;
        has_nan = greater(lowest & (sign - 1), highest & (sign - 1)) > dtype_infinity(x.dtype);
    }
    return has_nan ? (struct bounds){{sign - 1, sign - 1}} : (struct bounds){{lowest, highest}};
}

INLINE struct bounds bounds_as(uint32_t size, struct elements x)
{
    if (size == 1 || !dtype_is_float(x.dtype))
        return bounds_of_kind(size, COMPARE_INTEGERS, x);
    return bounds_of_kind(size, size == 2 ? COMPARE_FLOAT_BITS : COMPARE_FLOATS, x);
}

/* Returns false if no element is selected. `copy` is overwritten. */
static bool elements_find_bounds(struct elements x, const uint8_t *selected, void *copy,
                                 struct bounds *bounds)
{
    uint32_t size = dtype_size(x.dtype);
    if (selected) {
        /* A selected element stands in for each of the others. */
        const uint8_t *first = memchr(selected, 1, x.count);
        if (!first)
            return false;
        uint64_t filler =
            element_read((uintptr_t)x.bytes + (size_t)(first - selected) * size, size);
        x = elements_select(x, selected, filler, copy);
    }
    char repeated[VECTOR_BYTES];
    if (x.count * size < VECTOR_BYTES) {
        for (size_t i = 0; i < VECTOR_BYTES; i++)
            repeated[i] = x.bytes[i < (size_t)x.count * size ? i : i % size];
        x.bytes = repeated;
        x.count = VECTOR_BYTES / size;
    }
    *bounds = WITH_SIZE(size, bounds_as, x);
    return true;
}

/* The elements that tie with this one. */
INLINE struct bit_range range_of_ties(uint32_t dtype, uint64_t raw)
{
    uint64_t magnitude = raw & dtype_value_bits(dtype);
    if (dtype_is_float(dtype) && magnitude > dtype_infinity(dtype))
        return range_of_nans(dtype);
    if (magnitude == 0)
        return (struct bit_range){dtype_value_bits(dtype), 0, 0};
    return (struct bit_range){UINT64_MAX, raw, raw};
}

INLINE size_t elements_find_as(uint32_t size, struct elements x, struct bit_range range,
                               const uint8_t *selected)
{
    struct range_test test = range_test_make(size, range);
    for (size_t i = 0; i < x.count; i += VECTOR_BYTES / size) {
        words found = range_test_apply(size, &test, *(const words *)(x.bytes + i * size));
        if (selected)
            found &= narrow_from_flags(size, selected + i);
        uint64_t bytes = narrow_true_bytes(found);
        if (bytes)
            return lesser(i + (size_t)__builtin_ctzll(bytes) / size, x.count - 1);
    }
    return 0;
}

/*
 * The index of the first selected element that ties with this one. If a client has just rewritten
 * the elements there may be none, and then it is that of any element.
 */
static size_t elements_find(struct elements x, uint64_t raw, const uint8_t *selected)
{
    return WITH_SIZE(dtype_size(x.dtype), elements_find_as, x, range_of_ties(x.dtype, raw),
                     selected);
}

#endif
