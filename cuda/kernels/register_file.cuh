/* The registers and constants of a program, which lie in shared memory (cuda/program/launch.h). */
#ifndef CUDA_KERNELS_REGISTER_FILE_CUH
#define CUDA_KERNELS_REGISTER_FILE_CUH

#include "compute/conversion.h"
#include "cuda/kernels/team.cuh"
#include "cuda/program/launch.h"

/* The image starts here. Addresses of 32 bits are within shared memory. */
DEVICE_INLINE uint32_t image_address()
{
    extern __shared__ uint4 block_memory[];
    return (uint32_t)__cvta_generic_to_shared(block_memory);
}

template <typename T>
DEVICE_INLINE T &shared_at(uint32_t address)
{
    return *static_cast<T *>(__cvta_shared_to_generic(address));
}

/* Every register is read and written as these, whatever it holds. */
template <int COUNT>
struct alignas(COUNT < 4 ? 4 * COUNT : VECTOR_BYTES) words {
    uint32_t of[COUNT];
};

/* The size of the computing type. */
template <uint32_t DTYPE>
constexpr int VALUE_BYTES =
    DTYPE == DTYPE_UINT32 || DTYPE == DTYPE_INT64 || DTYPE == DTYPE_UINT64 || DTYPE == DTYPE_FLOAT64
        ? 8
        : 4;

template <int COUNT, typename Action>
DEVICE_INLINE void unrolled(Action action)
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        action(i);
}

/* Reads the slots from `first` on, as compute/conversion.h holds values. */
template <uint32_t DTYPE, int COUNT>
DEVICE_INLINE void values_read(uint64_t (&values)[COUNT], uint32_t address, uint32_t first = 0)
{
    if constexpr (DTYPE == DTYPE_BOOL) {
        uint32_t bits = shared_at<uint32_t>(address);
        unrolled<COUNT>([&](int i) { values[i] = value_fresh(bits & 1u << i) != 0; });
    } else if constexpr (VALUE_BYTES<DTYPE> == 4) {
        const auto held = shared_at<words<COUNT>>(address + 4 * first);
        unrolled<COUNT>([&](int i) { values[i] = held.of[i]; });
    } else {
        const auto held = shared_at<words<2 * COUNT>>(address + 8 * first);
        unrolled<COUNT>([&](int i) {
            asm("mov.b64 %0, {%1, %2};"
                : "=l"(values[i])
                : "r"(held.of[2 * i]), "r"(held.of[2 * i + 1]));
        });
    }
}

/* One bit for each slot that passes the test. */
template <typename Test>
DEVICE_INLINE uint32_t slots_where(Test test)
{
    uint32_t slots = 0;
    unrolled<STRIPE_SLOTS>([&](int i) { slots |= test(i) ? 1u << i : 0; });
    return slots;
}

template <uint32_t DTYPE, int COUNT>
DEVICE_INLINE void values_write(uint32_t address, const uint64_t (&values)[COUNT],
                                uint32_t first = 0)
{
    if constexpr (DTYPE == DTYPE_BOOL) {
        shared_at<uint32_t>(address) = slots_where([&](int i) { return values[i]; });
    } else if constexpr (VALUE_BYTES<DTYPE> == 4) {
        words<COUNT> held;
        unrolled<COUNT>([&](int i) { held.of[i] = (uint32_t)values[i]; });
        shared_at<words<COUNT>>(address + 4 * first) = held;
    } else {
        words<2 * COUNT> held;
        unrolled<COUNT>([&](int i) {
            asm("mov.b64 {%0, %1}, %2;"
                : "=r"(held.of[2 * i]), "=r"(held.of[2 * i + 1])
                : "l"(values[i]));
        });
        shared_at<words<2 * COUNT>>(address + 8 * first) = held;
    }
}

#endif
