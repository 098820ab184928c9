/* The pass's cells in device memory. It takes the same additions as the slots of slots.cuh. */
#ifndef CUDA_KERNELS_GROUP_TABLE_CUH
#define CUDA_KERNELS_GROUP_TABLE_CUH

#include "cuda/kernels/group/terms.cuh"

namespace groups
{

using wide_word = unsigned long long;

DEVICE_INLINE void word_add(uint64_t *word, uint64_t added)
{
    if (added)
        atomic_add(word, added);
}

DEVICE_INLINE void word_raise(uint64_t *word, uint64_t least)
{
    if (least > *reinterpret_cast<volatile uint64_t *>(word))
        atomicMax(reinterpret_cast<wide_word *>(word), least);
}

/* A digit beyond the last limb is always 0. */
template <typename Digits>
DEVICE_INLINE void limbs_add(uint64_t *limbs, const Digits &digits, bool subtracts)
{
    limbs += digits.first;
#pragma unroll
    for (uint32_t digit : digits.words) {
        if (digit)
            atomic_add(limbs, subtracts ? 0 - (uint64_t)digit : digit);
        limbs++;
    }
}

struct table {
    const group_launch &launch;

    MEMBER_INLINE uint64_t *at(uint32_t cell, uint32_t word = 0) const
    {
        return pointer_to<uint64_t>(launch.table) + (cell * launch.pass.layout.words + word);
    }

    MEMBER_INLINE void flag(uint32_t cell, uint64_t flags) const
    {
        atomicOr(reinterpret_cast<wide_word *>(at(cell)), flags);
    }

    MEMBER_INLINE void count(uint32_t cell) const
    {
        atomic_add(at(cell), 1);
    }

    MEMBER_INLINE void raise(uint32_t cell, bool maximum, uint64_t rank) const
    {
        const cell_layout &layout = launch.pass.layout;
        word_raise(at(cell, maximum ? layout.maximum : layout.minimum), rank);
    }

    template <typename Value>
    MEMBER_INLINE void add(uint32_t cell, const term<Value> &term) const
    {
        limbs_add(at(cell, 1), term_digits<Value>({term.magnitude, term.offset, false}),
                  term.is_negative);
    }

    template <typename Value>
    MEMBER_INLINE void add_square(uint32_t cell, const term<Value> &term) const
    {
        limbs_add(at(cell, launch.pass.layout.squares), square_digits(term), false);
    }
};

} // namespace groups

#endif
