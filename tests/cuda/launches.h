/* Reads what the simulated driver writes to its statistics file about kernels and launches. */
#ifndef TESTS_CUDA_LAUNCHES_H
#define TESTS_CUDA_LAUNCHES_H

#include <stdint.h>

/* The fields of the driver's lines, summed over launches. */
struct traffic {
    unsigned launches;
    uint64_t loaded, distinct, by_vectors, uncoalesced;
    uint64_t instructions, float64_operations;
    uint64_t in_flight; /* of the launch that loaded most */
};

/* Points the driver at a new file, before it is opened. */
void launches_start(void);

/* The position after all that has been written so far. */
long launches_mark(void);

/* The launches of this kernel, or of all for NULL, that ended after `mark`. */
struct traffic launches_since(long mark, const char *kernel);

/* Prints each kernel of the fatbin that has not run after `mark`, and returns how many. */
unsigned launches_count_idle_kernels(long mark);

#endif
