/*
 * The scalar definition of one tile's state. Back ends own their loops; tests hold them to this.
 *
 * A float64 accumulator folds the tile's terms: the upper half is added onto the lower half,
 * place by place, until one value is left. A place that is skipped, or lies past the end of the
 * row, holds zero. The fold is the same for every lane count, so a warp with 128-bit loads of any
 * type and a vector unit of any width all follow it, and a row of two costs one addition. Where
 * those folds cannot be trusted, the tile is folded again by compute/refold.h.
 */
#ifndef COMPUTE_TILE_H
#define COMPUTE_TILE_H

#include "compute/exact.h"
#include "compute/refold.h"

struct tile {
    uint32_t dtype, length, second_dtype;
    bool skip_nan;
    uint64_t wide[TILE_LENGTH];
    uint64_t second[TILE_LENGTH];   /* the widened second operand, when products are needed */
    uint64_t position[TILE_LENGTH]; /* in the row's logical order */
    bool unmasked[TILE_LENGTH];
};

static inline double tile_value(const struct tile *tile, uint32_t place)
{
    return dtype_to_double(tile->dtype, tile->wide[place]);
}

static inline bool tile_selects(const struct tile *tile, uint32_t place)
{
    return place < tile->length && tile->unmasked[place] &&
           !(tile->skip_nan && isnan(tile_value(tile, place)));
}

static inline double tile_second(const struct tile *tile, uint32_t place)
{
    return dtype_to_double(tile->second_dtype, tile->second[place]);
}

/* Whether a selected element's product is left out all the same. */
static inline bool tile_skips_second(const struct tile *tile, uint32_t place)
{
    return tile->skip_nan && isnan(tile_second(tile, place));
}

/* Each product is rounded before it is added: there is no fused multiply-add. */
static inline double tile_term(const struct tile *tile, uint32_t place, enum need need, double mean)
{
    if (!tile_selects(tile, place))
        return 0;
    double x = tile_value(tile, place);
    switch (need) {
    case NEED_DEVIATIONS:
        return (x - mean) * (x - mean);
    case NEED_MAGNITUDES:
        return fabs(x);
    case NEED_SQUARES:
        return x * x;
    case NEED_PRODUCTS:
        return tile_skips_second(tile, place) ? 0 : x * tile_second(tile, place);
    default:
        return x;
    }
}

/* Uses up the terms, of which there is at least one. */
static inline double terms_fold_in_halves(double *terms, uint32_t length)
{
    for (uint32_t half = TILE_LENGTH / 2; length > 1; half /= 2)
        for (; length > half; length--)
            terms[length - 1 - half] += terms[length - 1];
    return terms[0];
}

static inline double tile_fold(const struct tile *tile, enum need need, double mean)
{
    double terms[TILE_LENGTH];
    terms[0] = 0;
    for (uint32_t place = 0; place < tile->length; place++)
        terms[place] = tile_term(tile, place, need, mean);
    return terms_fold_in_halves(terms, tile->length);
}

/* Takes the second look at a tile whose state has the ordinary folds. */
static inline void tile_refold(const struct tile *tile, struct state *state, uint32_t needs)
{
    for (uint32_t step = 0; step < REFOLD_END; step++) {
        struct refold refold = refold_plan(step, state, needs, tile->dtype);
        if (refold.scale == REFOLD_UNWANTED)
            continue;
        bool multiplies = step == REFOLD_PRODUCTS;
        double terms[TILE_LENGTH];
        terms[0] = 0;
        for (uint32_t place = 0; place < tile->length; place++) {
            bool counts =
                tile_selects(tile, place) && !(multiplies && tile_skips_second(tile, place));
            terms[place] = counts ? refold_term(&refold, tile->dtype, tile->wide[place],
                                                multiplies ? tile_second(tile, place) : 0)
                                  : 0;
        }
        refold_apply(&refold, state, needs, terms_fold_in_halves(terms, tile->length));
    }
}

static inline struct int192 tile_integer_products(const struct tile *tile)
{
    struct int192 sum = {0, 0, 0};
    for (uint32_t place = 0; place < tile->length; place++)
        sum = int192_add(sum,
                         int192_product(tile->dtype, tile->unmasked[place] ? tile->wide[place] : 0,
                                        tile->second_dtype, tile->second[place]));
    return sum;
}

static inline void tile_add_exactly(const struct tile *tile, struct exact *sum)
{
    for (uint32_t place = 0; place < tile->length; place++)
        if (tile_selects(tile, place))
            exact_add(sum, tile_value(tile, place));
}

/* Adds one selected element to the accumulators that do not depend on order. */
COMPUTE_INLINE void state_step(struct state *state, uint32_t dtype, uint64_t wide,
                               uint64_t position)
{
    state->count++;
    state->nonzero += (dtype_is_float(dtype) ? wide << 1 : wide) != 0;
    state->integer_sum = int128_add(state->integer_sum, int128_from_wide(dtype, wide));
    state->min = extremum_merge(state->min, extremum_from_wide(dtype, wide, position, false));
    state->max = extremum_merge(state->max, extremum_from_wide(dtype, wide, position, true));
}

/* With NEED_EXACT, also adds the selected elements to `exact`. */
static inline struct state tile_state(const struct tile *tile, uint32_t needs, struct exact *exact)
{
    struct state state = state_empty();
    for (uint32_t place = 0; place < tile->length; place++) {
        state.nans += tile->unmasked[place] && isnan(tile_value(tile, place));
        if (tile_selects(tile, place))
            state_step(&state, tile->dtype, tile->wide[place], tile->position[place]);
    }
    if (needs & NEED_EXACT)
        tile_add_exactly(tile, exact);
    if (needs & NEED_INTEGER_PRODUCTS)
        state.integer_products = tile_integer_products(tile);
    if (needs & NEED_SUM)
        state.sum = tile_fold(tile, NEED_SUM, 0);
    if (needs & NEED_DEVIATIONS && state.count > 0)
        state.deviations = tile_fold(tile, NEED_DEVIATIONS, state.sum / (double)state.count);
    if (needs & NEED_MAGNITUDES)
        state.magnitudes = tile_fold(tile, NEED_MAGNITUDES, 0);
    if (needs & NEED_SQUARES)
        state.squares = tile_fold(tile, NEED_SQUARES, 0);
    if (needs & NEED_PRODUCTS)
        state.products = tile_fold(tile, NEED_PRODUCTS, 0);
    tile_refold(tile, &state, needs);
    return state;
}

#endif
