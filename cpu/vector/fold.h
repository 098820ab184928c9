/*
 * The fold of compute/tile.h in vectors. Its first three halvings add up eight places that lie an
 * eighth of the tile apart, so they happen in registers as eight streams are read side by side.
 */
#ifndef CPU_VECTOR_FOLD_H
#define CPU_VECTOR_FOLD_H

#include "cpu/kernels.h"
#include "cpu/vector/prefetch.h"

/* In each stream of a full tile. */
#define STREAM_VECTORS (TILE_LENGTH / FOLD_STREAMS / LANES)

/* Stands in for the places past the end of a row, in any type. */
static const uint64_t zero_elements[TILE_LENGTH / FOLD_STREAMS];
_Static_assert(GROUP_ROWS <= TILE_LENGTH / FOLD_STREAMS, "a place of a group is no longer");

/* `count` is a constant power of two, up to FOLD_STREAMS. */
INLINE reals fold_registers(const reals *terms, uint32_t count)
{
    if (count == 1)
        return terms[0];
    if (count == 2)
        return terms[0] + terms[1];
    if (count == 4)
        return (terms[0] + terms[2]) + (terms[1] + terms[3]);
    return ((terms[0] + terms[4]) + (terms[2] + terms[6])) +
           ((terms[1] + terms[5]) + (terms[3] + terms[7]));
}

/* Folds `count` places of `width` vectors each onto the first of them. */
INLINE void fold_in_place(reals *terms, uint32_t count, uint32_t width)
{
    uint32_t size = (uint32_t)power_ceiling(count);
    if (count < size) {
        size /= 2;
        for (uint32_t i = 0; i < (count - size) * width; i++)
            terms[i] += terms[i + size * width];
    }
    for (; size >= 4; size /= 4) {
        size_t quarter = (size_t)size / 4 * width;
        for (size_t i = 0; i < quarter; i++)
            terms[i] =
                (terms[i] + terms[i + 2 * quarter]) + (terms[i + quarter] + terms[i + 3 * quarter]);
    }
    for (uint32_t i = 0; size == 2 && i < width; i++)
        terms[i] += terms[i + width];
}

/* `count` is a constant power of two, from FOLD_STREAMS to its square. */
INLINE reals fold_unrolled(const reals *terms, uint32_t count)
{
    reals folded[FOLD_STREAMS];
    size_t each = count / FOLD_STREAMS;
    UNROLLED
    for (size_t i = 0; i < each; i++) {
        reals spaced[FOLD_STREAMS];
        UNROLLED
        for (size_t k = 0; k < FOLD_STREAMS; k++)
            spaced[k] = terms[i + k * each];
        folded[i] = fold_registers(spaced, FOLD_STREAMS);
    }
    return fold_registers(folded, (uint32_t)each);
}

static reals fold_vectors(reals *terms, uint32_t count)
{
    fold_in_place(terms, count, 1);
    return terms[0];
}

/* `other` is the mean for deviations, and the second operand for products. */
INLINE reals fold_term(enum need need, reals x, reals other)
{
    switch (need) {
    case NEED_DEVIATIONS:
        x = reals_add_aside(x, -other);
        return x * x;
    case NEED_MAGNITUDES:
        return reals_keep(x, words_splat(INT64_MAX));
    case NEED_SQUARES:
        return x * x;
    case NEED_PRODUCTS:
        return x * other;
    default:
        return x;
    }
}

/* A tile of adjacent elements, and for products a second one. */
struct fold {
    const char *x, *y;
    uint32_t length;
    double mean;
    struct lookahead x_ahead, y_ahead;
    struct workspace *workspace;
};

/* A step of a fold covers its padding too, so it prefetches more slowly. */
INLINE struct lookahead lookahead_over(struct lookahead lookahead, uint32_t length, uint32_t padded)
{
    lookahead.rate = (lookahead.rate * length + padded - 1) >> __builtin_ctz(padded);
    return lookahead;
}

