/*
 * Exact dot products of any two integer types. Order is free, so each thread sums its own shares,
 * which it reads in two halves as cuda/kernels/products.cuh does.
 */
#ifndef CUDA_KERNELS_INTEGER_PRODUCTS_CUH
#define CUDA_KERNELS_INTEGER_PRODUCTS_CUH

#include "cuda/kernels/products.cuh"

/* Whether an int32_t holds every value of this integer type. */
DEVICE_INLINE bool dtype_fits_int32(uint32_t dtype, uint32_t size)
{
    return size < 4 || dtype == DTYPE_INT32;
}

template <int SLOTS>
DEVICE_INLINE void integers_widen(uint64_t (&wide)[SLOTS], any_words<SLOTS> &words,
                                  const share &share, uint32_t dtype, uint32_t size)
{
    if (size == 8) {
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            wide[slot] = bits_from_double(
                __hiloint2double((int)words.wide_word(slot, 1), (int)words.wide_word(slot, 0)));
        return;
    }
    int32_t values[SLOTS];
    narrow_values_decode(values, words.front, share, dtype, size);
    uint64_t kept = dtype == DTYPE_UINT32 ? UINT32_MAX : UINT64_MAX;
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++)
        wide[slot] = (uint64_t)(int64_t)values[slot] & kept;
}

/* The 32 bits from this one up, in a single instruction. */
DEVICE_INLINE int32_t word_bits_from(uint64_t word, uint32_t lowest)
{
    return (int32_t)__funnelshift_r((uint32_t)word, (uint32_t)(word >> 32), lowest);
}

/*
 * Factors below 2^42 have a quick way. Their products are summed modulo 2^64, and those of their
 * upper bits alone come within 2^61 of the true sum, which settles the rest. Returns false, and
 * adds nothing, if a factor is greater.
 */
template <int SLOTS>
DEVICE_INLINE bool moderate_products_add(int192 &total, const uint64_t (&x)[SLOTS],
                                         const uint64_t (&y)[SLOTS], const share &share,
                                         const job &job)
{
    constexpr int BITS = 42, DROPPED = 13;
    constexpr uint32_t UPPER_LIMIT = 1u << (BITS - 32);
    static_assert(SLOTS <= 16);
    uint32_t x_bias = job.source.dtype == DTYPE_UINT64 ? 0 : UPPER_LIMIT;
    uint32_t y_bias = job.second.dtype == DTYPE_UINT64 ? 0 : UPPER_LIMIT;
    uint32_t x_uppers = 0, y_uppers = 0;
    uint64_t wrapped = 0, coarse = 0;
    slots_each<SLOTS>(share, [&](int slot) {
        x_uppers |= value_fresh((uint32_t)(x[slot] >> 32)) + x_bias;
        y_uppers |= value_fresh((uint32_t)(y[slot] >> 32)) + y_bias;
        wrapped += x[slot] * y[slot];
        coarse += (int64_t)word_bits_from(x[slot], DROPPED) * word_bits_from(y[slot], DROPPED);
    });
    if (x_uppers >= UPPER_LIMIT + x_bias || y_uppers >= UPPER_LIMIT + y_bias)
        return false;
    int128 near = {coarse << 2 * DROPPED, (uint64_t)((int64_t)coarse >> (64 - 2 * DROPPED))};
    int128 sum = int128_add(near, int128_from_wide(DTYPE_INT64, wrapped - near.low));
    total = int192_add(total, int192_from_int128(sum));
    return true;
}

struct integer_products {
    static constexpr uint32_t OPS = 1u << OP_DOT, REFOLDED = 0;
    static constexpr bool MAY_PACK = true, HAS_SECOND = true;

    /*
     * Products of int32_t values need no carries: their lower and upper halves are summed apart, in
     * the two lowest words. A chunk is too short to overflow either.
     */
    int192 total = {};
    uint32_t count = 0;

    template <typename Team>
    MEMBER_INLINE integer_products(const launch &, Team &, uint32_t)
    {
    }

