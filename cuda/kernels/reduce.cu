/* Reductions of rows with one stride. Each kernel is a traversal and the work that it does. */
#include "cuda/kernels/exact_sum.cuh"
#include "cuda/kernels/integer_products.cuh"
#include "cuda/kernels/products.cuh"
#include "cuda/kernels/statistics.cuh"

#define REDUCE_KERNEL(traversal, name, work, blocks)                                               \
    KERNEL(traversal##_##name, blocks)                                                             \
    {                                                                                              \
        traversal##_reduce<work>(launch);                                                          \
    }

REDUCE_KERNEL(short_rows, int32, statistics<int32_t>, 3)
REDUCE_KERNEL(short_rows, int64, statistics<int64_t>, 2)
REDUCE_KERNEL(short_rows, float32, statistics<float>, 3)
REDUCE_KERNEL(short_rows, float64, statistics<double>, 2)
REDUCE_KERNEL(short_rows, dot, products, 3)
REDUCE_KERNEL(short_rows, integer_dot, integer_products, 3)

REDUCE_KERNEL(columns, int32, statistics<int32_t>, 2)
REDUCE_KERNEL(columns, int64, statistics<int64_t>, 2)
REDUCE_KERNEL(columns, float32, statistics<float>, 2)
REDUCE_KERNEL(columns, float64, statistics<double>, 2)
REDUCE_KERNEL(columns, dot, products, 2)
REDUCE_KERNEL(columns, integer_dot, integer_products, 2)

REDUCE_KERNEL(rows, int32, statistics<int32_t>, 2)
REDUCE_KERNEL(rows, int64, statistics<int64_t>, 2)
REDUCE_KERNEL(rows, float32, statistics<float>, 2)
REDUCE_KERNEL(rows, float64, statistics<double>, 2)
REDUCE_KERNEL(rows, dot, products, 2)
REDUCE_KERNEL(rows, integer_dot, integer_products, 2)
REDUCE_KERNEL(rows, exact_float32, exact_sum<float>, 2)
REDUCE_KERNEL(rows, exact_float64, exact_sum<double>, 2)
