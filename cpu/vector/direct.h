/* The passes that read a tile of adjacent integers or extrema in its own type, in whole steps. */
#ifndef CPU_VECTOR_DIRECT_H
#define CPU_VECTOR_DIRECT_H

#include "cpu/vector/accumulate.h"

/* The elements that these passes read between prefetches. A tile is a multiple of it. */
#define DIRECT_STEP (4 * LANES)

INLINE struct int128 integers_sum_as(uint32_t dtype, const char *elements, uint32_t length,
                                     struct lookahead ahead)
{
    uint32_t size = dtype_size(dtype);
    struct halves halves = {0};
    for (size_t i = 0; i < length; i += DIRECT_STEP) {
        lookahead_step(&ahead, DIRECT_STEP, size);
        UNROLLED
        for (size_t k = 0; k < DIRECT_STEP; k += LANES)
            halves_add(&halves, words_load(dtype, elements + (i + k) * size),
                       dtype_is_unsigned(dtype));
    }
    uint64_t wrapped = naturals_total(halves.wrapped)[0];
    if (size < 8)
        return int128_from_wide(dtype, wrapped);
    return int128_from_halves(wrapped, naturals_total((naturals)halves.upper)[0]);
}

static struct int128 integers_sum(uint32_t dtype, const char *elements, uint32_t length,
                                  struct lookahead ahead)
{
    switch (dtype) {
    case DTYPE_BOOL:
        return integers_sum_as(DTYPE_BOOL, elements, length, ahead);
    case DTYPE_INT8:
        return integers_sum_as(DTYPE_INT8, elements, length, ahead);
    case DTYPE_UINT8:
        return integers_sum_as(DTYPE_UINT8, elements, length, ahead);
    case DTYPE_INT16:
        return integers_sum_as(DTYPE_INT16, elements, length, ahead);
    case DTYPE_UINT16:
        return integers_sum_as(DTYPE_UINT16, elements, length, ahead);
    case DTYPE_INT32:
        return integers_sum_as(DTYPE_INT32, elements, length, ahead);
    case DTYPE_UINT32:
        return integers_sum_as(DTYPE_UINT32, elements, length, ahead);
    case DTYPE_INT64:
        return integers_sum_as(DTYPE_INT64, elements, length, ahead);
    default:
        return integers_sum_as(DTYPE_UINT64, elements, length, ahead);
    }
}

/*
 * A tile's first and last element in an order of their bits, widened. It is the order of their
 * values, with the NaNs beyond the infinities at either end. Flipping the right bits makes it the
 * order of signed integers, and flipping them again undoes that.
 */
struct bounds {
    uint64_t least, greatest;
};

INLINE halfwords halfwords_order(halfwords bits, bool is_float, int32_t flip)
{
    if (is_float)
        return bits ^ (bits >> 31 & INT32_MAX);
    return bits ^ flip;
}

INLINE words words_order(words bits, bool is_float, int64_t flip)
{
    if (is_float)
        return bits ^ ((bits < 0) & INT64_MAX);
    return bits ^ flip;
}

INLINE struct bounds bounds_of_halfwords(uint32_t dtype, bool is_float, const halfwords *tile,
                                         struct lookahead ahead)
{
    int32_t flip = dtype_is_unsigned(dtype) ? INT32_MIN : 0;
    halfwords least = halfwords_order(tile[0], is_float, flip), greatest = least;
    for (size_t i = 0; i < TILE_LENGTH / (2 * LANES); i += 4) {
        lookahead_step(&ahead, 2 * DIRECT_STEP, 4);
        UNROLLED
        for (size_t k = 0; k < 4; k++) {
            halfwords keys = /* loaded in the order of their addresses */
                halfwords_order((halfwords)reals_now((reals)tile[i + k]), is_float, flip);
            least = halfwords_min(least, keys);
            greatest = halfwords_max(greatest, keys);
        }
    }
    /* Lanes compare by their upper halves first. */
    least = halfwords_min(least, (halfwords)((naturals)least << 32));
    greatest = halfwords_max(greatest, (halfwords)((naturals)greatest << 32));
    least = halfwords_order((halfwords)words_least((words)least), is_float, flip);
    greatest = halfwords_order((halfwords)~words_least(~(words)greatest), is_float, flip);
    return (struct bounds){dtype_widen(dtype, (uint32_t)least[1]),
                           dtype_widen(dtype, (uint32_t)greatest[1])};
}

