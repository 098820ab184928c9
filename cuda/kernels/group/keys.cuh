/*
 * Finds the cells of a batch of places in a grouped job. Each axis has a table of its edges in
 * device memory, which is that of bin_table.cuh in float64. Where elements meet the edges as
 * integers, it has the widened edges instead. A block copies small tables to its shared memory.
 */
#ifndef CUDA_KERNELS_GROUP_KEYS_CUH
#define CUDA_KERNELS_GROUP_KEYS_CUH

#include "cuda/kernels/binary_search.cuh"
#include "cuda/kernels/group/loads.cuh"

namespace groups
{

using batch_cells = uint32_t[BATCH_LENGTH];

/* The edges come first in it, and then the slots. */
template <typename T>
DEVICE_INLINE T *block_memory_at(uint32_t offset)
{
    extern __shared__ uint64_t block_memory[];
    return reinterpret_cast<T *>(reinterpret_cast<char *>(block_memory) + offset);
}

template <typename Value>
DEVICE_INLINE shared_entries<Value> edges_of(const axis_plan &plan)
{
    return {block_memory_at<char>(0), plan.offset};
}

/* Every thread of the block calls this, and then waits for the others. */
DEVICE_INLINE void edges_share(const group_launch &launch)
{
#pragma unroll 1
    for (uint32_t axis = 0; axis < launch.group.axis_count; axis++) {
        const axis_plan &plan = launch.axes[axis];
        const uint32_t count = plan.entry_size ? launch.group.binnings[axis].bins + 1 : 0;
#pragma unroll 1
        for (uint32_t i = threadIdx.x; i < count; i += GROUP_THREADS) {
            const double entry = pointer_to<const double>(launch.edges[axis])[i];
            if (plan.entry_size == sizeof(float))
                block_memory_at<float>(plan.offset)[i] = __double2float_ru(entry);
            else
                block_memory_at<double>(plan.offset)[i] = entry;
        }
    }
}

DEVICE_INLINE uint32_t nearest_whole(float x)
{
    return __float2uint_rn(x);
}

DEVICE_INLINE uint32_t nearest_whole(double x)
{
    return __double2uint_rn(x);
}

/* Unless `scale` is 0, the edge nearest a value is about number (value - low) * scale. */
template <typename Value, typename Entries>
DEVICE_INLINE void floats_bin(batch_cells &cells, const Value (&values)[BATCH_LENGTH],
                              Entries entries, uint32_t bins, Value low, Value scale)
{
    batch_cells ranks;
    if (scale != 0)
        batch_each([&](int i) {
            const uint32_t near = min(nearest_whole((values[i] - low) * scale), bins);
            ranks[i] =
                near + (values[i] >= entries(entries.start + near * (uint32_t)sizeof(Value)));
        });
    else
        entries_search(ranks, values, entries, bins + 1);
    batch_each([&](int i) {
        cells[i] =
            values[i] != values[i] ? bins + HISTOGRAM_NAN : axis_cell_of_rank(ranks[i], bins);
    });
}

DEVICE_INLINE void integers_bin(batch_cells &cells, batch_words &wide, binning binning,
                                uint32_t dtype, uint64_t edges)
{
    binning.edges = edges;
    binning.edge_dtype = binning.edge_dtype == DTYPE_UINT64 ? DTYPE_UINT64 : DTYPE_INT64;
    /* The batch goes round once, since indexing it would need local memory. */
#pragma unroll 1
    for (int left = BATCH_LENGTH; left > 0; left--) {
        uint32_t cell = binning_integer_cell(&binning, dtype, wide[0]);
#pragma unroll
        for (int i = 1; i < BATCH_LENGTH; i++)
            wide[i - 1] = wide[i], cells[i - 1] = cells[i];
        cells[BATCH_LENGTH - 1] = cell;
    }
}

/* Gives the cells on one axis. */
DEVICE_INLINE void axis_bin(batch_cells &cells, const run_batch &batch, const group_launch &launch,
                            uint32_t axis)
{
    const binning &binning = launch.group.binnings[axis];
    const axis_plan &plan = launch.axes[axis];
    const operand &coordinates = *group_coordinates(&launch.launch.job, &launch.group, axis);
    const dense_array &array = launch.dense[axis == 0 ? RESULT_SOURCE : RESULT_END + axis - 1];
    if (plan.entry_size == sizeof(float)) {
        float values[BATCH_LENGTH];
        elements_load(values, batch, launch, coordinates, array);
        floats_bin(cells, values, edges_of<float>(plan), binning.bins, plan.low, plan.scale);
        return;
    }
    batch_words wide;
    elements_load(wide, batch, launch, coordinates, array);
    if (binning_compares_integers(&binning, coordinates.dtype)) {
        integers_bin(cells, wide, binning, coordinates.dtype, launch.edges[axis]);
        return;
    }
    batch_doubles values;
    batch_to_double(values, wide, coordinates.dtype);
    if (binning.integer_ends)
        batch_each([&](int i) { values[i] = binning_confine(&binning, wide[i], values[i]); });
    if (plan.entry_size)
        floats_bin(cells, values, edges_of<double>(plan), binning.bins, binning.low, binning.scale);
    else
        floats_bin(cells, values, device_entries<double>{launch.edges[axis]}, binning.bins,
                   binning.low, binning.scale);
}

/* Each word of the report has the place and half of the key, so the two agree. */
DEVICE_INLINE void key_report(const launch &launch, uint64_t place, uint64_t key)
{
    auto *words = pointer_to<unsigned long long>(launch.report + offsetof(report, group.bad_key));
    uint64_t rank = ~(place - launch.first_place) << 32;
    atomicMax(words, rank | (uint32_t)key);
    atomicMax(words + 1, rank | key >> 32);
}

DEVICE_INLINE void keys_load(batch_cells &cells, run_batch &batch, const group_launch &launch)
{
    batch_words keys;
    elements_load(keys, batch, launch, launch.launch.job.source, launch.dense[RESULT_SOURCE]);
    uint32_t greatest = 0, high = 0, bad = 0;
    batch_each([&](int i) {
        cells[i] = (uint32_t)keys[i];
        greatest = max(greatest, cells[i]);
        high |= __double2hiint(double_from_bits(keys[i]));
    });
    if (high == 0 && greatest < launch.group.row_cells)
        return;
    batch_each([&](int i) { bad |= keys[i] >= launch.group.row_cells ? 1u << i : 0; });
    bad &= batch.selected;
    batch.selected &= ~bad;
    if (bad) {
        uint64_t key = 0;
        uint32_t first = __ffs(bad) - 1;
        batch_each([&](int i) { key = (bad & (0 - bad)) >> i & 1 ? keys[i] : key; });
        key_report(launch.launch, batch.first + first * batch.step, key);
    }
}

/*
 * Gives cells that count from the pass's first. It drops the places whose cells the pass lacks, and
 * those with a NaN that is to be skipped.
 */
DEVICE_INLINE void cells_find(batch_cells &cells, run_batch &batch, const group_launch &launch)
{
    const group_job &group = launch.group;
    batch_each([&](int i) { cells[i] = 0; });
    if (group.axis_count == 0)
        keys_load(cells, batch, launch);
#pragma unroll 1
    for (uint32_t axis = 0; axis < group.axis_count; axis++) {
        batch_cells own = {};
        axis_bin(own, batch, launch, axis);
        const uint32_t bins = group.binnings[axis].bins;
        if (launch.launch.job.flags & JOB_SKIP_NAN)
            batch_each([&](int i) { batch.selected &= ~((own[i] == bins + HISTOGRAM_NAN) << i); });
        batch_each([&](int i) { cells[i] = cells[i] * (bins + HISTOGRAM_EXTRAS) + own[i]; });
    }
    if (launch.pass.cells == group.cells.count && launch.pass.rows == 1)
        return;
    if (launch.pass.rows > 1) {
        batch_words places;
        batch_cells rows;
        batch_each([&](int i) { places[i] = batch.first + i * batch.step; });
        if (group.offsets.dtype)
            entries_search(rows, places,
                           device_entries<uint64_t>{launch.offsets + sizeof(uint64_t)},
                           launch.pass.rows - 1);
        else
            batch_each([&](int i) {
                rows[i] =
                    (uint32_t)(index_divide(places[i], launch.row_divisor) - launch.pass.first_row);
            });
        batch_each([&](int i) { cells[i] += rows[i] * group.row_cells; });
    }
    batch_each([&](int i) {
        cells[i] -= launch.pass.skipped;
        batch.selected &= cells[i] < launch.pass.cells ? ~0u : ~(1u << i);
    });
}

} // namespace groups

#endif
