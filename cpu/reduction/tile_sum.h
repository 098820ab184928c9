/*
 * The sum of at most one tile of float32 or float64, which is the commonest small request. It folds
 * as fold.h does, but with nothing to set up, and it reads nothing past the last element.
 */
#ifndef CPU_REDUCTION_TILE_SUM_H
#define CPU_REDUCTION_TILE_SUM_H

#include "cpu/reduction/traversal/row_block.h"

/* The first `whole` strips, which is a constant, are known to be full. */
INLINE reals tile_sum_vector(uint32_t dtype, const char *bytes, int64_t left, int64_t width,
                             int64_t whole)
{
    reals terms[FOLD_STRIPS];
    UNROLLED
    for (int64_t strip = 0; strip < FOLD_STRIPS; strip++) {
        const char *at = bytes + strip * width * dtype_size(dtype);
        int64_t count = left - strip * width;
        if (strip >= whole && count <= 0)
            terms[strip] = (reals){0};
        else if (strip < whole || count >= LANES)
            terms[strip] = reals_load(dtype, at);
        else
            terms[strip] = reals_load_first(dtype, at, count);
    }
    return ((terms[0] + terms[4]) + (terms[2] + terms[6])) +
           ((terms[1] + terms[5]) + (terms[3] + terms[7]));
}

INLINE double tile_sum_as(uint32_t dtype, const char *bytes, int64_t count, double *sums)
{
    const int64_t size = dtype_size(dtype), half = FOLD_STRIPS / 2;
    if (count <= (int64_t)FOLD_STRIPS * LANES)
        return fold_lanes(tile_sum_vector(dtype, bytes, count, LANES, 0));
    if (count <= (int64_t)FOLD_STRIPS * 2 * LANES)
        return fold_lanes(
            tile_sum_vector(dtype, bytes, count, 2 * LANES, half) +
            tile_sum_vector(dtype, bytes + LANES * size, count - LANES, 2 * LANES, half));
    uint32_t width = row_strip_width((uint32_t)count);
    for (int64_t i = 0; i < width; i += LANES)
        *(reals *)(sums + i) = tile_sum_vector(dtype, bytes + i * size, count - i, width, half);
    return fold_vectors((reals *)sums, width / LANES);
}

static double sum_tile(const struct job *job, struct workspace *workspace)
{
    const char *bytes = (const char *)job->source.address;
    int64_t count = (int64_t)job->walk.count;
    double *sums = workspace->folded[0];
    if (count == TILE_LENGTH) {
        fold_tiles(TERM_VALUE, (struct elements){bytes, job->source.dtype}, 1, (struct elements){0},
                   false, zero_parameters, sums);
        return sums[0];
    }
    return job->source.dtype == DTYPE_FLOAT32 ? tile_sum_as(DTYPE_FLOAT32, bytes, count, sums)
                                              : tile_sum_as(DTYPE_FLOAT64, bytes, count, sums);
}

#endif
