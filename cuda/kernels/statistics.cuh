/*
 * Every accumulator but products and exact sums, from one load of each tile. Values are compared
 * and counted in their own width, and only the folds use float64.
 */
#ifndef CUDA_KERNELS_STATISTICS_CUH
#define CUDA_KERNELS_STATISTICS_CUH

#include "cuda/kernels/fold.cuh"
#include "cuda/kernels/traversal.cuh"

constexpr uint32_t NO_PLACE = UINT32_MAX;

/* The first of the least, or greatest, values that are not NaN. Its place counts from the chunk. */
template <typename Value, bool MAXIMUM>
struct leader {
    Value value = worst();
    uint32_t place = NO_PLACE;

    static MEMBER_INLINE Value worst()
    {
        if constexpr (std::is_floating_point_v<Value>)
            return MAXIMUM ? -INFINITY : INFINITY;
        else if constexpr (sizeof(Value) == 8)
            return MAXIMUM ? INT64_MIN : INT64_MAX;
        else
            return MAXIMUM ? INT32_MIN : INT32_MAX;
    }

    MEMBER_INLINE bool loses_to(Value other) const
    {
        return MAXIMUM ? other > value : other < value;
    }

    /* If nothing beats the worst value, the first selected slot holds it, or a NaN that overrules.
     */
    template <int SLOTS>
    MEMBER_INLINE void add(const Value (&values)[SLOTS], const share &share, uint32_t selected)
    {
        int winner = place == NO_PLACE ? __ffs(selected) - 1 : -1;
        selected = value_fresh(selected);
        slots_each<SLOTS>(share, [&](int slot) {
            bool wins = slot_is_among(slot, selected) & loses_to(values[slot]);
            value = wins ? values[slot] : value;
            winner = wins ? slot : winner;
        });
        place = winner < 0 ? place : slot_place(share, winner);
    }

    template <typename Team>
    MEMBER_INLINE extremum conclude(Team &team, uint32_t dtype, uint64_t origin, uint32_t first_nan)
    {
#pragma unroll 1
        for (uint32_t half = team.size / 2; half > 0; half /= 2) {
            Value other = team.exchange(value, half);
            uint32_t other_place = team.exchange(place, half);
            bool wins = loses_to(other) | ((other == value) & (other_place < place));
            value = wins ? other : value;
            place = wins ? other_place : place;
        }
        if (first_nan != NO_PLACE)
            return {0, 2 * (origin + first_nan)};
        if (place == NO_PLACE)
            return {EXTREMUM_NONE, EXTREMUM_NONE};
        uint64_t wide =
            std::is_integral_v<Value> ? (uint64_t)value : bits_from_double((double)value);
        wide ^= sizeof(Value) == 8 && dtype == DTYPE_UINT64 ? SIGN_BIT : 0;
        __builtin_assume(!std::is_floating_point_v<Value> || !bits_are_nan(wide));
        return extremum_from_wide(dtype, wide, origin + place, MAXIMUM);
    }
};

template <typename Value>
DEVICE_INLINE bool value_is_nonzero(Value value)
{
    if constexpr (std::is_same_v<Value, double>)
        return value_fresh((__double2hiint(value) & INT32_MAX) | __double2loint(value)) != 0;
    else
        return value != 0;
}

/* The halves of 64-bit integers are summed apart. A chunk is too short to overflow either sum. */
struct integer_sum {
    int64_t low = 0, high = 0;

    template <int SLOTS>
    MEMBER_INLINE void add(const int32_t (&values)[SLOTS], const share &share, uint32_t dtype)
    {
        if (dtype == DTYPE_INT32) {
            slots_each<SLOTS>(share, [&](int slot) { low += values[slot]; });
            return;
        }
        int32_t sum = 0;
        slots_each<SLOTS>(share, [&](int slot) { sum += values[slot]; });
        low += sum;
    }

