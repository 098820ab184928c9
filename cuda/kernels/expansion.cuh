/* A thread's part of an exact sum: two levels without rounding error, and where the rest goes. */
#ifndef CUDA_KERNELS_EXPANSION_CUH
#define CUDA_KERNELS_EXPANSION_CUH

#include "cuda/kernels/team.cuh"

/* exact_add() for a sum that other threads add to. */
DEVICE_INLINE void exact_add_atomic(exact *sum, double value)
{
    exact_term term = exact_split(value);
    if (term.low)
        atomic_add(&sum->limbs[term.first], term.low);
    if (term.middle)
        atomic_add(&sum->limbs[term.first + 1], term.middle);
    if (term.high)
        atomic_add(&sum->limbs[term.first + 2], term.high);
    if (term.specials)
        atomicOr(reinterpret_cast<unsigned long long *>(&sum->specials), term.specials);
}

struct expansion {
    double high, low;
    exact *rest;
};

/* Knuth's two-sum: returns what the addition lost. */
DEVICE_INLINE double level_add(double &level, double value)
{
    double sum = level + value, taken = sum - level;
    double lost = (level - (sum - taken)) + (value - taken);
    level = sum;
    return lost;
}

/* Returns what must go to `rest` instead. A team adds too few values below 2^1000 to overflow. */
DEVICE_INLINE double expansion_add(expansion &sum, double value)
{
    bool is_safe = (__double2hiint(value) & INT32_MAX) < (1023 + 1000) << 20;
    double lost = level_add(sum.low, level_add(sum.high, is_safe ? value : 0));
    return is_safe ? lost : value;
}

/* A whole warp on one row collects the rest in shared memory, to keep atomics off the row's sum. */
DEVICE_INLINE expansion expansion_open(exact *row, uint32_t team)
{
    __shared__ exact sums[BLOCK_WARPS];
    if (team < WARP_THREADS)
        return {0, 0, row};
    exact *sum = &sums[threadIdx.x / WARP_THREADS];
    __syncwarp();
#pragma unroll 1
    for (uint32_t limb = thread_lane(); limb < EXACT_LIMBS; limb += WARP_THREADS)
        sum->limbs[limb] = 0;
    if (thread_lane() == 0)
        sum->specials = 0;
    __syncwarp();
    return {0, 0, sum};
}

/* Adds a team's expansions to the row. Its members are `lane_stride` apart. */
DEVICE_INLINE void expansion_close(expansion sum, exact *row, uint32_t team, uint32_t member,
                                   uint32_t lane_stride)
{
    /* The step after the last exchange empties member 0, whose two levels go out as they are. */
#pragma unroll 1
    for (uint32_t step = team; step > 0; step /= 2) {
        uint32_t half = step / 2;
        double levels[] = {lane_exchange(sum.high, half * lane_stride),
                           lane_exchange(sum.low, half * lane_stride)};
        if (member >= max(half, 1u))
            continue;
#pragma unroll
        for (double level : levels) {
            double rest = half ? expansion_add(sum, level) : level;
            if (rest != 0)
                exact_add_atomic(row, rest);
        }
    }
    if (team < WARP_THREADS)
        return;
    __syncwarp();
#pragma unroll 1
    for (uint32_t limb = thread_lane(); limb < EXACT_LIMBS; limb += WARP_THREADS)
        if (sum.rest->limbs[limb])
            atomic_add(&row->limbs[limb], sum.rest->limbs[limb]);
    if (thread_lane() == 0 && sum.rest->specials)
        atomicOr(reinterpret_cast<unsigned long long *>(&row->specials), sum.rest->specials);
}

#endif
