/*
 * The commonest folds of a full tile, in a long run that ascends or is read by quarters. A core
 * keeps memory busy only as far ahead as it can see instructions, so here every length, type and
 * prefetch is a constant, and the extrema share the pass that sums.
 */
#ifndef CPU_VECTOR_SWEEP_H
#define CPU_VECTOR_SWEEP_H

#include "cpu/vector/ascent.h"

/* The vectors that one step takes from each stream, and the elements that this makes. */
#define STEP_VECTORS (16 / LANES)
#define STEP_LENGTH (FOLD_STREAMS * STEP_VECTORS * LANES)

/* The first of two passes outruns its half of the prefetches, so those keep this far ahead. */
#define TWO_PASS_LEAD (8 * LINE_BYTES)

struct sweep {
    uint32_t dtype, needs; /* constants */
    bool ascends;          /* a constant */
    struct fold fold;
    struct extremes extremes;
};

/*
 * Reading a tile in order keeps the most lines on their way. But it saves its terms on the stack,
 * so a run by quarters reads the streams side by side where arithmetic is the limit: in narrow
 * vectors, and at under four bytes a pass.
 */
INLINE double sweep_fold(struct sweep *sweep, enum need need, double mean)
{
    struct fold *fold = &sweep->fold;
    uint32_t dtype = sweep->dtype;
    size_t size = dtype_size(dtype), each = TILE_LENGTH / FOLD_STREAMS * size;
    size_t bytes = STEP_LENGTH * size, passes = sweep->needs & NEED_DEVIATIONS ? 2 : 1;
    bool finds_extremes = need == NEED_SUM && sweep->needs & NEEDS_OF_EXTREMA;
    if (need != NEED_DEVIATIONS && (sweep->ascends || (LANES > 2 && size / passes >= 4)))
        return ascent_fold(fold, need, dtype, sweep->ascends ? 0 : each / passes,
                           finds_extremes ? &sweep->extremes : NULL);
    reals folded[STREAM_VECTORS], means = reals_splat(mean);
    for (size_t step = 0; step < STREAM_VECTORS / STEP_VECTORS; step++) {
        if (finds_extremes)
            extremes_add(&sweep->extremes, dtype, (const words *)(fold->x + step * bytes),
                         bytes / VECTOR_BYTES);
        UNROLLED
        for (size_t j = 0; j < STEP_VECTORS; j++) {
            size_t i = step * STEP_VECTORS + j;
            reals terms[FOLD_STREAMS];
            if (sweep->ascends)
                ascent_prefetch(fold->x, dtype, i);
            else
                lookahead_part(&fold->x_ahead, bytes / passes, j, STEP_VECTORS);
            if (need == NEED_PRODUCTS)
                lookahead_part(&fold->y_ahead, bytes, j, STEP_VECTORS);
            UNROLLED
            for (size_t k = 0; k < FOLD_STREAMS; k++) {
                size_t offset = k * each + i * LANES * size;
                reals other = need == NEED_PRODUCTS ? reals_load(dtype, fold->y + offset) : means;
                terms[k] = fold_term(need, reals_load(dtype, fold->x + offset), other);
            }
            folded[i] = fold_registers(terms, FOLD_STREAMS);
        }
    }
    return reals_fold(fold_unrolled(folded, STREAM_VECTORS))[0];
}

INLINE bool sweep_as(uint32_t dtype, uint32_t needs, bool ascends, const struct fold *fold,
                     struct state *state, struct bounds *bounds)
{
    struct sweep sweep = {dtype, needs, ascends, *fold, extremes_start((const words *)fold->x)};
    if (needs & NEED_DEVIATIONS)
        sweep.fold.x_ahead.address += QUARTERS * TWO_PASS_LEAD;
    if (needs & NEED_PRODUCTS)
        state->products = sweep_fold(&sweep, NEED_PRODUCTS, 0);
    if (needs & NEED_SUM)
        state->sum = sweep_fold(&sweep, NEED_SUM, 0);
    if (needs & NEED_DEVIATIONS)
        state->deviations = sweep_fold(&sweep, NEED_DEVIATIONS, state->sum / TILE_LENGTH);
    if (needs & NEEDS_OF_EXTREMA)
        *bounds = isnan(state->sum) ? tile_bounds(dtype, fold->x, NULL, (struct lookahead){0})
                                    : extremes_finish(sweep.extremes, dtype);
    return true;
}

INLINE bool sweep_floats(uint32_t dtype, uint32_t needs, bool ascends, const struct fold *fold,
                         struct state *state, struct bounds *bounds)
{
    if (needs == NEED_SUM)
        return sweep_as(dtype, NEED_SUM, ascends, fold, state, bounds);
    if (needs == NEED_PRODUCTS)
        return sweep_as(dtype, NEED_PRODUCTS, ascends, fold, state, bounds);
    if (needs == NEEDS_OF_MOMENTS)
        return sweep_as(dtype, NEEDS_OF_MOMENTS, ascends, fold, state, bounds);
    return (needs & ~NEEDS_OF_EXTREMA) == NEEDS_OF_MOMENTS &&
           sweep_as(dtype, NEEDS_OF_MOMENTS | NEEDS_OF_EXTREMA, ascends, fold, state, bounds);
}

/* Gives the sums, and the bounds if extrema are needed. False if it has no loop for the job. */
INLINE bool sweep(uint32_t dtype, uint32_t needs, bool ascends, const struct fold *fold,
                  struct state *state, struct bounds *bounds)
{
    if (needs != 0 && (needs & ~NEEDS_OF_EXTREMA) == 0) {
        *bounds = tile_bounds(dtype, fold->x, (words *)fold->workspace->wide, fold->x_ahead);
        return true;
    }
    if (needs == NEED_INTEGER_SUM) {
        state->integer_sum = integers_sum(dtype, fold->x, TILE_LENGTH, fold->x_ahead);
        return true;
    }
    if (dtype == DTYPE_FLOAT32)
        return sweep_floats(DTYPE_FLOAT32, needs, ascends, fold, state, bounds);
    if (dtype == DTYPE_FLOAT64)
        return sweep_floats(DTYPE_FLOAT64, needs, ascends, fold, state, bounds);
    if (!ascends && dtype == DTYPE_FLOAT16 && needs == NEED_SUM) /* float16 never ascends */
        return sweep_as(DTYPE_FLOAT16, NEED_SUM, ascends, fold, state, bounds);
    return dtype == DTYPE_INT32 && needs == NEED_PRODUCTS &&
           sweep_as(DTYPE_INT32, NEED_PRODUCTS, ascends, fold, state, bounds);
}

#endif
