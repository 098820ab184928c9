/*
 * Takes and compresses, as cuda/gather/launch.h lays them out. A block first lists in shared memory
 * where its rows start. Its threads then move neighbouring words of the destination.
 */
#include "cuda/gather/launch.h"
#include "cuda/kernels/batch.cuh"

static_assert(GATHER_BLOCK_WORDS == 64 * WARP_THREADS, "each lane holds a word of a run's bits");

/* The places that one block takes. */
struct run {
    uint32_t number, offset, length;
};

/* Where rows start, or their positions. A bad index leaves 0. */
struct row_list {
    uint64_t starts[GATHER_BLOCK_WORDS];
    uint64_t first_row; /* in the destination */
};

DEVICE_INLINE run run_find(const launch &launch, uint32_t number)
{
    uint32_t offset = number * launch.tiles;
    return {number, offset, min(launch.tiles, (uint32_t)launch.places - offset)};
}

DEVICE_INLINE batch run_batch(const launch &launch, const run &run)
{
    return batch_at(launch.first_place + run.offset, threadIdx.x, BLOCK_THREADS, run.length);
}

DEVICE_INLINE uint32_t warp_sum_up_to_lane(uint32_t value)
{
#pragma unroll
    for (uint32_t distance = 1; distance < WARP_THREADS; distance *= 2) {
        uint32_t lower = __shfl_up_sync(ALL_LANES, value, distance);
        value += thread_lane() >= distance ? lower : 0;
    }
    return value;
}

KERNEL(gather_count, 4)
{
    __shared__ uint32_t warp_counts[BLOCK_WARPS];
    const job &job = launch.job;
    if (!launch.cells)
        return;
    mask_tally *tally = pointer_to<struct mask_tally>(launch.cells);
    batch batch = run_batch(launch, run_find(launch, blockIdx.x));
    batch_words bytes;
    batch_offsets(bytes, batch, launch, job.source.address, job.source.strides);
    batch_read<uint8_t>(bytes, batch);
    uint32_t warp = threadIdx.x / WARP_THREADS, count = 0, kept = 0;
    batch_each([&](int i) {
        uint32_t bits = __ballot_sync(ALL_LANES, (uint32_t)bytes[i] != 0);
        count += __popc(bits);
        kept = thread_lane() == i ? bits : kept;
    });
    if (thread_lane() < BATCH_LENGTH)
        reinterpret_cast<uint32_t *>(tally->bits[blockIdx.x])[thread_lane() * BLOCK_WARPS + warp] =
            kept;
    if (thread_lane() == 0)
        warp_counts[warp] = count;
    __syncthreads();
    if (threadIdx.x != 0)
        return;
#pragma unroll
    for (uint32_t i = 1; i < BLOCK_WARPS; i++)
        count += warp_counts[i];
    tally->counts[blockIdx.x] = count;
    atomicAdd(&tally->bundle_counts[blockIdx.x / BUNDLE_RUNS], count);
    if (blockIdx.x == 0 && launch.first_place > 0)
        tally->earlier = *pointer_to<const uint64_t>(job.scratch);
}

/* Returns how many rows it has listed. */
DEVICE_INLINE uint32_t indices_list(row_list &list, const launch &launch, const run &run)
{
    const job &job = launch.job;
    batch batch = run_batch(launch, run);
    batch_words indices;
    batch_load(indices, batch, launch, job.source, job.source.address);
    uint64_t length = job.gather.leading.count, bad_index = 0;
    uint32_t bad_place = UINT32_MAX;
#pragma unroll
    for (int i = BATCH_LENGTH - 1; i >= 0; i--) {
        uint32_t slot = i * BLOCK_THREADS + threadIdx.x;
        uint64_t row = index_resolve(job.source.dtype, indices[i], length);
        list.starts[slot] =
            row < length ? job.gather.array.address + row * job.gather.array.strides[0] : 0;
        if (row >= length && batch.has(i)) {
            bad_place = run.offset + slot;
            bad_index = indices[i];
        }
    }
    if (bad_place != UINT32_MAX) {
        uint64_t *halves = pointer_to<report>(launch.report)->gather;
        report_index(halves, (uint64_t)bad_place << 32 | (uint32_t)~bad_index);
        report_index(halves + 1, (uint64_t)bad_place << 32 | ~bad_index >> 32);
    }
    if (threadIdx.x == 0)
        list.first_row = launch.first_place + run.offset;
    return run.length;
}