INLINE struct bounds bounds_of_words(uint32_t dtype, bool is_float, const words *tile,
                                     struct lookahead ahead)
{
    int64_t flip = dtype_is_unsigned(dtype) ? INT64_MIN : 0;
    words least = words_order(tile[0], is_float, flip), greatest = least;
    for (size_t i = 0; i < TILE_LENGTH / LANES; i += 4) {
        words keys[4];
        lookahead_step(&ahead, DIRECT_STEP, 8);
        UNROLLED
        for (size_t k = 0; k < 4; k++)
            keys[k] = words_order(tile[i + k], is_float, flip);
        least =
            words_min(least, words_min(words_min(keys[0], keys[1]), words_min(keys[2], keys[3])));
        greatest = words_max(greatest,
                             words_max(words_max(keys[0], keys[1]), words_max(keys[2], keys[3])));
    }
    return (struct bounds){(uint64_t)words_order(words_least(least), is_float, flip)[0],
                           (uint64_t)words_order(~words_least(~greatest), is_float, flip)[0]};
}

/* The least and greatest float in each lane. They say nothing if any value is NaN. */
struct extremes {
    words least, greatest;
};

INLINE struct extremes extremes_start(const words *values)
{
    return (struct extremes){*values, *values};
}

/* `count` is a constant multiple of four. */
INLINE void extremes_add(struct extremes *extremes, uint32_t dtype, const words *values,
                         size_t count)
{
    UNROLLED
    for (size_t i = 0; i < count; i += 4) {
        const words *v = values + i;
        extremes->least = floats_min(
            dtype, extremes->least,
            floats_min(dtype, floats_min(dtype, v[0], v[1]), floats_min(dtype, v[2], v[3])));
        extremes->greatest = floats_max(
            dtype, extremes->greatest,
            floats_max(dtype, floats_max(dtype, v[0], v[1]), floats_max(dtype, v[2], v[3])));
    }
}

INLINE struct bounds extremes_finish(struct extremes extremes, uint32_t dtype)
{
    words least = extremes.least, greatest = extremes.greatest;
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2) {
        least = floats_min(dtype, words_lower_halves(least, least, half),
                           words_upper_halves(least, least, half));
        greatest = floats_max(dtype, words_lower_halves(greatest, greatest, half),
                              words_upper_halves(greatest, greatest, half));
    }
    if (dtype == DTYPE_FLOAT32) {
        least = floats_min(dtype, least, (words)((naturals)least >> 32));
        greatest = floats_max(dtype, greatest, (words)((naturals)greatest >> 32));
    }
    return (struct bounds){dtype_widen(dtype, (uint64_t)least[0]),
                           dtype_widen(dtype, (uint64_t)greatest[0])};
}

/* Quicker for floats, unless their sum is NaN. Then one of them may be, and this says nothing. */
INLINE bool bounds_of_numbers(uint32_t dtype, const words *tile, struct lookahead ahead,
                              struct bounds *bounds)
{
    uint32_t size = dtype_size(dtype);
    struct extremes extremes = extremes_start(tile);
    words sum = {0};
    for (const words *v = tile; v < tile + TILE_LENGTH * size / VECTOR_BYTES; v += 4) {
        lookahead_step(&ahead, 4 * VECTOR_BYTES / size, size);
        extremes_add(&extremes, dtype, v, 4);
        sum = floats_add(
            dtype, sum,
            floats_add(dtype, floats_add(dtype, v[0], v[1]), floats_add(dtype, v[2], v[3])));
    }
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        sum = floats_add(dtype, words_lower_halves(sum, sum, half),
                         words_upper_halves(sum, sum, half));
    if (dtype == DTYPE_FLOAT32)
        sum = floats_add(dtype, sum, (words)((naturals)sum >> 32));
    *bounds = extremes_finish(extremes, dtype);
    return !bits_are_nan(dtype_widen(dtype, (uint64_t)sum[0]));
}

/* Of a full tile. Types narrower than 32 bits are widened into `spare` first. */
static struct bounds tile_bounds(uint32_t dtype, const char *elements, words *spare,
                                 struct lookahead ahead)
{
    struct bounds bounds;
    if (dtype == DTYPE_FLOAT32 &&
        bounds_of_numbers(DTYPE_FLOAT32, (const words *)elements, ahead, &bounds))
        return bounds;
    if (dtype == DTYPE_FLOAT32)
        return bounds_of_halfwords(DTYPE_FLOAT32, true, (const halfwords *)elements, ahead);
    if (dtype_size(dtype) == 4)
        return bounds_of_halfwords(dtype, false, (const halfwords *)elements, ahead);
    if (dtype_size(dtype) < 4) {
        elements_widen(dtype, spare, elements, TILE_LENGTH, ahead);
        elements = (const char *)spare;
        ahead.rate = 0;
    }
    if (dtype_is_float(dtype) &&
        bounds_of_numbers(DTYPE_FLOAT64, (const words *)elements, ahead, &bounds))
        return bounds;
    return dtype_is_float(dtype) ? bounds_of_words(dtype, true, (const words *)elements, ahead)
                                 : bounds_of_words(dtype, false, (const words *)elements, ahead);
}

#endif
