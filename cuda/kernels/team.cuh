/* Which chunk of which row a thread's team takes (cuda/launch.h), and how its states merge. */
#ifndef CUDA_KERNELS_TEAM_CUH
#define CUDA_KERNELS_TEAM_CUH

#include <type_traits>

#include "cuda/launch.h"

#define MEMBER_INLINE __device__ __forceinline__
#define DEVICE_INLINE static MEMBER_INLINE

/* `blocks` is how many must fit a multiprocessor at once, which bounds the registers. */
#define KERNEL(name, blocks)                                                                       \
    extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, blocks)                            \
        name(const __grid_constant__ struct launch launch)

constexpr uint32_t ALL_LANES = 0xffffffff;
constexpr uint32_t BLOCK_WARPS = BLOCK_THREADS / WARP_THREADS;

struct team {
    uint32_t row, chunk; /* counted within the launch */
    uint32_t member;     /* this thread's number in the team */
    bool leads;          /* member 0 of a team that has a row */
    struct span span;    /* empty for the spare teams of the last block */
};

/* Where a row, or a chunk of it, begins in each operand. */
struct row_addresses {
    uint64_t source, second, mask;
};

DEVICE_INLINE uint32_t thread_lane()
{
    return threadIdx.x % WARP_THREADS;
}

DEVICE_INLINE uint32_t thread_number()
{
    return blockIdx.x * BLOCK_THREADS + threadIdx.x;
}

/*
 * Lane 0's value. The assembler then knows that branches on it keep the warp together, and needs
 * no second version of each shuffle for a warp that has parted.
 */
DEVICE_INLINE uint32_t warp_uniform(uint32_t value)
{
    return __shfl_sync(ALL_LANES, value, 0);
}

DEVICE_INLINE uint32_t power_log2(uint32_t power)
{
    return 31 - __clz(power);
}

/* A generic pointer: with __cvta_global_to_generic() here, nvcc 13.0 never ends. */
template <typename T>
DEVICE_INLINE T *pointer_to(uint64_t address)
{
    return reinterpret_cast<T *>(address);
}

/*
 * The same value, which the compiler takes for a new one. It then neither moves work on the value
 * up to its load, nor keeps what one accumulator derived from it in registers for the next.
 */
template <typename T>
DEVICE_INLINE T value_fresh(T value)
{
    if constexpr (std::is_same_v<T, float>)
        asm volatile("" : "+f"(value));
    else if constexpr (sizeof(T) == 4)
        asm volatile("" : "+r"(value));
    else if constexpr (std::is_integral_v<T>)
        asm volatile("" : "+l"(value));
    else
        asm volatile("" : "+d"(value));
    return value;
}

DEVICE_INLINE uint64_t atomic_add(uint64_t *target, uint64_t value)
{
    return atomicAdd(reinterpret_cast<unsigned long long *>(target), value);
}

DEVICE_INLINE void report_index(uint64_t *field, uint64_t index)
{
    atomicMax(reinterpret_cast<unsigned long long *>(field), ~index);
}

DEVICE_INLINE uint64_t index_divide(uint64_t index, const divisor &divisor)
{
    return __umul64hi(2 * index, divisor.multiplier) >> (uint32_t)divisor.shift;
}

/* shape_offset() of N indices, by multiplication. `indices` is used up. */
template <int N>
DEVICE_INLINE void offsets_find(uint64_t (&offsets)[N], uint64_t (&indices)[N], uint64_t base,
                                const shape &shape, const divisor *divisors, const int64_t *strides)
{
#pragma unroll
    for (int i = 0; i < N; i++)
        offsets[i] = base + indices[i] * strides[0];
#pragma unroll 1
    for (uint32_t inner = 0; inner + 1 < shape.rank; inner = value_fresh(inner + 1)) {
        uint64_t wrap = strides[inner + 1] - shape.extents[inner] * strides[inner];
#pragma unroll
        for (int i = 0; i < N; i++) {
            indices[i] = index_divide(indices[i], divisors[inner]);
            offsets[i] += indices[i] * wrap;
        }
    }
}

/* The address of a row's place 0. */
DEVICE_INLINE uint64_t row_address(const launch &launch, const operand &operand, const span &span)
{
    uint64_t address[1], row[1] = {span.row};
    offsets_find(address, row, operand.address + span.start * operand.strides[0], launch.job.rows,
                 launch.row_divisors, operand.row_strides);
    return address[0];
}

DEVICE_INLINE span row_span(const launch &launch, uint32_t row)
{
    if (launch.spans)
        return pointer_to<const span>(launch.spans)[row];
    return {launch.first_row + row, 0, launch.job.walk.count};
}

/* Neighbouring teams take neighbouring rows. With a lane stride, their threads interleave. */
DEVICE_INLINE team team_find(const launch &launch, uint32_t lane_stride)
{
    uint32_t thread = thread_number();
    uint32_t group = thread >> power_log2(launch.team * lane_stride);
    uint32_t number = group * lane_stride + (thread & (lane_stride - 1));
    team team = {number % launch.rows, number / launch.rows,
                 thread >> power_log2(lane_stride) & (launch.team - 1)};
    if (team.chunk < launch.chunks) {
        team.leads = team.member == 0;
        team.span = row_span(launch, team.row);
    }
    return team;
}

/* Reports a segment that is invalid, or lists one that is longer than a tile. */
DEVICE_INLINE void segment_report(const launch &launch, const span &segment, bool is_valid)
{
    report *report = pointer_to<struct report>(launch.report);
    if (!is_valid) {
        report_index(&report->bad, segment.row);
        return;
    }
    uint64_t index = atomic_add(&report->deferred, 1);
    if (index < MAX_SPANS)
        pointer_to<span>(launch.deferred)[index] = segment;
}

