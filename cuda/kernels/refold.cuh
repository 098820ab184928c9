/*
 * The second look of compute/refold.h at the tiles of a chunk, whose member i has the state of tile
 * i. It is rare, so it is small rather than fast: one loop serves every step, type and stride, and
 * reads the elements from memory again, one at a time.
 */
#ifndef CUDA_KERNELS_REFOLD_CUH
#define CUDA_KERNELS_REFOLD_CUH

#include "compute/refold.h"
#include "cuda/kernels/fold.cuh"

/* A chunk is `length` places from `first` on, counted from `addresses`. */
struct chunk_places {
    row_addresses addresses;
    uint64_t first;
    uint32_t length, tiles;
    uint32_t sure_tiles; /* a bit for each tile whose totals this member cannot have spoilt */
};

DEVICE_INLINE uint64_t place_address(const launch &launch, const operand &operand, uint64_t base,
                                     uint64_t place)
{
    uint64_t address[1], index[1] = {place};
    offsets_find(address, index, base, launch.job.walk, launch.walk_divisors, operand.strides);
    return address[0];
}

/* The term of one place, or zero if it is left out. */
DEVICE_INLINE double place_term(const launch &launch, const refold &refold, uint32_t needs,
                                uint32_t dtype, const row_addresses &base, uint64_t place)
{
    const job &job = launch.job;
    if (job.mask.dtype &&
        !*pointer_to<const uint8_t>(place_address(launch, job.mask, base.mask, place)))
        return 0;
    uint64_t wide = dtype_load(dtype, place_address(launch, job.source, base.source, place));
    double second = 0;
    if (needs & NEED_PRODUCTS && refold.step == REFOLD_PRODUCTS)
        second = dtype_to_double(
            job.second.dtype,
            dtype_load(job.second.dtype, place_address(launch, job.second, base.second, place)));
    bool has_nan = (dtype_is_float(dtype) && bits_are_nan(wide)) || second != second;
    return has_nan && job.flags & JOB_SKIP_NAN ? 0 : refold_term(&refold, dtype, wide, second);
}

/*
 * Folds term(0) to term(count - 1), of which there are at most 2^LEVELS. They are visited in
 * bit-reversed order and combined as in a binary counter, which is the fold of compute/tile.h.
 */
template <int LEVELS, typename Term>
DEVICE_INLINE double terms_fold_in_turn(uint32_t count, Term term)
{
    uint32_t levels = 32 - __clz(max(count, 1u) - 1);
    double waiting[LEVELS] = {}, total = 0;
#pragma unroll 1
    for (uint32_t number = 0; number < 1u << levels; number++) {
        uint32_t index = __brev(number) >> 1 >> (31 - levels), carries = __ffs(~number) - 1;
        total = index < count ? term(index) : 0;
#pragma unroll
        for (uint32_t level = 0; level < LEVELS; level++) {
            total = level < carries ? total + waiting[level] : total;
            waiting[level] = level == carries ? total : waiting[level];
        }
    }
    return total;
}

/* The plan of member `keeper`, in every member. */
template <typename Team>
DEVICE_INLINE refold refold_share(Team &team, const refold &own, uint32_t keeper, uint32_t needs)
{
    bool keeps = team.member == keeper;
    refold shared = {own.step, members_fold(team, keeps ? own.scale : 0, team.size)};
    if (needs & NEED_DEVIATIONS) {
        shared.center = members_fold(team, keeps ? own.center : 0, team.size);
        shared.mean = members_fold(team, keeps ? own.mean : 0, team.size);
    }
    return shared;
}

/* Narrower types are far from every limit, so their totals are right even if they are infinite. */
DEVICE_INLINE bool launch_may_refold(const launch &launch)
{
    return launch.source_size == 8 || launch.job.second.dtype == DTYPE_FLOAT64;
}

/* A member has at most 2^LEVELS places of a tile. */
template <int LEVELS, typename Team>
DEVICE_INLINE void tiles_refold(const launch &launch, Team &team, const chunk_places &chunk,
                                state &own, uint32_t needs, uint32_t dtype)
{
    uint32_t sure_tiles = chunk.sure_tiles;
#pragma unroll 1
    for (uint32_t half = team.size / 2; half > 0; half /= 2)
        sure_tiles &= team.exchange(sure_tiles, half);
#pragma unroll 1
    for (uint32_t step = 0; step < REFOLD_END; step++) {
        refold plan = refold_plan(step, &own, needs, dtype);
        plan.scale = sure_tiles >> team.member & 1 ? REFOLD_UNWANTED : plan.scale;
        if (team.all(plan.scale == REFOLD_UNWANTED))
            continue;
        double kept = 0;
#pragma unroll 1
        for (uint32_t tile = 0; tile < chunk.tiles; tile++) {
            const refold shared = refold_share(team, plan, tile, needs);
            uint32_t origin = tile * TILE_LENGTH, count = 0;
            if (shared.scale != REFOLD_UNWANTED)
                count = share_find(0, min(chunk.length - origin, TILE_LENGTH), team.size,
                                   team.member, false)
                            .filled;
            double total = terms_fold_in_turn<LEVELS>(count, [&](uint32_t slot) {
                return place_term(launch, shared, needs, dtype, chunk.addresses,
                                  chunk.first + (origin + slot * team.size + team.member));
            });
            total = members_fold(team, total, team.size);
            kept = team.member == tile ? total : kept;
        }
        if (plan.scale != REFOLD_UNWANTED)
            refold_apply(&plan, &own, needs, kept);
    }
}

#endif
