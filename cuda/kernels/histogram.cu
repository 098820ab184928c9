/*
 * Histograms. Teams add their chunk into the row's cells with integer atomics, through shared
 * memory where the bins fit; histogram_finish then moves the cells to the destination.
 */
#include "cuda/kernels/batch.cuh"
#include "cuda/kernels/tile.cuh"

namespace histogram
{

/*
 * binning_cell() for equal bins without its three conversions, which are slow on a GPU. Adding
 * 2^52 rounds to the number of the nearest edge, and the value lies on one side of that edge.
 */
DEVICE_INLINE uint32_t cell_among_equal(const binning &binning, double x)
{
    double rounded = (x - binning.low) * binning.scale + 0x1p52;
    double edge = (rounded - 0x1p52) * binning.step + binning.low;
    uint32_t cell = min((uint32_t)bits_from_double(rounded) - (x < edge), binning.bins - 1);
    cell = x < binning.low ? binning.bins + HISTOGRAM_UNDERFLOW : cell;
    cell = x > binning.high ? binning.bins + HISTOGRAM_OVERFLOW : cell;
    return x != x ? binning.bins + HISTOGRAM_NAN : cell;
}

/* Calls consume(batch, values) on this thread's share of its team's chunk. */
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
        consume(batch, values);
    }
}

template <typename Cell>
DEVICE_INLINE Cell *row_cells(const launch &launch, uint32_t row)
{
    return pointer_to<Cell>(launch.cells) +
           row * (launch.job.histogram.binning.bins + HISTOGRAM_EXTRAS);
}

DEVICE_INLINE binning binning_with_edges(const launch &launch, uint64_t edges)
{
    binning binning = launch.job.histogram.binning;
    binning.edges = binning.edges ? edges : 0;
    return binning;
}

/* A block counts its chunk in shared memory by fill(team, counts), and adds that to the row. */
template <typename Fill>
DEVICE_INLINE void block_count(const launch &launch, Fill fill)
{
    __shared__ uint32_t counts[MAX_SHARED_BINS + HISTOGRAM_EXTRAS];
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
        if (counts[i])
            atomic_add(row_cells<uint64_t>(launch, team.row) + i, counts[i]);
}

/* Equal bins of contiguous data, a warp to a tile. Skipped NaNs are counted, then forgotten. */
template <uint32_t DTYPE>
DEVICE_INLINE void vector_count(const launch &launch, const team &team, uint32_t *counts)
{
    using E = element<DTYPE>;
    const binning &binning = launch.job.histogram.binning;
    uint64_t source = row_address(launch, launch.job.source, team.span);
    uint64_t first = launch.first_place + (uint64_t)team.chunk * launch.tiles * TILE_LENGTH;
#pragma unroll 1
    for (uint32_t tile = threadIdx.x / WARP_THREADS; tile < launch.tiles; tile += BLOCK_WARPS) {
        uint64_t origin = first + tile * TILE_LENGTH;
        uint32_t length = span_remaining(team.span, origin, TILE_LENGTH);
        if (length == 0)
            break;
        typename E::value values[LANE_ELEMENTS];
        tile_load<E>(values, source + origin * sizeof(typename E::stored), length, 0);
#pragma unroll
        for (int i = 0; i < LANE_ELEMENTS; i++)
            atomicAdd(&counts[cell_among_equal(binning, (double)values[i])], 1);
        /* The places past the end were read as zeros. Taking them back is cheaper than testing. */
        if (length < TILE_LENGTH && thread_lane() == 0)
            atomicAdd(&counts[cell_among_equal(binning, 0)], length - TILE_LENGTH);
    }
    if (E::is_float && launch.job.flags & JOB_SKIP_NAN) {
        __syncthreads();
        if (threadIdx.x == 0)
            counts[binning.bins + HISTOGRAM_NAN] = 0;
    }
}

template <uint32_t DTYPE>
DEVICE_INLINE void vector_histogram(const launch &launch)
{
    block_count(launch, [&](const team &team, uint32_t *counts) {
        vector_count<DTYPE>(launch, team, counts);
    });
}

