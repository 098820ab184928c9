/*
 * The second look at a tile whose ordinary folds cannot be trusted: they overflowed, underflowed,
 * or lost the differences between large and nearly equal values. It is a fixed series of steps,
 * each of which may fold the tile again with other terms. A back end only does the folding:
 *
 *     for each step:
 *         refold = refold_plan(step, state, needs, dtype)
 *         if it is wanted:
 *             refold_apply(refold, state, the fold of refold_term() over the selected elements)
 */
#ifndef COMPUTE_REFOLD_H
#define COMPUTE_REFOLD_H

#include "compute/state.h"

enum refold_step {
    REFOLD_SUM,
    REFOLD_PRODUCTS,
    REFOLD_SQUARES,
    REFOLD_DEVIATIONS,
    REFOLD_RESIDUAL, /* finds by how much the rounded mean of a tight tile misses the true one */
    REFOLD_CENTERED, /* the deviations from that true mean */
    REFOLD_END
};

/* Elements are multiplied by the scale's factor, and the other two are then subtracted in turn. */
struct refold {
    uint32_t step;
    uint32_t scale; /* REFOLD_UNWANTED if the step is to be left out */
    double center, mean;
};

#define REFOLD_UNWANTED UINT32_MAX

/*
 * Tiles within these powers of two need no second look, and as many as 1,024 of them merge without
 * a scale. So a back end may treat them in the plain way throughout.
 */
#define ORDINARY_SUM_LIMIT 1000
#define ORDINARY_SQUARES_LIMIT (SQUARES_LIMIT - 20)
#define ORDINARY_CENTER_LIMIT 400 /* for the sum, where deviations are needed */

/* Integers whose mean is below this are never tight, so only 64-bit ones can be. */
#define LEAST_TIGHT_INTEGER 0x1p32

COMPUTE_INLINE bool state_has_tight_integers(const struct state *state)
{
    double count = (double)(uint32_t)state->count;
    return fabs(state->sum) >= LEAST_TIGHT_INTEGER * count &&
           run_is_tight(count, state->sum, state->deviations);
}

/*
 * Whether a tile's plain state is within those limits. It may not be even though no step is wanted.
 * The deviations of a single element are right as they are, unless the state `is_merged` later.
 */
COMPUTE_INLINE bool state_is_ordinary(const struct state *state, uint32_t needs, uint32_t dtype,
                                      bool is_merged)
{
    uint32_t count = (uint32_t)state->count;
    bool spreads = needs & NEED_DEVIATIONS && count > (is_merged ? 0 : 1);
    if (needs & NEED_PRODUCTS && !magnitude_is_below(state->products, ORDINARY_SUM_LIMIT))
        return false;
    if (!dtype_is_float(dtype))
        return !spreads || !state_has_tight_integers(state);
    if (needs & NEED_SUM && !magnitude_is_below(state->sum, ORDINARY_SUM_LIMIT))
        return false;
    if (needs & NEED_SQUARES && count > 0 &&
        (!magnitude_is_below(state->squares, ORDINARY_SQUARES_LIMIT) ||
         magnitude_is_below(state->squares, -SQUARES_LIMIT)))
        return false;
    return !spreads || (magnitude_is_below(state->sum, ORDINARY_CENTER_LIMIT) &&
                        magnitude_is_below(state->deviations, ORDINARY_SQUARES_LIMIT) &&
                        !(magnitude_is_below(state->deviations, -SQUARES_LIMIT) &&
                          magnitude_is_below(state->sum, SMALL_SUM_LIMIT)));
}

/*
 * Floats are tight only if they are huge, where the square of one rounding error in their mean
 * would overflow. Smaller ones stay within the error bounds of docs/numerics.md.
 */
COMPUTE_INLINE bool state_is_tight(const struct state *state, uint32_t dtype)
{
    if (!dtype_is_float(dtype))
        return state_has_tight_integers(state);
    double count = (double)(uint32_t)state->count;
    struct scaled sum = state_scaled(state, NEED_SUM);
    return !magnitude_is_below(sum_times(sum, 1) / count, LARGE_SUM_LIMIT) &&
           run_is_tight(count, sum_times(sum, scale_factor(SCALE_LARGE)),
                        squares_in(state_scaled(state, NEED_DEVIATIONS), SCALE_LARGE));
}

