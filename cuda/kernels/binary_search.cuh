/* Looks up several values side by side in a sorted table, so that their loads overlap. */
#ifndef CUDA_KERNELS_BINARY_SEARCH_CUH
#define CUDA_KERNELS_BINARY_SEARCH_CUH

#include "cuda/kernels/share.cuh"

/*
 * These two give the entry that lies so many bytes after a cursor. A cursor counts in bytes too,
 * which saves a shift at each step, and that of the first entry is `start`.
 */
template <typename Value>
struct device_entries {
    static constexpr uint32_t start = 0;
    uint64_t address;

    MEMBER_INLINE Value operator()(uint32_t cursor, uint32_t bytes = 0) const
    {
        return __ldg(pointer_to<const Value>(address + cursor + bytes));
    }
};

template <typename Value>
struct shared_entries {
    const char *memory;
    uint32_t start;

    MEMBER_INLINE Value operator()(uint32_t cursor, uint32_t bytes = 0) const
    {
        return reinterpret_cast<const Value *>(memory + cursor)[bytes / sizeof(Value)];
    }
};

/*
 * For each value, how many of the entries it reaches. There is at least one. The first step leaves
 * a power of two of answers, so the last steps have constant lengths, which the loads take as
 * their offsets.
 */
template <int LENGTH, typename Value, typename Entries>
DEVICE_INLINE void entries_search(uint32_t (&ranks)[LENGTH], const Value *values, Entries entries,
                                  uint32_t count)
{
    constexpr uint32_t size = sizeof(Value), constant_steps = 5;
    const uint32_t power = size << (31 - __clz(count)), skipped = count * size - power;
    const Value pivot = entries(entries.start + skipped);
    uint32_t cursors[LENGTH];
#pragma unroll
    for (int i = 0; i < LENGTH; i++)
        cursors[i] = values[i] >= pivot ? entries.start + skipped + size : entries.start;
    /* With value_fresh(), this comes to a load, a comparison and a conditional addition. */
    auto step = [&](uint32_t half) {
#pragma unroll
        for (int i = 0; i < LENGTH; i++) {
            const bool reaches = values[i] >= entries(cursors[i], half - size);
            const uint32_t next = value_fresh(cursors[i] + half);
            cursors[i] = reaches ? next : cursors[i];
        }
    };
#pragma unroll 1
    for (uint32_t half = power / 2; half >= size << constant_steps; half /= 2)
        step(half);
#pragma unroll
    for (int level = constant_steps - 1; level >= 0; level--)
        if (size << level < power)
            step(size << level);
#pragma unroll
    for (int i = 0; i < LENGTH; i++)
        ranks[i] = (cursors[i] - entries.start) / size;
}

#endif
