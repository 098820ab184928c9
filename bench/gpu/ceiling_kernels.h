/* The shapes of the kernels in ceiling_kernels.cu. */
#ifndef BENCH_GPU_CEILING_KERNELS_H
#define BENCH_GPU_CEILING_KERNELS_H

#define CEILING_THREADS 256

/* Of 16 bytes, all in flight at once, by each thread of plain_read. */
#define CEILING_LOADS 4

/* The independent sums in each thread of float64_adds. */
#define CEILING_SUMS 8

#endif
