/* Asks for memory that a warp will soon read. A prefetch needs no register, and cannot fault. */
#ifndef CUDA_KERNELS_PREFETCH_CUH
#define CUDA_KERNELS_PREFETCH_CUH

#include "cuda/kernels/team.cuh"

/* The `count` adjacent elements from `first` on. */
DEVICE_INLINE void elements_prefetch(uint64_t address, uint32_t size, uint64_t first,
                                     uint32_t count)
{
    address += first * size;
#pragma unroll 1
    for (uint32_t offset = thread_lane() * SECTOR_BYTES; offset < count * size;
         offset += WARP_THREADS * SECTOR_BYTES)
        asm volatile("prefetch.global.L2 [%0];" : : "l"(address + offset));
}

/* Those elements of each operand that the launch names. The host has found them to be dense. */
DEVICE_INLINE void places_prefetch(const launch &launch, uint64_t first, uint32_t count)
{
    const job &job = launch.job;
    if (launch.prefetches & PREFETCH_SOURCE)
        elements_prefetch(job.source.address, job.source.strides[0], first, count);
    if (launch.prefetches & PREFETCH_SECOND)
        elements_prefetch(job.second.address, job.second.strides[0], first, count);
    if (launch.prefetches & PREFETCH_MASK)
        elements_prefetch(job.mask.address, 1, first, count);
}

#endif
