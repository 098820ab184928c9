/* Each kernel stores only on a condition that never holds, which the compiler cannot know. */
#include "bench/gpu/ceiling_kernels.h"

extern "C" __global__ void plain_read(uint4 *memory, unsigned absent)
{
    const uint4 *own = memory + size_t{blockIdx.x} * CEILING_THREADS * CEILING_LOADS + threadIdx.x;
    unsigned total = 0;
#pragma unroll
    for (int i = 0; i < CEILING_LOADS; i++) {
        uint4 words = own[i * CEILING_THREADS];
        total ^= words.x ^ words.y ^ words.z ^ words.w;
    }
    if (total == absent)
        memory->x = total;
}

extern "C" __global__ void float64_adds(double *memory, unsigned rounds)
{
    double sums[CEILING_SUMS], step = threadIdx.x, total = 0;
#pragma unroll
    for (int i = 0; i < CEILING_SUMS; i++)
        sums[i] = i;
#pragma unroll 8
    for (unsigned round = 0; round < rounds; round++)
#pragma unroll
        for (double &sum : sums)
            sum += step;
#pragma unroll
    for (double sum : sums)
        total += sum;
    if (total == -1)
        *memory = total;
}
