/*
 * Histograms of counts. Teams add their chunk into the row's cells with integer atomics, through
 * shared memory where the bins fit; histogram_finish then moves the cells to the destination.
 */
#include "cuda/kernels/batch.cuh"
#include "cuda/kernels/bin_table.cuh"

namespace histogram
{

/* Where a block keeps the count of a cell. */
DEVICE_INLINE uint32_t cell_rank(uint32_t cell, uint32_t bins)
{
    return cell < bins ? cell + 1 : cell == bins + HISTOGRAM_UNDERFLOW ? 0 : cell;
}

/*
 * The rank of a number among equal bins that have a scale, without the three conversions of
 * binning_cell(), which are slow on a GPU. Adding 2^52 rounds to the number of the nearest edge,
 * and the value lies on one side of that edge.
 */
template <bool IS_PLAIN>
DEVICE_INLINE uint32_t rank_among_equal(const binning &binning, double x)
{
    double rounded = (x - binning.low) * binning.scale + 0x1p52;
    double edge = IS_PLAIN ? (rounded - 0x1p52) * binning.step + binning.low
                           : binning_equal_edge(&binning, rounded - 0x1p52);
    uint32_t rank = min((uint32_t)bits_from_double(rounded) + (x >= edge), binning.bins);
    rank = x < binning.first ? 0 : rank;
    return x > binning.last ? binning.bins + 1 : rank;
}

/* The cell of one of chunk_visit()'s values. `edges` is a copy of the explicit edges. */
DEVICE_INLINE uint32_t value_cell(const launch &launch, uint64_t edges, double x)
{
    const binning &equal = launch.job.histogram.binning;
    if (bits_from_double(equal.scale) != 0) {
        uint32_t rank = rank_among_equal<false>(equal, x);
        uint32_t cell = rank == 0 ? equal.bins + HISTOGRAM_UNDERFLOW : rank - (rank <= equal.bins);
        return x != x ? equal.bins + HISTOGRAM_NAN : cell;
    }
    if (binning_compares_integers(&equal, launch.job.source.dtype)) {
        const binning binning = binning_with_integer_edges(launch, edges);
        return binning_integer_cell(&binning, launch.job.source.dtype, bits_from_double(x));
    }
    const binning binning = binning_with_edges(launch, edges);
    return binning.edges ? binning_cell(&binning, x) : binning_cell(&equal, x);
}

/*
 * Calls consume(batch, values) on this thread's share of its team's chunk. Integers that are to be
 * compared as such keep their bits.
 */
template <typename Consume>
DEVICE_INLINE void chunk_visit(const launch &launch, const team &team, const row_addresses &row,
                               Consume consume)
{
    const job &job = launch.job;
    uint64_t origin = launch.first_place + (uint64_t)team.chunk * launch.tiles * TILE_LENGTH;
    uint32_t length = span_remaining(team.span, origin, launch.tiles * TILE_LENGTH);
#pragma unroll 1
    for (uint32_t done = 0; done < length; done += BATCH_LENGTH * launch.team) {
        batch batch = batch_at(origin, done + team.member, launch.team, length);
        batch_words wide;
        batch_apply_mask(batch, launch, row.mask);
        batch_load(wide, batch, launch, job.source, row.source);
        batch_doubles values;
        batch_to_double(values, wide, job.source.dtype);
        if (job.flags & JOB_SKIP_NAN)
            batch.selected &= ~batch_nans(values);
        const binning &binning = job.histogram.binning;
        if (binning_compares_integers(&binning, job.source.dtype))
            batch_each([&](int i) { values[i] = double_from_bits(wide[i]); });
        else if (binning.integer_ends)
            batch_each([&](int i) { values[i] = binning_confine(&binning, wide[i], values[i]); });
        consume(batch, values);
    }
}

DEVICE_INLINE uint64_t *row_cells(const launch &launch, uint32_t row)
{
    return pointer_to<uint64_t>(launch.cells) +
           row * (launch.job.histogram.binning.bins + HISTOGRAM_EXTRAS);
}

/*
 * A block counts its chunk in shared memory by fill(team, counts), and adds that to the row. The
 * counts are in the order of rank (cuda/kernels/bin_table.cuh), and then comes that of the NaNs.
 */
template <uint32_t MOST_BINS, typename Fill>
DEVICE_INLINE void block_count(const launch &launch, Fill fill)
{
    __shared__ uint32_t counts[MOST_BINS + HISTOGRAM_EXTRAS];
    if (launch.rows == 0)
        return;
    const team team = team_find(launch, 1);
    uint32_t cells = launch.job.histogram.binning.bins + HISTOGRAM_EXTRAS;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < cells; i += BLOCK_THREADS)
        counts[i] = 0;
    __syncthreads();
    fill(team, counts);
    __syncthreads();
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < cells; i += BLOCK_THREADS)
        if (uint32_t count = counts[cell_rank(i, cells - HISTOGRAM_EXTRAS)])
            atomic_add(row_cells(launch, team.row) + i, count);
}

