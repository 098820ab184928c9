/*
 * Dot products with a float factor. Each operand becomes float64 as it arrives, so one kernel
 * serves every pair. Two whole shares would not fit the registers: the even groups go first, then
 * the odd.
 */
#ifndef CUDA_KERNELS_PRODUCTS_CUH
#define CUDA_KERNELS_PRODUCTS_CUH

#include "cuda/kernels/fold.cuh"
#include "cuda/kernels/traversal.cuh"

constexpr int HALF_PITCH = 2;

/* Elements of any type, on their way from memory. */
template <int SLOTS>
struct any_words {
    /* Narrower elements take a word each of `front`. Those of 8 bytes take two, and go on in
     * `back`. */
    uint32_t front[SLOTS], back[SLOTS];

    MEMBER_INLINE uint32_t &wide_word(int slot, int half)
    {
        return (2 * slot < SLOTS ? front : back)[2 * slot % SLOTS + half];
    }

    MEMBER_INLINE void read(const share &share, cursor cursor, uint32_t size)
    {
        words_clear(front);
        words_clear(back);
        if (size < 8) {
            narrow_words_read<HALF_PITCH>(front, share, cursor, size);
            return;
        }
        slots_each<SLOTS>(share, [&](int slot) {
            asm volatile("{ .reg .pred p; setp.lt.s32 p, %3, %4;"
                         " @p ld.global.nc.v2.u32 {%0, %1}, [%2]; }"
                         : "+r"(wide_word(slot, 0)), "+r"(wide_word(slot, 1))
                         : "l"(cursor.advance_from<HALF_PITCH>(slot)), "r"(slot),
                           "r"(share.filled));
        });
    }

    /*
     * Stores each element in `doubles`, or multiplies it into them. Returns the NaNs, if they are
     * wanted. `doubles` is first written where some of the words are already free.
     */
    template <bool MULTIPLIES>
    MEMBER_INLINE uint32_t convert(double (&doubles)[SLOTS], const share &share, uint32_t dtype,
                                   uint32_t size, bool finds_nans)
    {
        auto convert_each = [&](auto element) {
            slots_each<SLOTS>(share, [&](int slot) {
                double value = (double)element(slot);
                doubles[slot] = MULTIPLIES ? doubles[slot] * value : value;
            });
        };
        uint32_t nans = 0;
        if (size == 8) {
            double values[SLOTS];
#pragma unroll
            for (int slot = 0; slot < SLOTS; slot++) {
                values[slot] = __hiloint2double((int)wide_word(slot, 1), (int)wide_word(slot, 0));
                doubles[slot] = MULTIPLIES ? doubles[slot] : values[slot];
            }
            if (dtype == DTYPE_FLOAT64) {
                nans = finds_nans ? values_find_nans(values, share) : 0;
                convert_each([&](int slot) { return values[slot]; });
            } else if (dtype == DTYPE_INT64) {
                convert_each([&](int slot) { return (int64_t)bits_from_double(values[slot]); });
            } else {
                convert_each([&](int slot) { return bits_from_double(values[slot]); });
            }
            return nans;
        }
        auto convert_narrow = [&](const auto &values) {
            if (!MULTIPLIES)
                words_clear(doubles);
            convert_each([&](int slot) { return values[slot]; });
        };
        if (dtype_is_float(dtype)) {
            float values[SLOTS];
            narrow_values_decode(values, front, share, dtype, size);
            nans = finds_nans ? values_find_nans(values, share) : 0;
            convert_narrow(values);
        } else if (dtype == DTYPE_UINT32) {
            convert_narrow(front);
        } else {
            int32_t values[SLOTS];
            narrow_values_decode(values, front, share, dtype, size);
            convert_narrow(values);
        }
        return nans;
    }
};