/* Finds where the run's rows go. The last block also hands the count on. This takes one warp. */
DEVICE_INLINE void first_row_find(row_list &list, const launch &launch, const run &run,
                                  uint32_t selected)
{
    const job &job = launch.job;
    const mask_tally *tally = pointer_to<const struct mask_tally>(launch.cells);
    uint32_t bundle = run.number / BUNDLE_RUNS, sum = 0;
#pragma unroll
    for (uint32_t i = thread_lane(); i < MAX_TALLIED_RUNS / BUNDLE_RUNS; i += WARP_THREADS)
        sum += i < bundle ? tally->bundle_counts[i] : 0;
#pragma unroll
    for (uint32_t i = 0; i < BUNDLE_RUNS; i += WARP_THREADS) {
        uint32_t other = bundle * BUNDLE_RUNS + i + thread_lane();
        sum += other < run.number ? tally->counts[other] : 0;
    }
    sum = warp_sum_up_to_lane(sum);
    if (thread_lane() != WARP_THREADS - 1)
        return;
    uint64_t first_row = list.first_row = tally->earlier + sum;
    if (blockIdx.x != gridDim.x - 1 || !launch.finish)
        return;
    uint64_t total = first_row + selected;
    if (job.scratch)
        *pointer_to<uint64_t>(job.scratch) = total;
    if (launch.report)
        pointer_to<report>(launch.report)->gather[0] = total;
    if (job.gather.count_address)
        *pointer_to<uint64_t>(job.gather.count_address) = gather_count_of(&job.gather, total);
}

/* Each thread lists the selected ones of eight neighbouring places. */
DEVICE_INLINE uint32_t selected_list(row_list &list, const launch &launch, const run &run)
{
    const operand &array = launch.job.gather.array;
    uint64_t word = pointer_to<const mask_tally>(launch.cells)->bits[run.number][thread_lane()];
    uint32_t through = warp_sum_up_to_lane(__popcll(word));
    uint32_t selected = __shfl_sync(ALL_LANES, through, WARP_THREADS - 1);
    if (threadIdx.x < WARP_THREADS)
        first_row_find(list, launch, run, selected);

    uint32_t lane = threadIdx.x / 8, shift = threadIdx.x % 8 * 8;
    uint64_t rest = __shfl_sync(ALL_LANES, word, lane) >> shift;
    uint32_t slot = __shfl_sync(ALL_LANES, through, lane) - __popcll(rest);
    uint64_t first = launch.first_place + run.offset + threadIdx.x * 8;
#pragma unroll 1
    for (uint32_t bits = (uint32_t)rest & 0xff; bits; bits &= bits - 1) {
        uint64_t start[1], place[1] = {first + power_log2(bits & -bits)};
        start[0] = place[0];
        if (array.dtype)
            offsets_find(start, place, array.address, launch.job.walk, launch.walk_divisors,
                         array.strides);
        list.starts[slot++] = start[0];
    }
    return selected;
}

/* The words that a block moves: `columns` from `first_column` on, of `rows` rows of its list. */
struct patch {
    uint64_t first_column, destination;
    uint32_t rows, columns, reciprocal;

    MEMBER_INLINE uint32_t row_of(uint32_t word) const
    {
        return __umulhi(2 * word, reciprocal);
    }
};

