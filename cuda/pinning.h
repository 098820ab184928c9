/*
 * Where a large range of host memory is cut for pinning. The driver holds the process's memory map
 * throughout a call, which stalls the event loop at its next mmap(), and some kernels and drivers
 * refuse large ranges. So each part is a registration of its own, and no copy may span two.
 */
#ifndef CUDA_PINNING_H
#define CUDA_PINNING_H

#include "base/arithmetic.h"

/* Others report about 0.1 s for each GiB, so a part takes some milliseconds. */
#define PINNED_PART_BYTES (UINT64_C(64) << 20)

/* Cuts depend on the address alone, so a copy can avoid them without knowing what was pinned. */
static inline uint64_t bytes_before_cut(const void *host, uint64_t size)
{
    return lesser(size, PINNED_PART_BYTES - (uintptr_t)host % PINNED_PART_BYTES);
}

#endif
