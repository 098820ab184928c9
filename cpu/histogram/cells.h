/*
 * Finds the cells where binning_element_cell() puts elements, in loops that the compiler
 * vectorises. Every cell comes from a private copy or is clamped, so rewriting the values cannot
 * forge one.
 */
#ifndef CPU_HISTOGRAM_CELLS_H
#define CPU_HISTOGRAM_CELLS_H

#include "cpu/histogram/loops.h"

#define BLOCK 512
#define ROUNDER 0x1.8p52 /* adding it rounds a small value to an integer */
#define CONVERT(type, value)                                                                       \
    for (size_t i = 0; i < count; i++) {                                                           \
        type x = ((const type *)from)[i];                                                          \
        floats ? (void)(floats[i] = (float)(value)) : (void)(doubles[i] = (double)(value));        \
    }                                                                                              \
    break

/* Fills whichever array is given. Only zero becomes zero. */
static void convert(float *restrict floats, double *restrict doubles, const void *restrict from,
                    uint32_t dtype, size_t count)
{
    switch (dtype) { /* clang-format off */
    case DTYPE_BOOL:     CONVERT(uint8_t, x != 0);
    case DTYPE_INT8:     CONVERT(int8_t, x);
    case DTYPE_INT16:    CONVERT(int16_t, x);
    case DTYPE_INT32:    CONVERT(int32_t, x);
    case DTYPE_INT64:    CONVERT(int64_t, x);
    case DTYPE_UINT8:    CONVERT(uint8_t, x);
    case DTYPE_UINT16:   CONVERT(uint16_t, x);
    case DTYPE_UINT32:   CONVERT(uint32_t, x);
    case DTYPE_UINT64:   CONVERT(uint64_t, x);
    case DTYPE_FLOAT16:  CONVERT(uint16_t, float_from_half(x));
    case DTYPE_BFLOAT16: CONVERT(uint16_t, float_from_bits((uint32_t)x << 16));
    case DTYPE_FLOAT32:  CONVERT(float, x);
    default:             CONVERT(double, floats && x != 0 && fabs(x) < 0x1p-126 ? 0x1p-126 : x);
    } /* clang-format on */
}

static uint32_t cell_of(const struct binning *binning, uint32_t dtype, uint64_t wide)
{
    uint32_t cell = binning_element_cell(binning, dtype, wide);
    return cell < binning->bins ? cell + 1 : cell == binning->bins ? 0 : cell;
}

/* An unsigned integer that has the order of the float64, and is the same for both zeros. */
COMPUTE_INLINE uint64_t double_key(double x)
{
    return x < 0 ? -bits_from_double(x) : bits_from_double(x) | SIGN_BIT;
}

/* Never falls as x rises, which is all that makes the index right. */
COMPUTE_INLINE double slot_measure(const struct cell_index *index, double x)
{
    return index->is_logarithmic ? (int32_t)(bits_from_double(x > 0 ? x : 0) >> 32) : x;
}

COMPUTE_INLINE uint32_t slot_of(const struct cell_index *index, double x)
{
    double slot = (slot_measure(index, x) - index->origin) * index->scale + 1.5;
    slot = slot > 0 ? slot : 0;
    return (uint32_t)(int32_t)(slot < index->last_slot ? slot : index->last_slot);
}

/* Each pass halves every element's window. */
static void cells_search(const struct binning *binning, uint32_t dtype,
                         const struct cell_index *index, const raw64 *from,
                         const double *restrict values, uint32_t *restrict cells, size_t count)
{
    _Alignas(64) uint64_t keys[BLOCK];
    const volatile uint32_t *slots = index->slots;
    uint32_t window = index->window, most = index->reachable, nan = binning->bins + 2;
    uint64_t flip = dtype == DTYPE_INT64 ? SIGN_BIT : 0;
    bool has_integers = binning_compares_integers(binning, dtype);
    for (size_t i = 0; i < count; i++) {
        keys[i] = has_integers ? from[i] ^ flip : double_key(values[i]);
        cells[i] = slot_of(index, values[i]);
    }
    for (size_t i = 0; window > 2 && i < count; i++)
        cells[i] = slots[cells[i]];
    for (uint32_t left = window; left > 2; left -= left / 2)
        for (size_t i = 0; i < count; i++)
            cells[i] += left / 2 & -(uint32_t)(keys[i] >= index->bounds[cells[i] + left / 2 - 1]);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        uint32_t first = window > 2 ? cells[i] : slots[cells[i]];
        cells[i] = first + (keys[i] >= index->bounds[first]);
    }
    for (size_t i = 0; i < count; i++)
        cells[i] = isnan(values[i]) ? nan : cells[i] < most ? cells[i] : most;
}