    static MEMBER_INLINE recipe recipe_of(const launch &launch)
    {
        return {OPS, NEED_INTEGER_PRODUCTS,           DTYPE_INT64, DTYPE_INT64,
                0,   launch.job.reduce.recipe.options};
    }

    static MEMBER_INLINE bool factors_are_narrow(const launch &launch)
    {
        return dtype_fits_int32(launch.job.source.dtype, launch.source_size) &&
               dtype_fits_int32(launch.job.second.dtype, launch.second_size);
    }

    template <int SLOTS>
    MEMBER_INLINE void narrow_add(const launch &launch, const share &share,
                                  const row_addresses &chunk)
    {
        const job &job = launch.job;
        uint32_t source[SLOTS], second[SLOTS];
        words_clear(source);
        words_clear(second);
        narrow_words_read<HALF_PITCH>(source, share, cursor_find(share, job.source, chunk.source),
                                      launch.source_size);
        narrow_words_read<HALF_PITCH>(second, share, cursor_find(share, job.second, chunk.second),
                                      launch.second_size);
        uint32_t selected = half_selection_read<SLOTS>(launch, share, chunk);
        int32_t x[SLOTS], y[SLOTS];
        narrow_values_decode(x, source, share, job.source.dtype, launch.source_size);
        narrow_values_decode(y, second, share, job.second.dtype, launch.second_size);
        values_select(x, share, selected);
        count += __popc(selected);
        if (launch.source_size + launch.second_size < 8) {
            /* A thread has at most 2^10 of these products, which are below 2^47. */
            slots_each<SLOTS>(share, [&](int slot) { total.low += (int64_t)x[slot] * y[slot]; });
            return;
        }
        slots_each<SLOTS>(share, [&](int slot) {
            int64_t product = (int64_t)x[slot] * y[slot];
            total.low += (uint32_t)product;
            total.middle += product >> 32;
        });
    }

    template <int SLOTS>
    MEMBER_INLINE void wide_add(const launch &launch, const share &share,
                                const row_addresses &chunk)
    {
        const job &job = launch.job;
        uint32_t selected = half_selection_read<SLOTS>(launch, share, chunk);
        any_words<SLOTS> source, second;
        source.read(share, cursor_find(share, job.source, chunk.source), launch.source_size);
        second.read(share, cursor_find(share, job.second, chunk.second), launch.second_size);
        uint64_t x[SLOTS], y[SLOTS];
        integers_widen(x, source, share, job.source.dtype, launch.source_size);
        values_select(x, share, selected);
        count += __popc(selected);
        integers_widen(y, second, share, job.second.dtype, launch.second_size);
        if (moderate_products_add(total, x, y, share, job))
            return;
        slots_each<SLOTS>(share, [&](int slot) {
            total = int192_add(
                total, int192_product(job.source.dtype, x[slot], job.second.dtype, y[slot]));
        });
    }

    template <int SLOTS, typename Team>
    MEMBER_INLINE void add(const launch &launch, Team &, const tile &tile)
    {
        halves_each(tile.share, [&](const share &half) {
            if (factors_are_narrow(launch))
                narrow_add<SLOTS / 2>(launch, half, tile.chunk);
            else
                wide_add<SLOTS / 2>(launch, half, tile.chunk);
        });
    }

    template <typename Team>
    MEMBER_INLINE state conclude(const launch &launch, Team &team, const chunk_places &, uint64_t)
    {
        state state = state_empty();
        if (!std::is_same_v<Team, lone_team> && !launch.finish) /* No result needs the count. */
            state.count = members_fold(team, count, team.size);
        if (factors_are_narrow(launch)) {
            int64_t lower = members_fold(team, total.low, team.size), upper = 0;
            if (launch.source_size + launch.second_size == 8)
                upper = members_fold(team, total.middle, team.size);
            total = int192_from_int128(int128_from_halves(upper, lower));
        } else {
#pragma unroll 1
            for (uint32_t half = team.size / 2; half > 0; half /= 2)
                total = int192_add(total, {team.exchange(total.low, half),
                                           team.exchange(total.middle, half),
                                           team.exchange(total.high, half)});
        }
        state.integer_products = total;
        return state;
    }
};

#endif