/* Calls action(half) with the even groups of a share, and then with the odd ones. */
template <typename Action>
DEVICE_INLINE void halves_each(const share &whole, Action action)
{
#pragma unroll 1
    for (int first = 0; first <= GROUP_SLOTS && first < whole.filled; first += GROUP_SLOTS) {
        share half = whole;
        half.team = value_fresh(half.team); /* Steps are cheaper to work out than to keep. */
        int filled = half.filled - first;
        half.first += first * half.team;
        half.filled = (filled >> 3) * GROUP_SLOTS + min(filled & 7, GROUP_SLOTS);
        action(half);
    }
}

/* One bit for each slot of such a half that lies in the row and that the mask selects. */
template <int SLOTS>
DEVICE_INLINE uint32_t half_selection_read(const launch &launch, const share &half,
                                           const row_addresses &chunk)
{
    if (!launch.job.mask.dtype)
        return share_filled_bits(half);
    return mask_read<SLOTS, HALF_PITCH>(half, cursor_find(half, launch.job.mask, chunk.mask));
}

struct products {
    static constexpr uint32_t OPS = 1u << OP_DOT, REFOLDED = NEED_PRODUCTS;
    static constexpr bool MAY_PACK = true, HAS_SECOND = true;

    /* Member i keeps these of the chunk's tile i. */
    uint32_t count = 0;
    double total = 0;

    template <typename Team>
    MEMBER_INLINE products(const launch &, Team &, uint32_t)
    {
    }

    static MEMBER_INLINE recipe recipe_of(const launch &)
    {
        return {OPS, NEED_PRODUCTS, DTYPE_FLOAT64, DTYPE_FLOAT64};
    }

    /* Folds every other group of a tile, and adds the selected slots to `count`. */
    template <int SLOTS>
    static MEMBER_INLINE slot_sums<GROUP_SLOTS> groups_add(const launch &launch, const share &share,
                                                           const row_addresses &chunk,
                                                           uint32_t &count)
    {
        const job &job = launch.job;
        any_words<SLOTS> source, second;
        source.read(share, cursor_find(share, job.source, chunk.source), launch.source_size);
        uint32_t selected = half_selection_read<SLOTS>(launch, share, chunk);
        second.read(share, cursor_find(share, job.second, chunk.second), launch.second_size);
        bool skip_nan = job.flags & JOB_SKIP_NAN;
        double x[SLOTS];
        selected &= ~source.template convert<false>(x, share, job.source.dtype, launch.source_size,
                                                    skip_nan);
        uint32_t dropped =
            second.template convert<true>(x, share, job.second.dtype, launch.second_size, skip_nan);
        count += __popc(selected);
        values_select(x, share, selected & ~dropped);
        return groups_fold<SLOTS, GROUP_SLOTS>(
            share, [&](int slot) { return x[slot]; }, 0);
    }

    template <int SLOTS, typename Team>
    MEMBER_INLINE void add(const launch &launch, Team &team, const tile &tile)
    {
        slot_sums<GROUP_SLOTS> sums = {};
        uint32_t selected = 0;
        halves_each(tile.share, [&](const share &half) {
            slot_sums<GROUP_SLOTS> more = groups_add<SLOTS / 2>(launch, half, tile.chunk, selected);
#pragma unroll
            for (int i = 0; i < GROUP_SLOTS; i++)
                sums.of[i] += more.of[i];
        });
        double folded = slot_sums_fold(team, tile.share, sums);
        bool selects = launch.job.mask.dtype || launch.job.flags & JOB_SKIP_NAN;
        selected = selects ? members_fold(team, selected, team.size) : tile.length;
        total = tile.is_kept ? folded : total;
        count = tile.is_kept ? selected : count;
    }

    template <typename Team>
    MEMBER_INLINE state conclude(const launch &launch, Team &team, const chunk_places &chunk,
                                 uint64_t) const
    {
        state state = state_empty();
        state.count = count;
        state.products = total;
        tiles_conclude<REFOLDED>(launch, team, chunk, state, NEED_PRODUCTS,
                                 launch.job.source.dtype);
        return state;
    }
};

#endif