    template <int SLOTS>
    MEMBER_INLINE void add(const int64_t (&values)[SLOTS], const share &share, uint32_t dtype)
    {
        slots_each<SLOTS>(share, [&](int slot) { low += (uint32_t)values[slot]; });
        if (dtype == DTYPE_INT64)
            slots_each<SLOTS>(share, [&](int slot) { high += values[slot] >> 32; });
        else if (dtype == DTYPE_UINT64)
            slots_each<SLOTS>(share, [&](int slot) { high += (uint64_t)values[slot] >> 32; });
    }

    template <typename Value, typename Team>
    MEMBER_INLINE int128 conclude(Team &team) const
    {
        int64_t lower = members_fold(team, low, team.size);
        if constexpr (sizeof(Value) < 8)
            return int128_from_wide(DTYPE_INT64, lower);
        return int128_from_halves(members_fold(team, high, team.size), lower);
    }
};

/*
 * One of the folds of a chunk, of which member i keeps that of tile i. A whole share of 64-bit
 * values leaves too few registers, so there it waits in shared memory.
 */
template <typename Value, uint32_t NEED>
struct kept_fold {
    double total = 0;

    template <typename Team>
    static constexpr bool IS_SHARED = sizeof(Value) == 8 && !std::is_same_v<Team, lone_team>;

    static MEMBER_INLINE double &shared_total()
    {
        __shared__ double totals[BLOCK_THREADS];
        return totals[threadIdx.x];
    }

    template <typename Team>
    MEMBER_INLINE void keep(const Team &, const tile &tile, double value)
    {
        if constexpr (!IS_SHARED<Team>)
            total = tile.is_kept ? value : total;
        else if (tile.is_kept)
            shared_total() = value;
    }

    template <typename Team>
    MEMBER_INLINE double get(const Team &team, uint32_t tiles, uint32_t needs) const
    {
        if constexpr (IS_SHARED<Team>)
            return needs & NEED && team.member < max(tiles, 1u) ? shared_total() : 0;
        else
            return total;
    }
};

template <typename Value>
struct statistics {
    static constexpr bool IS_FLOAT = std::is_floating_point_v<Value>;
    static constexpr uint32_t OPS = OPS_ALL & ~(1u << OP_DOT);
    static constexpr bool MAY_PACK = sizeof(Value) < 8, HAS_SECOND = false;
    static constexpr uint32_t SERVED = STATISTICS_NEEDS & ~(IS_FLOAT ? NEED_INTEGER_SUM : 0);
    static constexpr uint32_t REFOLDED = sizeof(Value) < 8 ? 0
                                         : IS_FLOAT        ? SERVED & SCALED_NEEDS
                                                           : NEED_DEVIATIONS;

    /* Member i keeps these of the chunk's tile i. */
    uint32_t count = 0;
    kept_fold<Value, NEED_SUM> sum;
    kept_fold<Value, NEED_DEVIATIONS> deviations;
    kept_fold<Value, NEED_MAGNITUDES> magnitudes;
    kept_fold<Value, NEED_SQUARES> squares;

    /* Each member keeps these of its own shares. */
    uint32_t nonzero = 0, nans = 0, first_nan = NO_PLACE, sure_tiles = 0;
    integer_sum integers;
    leader<Value, false> least;
    leader<Value, true> greatest;

    template <typename Team>
    MEMBER_INLINE statistics(const launch &, Team &, uint32_t)
    {
    }

    static MEMBER_INLINE recipe recipe_of(const launch &launch)
    {
        const recipe &given = launch.job.reduce.recipe;
        /* No result tells one type of float from another. */
        uint32_t dtype = IS_FLOAT ? DTYPE_FLOAT64 : min(given.dtype, (uint32_t)DTYPE_UINT64);
        return {given.ops, given.needs & SERVED, dtype, DTYPE_NONE, given.ddof, given.options};
    }