/* The estimate is well within half a bin, so it rounds to one of the edges of the right bin. */
COMPUTE_INLINE void cells_compute(struct binning binning, uint32_t step_dtype, uint32_t edge_dtype,
                                  const double *values, uint32_t *restrict cells, size_t count)
{
    _Alignas(64) double found[BLOCK];
    binning.step_dtype = step_dtype, binning.edge_dtype = edge_dtype;
    for (size_t i = 0; i < count; i++) {
        double x = values[i], last = binning.bins - 1;
        double edge = (x - binning.low) * binning.scale + ROUNDER - ROUNDER;
        edge = edge > 0 ? edge : 0;
        edge = edge < last ? edge : last;
        double cell = x >= binning_equal_edge(&binning, edge) ? edge + 1 : edge;
        found[i] = x <= binning.last ? cell : x > binning.last ? last + 2 : last + 3;
    }
    /* In one loop the compiler would convert first, and then have to narrow every condition. */
    for (size_t i = 0; i < count; i++)
        cells[i] = (int32_t)found[i];
}

static void cells_find(const struct binning *given, uint32_t dtype, const struct cell_index *index,
                       const void *from, uint32_t *restrict cells, size_t count)
{
    _Alignas(64) double converted[BLOCK];
    const struct binning binning = *given;
    bool is_byte = dtype_size(dtype) == 1;
    if (index->patterns) {
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            cells[i] = index->patterns[is_byte ? ((const uint8_t *)from)[i] : ((raw16 *)from)[i]];
        return;
    }
    const double *values = dtype == DTYPE_FLOAT64 && index->window == 0 ? from : converted;
    convert(NULL, converted, from, dtype, values == converted ? count : 0);
    for (size_t i = 0; binning.integer_ends && i < count; i++)
        converted[i] = binning_confine(&binning, ((const raw64 *)from)[i], values[i]);
    if (index->window > 0)
        cells_search(given, dtype, index, from, values, cells, count);
    else if (binning.step_dtype == DTYPE_FLOAT32)
        cells_compute(binning, DTYPE_FLOAT32, DTYPE_FLOAT32, values, cells, count);
    else if (binning.edge_dtype == DTYPE_FLOAT32)
        cells_compute(binning, DTYPE_FLOAT64, DTYPE_FLOAT32, values, cells, count);
    else
        cells_compute(binning, DTYPE_FLOAT64, DTYPE_FLOAT64, values, cells, count);
}

/* Whatever a client makes of the edges meanwhile, every window stays inside the bounds. */
static void bounds_fill(const struct binning *binning, uint32_t dtype, uint32_t slots,
                        struct cell_index *index)
{
    uint32_t bins = binning->bins, slot = 0, inner = bins > 2;
    /* The outer edges are often far away, so only the inner ones share out the slots. */
    double low = binning_edge(binning, inner), high = binning_edge(binning, bins - inner);
    index->is_logarithmic = low > 0 && binning_edge(binning, bins / 2) < high / 8;
    index->origin = slot_measure(index, low);
    index->scale = (slots - 3.0) / (slot_measure(index, high) - index->origin);
    index->last_slot = index->scale > 0 && isfinite(index->scale) && slots > 3 ? slots - 1 : 0;
    for (uint32_t edge = 0; edge <= bins; edge++) {
        double x = binning_edge(binning, edge);
        int64_t bound = (int64_t)((double_key(x) + (edge == bins)) ^ SIGN_BIT);
        if (binning->edges && binning_compares_integers(binning, dtype) &&
            !binning_integer_bound(binning, dtype, edge, &bound))
            index->reachable = (uint32_t)lesser(index->reachable, edge);
        index->bounds[edge] = (uint64_t)bound ^ SIGN_BIT;
        uint32_t own = slot_of(index, x);
        while (slot <= own)
            index->slots[slot++] = edge;
        index->window = (uint32_t)greater(index->window, edge + 2 - index->slots[own]);
    }
    for (uint32_t i = 0, limit = bins + 2 - index->window; i <= index->last_slot; i++)
        index->slots[i] = i < slot && index->slots[i] < limit ? index->slots[i] : limit;
}

/* A short row has few slots and no patterns, since it would not repay their filling. */
static void index_fill(const struct binning *binning, uint32_t dtype, uint64_t length,
                       struct cell_index *index)
{
    uint32_t size = dtype_size(dtype), edges = binning->bins + 1, ramp[128];
    *index = (struct cell_index){.slots = (uint32_t *)(index->bounds + edges), .reachable = edges};
    /* Edges of 16-bit types are searched too, which saves two more forms of cells_compute(). */
    if (binning->scale == 0 || lesser(binning->step_dtype, binning->edge_dtype) < DTYPE_FLOAT32)
        bounds_fill(binning, dtype, (uint32_t)lesser(length / 8, MAX_SLOTS(binning->bins)), index);
    if (size > 2 || length >> 8 * size < (index->window > 0 || size == 1 ? 2 : USES_OF_A_PATTERN))
        return;
    for (uint32_t first = 0; first < 1U << 8 * size; first += 256) {
        for (uint64_t i = 0; i < 256; i++)
            element_write((uintptr_t)ramp + i * size, size, first + i);
        cells_find(binning, dtype, index, ramp, index->slots + index->last_slot + 1 + first, 256);
    }
    index->patterns = index->slots + index->last_slot + 1;
}

#endif
