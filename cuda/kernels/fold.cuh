/*
 * The fold of compute/tile.h over the shares of a team. It takes the bits of a place from high to
 * low. Those are the group, the slot within it and the member if the shares are spread, and the
 * group, the member and the slot within it if they are packed.
 */
#ifndef CUDA_KERNELS_FOLD_CUH
#define CUDA_KERNELS_FOLD_CUH

#include "cuda/kernels/share.cuh"

/* The fold across groups of each of WIDTH neighbouring slots. */
template <int WIDTH>
struct slot_sums {
    double of[WIDTH];
};

/* Folds the groups at `first`, `first + STEP` and so on. Depth first, which needs few registers. */
template <int SLOTS, int WIDTH, int STEP = GROUP_SLOTS, typename Term>
DEVICE_INLINE slot_sums<WIDTH> groups_fold(const share &share, Term term, int first)
{
    slot_sums<WIDTH> sums;
    if constexpr (STEP == SLOTS) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            sums.of[i] = term(first + i);
    } else {
        sums = groups_fold<SLOTS, WIDTH, 2 * STEP>(share, term, first);
        if (share.filled > first + STEP) {
            slot_sums<WIDTH> upper = groups_fold<SLOTS, WIDTH, 2 * STEP>(share, term, first + STEP);
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                sums.of[i] += upper.of[i];
        }
    }
    return sums;
}

/* Adds up one value from each member, the high bits first. All get the total. */
template <typename Team, typename T>
DEVICE_INLINE T members_fold(Team &team, T value, uint32_t members)
{
#pragma unroll 1
    for (uint32_t half = members / 2; half > 0; half /= 2)
        value += team.exchange(value, half);
    return value;
}

/* One level of the fold of two values for the price of one: the upper member goes on with `high`.
 */
template <typename Team>
DEVICE_INLINE double members_trade(Team &team, double low, double high, uint32_t distance)
{
    bool upper = team.member & distance;
    return (upper ? high : low) + team.exchange(upper ? low : high, distance);
}

/* The rest of a fold, once each member has folded its groups. All get the total. */
template <typename Team>
DEVICE_INLINE double slot_sums_fold(Team &team, const share &share, slot_sums<GROUP_SLOTS> sums)
{
    const double *of = sums.of;
    if (!share.packed || team.size == 1)
        return members_fold(team, (of[0] + of[2]) + (of[1] + of[3]), team.size);
    uint32_t half = team.size / 2;
    double even = members_trade(team, of[0], of[2], half);
    double odd = members_trade(team, of[1], of[3], half);
    if (half == 1)
        return (even + team.exchange(even, 1)) + (odd + team.exchange(odd, 1));
    double total = members_fold(team, members_trade(team, even, odd, half / 2), half / 2);
    total += team.exchange(total, half);
    return total + team.exchange(total, half / 2);
}

/* The fold of term(slot). Shares of 64-bit values leave room for only two slots at a time. */
template <typename Value, int SLOTS, typename Team, typename Term>
DEVICE_INLINE double tile_fold(Team &team, const share &share, Term term)
{
    if constexpr (sizeof(Value) * SLOTS < 256) {
        return slot_sums_fold(team, share, groups_fold<SLOTS, GROUP_SLOTS>(share, term, 0));
    } else {
        slot_sums<2> low = groups_fold<SLOTS, 2>(share, term, 0);
        slot_sums<2> high = groups_fold<SLOTS, 2>(share, term, 2);
        return slot_sums_fold(team, share, {{low.of[0], low.of[1], high.of[0], high.of[1]}});
    }
}

#endif