INLINE reals fold_regular(const struct fold *fold, enum need need, uint32_t dtype)
{
    uint32_t padded = length_padded(fold->length, LANES), count = padded / FOLD_STREAMS / LANES;
    size_t size = dtype_size(dtype), each = padded / FOLD_STREAMS * size;
    size_t streams = fold->length * FOLD_STREAMS >> __builtin_ctz(padded);
    struct lookahead x_ahead = lookahead_over(fold->x_ahead, fold->length, padded);
    struct lookahead y_ahead = lookahead_over(fold->y_ahead, fold->length, padded);
    reals mean = reals_splat(fold->mean), *folded = (reals *)fold->workspace->terms;
    const char *x = fold->x, *y = fold->y;
    for (size_t i = 0; i < count; i++) {
        reals terms[FOLD_STREAMS] = {0};
        lookahead_step(&x_ahead, FOLD_STREAMS * LANES, size);
        if (need == NEED_PRODUCTS)
            lookahead_step(&y_ahead, FOLD_STREAMS * LANES, size);
        UNROLLED
        for (size_t k = 0; k < FOLD_STREAMS; k++) {
            size_t offset = k * each + i * LANES * size;
            if (k <= FOLD_STREAMS / 2 || k < streams)
                terms[k] = fold_term(need, reals_load(dtype, x + offset),
                                     need == NEED_PRODUCTS ? reals_load(dtype, y + offset) : mean);
        }
        folded[i] = fold_registers(terms, FOLD_STREAMS);
    }
    return fold_vectors(folded, count);
}

/* Streams past the end of the tile read zeros. The one in which it ends is copied to `padded`. */
static void streams_open(const char **starts, const char *elements, size_t bytes, size_t each,
                         uint64_t *padded)
{
    size_t whole = bytes >> __builtin_ctzll(each), rest = bytes & (each - 1);
    for (size_t k = 0; k < FOLD_STREAMS; k++)
        starts[k] = k < whole ? elements + k * each : (const char *)zero_elements;
    if (rest == 0)
        return;
    memset(padded, 0, each);
    memcpy(padded, elements + bytes - rest, rest);
    starts[whole] = (const char *)padded;
}

INLINE reals fold_padded(const struct fold *fold, enum need need, uint32_t dtype)
{
    uint32_t padded = length_padded(fold->length, LANES);
    size_t size = dtype_size(dtype), each = padded / FOLD_STREAMS * size;
    struct lookahead x_ahead = lookahead_over(fold->x_ahead, fold->length, padded);
    struct lookahead y_ahead = lookahead_over(fold->y_ahead, fold->length, padded);
    reals *first = (reals *)fold->workspace->terms, *folded = first;
    const char *x[FOLD_STREAMS], *y[FOLD_STREAMS];
    streams_open(x, fold->x, fold->length * size, each, fold->workspace->padded[0]);
    if (need == NEED_PRODUCTS)
        streams_open(y, fold->y, fold->length * size, each, fold->workspace->padded[1]);
    for (size_t offset = 0; offset < each; offset += LANES * size) {
        reals terms[FOLD_STREAMS];
        lookahead_step(&x_ahead, FOLD_STREAMS * LANES, size);
        if (need == NEED_PRODUCTS)
            lookahead_step(&y_ahead, FOLD_STREAMS * LANES, size);
        UNROLLED
        for (size_t k = 0; k < FOLD_STREAMS; k++) {
            reals value = reals_load(dtype, x[k] + offset);
            terms[k] = fold_term(need, value,
                                 need == NEED_PRODUCTS ? reals_load(dtype, y[k] + offset) : value);
        }
        *folded++ = fold_registers(terms, FOLD_STREAMS);
    }
    return fold_vectors(first, (uint32_t)(folded - first));
}

/* Padding would deviate from the mean, so deviations need a tile of regular length. */
INLINE double fold_streams(const struct fold *fold, enum need need, uint32_t dtype)
{
    if (need == NEED_DEVIATIONS || length_is_regular(fold->length, LANES))
        return reals_fold(fold_regular(fold, need, dtype))[0];
    return reals_fold(fold_padded(fold, need, dtype))[0];
}

/* For the pairs of accumulator and type that needs_read_directly() in cpu/plan.c names. */
INLINE double fold_tile(const struct fold *fold, enum need need, uint32_t dtype)
{
    if (need == NEED_SUM && dtype == DTYPE_FLOAT16)
        return fold_streams(fold, need, DTYPE_FLOAT16);
    if (need == NEED_SUM && dtype == DTYPE_BFLOAT16)
        return fold_streams(fold, need, DTYPE_BFLOAT16);
    if (need == NEED_PRODUCTS && dtype == DTYPE_INT32)
        return fold_streams(fold, need, DTYPE_INT32);
    return dtype == DTYPE_FLOAT32 ? fold_streams(fold, need, DTYPE_FLOAT32)
                                  : fold_streams(fold, need, DTYPE_FLOAT64);
}

static double sum_tile(const struct job *job, struct workspace *workspace)
{
    struct fold fold = {.x = (const char *)job->source.address,
                        .length = (uint32_t)job->walk.count,
                        .workspace = workspace};
    return job->source.dtype == DTYPE_FLOAT32 ? fold_streams(&fold, NEED_SUM, DTYPE_FLOAT32)
                                              : fold_streams(&fold, NEED_SUM, DTYPE_FLOAT64);
}

#endif