/* The scale in which a step is to fold, or REFOLD_UNWANTED. */
COMPUTE_INLINE uint32_t refold_scale(uint32_t step, const struct state *state, uint32_t needs,
                                     uint32_t dtype)
{
    if (step == REFOLD_SUM)
        return needs & NEED_SUM && !value_is_finite(state->sum) ? SCALE_LARGE : REFOLD_UNWANTED;
    if (step == REFOLD_PRODUCTS)
        return needs & NEED_PRODUCTS && !value_is_finite(state->products) ? SCALE_LARGE
                                                                          : REFOLD_UNWANTED;
    uint32_t scale = SCALE_PLAIN;
    if (step == REFOLD_SQUARES) {
        if (needs & NEED_SQUARES && !bits_are_nan(bits_from_double(state->squares)))
            scale = squares_scale(state->squares);
    } else if (needs & NEED_DEVIATIONS && value_is_finite(state->sum)) {
        if (step == REFOLD_DEVIATIONS)
            scale =
                deviations_scale(state->deviations, sum_times(state_scaled(state, NEED_SUM), 1));
        else if (step == REFOLD_RESIDUAL ? state_is_tight(state, dtype) : state->center != 0)
            return dtype_is_float(dtype) ? SCALE_LARGE : SCALE_PLAIN;
    }
    return scale != SCALE_PLAIN && dtype_is_float(dtype) ? scale : REFOLD_UNWANTED;
}

COMPUTE_INLINE struct refold refold_plan(uint32_t step, const struct state *state, uint32_t needs,
                                         uint32_t dtype)
{
    struct refold refold = {step, REFOLD_UNWANTED, 0, 0};
    if (state->count > 0)
        refold.scale = refold_scale(step, state, needs, dtype);
    if (refold.scale == REFOLD_UNWANTED || step < REFOLD_DEVIATIONS || !(needs & NEED_DEVIATIONS))
        return refold;
    double factor = scale_factor(refold.scale);
    refold.center =
        sum_times(state_scaled(state, NEED_SUM), factor) / (double)(uint32_t)state->count;
    refold.mean = step == REFOLD_CENTERED ? state->residual * factor : 0;
    return refold;
}

/*
 * The term of a selected element. `second` is its other factor, for REFOLD_PRODUCTS. Within a
 * tight tile, the distance from the center is exact; an integer is taken in halves for that.
 */
COMPUTE_INLINE double refold_term(const struct refold *refold, uint32_t dtype, uint64_t wide,
                                  double second)
{
    if (refold->step <= REFOLD_PRODUCTS)
        return dtype_to_double(dtype, wide) * (refold->step == REFOLD_SUM ? 1 : second) *
               (1 / LARGE_SUM_UNIT);
    double distance =
        dtype_is_float(dtype)
            ? double_from_bits(wide) * scale_factor(refold->scale) - refold->center
            : (dtype_to_double(dtype, wide >> 32 << 32) - refold->center) + (double)(uint32_t)wide;
    if (refold->step == REFOLD_RESIDUAL)
        return distance;
    return (distance - refold->mean) * (distance - refold->mean);
}

COMPUTE_INLINE void refold_apply(const struct refold *refold, struct state *state, uint32_t needs,
                                 double total)
{
    if (refold->step == REFOLD_SUM && needs & NEED_SUM) {
        state_set_scaled(state, NEED_SUM, sum_settle(total));
    } else if (refold->step == REFOLD_PRODUCTS && needs & NEED_PRODUCTS) {
        state_set_scaled(state, NEED_PRODUCTS, sum_settle(total));
    } else if (refold->step == REFOLD_SQUARES && needs & NEED_SQUARES) {
        state_set_scaled(state, NEED_SQUARES, squares_settle(total, refold->scale));
    } else if (refold->step == REFOLD_RESIDUAL && needs & NEED_DEVIATIONS) {
        state->center = refold->center * scale_inverse(refold->scale);
        state->residual = total / (double)(uint32_t)state->count * scale_inverse(refold->scale);
    } else if (needs & NEED_DEVIATIONS) {
        state_set_scaled(state, NEED_DEVIATIONS, squares_settle(total, refold->scale));
    }
}

#endif