template <typename Word>
DEVICE_INLINE void words_move(const row_list &list, const launch &launch, const patch &patch)
{
    const job &job = launch.job;
    const int64_t *strides = job.gather.array.row_strides;
    constexpr int STEP = sizeof(Word) < 16 ? BATCH_LENGTH : BATCH_LENGTH / 2;
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < patch.rows * patch.columns;
         first += STEP * BLOCK_THREADS) {
        uint64_t columns[STEP], offsets[STEP];
        Word words[STEP] = {};
#pragma unroll
        for (int i = 0; i < STEP; i++) {
            uint32_t word = first + i * BLOCK_THREADS;
            columns[i] = patch.first_column + (word - patch.row_of(word) * patch.columns);
        }
        offsets_find(offsets, columns, 0, job.rows, launch.row_divisors, strides);
#pragma unroll
        for (int i = 0; i < STEP; i++) {
            uint32_t row = patch.row_of(first + i * BLOCK_THREADS);
            uint64_t start = row < patch.rows ? list.starts[row] : 0;
            if (start)
                words[i] = __ldg(pointer_to<const Word>(start + offsets[i]));
        }
        /* A patch is whole rows or lies in one, so its words are adjacent in the destination. */
#pragma unroll
        for (int i = 0; i < STEP; i++)
            if (first + i * BLOCK_THREADS < patch.rows * patch.columns)
                pointer_to<Word>(patch.destination)[first + i * BLOCK_THREADS] = words[i];
    }
}

DEVICE_INLINE void positions_write(const row_list &list, const launch &launch, const patch &patch)
{
    const shape &shape = launch.job.walk;
#pragma unroll 1
    for (uint32_t word = threadIdx.x; word < patch.rows * patch.columns; word += BLOCK_THREADS) {
        uint32_t row = patch.row_of(word), dimension = (row + 1) * patch.columns - 1 - word;
        uint64_t rest = list.starts[row], coordinate = rest;
#pragma unroll
        for (uint32_t i = 0; i + 1 < MAX_RANK; i++) {
            if (i <= dimension && i + 1 < shape.rank) {
                uint64_t outer = index_divide(rest, launch.walk_divisors[i]);
                coordinate = i == dimension ? rest - outer * shape.extents[i] : outer;
                rest = outer;
            }
        }
        pointer_to<uint64_t>(patch.destination)[word] = coordinate;
    }
}

KERNEL(gather_rows, 3)
{
    __shared__ row_list list;
    const job &job = launch.job;
    if (!launch.chunks)
        return;
    run run = run_find(launch, blockIdx.x / launch.chunks);
    uint32_t rows =
        job.kind == JOB_TAKE ? indices_list(list, launch, run) : selected_list(list, launch, run);
    __syncthreads();
    uint64_t first_row = list.first_row;
    if (job.kind == JOB_COMPRESS)
        rows = min((uint64_t)rows, job.gather.capacity - min(job.gather.capacity, first_row));
    uint32_t skipped = blockIdx.x % launch.chunks * launch.team;
    patch patch = {launch.first_row + skipped, 0, rows, min(launch.team, launch.rows - skipped)};
    if (patch.rows * patch.columns == 0)
        return;
    patch.reciprocal = ((1u << 31) + patch.columns - 1) / patch.columns;
    patch.destination = job.destination.address +
                        (first_row * job.rows.count + patch.first_column) * launch.source_size;
    if (!job.gather.array.dtype)
        positions_write(list, launch, patch);
    else if (launch.source_size == 1)
        words_move<uint8_t>(list, launch, patch);
    else if (launch.source_size == 2)
        words_move<uint16_t>(list, launch, patch);
    else if (launch.source_size == 4)
        words_move<uint32_t>(list, launch, patch);
    else if (launch.source_size == 8)
        words_move<uint64_t>(list, launch, patch);
    else
        words_move<ulonglong2>(list, launch, patch);
}
