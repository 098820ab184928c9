/*
 * The state of a reduction over some run of a row, and how the states of two neighbouring runs
 * merge. Every operation is finished from these few accumulators.
 *
 * A row is cut into tiles of TILE_LENGTH places (compute/tile.h). Their states merge in one
 * binary tree over tile numbers: 0 with 1, 2 with 3, then those pairs, and so on; a node without
 * a right neighbour moves up unchanged, as it would if merged with an empty state. Any aligned
 * power of two of tiles is a subtree, so it may be computed anywhere and at any time.
 *
 * Only the float64 fields depend on that order. The sign of a zero among them never reaches a
 * result, so a back end may pad with either zero.
 */
#ifndef COMPUTE_STATE_H
#define COMPUTE_STATE_H

#include "compute/scale.h"
#include "compute/wide_integer.h"

#define TILE_LENGTH 1024

/* The most places in a row or a job. It keeps positions and integer sums from overflowing. */
#define MAX_ELEMENTS (UINT64_C(1) << 62)

/* The accumulators that a job needs besides `count`. The others may hold anything. */
enum need {
    NEED_NONZERO = 1 << 0,
    NEED_NANS = 1 << 1,
    NEED_INTEGER_SUM = 1 << 2,
    NEED_SUM = 1 << 3,
    NEED_DEVIATIONS = 1 << 4, /* always with NEED_SUM */
    NEED_MAGNITUDES = 1 << 5,
    NEED_SQUARES = 1 << 6,
    NEED_PRODUCTS = 1 << 7,
    NEED_MIN = 1 << 8,
    NEED_MAX = 1 << 9,
    NEED_EXACT = 1 << 10, /* a struct exact, kept beside the state */
    NEED_INTEGER_PRODUCTS = 1 << 11,
};

/* The accumulators that depend on order. */
#define FOLDED_NEEDS (NEED_SUM | NEED_DEVIATIONS | NEED_MAGNITUDES | NEED_SQUARES | NEED_PRODUCTS)

/* The accumulators that have a scale. */
#define SCALED_NEEDS (NEED_SUM | NEED_DEVIATIONS | NEED_SQUARES | NEED_PRODUCTS)

/*
 * A candidate for the minimum or the maximum. The lesser rank wins, then the lesser place, so
 * candidates merge in any order. A NaN has rank 0, and the two zeros have the same rank.
 */
struct extremum {
    uint64_t rank;
    uint64_t place; /* twice the position in the row, plus 1 for a negative zero */
};

#define EXTREMUM_NONE UINT64_MAX /* both fields, when no element was selected */

struct state {
    uint64_t count;   /* selected elements */
    uint64_t nonzero; /* of those, the ones that are not zero; a NaN is not */
    uint64_t nans;    /* NaNs that the mask selects, skipped or not */
    struct int128 integer_sum;
    double sum;
    double deviations; /* the sum of squared deviations from sum / count */
    double magnitudes; /* the sum of |x| */
    double squares;    /* the sum of x * x */
    double products;   /* the sum of x * y */
    struct extremum min, max;
    /* The mean of a tight run is the sum of these two. Both are zero if the state has no center. */
    double center, residual;
    struct int192 integer_products;
    uint64_t scales; /* see state_scaled() */
};

COMPUTE_INLINE struct extremum extremum_from_wide(uint32_t dtype, uint64_t wide, uint64_t position,
                                                  bool maximum)
{
    struct extremum candidate = {dtype_is_unsigned(dtype) ? wide : wide ^ SIGN_BIT, 2 * position};
    if (dtype_is_float(dtype)) {
        candidate.rank = wide > SIGN_BIT ? ~wide : wide | SIGN_BIT;
        candidate.place += wide == SIGN_BIT;
    }
    if (maximum)
        candidate.rank = ~candidate.rank;
    if (dtype_is_float(dtype) && bits_are_nan(wide))
        candidate.rank = 0;
    return candidate;
}

