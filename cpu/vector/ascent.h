/*
 * The fold of a full tile, at the speed of memory. The hardware prefetches well only while loads
 * come evenly and in the order of their addresses. So this is straight code that reads the streams
 * of fold.h one after another, and keeps each term until its partner has been read.
 */
#ifndef CPU_VECTOR_ASCENT_H
#define CPU_VECTOR_ASCENT_H

#include "cpu/vector/direct.h"

/* Of four vectors. */
INLINE void extremes_add_now(struct extremes *extremes, uint32_t dtype, const reals *values)
{
    words loaded[4];
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        loaded[i] = (words)reals_now(values[i]);
    extremes_add(extremes, dtype, loaded, 4);
    extremes->least = (words)reals_now((reals)extremes->least);
    extremes->greatest = (words)reals_now((reals)extremes->greatest);
}

/*
 * Each stream asks for `prefetched` bytes of later tiles, a constant. If there are `extremes`, the
 * tile's values are added to them. A second operand is read one stream early: AMD's nearest cache
 * cannot hold two lines that lie a multiple of 256 MiB apart, as the same places of large operands
 * often do.
 */
INLINE double ascent_fold(struct fold *fold, enum need need, uint32_t dtype, size_t prefetched,
                          struct extremes *extremes)
{
    reals kept[FOLD_STREAMS / 2][STREAM_VECTORS], factors[STREAM_VECTORS];
    size_t bytes = LANES * dtype_size(dtype), each = STREAM_VECTORS * bytes;
    if (need == NEED_PRODUCTS) {
        UNROLLED
        for (size_t i = 0; i < STREAM_VECTORS; i++)
            factors[i] = reals_now(reals_load_paced(dtype, fold->y + i * bytes));
    }
    UNROLLED
    for (size_t k = 0; k < FOLD_STREAMS; k++) {
        UNROLLED
        for (size_t i = 0; i < STREAM_VECTORS; i++) {
            size_t offset = k * each + i * bytes, end = offset + bytes;
            lookahead_part(&fold->x_ahead, prefetched, i, STREAM_VECTORS);
            if (need == NEED_PRODUCTS)
                lookahead_part(&fold->y_ahead, prefetched, i, STREAM_VECTORS);
            reals term = reals_load_paced(dtype, fold->x + offset);
            if (need == NEED_PRODUCTS)
                term *= factors[i];
            /* As much of fold_registers() as this stream completes. */
            if (k >= 4)
                term = reals_add_aside(term, kept[k - 4][i]);
            if (k >= 6)
                term = reals_add_aside(term, kept[k - 6][i]);
            if (k == 7)
                term += kept[0][i];
            kept[k < 6 ? k % 4 : 0][i] = reals_now(term);
            if (need == NEED_PRODUCTS && k + 1 < FOLD_STREAMS)
                factors[i] = reals_now(reals_load_paced(dtype, fold->y + offset + each));
            if (extremes && end % (4 * VECTOR_BYTES) == 0)
                extremes_add_now(extremes, dtype, (const reals *)(fold->x + end) - 4);
        }
    }
    return reals_fold(fold_unrolled(kept[0], STREAM_VECTORS))[0];
}

/*
 * For a plan that `ascends`. The hardware fetches nothing during a second pass, and that of float32
 * is long. So each of its STREAM_VECTORS steps asks for a share of the tile after next, as far as
 * the second cache.
 */
INLINE void ascent_prefetch(const char *tile, uint32_t dtype, size_t step)
{
    size_t bytes = TILE_LENGTH * sizeof(float), share = bytes / STREAM_VECTORS;
    if (dtype != DTYPE_FLOAT32)
        return;
    UNROLLED
    for (size_t offset = 0; offset < share; offset += LINE_BYTES)
        __builtin_prefetch((const void *)((uintptr_t)tile + 2 * bytes + step * share + offset), 0,
                           2);
}

#endif
