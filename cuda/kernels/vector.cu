/*
 * Reductions of long contiguous rows. A warp reads a tile once, and every accumulator works on
 * those registers.
 *
 * From its high bits down, a place is: the load, the lane, the component. So the fold of
 * compute/tile.h runs first within each thread, then across lanes, and last across components.
 * A warp takes up to 32 tiles in turn, and lane i keeps the folds of tile i; one merge across the
 * lanes and warps of the team then follows the tree.
 */
#include "cuda/kernels/tile.cuh"

namespace vector
{

/* Folds term(i), term(i + STRIDE) and so on, below N. Depth first, which needs few registers. */
template <int STRIDE, int N, typename Term>
DEVICE_INLINE double lane_fold(Term term, int i)
{
    if constexpr (STRIDE == N)
        return term(i);
    else
        return lane_fold<2 * STRIDE, N>(term, i) + lane_fold<2 * STRIDE, N>(term, i + STRIDE);
}

/*
 * The first folds across lanes. A lane keeps half of its components and trades the other half, so
 * WIDTH are left; this gives number `i` of those. It too goes depth first.
 */
template <int COMPONENTS, int WIDTH, typename Sum>
DEVICE_INLINE double components_trade(Sum sum, int i)
{
    if constexpr (WIDTH == COMPONENTS) {
        return sum(i);
    } else {
        constexpr int DISTANCE = WARP_THREADS * WIDTH / COMPONENTS;
        double low = components_trade<COMPONENTS, 2 * WIDTH>(sum, i);
        double high = components_trade<COMPONENTS, 2 * WIDTH>(sum, i + WIDTH);
        bool upper = thread_lane() & DISTANCE;
        return (upper ? high : low) + lane_exchange(upper ? low : high, DISTANCE);
    }
}

/* Folds lanes, then the components that trading has spread over them. All get the total. */
template <int COMPONENTS, typename Sum>
DEVICE_INLINE double warp_fold(Sum sum)
{
    double total = components_trade<COMPONENTS, 1>(sum, 0);
#pragma unroll
    for (int distance = WARP_THREADS / 2 / COMPONENTS; distance > 0; distance /= 2)
        total += lane_exchange(total, distance);
#pragma unroll
    for (int distance = WARP_THREADS / 2; distance >= WARP_THREADS / COMPONENTS; distance /= 2)
        total += lane_exchange(total, distance);
    return total;
}

template <typename E, typename Term>
DEVICE_INLINE double tile_fold(Term term)
{
    return warp_fold<E::components>(
        [&](int i) { return lane_fold<E::components, LANE_ELEMENTS>(term, i); });
}

/* The even loads, then the odd ones: two operands of a whole tile would not fit the registers. */
template <typename E>
DEVICE_INLINE double tile_products(uint64_t source, uint64_t second, uint32_t length)
{
    double sums[E::components] = {};
#pragma unroll 1
    for (uint32_t parity = 0; parity < 2; parity++) {
        typename E::value x[LANE_ELEMENTS / 2], y[LANE_ELEMENTS / 2];
        tile_load<E>(x, source, length, parity);
        tile_load<E>(y, second, length, parity);
#pragma unroll
        for (int i = 0; i < E::components; i++)
            sums[i] += lane_fold<E::components, LANE_ELEMENTS / 2>(
                [&](int j) { return (double)x[j] * (double)y[j]; }, i);
    }
    return warp_fold<E::components>([&](int i) { return sums[i]; });
}

/* A lane's share of a tile. Elements that are not selected are zero. */
template <typename E>
struct share {
    typename E::value values[LANE_ELEMENTS];
    uint32_t selected, nans; /* one bit for each element; `nans` only if selected */
};

template <typename E>
DEVICE_INLINE int128 share_integer_sum(const share<E> &share)
{
    using value = typename E::value;
    if constexpr (sizeof(value) == 8) {
        int128 sum = {0, 0};
#pragma unroll
        for (int i = 0; i < LANE_ELEMENTS; i++)
            sum = int128_add(sum, int128_from_wide(E::dtype, share.values[i]));
        return sum;
    } else {
        std::conditional_t<sizeof(typename E::stored) < 4, int32_t, int64_t> sum = 0;
#pragma unroll
        for (int i = 0; i < LANE_ELEMENTS; i++)
            sum += share.values[i];
        return int128_from_wide(DTYPE_INT64, (int64_t)sum);
    }
}

/* Overwrites the elements that are not selected with the first that is, which changes no winner. */
template <typename E>
DEVICE_INLINE void share_fill_gaps(share<E> &share)
{
    typename E::value first = 0;
#pragma unroll
    for (int i = LANE_ELEMENTS - 1; i >= 0; i--)
        first = share.selected >> i & 1 ? share.values[i] : first;
    uint32_t selected = value_fresh(share.selected);
#pragma unroll
    for (int i = 0; i < LANE_ELEMENTS; i++)
        share.values[i] = selected >> i & 1 ? share.values[i] : first;
}

/* Compares in the element's own type; only the winner is widened. Ties keep the first. */
template <typename E, bool MAXIMUM>
DEVICE_INLINE extremum share_extremum(const share<E> &share, uint64_t origin)
{
    typename E::value best = share.values[0];
    uint32_t winner = __ffs(share.selected) - 1;
#pragma unroll
    for (int i = 1; i < LANE_ELEMENTS; i++) {
        bool better = MAXIMUM ? share.values[i] > best : share.values[i] < best;
        best = better ? share.values[i] : best;
        winner = better ? i : winner;
    }
    winner = share.nans ? __ffs(share.nans) - 1 : winner;
    return extremum_from_wide(E::dtype, share.nans ? CANONICAL_NAN_BITS : value_widen<E>(best),
                              origin + element_place<E>(winner, thread_lane()), MAXIMUM);
}

/* This spoils the share for the other accumulators. */
template <typename E>
DEVICE_INLINE void share_add_extrema(share<E> &share, state &state, uint32_t needs, uint64_t origin)
{
    if (!(needs & (NEED_MIN | NEED_MAX)) || !share.selected)
        return;
    if (share.selected != UINT32_MAX)
        share_fill_gaps(share);
    if (needs & NEED_MIN)
        state.min = extremum_merge(state.min, share_extremum<E, false>(share, origin));
    if (needs & NEED_MAX)
        state.max = extremum_merge(state.max, share_extremum<E, true>(share, origin));
}

/* One comparison tests two elements. */
template <typename E>
DEVICE_INLINE bool tile_has_nan(const share<E> &share)
{
    bool found = false;
#pragma unroll
    for (int i = 0; i < LANE_ELEMENTS; i += 2)
        found |=
            (share.values[i] != share.values[i]) | (share.values[i + 1] != share.values[i + 1]);
    return __any_sync(ALL_LANES, found);
}

/* Counts the NaNs, drops them if asked, and returns how many places of the tile remain. */
template <typename E>
DEVICE_INLINE uint32_t share_sift(share<E> &share, state &state, uint32_t length, bool skip_nan)
{
#pragma unroll
    for (int i = 0; i < LANE_ELEMENTS; i++)
        if (isnan(value_fresh(share.values[i])))
            share.nans |= 1u << i;
    state.nans += __popc(share.nans);
    if (!skip_nan)
        return length;
#pragma unroll
    for (int i = 0; i < LANE_ELEMENTS; i++)
        share.values[i] = isnan(value_fresh(share.values[i])) ? 0 : share.values[i];
    share.selected &= ~share.nans;
    share.nans = 0;
    return team_fold(__popc(share.selected), WARP_THREADS, 1);
}

template <typename E>
DEVICE_INLINE void share_add_integers(const share<E> &share, state &state, uint32_t needs)
{
    if (needs & NEED_NONZERO) {
        uint32_t nonzero = 0;
#pragma unroll
        for (int i = 0; i < LANE_ELEMENTS; i++)
            nonzero += share.values[i] != 0;
        state.nonzero += nonzero;
    }
    if constexpr (!E::is_float)
        if (needs & NEED_INTEGER_SUM)
            state.integer_sum = int128_add(state.integer_sum, share_integer_sum(share));
}

template <typename E>
DEVICE_INLINE void share_add_folds(const share<E> &share, state &state, uint32_t needs,
                                   uint32_t count, bool keep)
{
    auto x = [&](int i) { return (double)value_fresh(share.values[i]); };
    double sum = 0;
    if (needs & NEED_SUM) {
        sum = tile_fold<E>(x);
        state.sum = keep ? sum : state.sum;
    }
    if (needs & NEED_DEVIATIONS) {
        double mean = count ? sum / (double)count : 0;
        uint32_t selected = value_fresh(share.selected);
        double total = tile_fold<E>([&](int i) {
            double gap = x(i) - mean;
            return selected >> i & 1 ? gap * gap : 0;
        });
        state.deviations = keep ? total : state.deviations;
    }
    if (needs & NEED_MAGNITUDES) {
        double total = tile_fold<E>([&](int i) { return fabs(x(i)); });
        state.magnitudes = keep ? total : state.magnitudes;
    }
    if (needs & NEED_SQUARES) {
        double total = tile_fold<E>([&](int i) {
            double value = x(i);
            return value * value;
        });
        state.squares = keep ? total : state.squares;
    }
}

/* A state with every accumulator would take 28 registers, so it waits in shared memory. */
template <uint32_t SERVED>
DEVICE_INLINE state &state_place(state &own)
{
    if constexpr (SERVED & NEED_DEVIATIONS) {
        __shared__ state states[BLOCK_THREADS];
        return states[threadIdx.x];
    } else {
        return own;
    }
}

template <uint32_t DTYPE, uint32_t SERVED>
DEVICE_INLINE void reduce(const launch &launch)
{
    using E = element<DTYPE>;
    if (launch.rows == 0)
        return;
    constexpr uint32_t UNUSED = E::is_float ? NEED_INTEGER_SUM : NEED_NANS;
    constexpr bool SINGLE = (SERVED & (SERVED - 1)) == 0;
    const uint32_t needs = SINGLE ? SERVED : launch.job.reduce.recipe.needs & SERVED & ~UNUSED;
    const bool skip_nan = launch.job.flags & JOB_SKIP_NAN;
    const team team = team_find(launch, 1);
    uint64_t source = row_address(launch, launch.job.source, team.span);
    uint64_t second = needs & NEED_PRODUCTS ? row_address(launch, launch.job.second, team.span) : 0;
    uint32_t warp = (team.chunk * launch.team + team.member) / WARP_THREADS;
    uint64_t origin = launch.first_place + (uint64_t)warp * launch.tiles * TILE_LENGTH;

    state own;
    state &state = state_place<SERVED>(own) = state_empty();
#pragma unroll 1
    for (uint32_t tile = 0; tile < launch.tiles && origin < team.span.length;
         tile++, origin += TILE_LENGTH) {
        uint32_t length = span_remaining(team.span, origin, TILE_LENGTH), count = length;
        uint64_t offset = origin * sizeof(typename E::stored);
        bool keep = tile == thread_lane();
        if constexpr (SERVED == NEED_PRODUCTS) {
            double products = tile_products<E>(source + offset, second + offset, length);
            state.products = keep ? products : state.products;
        } else {
            share<E> share = {{}, lane_presence<E>(length), 0};
            tile_load<E>(share.values, source + offset, length, 0);
            if constexpr (E::is_float && SERVED & NEED_NANS)
                if ((skip_nan || needs & (NEED_NANS | NEED_MIN | NEED_MAX)) && tile_has_nan(share))
                    count = share_sift(share, state, length, skip_nan);
            share_add_integers(share, state, needs);
            share_add_folds(share, state, needs, count, keep);
            share_add_extrema(share, state, needs, origin);
        }
        state.count = keep ? count : state.count;
    }
    own = state;
    team_merge(own, launch.team, needs);
    if (team.leads)
        team_store(team, launch, own);
}

} // namespace vector

#define VECTOR_KERNEL(name, dtype, served, blocks)                                                 \
    KERNEL(vector_##name, blocks)                                                                  \
    {                                                                                              \
        vector::reduce<dtype, served>(launch);                                                     \
    }
#include "cuda/kernels/vector_list.h"