/* Counts the selected values of a share, none of which is a NaN. */
template <typename Value>
DEVICE_INLINE void share_count(const launch &launch, const Value (&values)[TILE_SLOTS],
                               const share &share, uint32_t selected, const bin_table<Value> &table,
                               uint32_t *counts)
{
    const binning &binning = launch.job.histogram.binning;
    auto count = [&](int slot, uint32_t rank) {
        uint32_t address = (uint32_t)__cvta_generic_to_shared(counts) + rank * sizeof *counts;
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p red.shared.add.u32 [%0], 1; }"
                     :
                     : "r"(address), "r"(selected & 1u << slot)
                     : "memory");
    };
    if constexpr (std::is_same_v<Value, double>) {
        if (binning_is_plain(&binning)) {
            slots_each<TILE_SLOTS>(share, [&](int slot) {
                count(slot, rank_among_equal<true>(binning, values[slot]));
            });
            return;
        }
    }
    const uint32_t greatest = table.greatest_rank;
    groups_each<TILE_SLOTS>(share, [&](int first) {
        uint32_t ranks[GROUP_SLOTS];
        if (sizeof(Value) < 8 && launch.estimates_bins) {
#pragma unroll
            for (int i = 0; i < GROUP_SLOTS; i++) {
                float position = ((float)values[first + i] - launch.bins_low) * launch.bins_scale;
                uint32_t near = min(__float2uint_rn(position), binning.bins);
                ranks[i] = table.rank(values[first + i], near, greatest);
            }
        } else {
            table.search(ranks, &values[first], binning.bins, greatest);
        }
#pragma unroll
        for (int i = 0; i < GROUP_SLOTS; i++)
            count(first + i, ranks[i]);
    });
}

/* Rows with one stride, a warp to a tile. */
template <typename Value>
DEVICE_INLINE void tiles_count(const launch &launch, const team &team, uint32_t *counts)
{
    using Compared = std::conditional_t<sizeof(Value) == 8, double, Value>;
    __shared__ union {
        bin_table<Compared> of_values;
        bin_table<Value> of_keys;
    } tables;
    const job &job = launch.job;
    const binning &binning = job.histogram.binning;
    const bool compares_keys =
        std::is_same_v<Value, int64_t> && binning_compares_integers(&binning, job.source.dtype);
    if (compares_keys)
        tables.of_keys.fill(launch);
    else if (sizeof(Value) < 8 || !binning_is_plain(&binning))
        tables.of_values.fill(launch);
    uint64_t first = launch.first_place + (uint64_t)team.chunk * launch.tiles * TILE_LENGTH;
    uint32_t length = span_remaining(team.span, first, launch.tiles * TILE_LENGTH), nans = 0;
    const row_addresses chunk =
        row_addresses_find(launch, {team.span.row, team.span.start + first});
#pragma unroll 1
    for (uint32_t origin = threadIdx.x / WARP_THREADS * TILE_LENGTH; origin < length;
         origin += BLOCK_WARPS * TILE_LENGTH) {
        uint32_t places = min(length - origin, TILE_LENGTH);
        bool packed = sizeof(Value) < 8 && launch.packs && places % GROUP_SLOTS == 0;
        share share = share_find(origin, places, WARP_THREADS, thread_lane(), packed);
        Value values[TILE_SLOTS];
        uint32_t selected = values_load(values, share, launch, chunk);
        if constexpr (std::is_floating_point_v<Value>) {
            uint32_t found = values_find_nans(values, share) & selected;
            nans += __popc(found);
            selected &= ~found;
        }
        if constexpr (std::is_same_v<Value, int64_t>) {
            if (compares_keys) {
                slots_each<TILE_SLOTS>(share, [&](int slot) {
                    values[slot] = integer_key(job.source.dtype, values[slot]);
                });
                share_count(launch, values, share, selected, tables.of_keys, counts);
                continue;
            }
            double doubles[TILE_SLOTS];
            if (binning.integer_ends)
                slots_each<TILE_SLOTS>(share, [&](int slot) {
                    double x = dtype_to_double(job.source.dtype == DTYPE_UINT64 ? DTYPE_UINT64
                                                                                : DTYPE_INT64,
                                               values[slot]);
                    values[slot] = bits_from_double(binning_confine(&binning, values[slot], x));
                });
#pragma unroll
            for (int slot = 0; slot < TILE_SLOTS; slot++)
                doubles[slot] = double_from_bits(values[slot]);
            if (!binning.integer_ends)
                integers_round(doubles, values, share, job.source.dtype);
            share_count(launch, doubles, share, selected, tables.of_values, counts);
        } else {
            share_count(launch, values, share, selected, tables.of_values, counts);
        }
    }
    if (nans && !(job.flags & JOB_SKIP_NAN))
        atomicAdd(&counts[job.histogram.binning.bins + HISTOGRAM_NAN], nans);
}

