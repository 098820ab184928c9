/*
 * Reductions that cuda/kernels/reduce.cu does not serve: those of rows with several strides, and
 * mixtures of operations with a dot product or an exact sum. A team of 1 to 32 threads takes a
 * tile: few for short rows, and interleaved with other teams when rows lie closer than places.
 *
 * Member m holds places m, m + team, and so on, so it alone folds the high bits of the place. A
 * batch is the top three bits. The batches are visited in bit-reversed order and combined as in a
 * binary counter, which is the same fold. Each float64 accumulator takes one pass over the tile.
 */
#include "cuda/kernels/batch.cuh"
#include "cuda/kernels/expansion.cuh"
#include "cuda/kernels/refold.cuh"
#include "cuda/kernels/results.cuh"

namespace general
{

constexpr uint32_t COUNTER_LEVELS = 8; /* a lone thread has 2^7 batches in a tile */

/* A team as cuda/kernels/refold.cuh sees it. */
struct strided_team {
    uint32_t size, member, lane_stride;

    template <typename T>
    MEMBER_INLINE T exchange(T value, uint32_t distance) const
    {
        return lane_exchange(value, distance * lane_stride);
    }

    MEMBER_INLINE bool all(bool holds) const
    {
        return __all_sync(ALL_LANES, holds);
    }
};

struct progress {
    struct team team;
    row_addresses row;
    uint32_t needs;
    struct state state; /* member i keeps the count and the folds of tile i */
    struct expansion expansion;
};

DEVICE_INLINE void batch_add_exactly(expansion &sum, const batch &batch,
                                     const batch_doubles &values)
{
    batch_doubles rest;
    uint32_t left = 0;
    batch_each([&](int i) {
        rest[i] = expansion_add(sum, batch.has(i) ? values[i] : 0);
        left |= (rest[i] != 0) << i;
    });
#pragma unroll 1
    for (; left; left >>= 1, batch_advance(rest))
        if (left & 1)
            exact_add_atomic(sum.rest, rest[0]);
}

DEVICE_INLINE void extrema_add(progress &progress, const launch &launch, const batch &batch,
                               const batch_words &wide)
{
    batch_words positions;
    if (launch.job.flags & JOB_TRANSPOSED)
        batch_offsets(positions, batch, launch, 0, launch.job.reduce.position_strides);
    else
        batch_each([&](int i) { positions[i] = batch.first + i * batch.step; });
#pragma unroll 1
    for (uint32_t left = progress.needs & (NEED_MIN | NEED_MAX); left; left &= left - 1) {
        bool maximum = !(left & NEED_MIN);
        extremum best = maximum ? progress.state.max : progress.state.min;
        batch_each([&](int i) {
            extremum next =
                extremum_from_wide(launch.job.source.dtype, wide[i], positions[i], maximum);
            next = extremum_merge(best, next);
            best = {batch.has(i) ? next.rank : best.rank, batch.has(i) ? next.place : best.place};
        });
        if (maximum)
            progress.state.max = best;
        else
            progress.state.min = best;
    }
}

DEVICE_INLINE void integer_products_add(progress &progress, const launch &launch,
                                        const batch &batch, const batch_words &wide)
{
    const job &job = launch.job;
    int192 &sum = progress.state.integer_products;
    batch_words second;
    batch_load(second, batch, launch, job.second, progress.row.second);
    batch_each([&](int i) {
        sum =
            int192_add(sum, int192_product(job.source.dtype, wide[i], job.second.dtype, second[i]));
    });
}

/* The accumulators that do not depend on order. Integers that are not selected are zero. */
DEVICE_INLINE void unordered_add(progress &progress, const launch &launch, const batch &batch,
                                 const batch_words &wide, const batch_doubles &values)
{
    state &state = progress.state;
    if (progress.needs & NEED_NONZERO)
        batch_each([&](int i) { state.nonzero += batch.has(i) && values[i] != 0; });
    if (progress.needs & NEED_INTEGER_SUM)
        batch_each([&](int i) {
            state.integer_sum =
                int128_add(state.integer_sum, int128_from_wide(launch.job.source.dtype, wide[i]));
        });
    if (progress.needs & NEED_INTEGER_PRODUCTS)
        integer_products_add(progress, launch, batch, wide);
    if (progress.needs & (NEED_MIN | NEED_MAX))
        extrema_add(progress, launch, batch, wide);
    if (progress.needs & NEED_EXACT)
        batch_add_exactly(progress.expansion, batch, values);
}

/* tile_term() of each place, folded. `mean` is 0 except for deviations. */
DEVICE_INLINE double terms_fold(const progress &progress, const launch &launch, batch batch,
                                batch_doubles &terms, uint32_t need, double mean)
{
    if (need & NEED_MAGNITUDES) {
        batch_each([&](int i) { terms[i] = fabs(terms[i]); });
    } else if (need & (NEED_DEVIATIONS | NEED_SQUARES)) {
        batch_each([&](int i) { terms[i] = (terms[i] - mean) * (terms[i] - mean); });
    } else if (need & NEED_PRODUCTS) {
        batch_doubles second;
        batch_load_second(second, batch, launch, progress.row.second);
        batch_each([&](int i) { terms[i] *= second[i]; });
    }
    batch_each([&](int i) { terms[i] = batch.has(i) ? terms[i] : 0; });
    return ((terms[0] + terms[4]) + (terms[2] + terms[6])) +
           ((terms[1] + terms[5]) + (terms[3] + terms[7]));
}

/* Adds the fold of batch `number` to the counter. After the last batch, returns the total. */
DEVICE_INLINE double counter_add(double value, uint32_t number)
{
    __shared__ double levels[COUNTER_LEVELS][BLOCK_THREADS];
    uint32_t level = 0;
#pragma unroll 1
    for (; number >> level & 1; level++)
        value += levels[level][threadIdx.x];
    levels[level][threadIdx.x] = value;
    return value;
}

/*
 * One thread's share of one pass over a tile, for the accumulator `need`, if any. The first pass
 * is given a `count` to add to, and also serves the accumulators that do not depend on order.
 */
DEVICE_INLINE double tile_pass(progress &progress, const launch &launch, uint64_t origin,
                               uint32_t need, double mean, bool first, uint32_t &count)
{
    uint32_t length = span_remaining(progress.team.span, origin, TILE_LENGTH);
    uint32_t padded = max(length, BATCH_LENGTH * launch.team);
    uint32_t levels = 32 - __clz(padded - 1) - power_log2(BATCH_LENGTH * launch.team);
    double total = 0;
#pragma unroll 1
    for (uint32_t number = 0; number < 1u << levels; number++) {
        uint32_t reversed = __brev(number) >> 1 >> (31 - levels);
        batch batch = batch_at(origin, reversed * launch.team + progress.team.member,
                               launch.team << levels, length);
        batch_words wide;
        batch_doubles values;
        batch_apply_mask(batch, launch, progress.row.mask);
        batch_load(wide, batch, launch, launch.job.source, progress.row.source);
        batch_to_double(values, wide, launch.job.source.dtype);
        bool skip_nan = launch.job.flags & JOB_SKIP_NAN;
        if (skip_nan || progress.needs & NEED_NANS) {
            uint32_t nans = batch_nans(values);
            progress.state.nans += first && progress.needs & NEED_NANS ? __popc(nans) : 0;
            batch.selected &= skip_nan ? ~nans : ALL_LANES;
        }
        if (first) {
            count += __popc(batch.selected);
            unordered_add(progress, launch, batch, wide, values);
        }
        if (need)
            total = counter_add(terms_fold(progress, launch, batch, values, need, mean), number);
    }
    return total;
}

DEVICE_INLINE void tile_reduce(progress &progress, const launch &launch, uint64_t origin, bool keep)
{
    state &state = progress.state;
    uint32_t left = progress.needs & FOLDED_NEEDS, count = 0;
    double total = 0;
    bool first = true;
#pragma unroll 1
    do {
        /* The pass before the one for deviations is that for the sum. */
        uint32_t need = left & (0 - left) & progress.needs;
        double mean = need & NEED_DEVIATIONS && count ? total / (double)count : 0;
        total = tile_pass(progress, launch, origin, need, mean, first, count);
        total = team_fold(total, launch.team, launch.lane_stride);
        if (first)
            count = team_fold(count, launch.team, launch.lane_stride);
        need = keep ? need : 0;
        state.sum = need & NEED_SUM ? total : state.sum;
        state.deviations = need & NEED_DEVIATIONS ? total : state.deviations;
        state.magnitudes = need & NEED_MAGNITUDES ? total : state.magnitudes;
        state.squares = need & NEED_SQUARES ? total : state.squares;
        state.products = need & NEED_PRODUCTS ? total : state.products;
        first = false;
        left &= left - 1;
    } while (left);
    state.count = keep ? count : state.count;
}

/* Takes the second look at the team's tiles, which begin at `origin`, if any needs it. */
DEVICE_INLINE void tiles_check(progress &progress, const launch &launch, uint64_t origin)
{
    constexpr int PLACE_LEVELS = 10;
    static_assert(1 << PLACE_LEVELS == TILE_LENGTH);
    strided_team team = {launch.team, progress.team.member, launch.lane_stride};
    uint32_t needs = progress.needs & SCALED_NEEDS, dtype = launch.job.source.dtype;
    if (!needs || !launch_may_refold(launch) ||
        team.all(state_is_ordinary(&progress.state, needs, dtype, true)))
        return;
    uint32_t length = span_remaining(progress.team.span, origin, launch.tiles * TILE_LENGTH);
    tiles_refold<PLACE_LEVELS>(launch, team, {progress.row, origin, length, launch.tiles},
                               progress.state, needs, dtype);
}

DEVICE_INLINE exact *row_exact(const progress &progress, const launch &launch)
{
    return pointer_to<exact>(launch.cells) + progress.team.row;
}

template <uint32_t SERVED>
DEVICE_INLINE void reduce(const launch &launch)
{
    if (launch.rows == 0)
        return;
    progress progress = {team_find(launch, launch.lane_stride)};
    team &team = progress.team;
    team_read_segment(team, launch);
    progress.row = row_addresses_find(launch, team.span);
    progress.needs = launch.job.reduce.recipe.needs & SERVED;
    progress.state = state_empty();
    if (SERVED & NEED_EXACT)
        progress.expansion = expansion_open(row_exact(progress, launch), launch.team);

    uint64_t origin = launch.first_place + (uint64_t)team.chunk * launch.tiles * TILE_LENGTH;
#pragma unroll 1
    for (uint32_t tile = 0; tile < launch.tiles; tile++, origin += TILE_LENGTH)
        tile_reduce(progress, launch, origin, tile == team.member);
    tiles_check(progress, launch, origin - launch.tiles * TILE_LENGTH);
#pragma unroll 1
    for (uint32_t width = 1; width < launch.team; width *= 2)
        state_merge_lane(progress.state, width * launch.lane_stride, progress.needs);

    if (SERVED & NEED_EXACT)
        expansion_close(progress.expansion, row_exact(progress, launch), launch.team, team.member,
                        launch.lane_stride);
    if (!team.leads)
        return;
    if (!(SERVED & NEED_EXACT) && launch.finish)
        row_finish<OPS_ALL>(launch, launch.job.reduce.recipe, team.span.row, progress.state);
    else
        team_store(team, launch, progress.state);
}

} // namespace general

KERNEL(general_sum, 2)
{
    general::reduce<GENERAL_SUM_NEEDS>(launch);
}

KERNEL(general_extrema, 2)
{
    general::reduce<GENERAL_EXTREMA_NEEDS>(launch);
}

KERNEL(general_folds, 2)
{
    general::reduce<GENERAL_FOLDS_NEEDS>(launch);
}

KERNEL(general_all, 1)
{
    general::reduce<~(uint32_t)NEED_EXACT>(launch);
}

KERNEL(general_exact, 1)
{
    general::reduce<~(uint32_t)(NEED_INTEGER_SUM | NEED_INTEGER_PRODUCTS)>(launch);
}
