/*
 * How a warp works through a range of segments. Each turn lasts as long as its longest segment, so
 * the warp first sorts them roughly by length. A client can rewrite the offsets at any moment, so
 * they are checked once, and only that copy is used.
 */
#ifndef CUDA_KERNELS_SEGMENTS_CUH
#define CUDA_KERNELS_SEGMENTS_CUH

#include "cuda/kernels/prefetch.cuh"

template <typename Stored>
DEVICE_INLINE void offsets_read_as(uint64_t &first, uint64_t &second)
{
    first = *pointer_to<const volatile Stored>(first);
    second = *pointer_to<const volatile Stored>(second);
}

/* segment_offset() of two indices, whose loads fly together. Each is replaced by its offset. */
DEVICE_INLINE void offsets_read(const operand &offsets, uint64_t &first, uint64_t &second)
{
    first = offsets.address + first * offsets.row_strides[0];
    second = offsets.address + second * offsets.row_strides[0];
    if (offsets.dtype == DTYPE_INT64 || offsets.dtype == DTYPE_UINT64)
        offsets_read_as<uint64_t>(first, second);
    else if (offsets.dtype == DTYPE_INT32)
        offsets_read_as<int32_t>(first, second);
    else if (offsets.dtype == DTYPE_UINT32)
        offsets_read_as<uint32_t>(first, second);
    else if (offsets.dtype == DTYPE_INT16)
        offsets_read_as<int16_t>(first, second);
    else if (offsets.dtype == DTYPE_UINT16)
        offsets_read_as<uint16_t>(first, second);
    else if (offsets.dtype == DTYPE_INT8)
        offsets_read_as<int8_t>(first, second);
    else
        offsets_read_as<uint8_t>(first, second);
}

/*
 * Whether the warp is to take its segments, which it prefetches if they are short. The host sized
 * the scan by the mean length, so a range that starts more than `launch.reach` places into it is
 * left for the next scan. Offsets that go back could hide more work, but they also end the job, and
 * nothing after a bad segment is worth doing.
 */
DEVICE_INLINE bool segments_start(const launch &launch, uint32_t first, uint32_t end)
{
    if (first >= end)
        return false;
    const operand &offsets = launch.job.offsets;
    report *report = pointer_to<struct report>(launch.report);
    uint64_t row = launch.first_row + first;
    if (launch.prefetches & PREFETCH_OFFSETS)
        elements_prefetch(offsets.address, offsets.row_strides[0], row, end - first);
    uint64_t first_bad = ~*(const volatile uint64_t *)&report->bad;
    /* Lane 0 learns where the scan starts, and the others where the range ends. */
    uint64_t start = row, other = launch.first_row + (thread_lane() == 0 ? 0 : end);
    offsets_read(offsets, start, other);
    bool is_far = first > 0 && start - other > launch.reach;
    if (thread_lane() == 0 && is_far)
        report_index(&report->unscanned, row);
    if (__any_sync(ALL_LANES, thread_lane() == 0 && (is_far || first_bad < row)))
        return false;
    other = __shfl_sync(ALL_LANES, other, 1);
    if (!launch.window && segment_is_valid(start, other, launch.job.walk.count) &&
        other - start <= MAX_PREFETCHED_BYTES / (launch.source_size == 8 ? 8 : 4))
        places_prefetch(launch, start, (uint32_t)(other - start));
    return true;
}

/* The smallest team whose slots hold this many places is 2 to this power. */
DEVICE_INLINE uint32_t team_power(uint32_t length)
{
    return 32 - __clz((max(length, 1u) - 1) / TILE_SLOTS);
}

/* Lengths of one class need the same team and the same number of groups. There are 28 classes. */
DEVICE_INLINE uint32_t length_class(uint32_t length)
{
    uint32_t power = team_power(length);
    return power * GROUP_SLOTS + ((max(length, 1u) - 1) / GROUP_SLOTS >> power);
}

/* A warp's segments. One that is invalid, or longer than a tile, is reported and held as empty. */
struct segment_list {
    uint64_t starts[MAX_WARP_SEGMENTS];
    uint32_t unsorted[MAX_WARP_SEGMENTS]; /* the length, the class and the rank within it */
    uint32_t sorted[MAX_WARP_SEGMENTS];   /* the length and the index, longest class first */
    uint32_t class_sizes[WARP_THREADS];

    static constexpr uint32_t LENGTH_SHIFT = 16, CLASS_SHIFT = 8;

    static MEMBER_INLINE segment_list &of_warp()
    {
        __shared__ segment_list lists[BLOCK_WARPS];
        return lists[threadIdx.x / WARP_THREADS];
    }

    MEMBER_INLINE void read(const launch &launch, uint64_t first_row, uint32_t count)
    {
        class_sizes[thread_lane()] = 0;
        __syncwarp();
#pragma unroll 1
        for (uint32_t i = thread_lane(); i < count; i += WARP_THREADS) {
            uint64_t start = first_row + i, end = start + 1;
            offsets_read(launch.job.offsets, start, end);
            bool is_valid = segment_is_valid(start, end, launch.job.walk.count);
            bool is_short = is_valid && end - start <= TILE_LENGTH;
            span segment = {first_row + i, start, end - start};
            if (is_short)
                segment_enter_window(launch, segment);
            else
                segment_report(launch, segment, is_valid);
            uint32_t length = is_short ? (uint32_t)segment.length : 0;
            starts[i] = segment.start;
            uint32_t own_class = length_class(length);
            unsorted[i] = length << LENGTH_SHIFT | own_class << CLASS_SHIFT |
                          atomicAdd(&class_sizes[own_class], 1);
        }
        __syncwarp();
    }

    MEMBER_INLINE void sort(uint32_t count)
    {
        /* Lane c adds up the sizes of the classes up to c. The rest come before it. */
        uint32_t up_to = class_sizes[thread_lane()];
#pragma unroll
        for (uint32_t distance = 1; distance < WARP_THREADS; distance *= 2) {
            uint32_t lower = __shfl_up_sync(ALL_LANES, up_to, distance);
            up_to += thread_lane() >= distance ? lower : 0;
        }
        class_sizes[thread_lane()] = count - up_to;
        __syncwarp();
#pragma unroll 1
        for (uint32_t i = thread_lane(); i < count; i += WARP_THREADS) {
            uint32_t entry = unsorted[i];
            sorted[class_sizes[(uint8_t)(entry >> CLASS_SHIFT)] + (uint8_t)entry] =
                entry >> LENGTH_SHIFT << LENGTH_SHIFT | i;
        }
        __syncwarp();
    }
};

#endif
