#include "bench/gpu/piece.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "bench/gpu/fatal.h"
#include "compute/portable.h"

/* A prime, so that no two tiles of the whole are alike. */
#define PIECE_ELEMENTS 262139

/* Sums of integers this wide stay far from overflow. */
#define MAX_INTEGER_BITS 34

#define RESULT_BYTES 8

static uint64_t random_next(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 11;
}

static unsigned integer_bits(enum gpuoffload_dtype dtype)
{
    return (unsigned)lesser(8 * gpuoffload_dtype_size(dtype), MAX_INTEGER_BITS);
}

static int64_t integer_least(enum gpuoffload_dtype dtype)
{
    return dtype >= GPUOFFLOAD_UINT8 ? 0 : -(INT64_C(1) << (integer_bits(dtype) - 1));
}

/* Rounds toward zero, and flushes what would be subnormal. */
static uint64_t float_encode(enum gpuoffload_dtype dtype, double value)
{
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    if (dtype != GPUOFFLOAD_FLOAT16)
        return dtype == GPUOFFLOAD_FLOAT32 ? bits : bits_from_double(value);
    if (isnan(value) || fabs(value) < 0x1p-14)
        return isnan(value) ? 0x7e00 : 0;
    return (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - (112 << 10));
}

/* Floats on a bell curve, or uniform integers. One in 16 is zero and, if asked for, one is NaN. */
static void *values_make(enum gpuoffload_dtype dtype, uint64_t count, uint64_t seed, bool has_nans,
                         bool spread)
{
    size_t size = gpuoffload_dtype_size(dtype);
    char *values = allocate(count, size);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t lot = random_next(&seed) >> 49, drawn = random_next(&seed);
        uint64_t raw = (drawn >> (53 - integer_bits(dtype))) + (uint64_t)integer_least(dtype);
        if (dtype >= GPUOFFLOAD_FLOAT16) {
            uint64_t sum = drawn + random_next(&seed) + random_next(&seed) + random_next(&seed);
            double value = ((double)sum * 0x1p-53 - 2) * sqrt(3);
            if (spread)
                value = ldexp(value, -(int)(random_next(&seed) % (size == 2 ? 10 : 40)));
            raw = float_encode(dtype, has_nans && lot == 1 ? NAN : value);
        }
        if (lot != 0)
            memcpy(values + i * size, &raw, size);
    }
    return values;
}

/* Lengths are uniform from 0 to twice the mean. */
static void offsets_make(struct piece *piece)
{
    uint64_t seed = 4, mean = piece->of->width;
    piece->offsets = allocate(piece->lines + 1, sizeof *piece->offsets);
    piece->count = 0;
    for (uint64_t i = 1; i <= piece->lines; i++) {
        piece->count += i == piece->lines ? mean : (random_next(&seed) >> 16) % (2 * mean + 1);
        piece->offsets[i] = (int64_t)piece->count;
    }
}

/* The range leaves a few values out at each end. Explicit edges grow fiftyfold in spacing. */
static void bins_make(struct piece *piece)
{
    const struct grid_case *of = piece->of;
    double span = ldexp(1, (int)integer_bits(of->dtype)), least = (double)integer_least(of->dtype);
    piece->low = of->dtype >= GPUOFFLOAD_FLOAT16 ? -3 : least + 0.01 * span;
    piece->high = of->dtype >= GPUOFFLOAD_FLOAT16 ? 3 : least + 0.99 * span;
    if (!of->explicit_edges)
        return;
    piece->edges = allocate(of->bins + 1, sizeof *piece->edges);
    for (unsigned i = 0; i <= of->bins; i++)
        piece->edges[i] =
            piece->low + (piece->high - piece->low) * (pow(50, (double)i / of->bins) - 1) / 49;
}

struct piece piece_make(const struct grid_case *of, uint64_t size, bool spread)
{
    uint64_t width = greater(of->width, 1), seed = 3;
    struct piece piece = {of, .lines = greater(lesser(PIECE_ELEMENTS, size / 31) / width, 3)};
    piece.count = piece.lines * width;
    if (of->layout == LAYOUT_SEGMENTS)
        offsets_make(&piece);
    piece.values = values_make(of->dtype, piece.count, 1, of->layout == LAYOUT_NANS, spread);
    if (of->other) {
        piece.other_count = of->layout == LAYOUT_COLUMNS ? piece.lines : piece.count;
        piece.other_count = of->layout == LAYOUT_ROWS ? width : piece.other_count;
        piece.other = values_make(of->other, piece.other_count, 2, false, spread);
    }
    if (of->layout == LAYOUT_MASKED) {
        piece.mask = allocate(piece.count, 1);
        for (uint64_t i = 0; i < piece.count; i++)
            piece.mask[i] = (uint8_t)(random_next(&seed) >> 52);
    }
    if (of->bins)
        bins_make(&piece);
    return piece;
}

void piece_free(struct piece *piece)
{
    free(piece->values);
    free(piece->other);
    free(piece->mask);
    free(piece->offsets);
    free(piece->edges);
}

bool piece_results_repeat(const struct piece *piece)
{
    return piece->of->layout == LAYOUT_ROWS || piece->of->layout == LAYOUT_SEGMENTS;
}

uint64_t piece_result_count(const struct piece *piece, uint64_t copies)
{
    if (piece->of->bins)
        return piece->of->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS;
    return piece_results_repeat(piece) ? copies * piece->lines : greater(piece->of->width, 1);
}

uint64_t piece_traffic(const struct piece *piece, uint64_t copies, uint64_t narrowest)
{
    const struct grid_case *of = piece->of;
    uint64_t others = piece->other_count * (of->layout == LAYOUT_ROWS ? 1 : copies);
    uint64_t outputs = greater((uint64_t)__builtin_popcount(of->ops), 1);
    uint64_t each = piece->count * greater(gpuoffload_dtype_size(of->dtype), narrowest) +
                    (piece->mask ? piece->count : 0) +
                    (piece->offsets ? piece->lines * sizeof *piece->offsets : 0);
    return copies * each + others * greater(gpuoffload_dtype_size(of->other), narrowest) +
           outputs * piece_result_count(piece, copies) * RESULT_BYTES;
}

uint64_t piece_copies_for(const struct piece *piece, uint64_t size)
{
    return greater(divide_up(size, piece_traffic(piece, 2, 1) - piece_traffic(piece, 1, 1)), 2);
}