template <typename Value>
DEVICE_INLINE void typed_histogram(const launch &launch)
{
    block_count<MAX_TYPED_BINS>(launch, [&](const team &team, uint32_t *counts) {
        tiles_count<Value>(launch, team, counts);
    });
}

DEVICE_INLINE void general_count(const launch &launch, const team &team, uint32_t *counts)
{
    __shared__ uint64_t edges[MAX_SHARED_BINS + 1];
    const binning &binning = launch.job.histogram.binning;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; binning.edges && i <= binning.bins; i += BLOCK_THREADS)
        edges[i] = pointer_to<const uint64_t>(launch.edges)[i];
    __syncthreads();
    auto consume = [&](const batch &batch, batch_doubles &values) {
#pragma unroll 1
        for (uint32_t left = batch.selected; left; left >>= 1, batch_advance(values))
            if (left & 1)
                atomicAdd(&counts[cell_rank(value_cell(launch, (uint64_t)edges, values[0]),
                                            binning.bins)],
                          1);
    };
    chunk_visit(launch, team, row_addresses_find(launch, team.span), consume);
}

} // namespace histogram

KERNEL(histogram_int32, 2)
{
    histogram::typed_histogram<int32_t>(launch);
}

KERNEL(histogram_int64, 2)
{
    histogram::typed_histogram<int64_t>(launch);
}

KERNEL(histogram_float32, 2)
{
    histogram::typed_histogram<float>(launch);
}

KERNEL(histogram_float64, 2)
{
    histogram::typed_histogram<double>(launch);
}

/* Rows with several strides, for at most MAX_SHARED_BINS bins. */
KERNEL(histogram_shared, 2)
{
    histogram::block_count<MAX_SHARED_BINS>(launch, [&](const team &team, uint32_t *counts) {
        histogram::general_count(launch, team, counts);
    });
}

/* Straight into the cells: for short rows and segments, or many bins. */
KERNEL(histogram_direct, 2)
{
    if (launch.rows == 0)
        return;
    team team = team_find(launch, 1);
    team_read_segment(team, launch);
    const row_addresses row = row_addresses_find(launch, team.span);
    histogram::chunk_visit(launch, team, row, [&](const batch &batch, batch_doubles &values) {
#pragma unroll 1
        for (uint32_t left = batch.selected; left; left >>= 1, batch_advance(values))
            if (left & 1)
                atomic_add(histogram::row_cells(launch, team.row) +
                               histogram::value_cell(launch, launch.edges, values[0]),
                           1);
    });
}

/*
 * A thread to an edge: copies it to device memory, as the 64-bit type in which elements meet it,
 * and reports a bin that is out of order.
 */
KERNEL(histogram_edges, 4)
{
    const binning &binning = launch.job.histogram.binning;
    uint32_t edge = thread_number();
    if (launch.rows == 0 || edge > binning.bins)
        return;
    uint64_t wide = binning_wide_edge(&binning, edge);
    if (!binning_compares_integers(&binning, launch.job.source.dtype))
        wide = bits_from_double(dtype_to_double(binning.edge_dtype, wide));
    pointer_to<uint64_t>(launch.edges)[edge] = wide;
    if (launch.report && edge < binning.bins && !binning_bin_is_ordered(&binning, edge))
        report_index(&pointer_to<report>(launch.report)->bad, edge);
}

/* A thread to a cell. */
KERNEL(histogram_finish, 1)
{
    const job &job = launch.job;
    uint32_t cells = job.histogram.binning.bins + HISTOGRAM_EXTRAS;
    uint32_t row = thread_number() / cells, cell = thread_number() % cells;
    if (row >= launch.rows)
        return;
    span span = {row_span(launch, row).row, cell};
    uint64_t address = row_address(launch, job.destination, span);
    histogram_finish_count(histogram::row_cells(launch, row)[cell], address,
                           job.flags & JOB_ACCUMULATE);
}