    /* Counts the selected NaNs, and returns the slots that stay selected. */
    template <int SLOTS>
    MEMBER_INLINE uint32_t nans_add(const Value (&values)[SLOTS], const share &share,
                                    uint32_t selected, bool skip_nan)
    {
        uint32_t found = values_find_nans(values, share) & selected;
        nans += __popc(found);
        if (skip_nan)
            return selected & ~found;
        if (found)
            first_nan = min(first_nan, slot_place(share, __ffs(found) - 1));
        return selected;
    }

    /* Flipping their top bits puts uint64 values in the order of int64, and back. */
    template <int SLOTS>
    MEMBER_INLINE void extrema_add(Value (&values)[SLOTS], const share &share, uint32_t needs,
                                   uint32_t selected, uint32_t dtype)
    {
        auto flip = [&] {
            if constexpr (std::is_same_v<Value, int64_t>)
                if (dtype == DTYPE_UINT64)
                    slots_each<SLOTS>(share, [&](int slot) { values[slot] ^= INT64_MIN; });
        };
        flip();
        if (needs & NEED_MIN)
            least.add(values, share, selected);
        if (needs & NEED_MAX)
            greatest.add(values, share, selected);
        flip();
    }

    /* Notes if no value of the share is a suspect, which saves reading its tile again. */
    template <typename Exact, int SLOTS, typename Test>
    MEMBER_INLINE void suspects_seek(const Exact (&values)[SLOTS], const share &share,
                                     Test is_suspect)
    {
        if constexpr (std::is_same_v<Value, double>) {
            bool any = false;
            slots_each<SLOTS>(share, [&](int slot) { any |= is_suspect(values[slot]); });
            sure_tiles |= (uint32_t)!any << share.first / TILE_LENGTH;
        }
    }

    /* Zeros are common, and look like underflow. */
    template <typename Exact, int SLOTS>
    MEMBER_INLINE void zeros_note(const Exact (&values)[SLOTS], const share &share, double total)
    {
        if (std::is_same_v<Value, double> && !value_is_nonzero(total))
            suspects_seek(values, share, [](double value) { return value_is_nonzero(value); });
    }

    /* Likewise NaNs and infinities look like overflow, which takes a huge finite value. */
    template <typename Exact, int SLOTS>
    MEMBER_INLINE void specials_note(const Exact (&values)[SLOTS], const share &share, double total)
    {
        if (!value_is_finite(total))
            suspects_seek(values, share, [](double given) {
                double value = value_fresh(given);
                return value_is_finite(value) && !magnitude_is_below(value, ORDINARY_CENTER_LIMIT);
            });
    }

    template <typename Exact, int SLOTS, typename Team>
    MEMBER_INLINE void folds_add(const Exact (&values)[SLOTS], Team &team, const tile &tile,
                                 uint32_t needs, uint32_t selected, uint32_t tile_count)
    {
        auto x = [&](int slot) { return (double)value_fresh(values[slot]); };
        auto fold = [&](auto &kept, auto term) {
            double total = tile_fold<Value, SLOTS>(team, tile.share, term);
            kept.keep(team, tile, total);
            return total;
        };
        if (needs & NEED_SUM) {
            double total = fold(sum, x);
            specials_note(values, tile.share, total);
            if (needs & NEED_DEVIATIONS) {
                zeros_note(values, tile.share, total);
                double mean = mean_of(total, tile_count);
                selected = value_fresh(selected);
                fold(deviations, [&](int slot) {
                    double gap = x(slot) - mean;
                    return slot_is_among(slot, selected) ? gap * gap : 0;
                });
            }
        }
        if (!(needs & (NEED_MAGNITUDES | NEED_SQUARES)))
            return;
        if (needs & NEED_MAGNITUDES)
            fold(magnitudes, [&](int slot) { return fabs(x(slot)); });
        if (needs & NEED_SQUARES) {
            double total = fold(squares, [&](int slot) {
                double value = x(slot);
                return value * value;
            });
            zeros_note(values, tile.share, total);
        }
    }