/* The widened value of the winner; of none, NaN or the integer type's identity. */
COMPUTE_INLINE uint64_t extremum_to_wide(uint32_t dtype, struct extremum winner, bool maximum)
{
    uint64_t key = maximum ? ~winner.rank : winner.rank;
    if (!dtype_is_float(dtype)) {
        if (winner.place == EXTREMUM_NONE)
            return maximum ? dtype_least(dtype) : dtype_greatest(dtype);
        return dtype_is_unsigned(dtype) ? key : key ^ SIGN_BIT;
    }
    if (winner.place == EXTREMUM_NONE || winner.rank == 0)
        return CANONICAL_NAN_BITS;
    return (key & SIGN_BIT ? key ^ SIGN_BIT : ~key) | winner.place << 63;
}

COMPUTE_INLINE struct extremum extremum_merge(struct extremum a, struct extremum b)
{
    bool take_b = b.rank < a.rank || (b.rank == a.rank && b.place < a.place);
    struct extremum winner = {take_b ? b.rank : a.rank, take_b ? b.place : a.place};
    return winner;
}

COMPUTE_INLINE struct state state_empty(void)
{
    struct extremum none = {EXTREMUM_NONE, EXTREMUM_NONE};
    struct state state = {0, 0, 0, {0, 0}, 0, 0, 0, 0, 0, none, none, 0, 0, {0, 0, 0}, 0};
    return state;
}

/* Where `scales` has the two bits of one of SCALED_NEEDS. */
COMPUTE_INLINE unsigned need_scale_shift(uint32_t need)
{
    return need == NEED_SUM ? 0 : need == NEED_DEVIATIONS ? 2 : need == NEED_SQUARES ? 4 : 6;
}

COMPUTE_INLINE struct scaled state_scaled(const struct state *state, uint32_t need)
{
    struct scaled total = {need == NEED_SUM          ? state->sum
                           : need == NEED_DEVIATIONS ? state->deviations
                           : need == NEED_SQUARES    ? state->squares
                                                     : state->products,
                           (uint32_t)state->scales >> need_scale_shift(need) & 3};
    return total;
}

COMPUTE_INLINE void state_set_scaled(struct state *state, uint32_t need, struct scaled total)
{
    unsigned shift = need_scale_shift(need);
    state->scales = ((uint32_t)state->scales & ~(3u << shift)) | total.scale << shift;
    if (need == NEED_SUM)
        state->sum = total.value;
    else if (need == NEED_DEVIATIONS)
        state->deviations = total.value;
    else if (need == NEED_SQUARES)
        state->squares = total.value;
    else
        state->products = total.value;
}

/*
 * A run is tight if its standard deviation is below 2^-16 of its mean. The mean's rounding error
 * is then too great for a variance, so a tight tile may also have a center.
 */
#define TIGHT_VARIANCE_RATIO 0x1p-32

COMPUTE_INLINE bool run_is_tight(double count, double sum, double deviations)
{
    return deviations * count < sum * sum * TIGHT_VARIANCE_RATIO;
}

/* Chan's formula: what merging two runs adds to the sum of their deviations. */
COMPUTE_INLINE double deviations_between(uint64_t left_count, double left_sum, uint64_t right_count,
                                         double right_sum)
{
    if (left_count == 0 || right_count == 0)
        return 0;
    double left = (double)left_count, right = (double)right_count;
    double gap = right_sum / right - left_sum / left;
    return gap * gap * (left * right / (left + right));
}

/* state_merge() for states that are known to need no scale and no center. */
COMPUTE_INLINE void state_merge_plain(struct state *left, const struct state *right, uint32_t needs)
{
    if (needs & NEED_DEVIATIONS)
        left->deviations = (left->deviations + right->deviations) +
                           deviations_between(left->count, left->sum, right->count, right->sum);
    left->count += right->count;
    if (needs & NEED_NONZERO)
        left->nonzero += right->nonzero;
    if (needs & NEED_NANS)
        left->nans += right->nans;
    if (needs & NEED_INTEGER_SUM)
        left->integer_sum = int128_add(left->integer_sum, right->integer_sum);
    if (needs & NEED_SUM)
        left->sum += right->sum;
    if (needs & NEED_MAGNITUDES)
        left->magnitudes += right->magnitudes;
    if (needs & NEED_SQUARES)
        left->squares += right->squares;
    if (needs & NEED_PRODUCTS)
        left->products += right->products;
    if (needs & NEED_INTEGER_PRODUCTS)
        left->integer_products = int192_add(left->integer_products, right->integer_products);
    if (needs & NEED_MIN)
        left->min = extremum_merge(left->min, right->min);
    if (needs & NEED_MAX)
        left->max = extremum_merge(left->max, right->max);
}