DEVICE_INLINE void general_count(const launch &launch, const team &team, uint32_t *counts)
{
    __shared__ double edges[MAX_SHARED_BINS + 1];
    const binning binning = binning_with_edges(launch, (uint64_t)edges);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; binning.edges && i <= binning.bins; i += BLOCK_THREADS)
        edges[i] = pointer_to<const double>(launch.edges)[i];
    __syncthreads();
    auto consume = [&](const batch &batch, batch_doubles &values) {
        if (!binning.edges) {
            batch_each([&](int i) {
                if (batch.has(i))
                    atomicAdd(&counts[cell_among_equal(binning, values[i])], 1);
            });
            return;
        }
#pragma unroll 1
        for (uint32_t left = batch.selected; left; left >>= 1, batch_advance(values))
            if (left & 1)
                atomicAdd(&counts[binning_cell(&binning, values[0])], 1);
    };
    chunk_visit(launch, team, row_addresses_find(launch, team.span), consume);
}

} // namespace histogram

KERNEL(histogram_uint8, 3)
{
    histogram::vector_histogram<DTYPE_UINT8>(launch);
}

KERNEL(histogram_int32, 3)
{
    histogram::vector_histogram<DTYPE_INT32>(launch);
}

KERNEL(histogram_float32, 3)
{
    histogram::vector_histogram<DTYPE_FLOAT32>(launch);
}

KERNEL(histogram_float64, 2)
{
    histogram::vector_histogram<DTYPE_FLOAT64>(launch);
}

/* Any type, strides, mask and edges, for at most MAX_SHARED_BINS bins. */
KERNEL(histogram_shared, 2)
{
    histogram::block_count(launch, [&](const team &team, uint32_t *counts) {
        histogram::general_count(launch, team, counts);
    });
}

/* Straight into the cells: for short rows and segments, many bins, or weights. */
KERNEL(histogram_direct, 2)
{
    if (launch.rows == 0)
        return;
    team team = team_find(launch, 1);
    team_read_segment(team, launch);
    const row_addresses row = row_addresses_find(launch, team.span);
    const binning binning = histogram::binning_with_edges(launch, launch.edges);
    const bool weighted = launch.job.second.dtype;
    histogram::chunk_visit(launch, team, row, [&](batch batch, batch_doubles &values) {
        batch_doubles weights = {};
        if (weighted)
            batch_load_second(weights, batch, launch, row.second);
#pragma unroll 1
        for (; batch.selected;
             batch.selected >>= 1, batch_advance(values), batch_advance(weights)) {
            if (!batch.has(0))
                continue;
            uint32_t cell = binning.edges ? binning_cell(&binning, values[0])
                                          : histogram::cell_among_equal(binning, values[0]);
            if (weighted)
                exact_add_atomic(histogram::row_cells<exact>(launch, team.row) + cell, weights[0]);
            else
                atomic_add(histogram::row_cells<uint64_t>(launch, team.row) + cell, 1);
        }
    });
}

/* A thread to an edge: copies it to device memory, and reports a bin that is out of order. */
KERNEL(histogram_edges, 4)
{
    const binning &binning = launch.job.histogram.binning;
    uint32_t edge = thread_number();
    if (launch.rows == 0 || edge > binning.bins)
        return;
    pointer_to<double>(launch.edges)[edge] = binning_explicit_edge(&binning, edge);
    if (launch.report && edge < binning.bins && !binning_bin_is_ordered(&binning, edge))
        report_index(&pointer_to<report>(launch.report)->bad, edge);
}

/* A thread to a cell. Without `finish`, it makes room in sums of weights for another slice. */
KERNEL(histogram_finish, 1)
{
    const job &job = launch.job;
    uint32_t cells = job.histogram.binning.bins + HISTOGRAM_EXTRAS;
    uint32_t row = thread_number() / cells, cell = thread_number() % cells;
    if (row >= launch.rows)
        return;
    span span = {row_span(launch, row).row, cell};
    uint64_t address = row_address(launch, job.destination, span);
    bool accumulate = job.flags & JOB_ACCUMULATE;
    if (!job.second.dtype)
        histogram_finish_count(histogram::row_cells<uint64_t>(launch, row)[cell], address,
                               accumulate);
    else if (launch.finish)
        histogram_finish_weight(histogram::row_cells<exact>(launch, row) + cell, address,
                                accumulate);
    else
        exact_carry(histogram::row_cells<exact>(launch, row) + cell);
}
