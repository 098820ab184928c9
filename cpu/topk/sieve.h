/* The vector loop of top k. cpu/topk/sieve.c is compiled once for each instruction set. */
#ifndef CPU_TOPK_SIEVE_H
#define CPU_TOPK_SIEVE_H

#include "compute/topk.h"

/* Adjacent elements, and what one of them must meet to be worth a closer look. */
struct sieve {
    const void *elements;
    const uint8_t *mask; /* or NULL */
    uint32_t count, size;
    struct ranking ranking;
    uint64_t limit; /* the highest rank that passes */
    bool skips_nan;
};

/* Lists the indices of the elements that pass, in order, and returns how many there are. */
typedef uint32_t sieve_loop(const struct sieve *sieve, uint16_t *passed);

#define SIEVE_NAMED(kernels) kernels##_sieve
#define SIEVE(kernels) SIEVE_NAMED(kernels)
sieve_loop SIEVE(KERNELS);

#endif