/* The deviations of two runs together, in a scale, with means that are taken from their sums. */
COMPUTE_INLINE double deviations_joined(const struct state *left, const struct state *right,
                                        uint32_t scale)
{
    double factor = scale_factor(scale);
    return (squares_in(state_scaled(left, NEED_DEVIATIONS), scale) +
            squares_in(state_scaled(right, NEED_DEVIATIONS), scale)) +
           deviations_between(left->count, sum_times(state_scaled(left, NEED_SUM), factor),
                              right->count, sum_times(state_scaled(right, NEED_SUM), factor));
}

/* The center times `factor`. The mean serves a state that has none. */
COMPUTE_INLINE double state_center(const struct state *state, double factor)
{
    if (state->center != 0)
        return state->center * factor;
    return sum_times(state_scaled(state, NEED_SUM), factor) / (double)state->count;
}

/* The same as deviations_joined() for runs that are tight together. It also moves the left center.
 */
COMPUTE_INLINE double centers_join(struct state *left, const struct state *right, uint32_t scale)
{
    double factor = scale_factor(scale), center = state_center(left, factor);
    double gap = (state_center(right, factor) - center) +
                 (right->residual * factor - left->residual * factor);
    double share = (double)right->count / (double)(left->count + right->count);
    left->center = center * scale_inverse(scale);
    left->residual += gap * share * scale_inverse(scale);
    return (squares_in(state_scaled(left, NEED_DEVIATIONS), scale) +
            squares_in(state_scaled(right, NEED_DEVIATIONS), scale)) +
           gap * gap * ((double)left->count * share);
}

/* This comes before the counts and the sums are merged. */
COMPUTE_INLINE void deviations_merge(struct state *left, const struct state *right)
{
    if (left->count == 0) {
        state_set_scaled(left, NEED_DEVIATIONS, state_scaled(right, NEED_DEVIATIONS));
        left->center = right->center;
        left->residual = right->residual;
    }
    if (left->count == 0 || right->count == 0)
        return;
    struct scaled left_sum = state_scaled(left, NEED_SUM),
                  right_sum = state_scaled(right, NEED_SUM);
    double total = deviations_joined(left, right, SCALE_PLAIN);
    uint32_t scale =
        deviations_scale(total, fabs(sum_times(left_sum, 1)) + fabs(sum_times(right_sum, 1)));
    if (scale != SCALE_PLAIN)
        total = deviations_joined(left, right, scale);
    double factor = scale_factor(scale);
    if ((left->center != 0 || right->center != 0) &&
        run_is_tight((double)(left->count + right->count),
                     sum_times(left_sum, factor) + sum_times(right_sum, factor), total))
        total = centers_join(left, right, scale);
    else
        left->center = left->residual = 0;
    state_set_scaled(left, NEED_DEVIATIONS, squares_settle(total, scale));
}

/* Merges into `left` the run that follows it. */
COMPUTE_INLINE void state_merge(struct state *left, const struct state *right, uint32_t needs)
{
    if (needs & NEED_DEVIATIONS)
        deviations_merge(left, right);
    if (needs & NEED_SUM)
        state_set_scaled(left, NEED_SUM,
                         sum_merge(state_scaled(left, NEED_SUM), state_scaled(right, NEED_SUM)));
    if (needs & NEED_SQUARES)
        state_set_scaled(
            left, NEED_SQUARES,
            squares_merge(state_scaled(left, NEED_SQUARES), state_scaled(right, NEED_SQUARES)));
    if (needs & NEED_PRODUCTS)
        state_set_scaled(
            left, NEED_PRODUCTS,
            sum_merge(state_scaled(left, NEED_PRODUCTS), state_scaled(right, NEED_PRODUCTS)));
    state_merge_plain(left, right, needs & ~(uint32_t)SCALED_NEEDS);
}

#endif
