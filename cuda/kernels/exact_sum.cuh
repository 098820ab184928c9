/* Exact sums of floats. Order is free, so each thread sums its own shares. */
#ifndef CUDA_KERNELS_EXACT_SUM_CUH
#define CUDA_KERNELS_EXACT_SUM_CUH

#include "cuda/kernels/expansion.cuh"
#include "cuda/kernels/fold.cuh"
#include "cuda/kernels/traversal.cuh"

/* 32 float32 values whose exponents differ by no more than this have an exact float64 sum. */
constexpr uint32_t EXACT_EXPONENT_SPAN = 53 - 24 - 5;

/* Sends the values that `slots` names to the rest. Indexing them would need local memory. */
template <typename Value, int SLOTS>
DEVICE_INLINE void values_spill(const Value (&values)[SLOTS], uint32_t slots, exact *rest)
{
#pragma unroll 1
    for (; slots; slots &= slots - 1) {
        int wanted = __ffs(slots) - 1;
        Value value = 0;
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            value = slot == wanted ? value_fresh(values[slot]) : value;
        exact_add_atomic(rest, value);
    }
}

template <int SLOTS>
DEVICE_INLINE void values_add_exactly(double (&values)[SLOTS], const share &share, expansion &sum)
{
    uint32_t left = 0;
    slots_each<SLOTS>(share, [&](int slot) {
        values[slot] = expansion_add(sum, values[slot]);
        left |= bits_from_double(values[slot]) << 1 ? 1u << slot : 0;
    });
    values_spill(values, left, sum.rest);
}

/* Each round takes out the values near the greatest that is left. Most data needs only one. */
template <int SLOTS>
DEVICE_INLINE void values_add_exactly(float (&values)[SLOTS], const share &share, expansion &sum)
{
    constexpr uint32_t EXPONENT_UNIT = 1u << 23, INFINITE = 255 * EXPONENT_UNIT;
    auto magnitude = [&](int slot) { return __float_as_uint(values[slot]) & INT32_MAX; };
    uint32_t left;
#pragma unroll 1
    do {
        uint32_t greatest = 0;
        slots_each<SLOTS>(share, [&](int slot) { greatest = max(greatest, magnitude(slot)); });
        /* The float64 sum of infinities and NaNs is what an exact sum makes of them. */
        uint32_t exponent = max(greatest / EXPONENT_UNIT, EXACT_EXPONENT_SPAN);
        float least = __uint_as_float(
            greatest >= INFINITE ? INFINITE : (exponent - EXACT_EXPONENT_SPAN) * EXPONENT_UNIT);
        double total = 0;
        left = 0;
        slots_each<SLOTS>(share, [&](int slot) {
            bool waits = fabsf(values[slot]) < least;
            total += waits ? 0 : values[slot];
            values[slot] = waits ? values[slot] : 0;
            left |= __float_as_uint(values[slot]);
        });
        double rest = expansion_add(sum, total);
        if (rest != 0)
            exact_add_atomic(sum.rest, rest);
    } while (left << 1);
}

template <typename Value>
struct exact_sum {
    /* reduce_merge writes the results, once every team has added to the row's sum. */
    static constexpr uint32_t OPS = 0, REFOLDED = 0;
    static constexpr bool MAY_PACK = sizeof(Value) < 8, HAS_SECOND = false;

    exact *row;
    expansion sum;
    uint32_t count = 0;

    MEMBER_INLINE exact_sum(const launch &launch, const warp_team &team, uint32_t row_number)
        : row(pointer_to<exact>(launch.cells) + row_number), sum(expansion_open(row, team.size))
    {
    }

    static MEMBER_INLINE recipe recipe_of(const launch &)
    {
        return {OPS, NEED_EXACT, DTYPE_FLOAT64};
    }

    template <int SLOTS>
    MEMBER_INLINE void add(const launch &launch, const warp_team &, const tile &tile)
    {
        Value values[SLOTS];
        uint32_t selected = values_load(values, tile.share, launch, tile.chunk);
        if (launch.job.flags & JOB_SKIP_NAN)
            selected &= ~values_find_nans(values, tile.share);
        values_select(values, tile.share, selected);
        count += __popc(selected);
        values_add_exactly(values, tile.share, sum);
    }

    MEMBER_INLINE state conclude(const launch &, const warp_team &team, const chunk_places &,
                                 uint64_t) const
    {
        expansion_close(sum, row, team.size, team.member, 1);
        state state = state_empty();
        state.count = members_fold(team, count, team.size);
        return state;
    }
};

#endif
