/*
 * A block's slots in shared memory (cuda/group/launch.h), as an array for each of their words. A
 * sum is one integer whose digits are words of 32 bits, because a wider atomic there is a loop.
 */
#ifndef CUDA_KERNELS_GROUP_SLOTS_CUH
#define CUDA_KERNELS_GROUP_SLOTS_CUH

#include "cuda/kernels/group/keys.cuh"
#include "cuda/kernels/group/table.cuh"

namespace groups
{

/*
 * Each word of a sum starts in the middle of its range. So a sum that changes its sign borrows
 * nothing from the words above, and no carry can leave the last word.
 */
constexpr uint32_t WORD_BIAS = 1u << 31;

/*
 * Adds to a sum whose words are `step` apart. Each atomic tells its own carry, so threads may
 * interleave. With `borrows`, all later digits are ones.
 */
template <typename Digits>
DEVICE_INLINE void words_add(uint32_t *word, uint32_t step, const Digits &digits, bool borrows)
{
    word += digits.first * step;
    uint32_t carry = 0;
#pragma unroll
    for (uint32_t digit : digits.words) {
        const uint32_t added = digit + carry;
        if (!Digits::are_sparse || added)
            carry = (atomicAdd(word, added) > ~added) | (added < carry);
        word += step;
    }
    const uint32_t rest = carry - borrows, passes_on = borrows ? 0 : UINT32_MAX;
    if (rest)
        while (atomicAdd(word, rest) == passes_on)
            word += step;
}

/* The last limb takes the last two words. */
DEVICE_INLINE void sum_flush(uint64_t *limbs, uint32_t count, const uint32_t *word, uint32_t step)
{
#pragma unroll 1
    for (uint32_t i = 0; i < count; i++, word += step) {
        const uint64_t above = i + 1 == count ? word[step] - WORD_BIAS : 0;
        word_add(limbs + i, (above << DIGIT_BITS) + *word - WORD_BIAS);
    }
}

struct slots {
    const group_launch &launch;
    uint32_t total; /* with those of the commonest cell, which come last */
    uint32_t commonest = UINT32_MAX;
    wide_word *minima, *maxima;
    uint32_t *counts, *sums, *squares, *owners;

    MEMBER_INLINE explicit slots(const group_launch &launch) : launch(launch)
    {
        const cell_layout &layout = launch.pass.layout;
        total = launch.plan.slots + WARP_THREADS;
        minima = block_memory_at<wide_word>(launch.shared_edge_bytes);
        maxima = minima + (layout.minimum ? total : 0);
        counts = reinterpret_cast<uint32_t *>(maxima + (layout.maximum ? total : 0));
        sums = counts + total;
        squares = sums + (layout.limbs ? layout.limbs + 1 : 0) * total;
        owners = squares + (layout.squares ? 2 * layout.limbs + 1 : 0) * total;
    }

    /* Every thread of the block calls this, and then waits for the others. */
    MEMBER_INLINE void clear() const
    {
        uint32_t *words = reinterpret_cast<uint32_t *>(minima);
        const uint32_t first_sum = sums - words, sum_words = owners - sums;
#pragma unroll 1
        for (uint32_t i = threadIdx.x; i < total * launch.plan.words; i += GROUP_THREADS)
            words[i] = i - first_sum < sum_words ? WORD_BIAS : 0;
    }

    /* Finds the cell that the most lanes of any warp have. Every thread of the block calls this. */
    MEMBER_INLINE void choose_commonest(uint32_t &best, uint32_t cell, bool is_selected)
    {
        uint32_t peers = __match_any_sync(ALL_LANES, is_selected ? cell : UINT32_MAX);
        if (is_selected && __ffs(peers) - 1 == thread_lane())
            atomicMax(&best, __popc(peers) * GROUP_MAX_CELLS + cell);
        __syncthreads();
        commonest = best % GROUP_MAX_CELLS;
    }

    /* Finds the slot of each selected cell. Returns the places whose slots other cells have. */
    MEMBER_INLINE uint32_t find(batch_cells &found, const batch_cells &cells,
                                uint32_t selected) const
    {
        const slot_plan &plan = launch.plan;
        uint32_t refused = 0;
        if (plan.are_claimed) {
            batch_each([&](int i) { found[i] = (cells[i] ^ cells[i] >> 12) & (plan.slots - 1); });
            selected_each(selected, [&](int i) {
                if (cells[i] == commonest)
                    return;
                uint32_t owner = atomicCAS(owners + found[i], 0, cells[i] + 1);
                refused |= owner != 0 && owner != cells[i] + 1 ? 1u << i : 0;
            });
        } else {
            const uint32_t copies = 1u << plan.copies_log, copy = thread_lane() & (copies - 1);
            batch_each([&](int i) { found[i] = cells[i] * value_fresh(copies) + copy; });
        }
        batch_each([&](int i) {
            found[i] = cells[i] == commonest ? plan.slots + thread_lane() : found[i];
        });
        return refused;
    }

    MEMBER_INLINE void flag(uint32_t slot, uint64_t flags) const
    {
        atomicOr(counts + slot, (uint32_t)(flags >> 32));
    }

    MEMBER_INLINE void count(uint32_t slot) const
    {
        atomicAdd(counts + slot, 1);
    }

    MEMBER_INLINE void raise(uint32_t slot, bool maximum, uint64_t rank) const
    {
        atomicMax((maximum ? maxima : minima) + slot, rank);
    }

    template <typename Value>
    MEMBER_INLINE void add(uint32_t slot, const term<Value> &term) const
    {
        words_add(sums + slot, total, term_digits(term), term.is_negative);
    }

    template <typename Value>
    MEMBER_INLINE void add_square(uint32_t slot, const term<Value> &term) const
    {
        words_add(squares + slot, total, square_digits(term), false);
    }

    /* Adds the slots to the table. Every thread calls this, once all have ended their additions. */
    MEMBER_INLINE void flush() const
    {
        const cell_layout &layout = launch.pass.layout;
        const slot_plan &plan = launch.plan;
        const table table = {launch};
#pragma unroll 1
        for (uint32_t slot = threadIdx.x; slot < total; slot += GROUP_THREADS) {
            if (counts[slot] == 0)
                continue;
            const uint32_t cell = slot >= plan.slots ? commonest
                                  : plan.are_claimed ? owners[slot] - 1
                                                     : slot >> plan.copies_log;
            word_add(table.at(cell), counts[slot] & (uint32_t)(CELL_COUNT_MASK >> 32));
            if (uint64_t flags = (uint64_t)counts[slot] << 32 & ~CELL_COUNT_MASK)
                table.flag(cell, flags);
            sum_flush(table.at(cell, 1), layout.limbs, sums + slot, total);
            if (layout.squares)
                sum_flush(table.at(cell, layout.squares), 2 * layout.limbs, squares + slot, total);
            if (layout.minimum)
                table.raise(cell, false, minima[slot]);
            if (layout.maximum)
                table.raise(cell, true, maxima[slot]);
        }
    }
};

} // namespace groups

#endif