/*
 * Makes a short segment's start count from the scan's window, if it has one. A segment that is not
 * inside is left for the next scan. The first one is inside, unless a client has rewritten it.
 */
DEVICE_INLINE void segment_enter_window(const launch &launch, span &segment)
{
    if (!launch.window)
        return;
    const span &window = *pointer_to<const span>(launch.window);
    uint64_t start = segment.start - window.start;
    bool is_inside = segment.start >= window.start && start + segment.length <= window.length;
    report *report = pointer_to<struct report>(launch.report);
    if (!is_inside)
        report_index(segment.row == launch.first_row ? &report->bad : &report->unscanned,
                     segment.row);
    segment = {segment.row, is_inside ? start : 0, is_inside ? segment.length : 0};
}

/*
 * Narrows a team's row to its segment. One that is invalid, or longer than a tile, is reported
 * and left empty. Each thread checks the offsets that it has read itself.
 */
DEVICE_INLINE void team_read_segment(team &team, const launch &launch)
{
    if (!launch.deferred || team.chunk >= launch.chunks)
        return;
    uint64_t start = segment_offset(&launch.job.offsets, team.span.row);
    uint64_t end = segment_offset(&launch.job.offsets, team.span.row + 1);
    bool is_valid = segment_is_valid(start, end, launch.job.walk.count);
    team.span.length = 0;
    if (is_valid && end - start <= TILE_LENGTH) {
        team.span = {team.span.row, start, end - start};
        segment_enter_window(launch, team.span);
    } else if (team.leads) {
        segment_report(launch, {team.span.row, start, end - start}, is_valid);
    }
}

/* How many of the `most` places from `place` on lie in the row. */
DEVICE_INLINE uint32_t span_remaining(const span &span, uint64_t place, uint32_t most)
{
    return place >= span.length ? 0 : span.length - place < most ? span.length - place : most;
}

template <typename T>
DEVICE_INLINE T lane_exchange(T value, uint32_t distance)
{
    return __shfl_xor_sync(ALL_LANES, value, distance);
}

/* Folds one value from each thread of a team, as compute/tile.h does. All get the total. */
template <typename T>
DEVICE_INLINE T team_fold(T value, uint32_t team, uint32_t lane_stride)
{
#pragma unroll 1
    for (uint32_t half = team / 2; half > 0; half /= 2)
        value += lane_exchange(value, half * lane_stride);
    return value;
}

DEVICE_INLINE extremum extremum_exchange(extremum own, uint32_t distance)
{
    return {lane_exchange(own.rank, distance), lane_exchange(own.place, distance)};
}

/* One level of the tree. Only the lower lane of each pair merges in the right order. */
DEVICE_INLINE void state_merge_lane(state &own, uint32_t distance, uint32_t needs)
{
    state right = own;
    right.count = lane_exchange(own.count, distance);
    if (needs & NEED_NONZERO)
        right.nonzero = lane_exchange(own.nonzero, distance);
    if (needs & NEED_NANS)
        right.nans = lane_exchange(own.nans, distance);
    if (needs & NEED_INTEGER_SUM)
        right.integer_sum = {lane_exchange(own.integer_sum.low, distance),
                             lane_exchange(own.integer_sum.high, distance)};
    if (needs & NEED_SUM)
        right.sum = lane_exchange(own.sum, distance);
    if (needs & NEED_DEVIATIONS)
        right.deviations = lane_exchange(own.deviations, distance);
    if (needs & NEED_MAGNITUDES)
        right.magnitudes = lane_exchange(own.magnitudes, distance);
    if (needs & NEED_SQUARES)
        right.squares = lane_exchange(own.squares, distance);
    if (needs & NEED_PRODUCTS)
        right.products = lane_exchange(own.products, distance);
    if (needs & SCALED_NEEDS)
        right.scales = lane_exchange((uint32_t)own.scales, distance);
    if (needs & NEED_DEVIATIONS) {
        right.center = lane_exchange(own.center, distance);
        right.residual = lane_exchange(own.residual, distance);
    }
    if (needs & NEED_INTEGER_PRODUCTS)
        right.integer_products = {lane_exchange(own.integer_products.low, distance),
                                  lane_exchange(own.integer_products.middle, distance),
                                  lane_exchange(own.integer_products.high, distance)};
    if (needs & NEED_MIN)
        right.min = extremum_exchange(own.min, distance);
    if (needs & NEED_MAX)
        right.max = extremum_exchange(own.max, distance);
    state_merge(&own, &right, needs);
}

/* Merges the states of `team` adjacent threads, up to a whole block, into the first one's. */
DEVICE_INLINE void team_merge(state &own, uint32_t team, uint32_t needs)
{
    __shared__ state warps[BLOCK_WARPS];
#pragma unroll 1
    for (uint32_t width = 1; width < team; width *= 2) {
        if (width == WARP_THREADS) {
            uint32_t warp = threadIdx.x / WARP_THREADS;
            if (thread_lane() == 0)
                warps[warp] = own;
            __syncthreads();
            own = warps[(warp + thread_lane()) % BLOCK_WARPS];
        }
        state_merge_lane(own, width < WARP_THREADS ? width : width / WARP_THREADS, needs);
    }
}

DEVICE_INLINE void team_store(const team &team, const launch &launch, const state &state)
{
    pointer_to<struct state>(launch.states)[team.row * launch.chunks + team.chunk] = state;
}

#endif
