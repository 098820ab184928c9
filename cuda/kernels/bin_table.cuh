/*
 * A histogram's edges in shared memory, each as the least value of the elements' own type that
 * reaches it. Entry `bins` is the least that is beyond the last edge. How many entries an element
 * reaches is its rank: 0 below the range, its bin plus 1 inside, and `bins` plus 1 above.
 */
#ifndef CUDA_KERNELS_BIN_TABLE_CUH
#define CUDA_KERNELS_BIN_TABLE_CUH

#include "cuda/kernels/binary_search.cuh"

/* The least float64 above `value`. Above infinity that is a NaN, which nothing reaches. */
DEVICE_INLINE double double_after(double value)
{
    uint64_t bits = bits_from_double(value + 0.0);
    return double_from_bits(value < 0 ? bits - 1 : bits + 1);
}

/* The job's bins, with explicit edges read from the copy that histogram_edges has made of them. */
DEVICE_INLINE binning binning_with_edges(const launch &launch, uint64_t edges)
{
    binning binning = launch.job.histogram.binning;
    binning.edges = binning.edges ? edges : 0;
    binning.edge_dtype = binning.edges ? (uint32_t)DTYPE_FLOAT64 : binning.edge_dtype;
    return binning;
}

/* The same where binning_compares_integers(), whose copy has widened integers. */
DEVICE_INLINE binning binning_with_integer_edges(const launch &launch, uint64_t edges)
{
    binning binning = launch.job.histogram.binning;
    binning.edges = edges;
    binning.edge_dtype = binning.edge_dtype == DTYPE_UINT64 ? DTYPE_UINT64 : DTYPE_INT64;
    return binning;
}

/* The least float64 that reaches entry `index`. */
DEVICE_INLINE double entry_bound(const launch &launch, uint32_t index)
{
    const binning &binning = launch.job.histogram.binning;
    double edge = binning.edges          ? pointer_to<const double>(launch.edges)[index]
                  : index < binning.bins ? binning_equal_edge(&binning, index)
                                         : binning.last;
    return index < binning.bins ? edge : double_after(edge);
}

/* A table of int64_t holds integer_key()s. */
template <typename Value>
struct bin_table {
    Value entries[MAX_TABLE_BYTES / sizeof(Value) + 1];
    uint32_t greatest_rank; /* An entry beyond an integer type is held as its greatest value. */

    /* Every thread of the block calls this. */
    MEMBER_INLINE void fill(const launch &launch)
    {
        uint32_t bins = launch.job.histogram.binning.bins;
        if (threadIdx.x == 0)
            greatest_rank = bins + 1;
        __syncthreads();
#pragma unroll 1
        for (uint32_t index = threadIdx.x; index <= bins; index += BLOCK_THREADS) {
            bool is_beyond = false;
            if constexpr (std::is_same_v<Value, int64_t>) {
                const binning binning = binning_with_integer_edges(launch, launch.edges);
                int64_t bound;
                is_beyond =
                    !binning_integer_bound(&binning, launch.job.source.dtype, index, &bound);
                entries[index] = bound;
            } else if constexpr (std::is_same_v<Value, double>) {
                entries[index] = entry_bound(launch, index);
            } else if constexpr (std::is_same_v<Value, float>) {
                entries[index] = __double2float_ru(entry_bound(launch, index));
            } else {
                double bound = entry_bound(launch, index);
                is_beyond = !(bound <= INT32_MAX);
                entries[index] = is_beyond ? INT32_MAX : __double2int_ru(bound);
            }
            if (is_beyond)
                atomicMin(&greatest_rank, index);
        }
        __syncthreads();
    }

    /* The ranks of a group of values. */
    MEMBER_INLINE void search(uint32_t (&ranks)[GROUP_SLOTS], const Value *values, uint32_t bins,
                              uint32_t greatest) const
    {
        entries_search(ranks, values,
                       shared_entries<Value>{reinterpret_cast<const char *>(entries), 0}, bins + 1);
#pragma unroll
        for (int i = 0; i < GROUP_SLOTS; i++)
            ranks[i] = std::is_integral_v<Value> ? min(ranks[i], greatest) : ranks[i];
    }

    /* The rank of a value that reaches every entry before `near`, and none after it. */
    MEMBER_INLINE uint32_t rank(Value value, uint32_t near, uint32_t greatest) const
    {
        uint32_t reached = near + (value >= entries[near]);
        return std::is_integral_v<Value> ? min(reached, greatest) : reached;
    }
};

#endif
