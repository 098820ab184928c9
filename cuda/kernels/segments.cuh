/*
 * How a warp works through a range of segments. A client can rewrite the offsets at any moment, so
 * the values that are checked are the very ones that are used.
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
 * Whether the warp is to take its segments, which it then prefetches. The host sized the scan by
 * the mean length, so a range that starts more than `launch.reach` places into it is left for the
 * next scan. Offsets that go back could hide more work, but they also end the job, and nothing
 * after a bad segment is worth doing.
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
    if (segment_is_valid(start, other, launch.job.walk.count))
        places_prefetch(launch, start, min(other - start, (uint64_t)MAX_PREFETCHED_PLACES));
    return true;
}

/*
 * Chooses the smallest teams that can each hold one of the next segments, and returns that of this
 * thread's team. One that is invalid, or longer than a tile, is reported and left empty.
 */
DEVICE_INLINE span segments_take(const launch &launch, uint32_t first, uint32_t end, uint32_t &team)
{
    uint32_t lane = thread_lane();
    uint64_t row = launch.first_row + min(first + lane, end - 1), start = row, stop = row + 1;
    offsets_read(launch.job.offsets, start, stop);
    bool is_valid = segment_is_valid(start, stop, launch.job.walk.count);
    bool is_short = is_valid && stop - start <= TILE_LENGTH;
    uint32_t length = is_short ? (uint32_t)(stop - start) : 0, taken = WARP_THREADS;
    team = 1;
#pragma unroll 1
    for (; __any_sync(ALL_LANES, lane < taken && length > team * TILE_SLOTS); taken /= 2)
        team *= 2;
    if (!is_short && lane < taken && first + lane < end)
        segment_report(launch, {row, start, stop - start}, is_valid);
    uint32_t owner = lane >> power_log2(team);
    return {launch.first_row + min(first + owner, end - 1), __shfl_sync(ALL_LANES, start, owner),
            __shfl_sync(ALL_LANES, length, owner)};
}

#endif