    static MEMBER_INLINE double mean_of(double total, uint32_t count)
    {
        return total / (double)max(count, 1u);
    }

    template <int SLOTS, typename Team>
    MEMBER_INLINE void add(const launch &launch, Team &team, const tile &tile)
    {
        const job &job = launch.job;
        const share &share = tile.share;
        const uint32_t needs = job.reduce.recipe.needs & SERVED;
        const bool skip_nan = IS_FLOAT && job.flags & JOB_SKIP_NAN;
        Value values[SLOTS];
        uint32_t selected = values_load(values, share, launch, tile.chunk);
        if constexpr (IS_FLOAT)
            if (skip_nan || needs & (NEED_NANS | NEED_MIN | NEED_MAX))
                selected = nans_add(values, share, selected, skip_nan);
        uint32_t tile_count = tile.length;
        if (skip_nan || job.mask.dtype) {
            tile_count = members_fold(team, (uint32_t)__popc(selected), team.size);
            if (needs & (FOLDED_NEEDS | NEED_NONZERO | NEED_INTEGER_SUM))
                values_select(values, share, selected);
        }
        count = tile.is_kept ? tile_count : count;

        if (needs & (NEED_MIN | NEED_MAX))
            extrema_add(values, share, needs, selected, job.source.dtype);
        if (needs & NEED_NONZERO)
            slots_each<SLOTS>(share, [&](int slot) { nonzero += value_is_nonzero(values[slot]); });
        if constexpr (!IS_FLOAT)
            if (needs & NEED_INTEGER_SUM)
                integers.add(values, share, job.source.dtype);
        if (!(needs & FOLDED_NEEDS))
            return;
        if constexpr (std::is_same_v<Value, int64_t>) {
            double doubles[SLOTS];
            integers_round(doubles, values, share, job.source.dtype);
            folds_add(doubles, team, tile, needs, selected, tile_count);
        } else {
            folds_add(values, team, tile, needs, selected, tile_count);
        }
    }

    /* The state of a chunk that begins at `origin`. Only member 0 gets it all. */
    template <typename Team>
    MEMBER_INLINE state conclude(const launch &launch, Team &team, chunk_places chunk,
                                 uint64_t origin)
    {
        const uint32_t tiles = chunk.tiles;
        chunk.sure_tiles = sure_tiles;
        const recipe recipe = recipe_of(launch);
        const uint32_t needs = recipe.needs;
        state state = state_empty();
        state.count = count;
        state.sum = sum.get(team, tiles, needs);
        state.deviations = deviations.get(team, tiles, needs);
        state.magnitudes = magnitudes.get(team, tiles, needs);
        state.squares = squares.get(team, tiles, needs);
        tiles_conclude<REFOLDED>(launch, team, chunk, state, needs & FOLDED_NEEDS, recipe.dtype);
        if (!(needs & ~FOLDED_NEEDS))
            return state;
        if (needs & NEED_NONZERO)
            state.nonzero = members_fold(team, nonzero, team.size);
        if (IS_FLOAT && needs & NEED_NANS)
            state.nans = members_fold(team, nans, team.size);
        if (needs & NEED_INTEGER_SUM)
            state.integer_sum = integers.conclude<Value>(team);
        if (!(needs & (NEED_MIN | NEED_MAX)))
            return state;
        if constexpr (IS_FLOAT)
#pragma unroll 1
            for (uint32_t half = team.size / 2; half > 0; half /= 2)
                first_nan = min(first_nan, team.exchange(first_nan, half));
        if (needs & NEED_MIN)
            state.min = least.conclude(team, recipe.dtype, origin, first_nan);
        if (needs & NEED_MAX)
            state.max = greatest.conclude(team, recipe.dtype, origin, first_nan);
        return state;
    }
};

#endif
