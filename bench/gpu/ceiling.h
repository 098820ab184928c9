/*
 * How fast this GPU can read memory and do arithmetic, measured by kernels in this process.
 * Failures end the process.
 */
#ifndef BENCH_GPU_CEILING_H
#define BENCH_GPU_CEILING_H

#include <stdbool.h>
#include <stdint.h>

/* Allocates about `size` bytes on that GPU, for the life of the process. */
void ceiling_open(int ordinal, uint64_t size);

/* Queues this many plain reads and waits once. Returns the bytes read in a nanosecond. */
double ceiling_read_rate(unsigned queued);

/* The float64 additions that it does in a nanosecond. Its time grows with `rounds`. */
double ceiling_float64_rate(unsigned rounds);

/*
 * The nanoseconds that cuBLAS takes to multiply that memory, as float32 rows, by some queries, with
 * no tensor cores. It is 0 if this machine has no cuBLAS.
 */
double ceiling_product_ns(int rows, int columns, int queries, unsigned queued);

/* True of all but the cards made for float64, such as the A100 and H100. */
bool ceiling_float64_is_slow(void);

#endif
