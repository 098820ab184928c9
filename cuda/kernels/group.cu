/*
 * Grouped jobs. A block adds its places to slots in shared memory (cuda/group/launch.h), and then
 * adds those to the table. All of it is integer atomics, so their order changes no bit.
 */
#include "compute/group/totals.h"
#include "cuda/kernels/bin_table.cuh"
#include "cuda/kernels/group/findings.cuh"
#include "cuda/kernels/group/slots.cuh"

#define GROUP_KERNEL(name, threads)                                                                \
    extern "C" __global__ void __launch_bounds__(threads, 1)                                       \
        name(const __grid_constant__ struct group_launch launch)

namespace groups
{

/* A float comes here too. */
DEVICE_INLINE uint64_t value_widen(double value)
{
    return bits_from_double(value);
}

DEVICE_INLINE uint64_t value_widen(uint64_t wide)
{
    return wide;
}

/* Calls consume(values), in the narrowest type that holds them. Weights are never integers. */
template <typename Consume>
DEVICE_INLINE void values_visit(const run_batch &batch, const group_launch &launch, Consume consume)
{
    const operand &second = launch.launch.job.second;
    auto visit = [&](auto zero) {
        decltype(zero) values[BATCH_LENGTH];
        elements_load(values, batch, launch, second, launch.dense[RESULT_SECOND]);
        consume(values);
    };
    if (!dtype_is_float(launch.group.recipe.dtype))
        visit(uint64_t{});
    else if (dtype_fits_float32(second.dtype) && window_suits_floats(launch.pass.layout))
        visit(float{});
    else
        visit(double{});
}

/* Flags the selected values, none of which is finite. Returns those that are skipped. */
template <typename Totals, typename Value>
DEVICE_INLINE uint32_t specials_add(const Totals &totals, const batch_cells &targets,
                                    const Value (&values)[BATCH_LENGTH], uint32_t selected)
{
    const recipe &recipe = totals.launch.group.recipe;
    uint32_t skipped = 0;
    selected_each(selected, [&](int i) {
        const uint64_t flags = summand_make(DTYPE_FLOAT64, value_widen(values[i])).flags;
        const bool is_skipped = flags == CELL_NAN && recipe.options & RECIPE_SKIP_NAN;
        if (!is_skipped || recipe_refuses_nan_rows(&recipe))
            totals.flag(targets[i], flags);
        skipped |= is_skipped << i;
    });
    return skipped;
}

template <typename Totals, typename Value>
DEVICE_INLINE void extrema_add(const Totals &totals, const batch_cells &targets,
                               const Value (&values)[BATCH_LENGTH], uint32_t selected,
                               findings &findings)
{
    const cell_layout &layout = totals.launch.pass.layout;
    const uint32_t dtype = std::is_floating_point_v<Value>                       ? DTYPE_FLOAT64
                           : dtype_is_unsigned(totals.launch.group.recipe.dtype) ? DTYPE_UINT64
                                                                                 : DTYPE_INT64;
    selected_each(selected, [&](int i) {
        const uint64_t wide = value_widen(values[i]);
        findings.has_negative_zero |= wide == SIGN_BIT;
        if (layout.minimum)
            totals.raise(targets[i], false, ~extremum_from_wide(dtype, wide, 0, false).rank);
        if (layout.maximum)
            totals.raise(targets[i], true, ~extremum_from_wide(dtype, wide, 0, true).rank);
    });
}

/* cell_add() by atomics, for the selected values. `totals` is the slots or the table. */
template <typename Totals, typename Value>
DEVICE_INLINE void values_add(const Totals &totals, const batch_cells &targets,
                              const Value (&values)[BATCH_LENGTH], uint32_t selected,
                              uint32_t finite, findings &findings)
{
    const cell_layout &layout = totals.launch.pass.layout;
    if (std::is_floating_point_v<Value> && selected & ~finite)
        selected &= ~specials_add(totals, targets, values, selected & ~finite);
    selected_each(selected, [&](int i) { totals.count(targets[i]); });
    if (layout.minimum | layout.maximum)
        extrema_add(totals, targets, values, selected, findings);
    if (!layout.limbs || !findings.fit(layout))
        return;
    selected_each(selected & finite, [&](int i) {
        const auto term = term_make(totals.launch, values[i]);
        totals.add(targets[i], term);
        if (layout.squares)
            totals.add_square(targets[i], term);
    });
}

/* Adds each place to its cell's slot or, if it has none, to the cell itself. */
DEVICE_INLINE void batch_add(const run_batch &batch, const batch_cells &cells, const slots &slots,
                             findings &findings)
{
    const group_launch &launch = slots.launch;
    const table table = {launch};
    batch_cells found;
    const uint32_t refused = slots.find(found, cells, batch.selected);
    if (!launch.launch.job.second.dtype) {
        selected_each(batch.selected & ~refused, [&](int i) { slots.count(found[i]); });
        if (refused)
            selected_each(refused, [&](int i) { table.count(cells[i]); });
        return;
    }
    values_visit(batch, launch, [&](const auto &values) {
        const uint32_t finite = findings.note(values, batch.selected);
        values_add(slots, found, values, batch.selected & ~refused, finite, findings);
        if (refused)
            values_add(table, cells, values, refused, finite, findings);
    });
}

/* Offers the place of each value that equals an extremum of its cell. */
DEVICE_INLINE void batch_locate(const run_batch &batch, const batch_cells &cells,
                                const group_launch &launch)
{
    const recipe &recipe = launch.group.recipe;
    batch_words wide;
    elements_load(wide, batch, launch, launch.launch.job.second, launch.dense[RESULT_SECOND]);
    selected_each(batch.selected, [&](int i) {
        if (recipe_skips_nans(&recipe) && bits_are_nan(wide[i]))
            return;
#pragma unroll
        for (int maximum = 0; maximum < 2; maximum++) {
            uint32_t first = maximum ? launch.pass.layout.maximum : launch.pass.layout.minimum;
            extremum candidate =
                extremum_from_wide(recipe.dtype, wide[i], batch.first + i * batch.step, maximum);
            uint64_t *words = table{launch}.at(cells[i], first);
            if (first && __ldg(words) == ~candidate.rank)
                word_raise(words + 1, ~candidate.place);
        }
    });
}

} // namespace groups

GROUP_KERNEL(group_add, GROUP_THREADS)
{
    __shared__ uint32_t best;
    if (launch.task == GROUP_TASK_NONE)
        return;
    groups::slots slots(launch);
    slots.clear();
    groups::edges_share(launch);
    if (threadIdx.x == 0)
        best = 0;
    __syncthreads();
    groups::findings findings;
    const uint32_t step = gridDim.x * GROUP_TILE_PLACES;
#pragma unroll 1
    for (uint32_t origin = blockIdx.x * GROUP_TILE_PLACES; origin < (uint32_t)launch.launch.places;
         origin += step) {
        groups::run_prefetch(launch, origin + step);
        groups::run_batch batch = groups::run_batch_at(launch, origin);
        if (launch.task == GROUP_TASK_SURVEY) {
            groups::values_visit(
                batch, launch, [&](const auto &values) { findings.note(values, batch.selected); });
            continue;
        }
        groups::batch_cells cells;
        groups::cells_find(cells, batch, launch);
        if (launch.task == GROUP_TASK_LOCATE) {
            groups::batch_locate(batch, cells, launch);
            continue;
        }
        if (slots.commonest == UINT32_MAX)
            slots.choose_commonest(best, cells[0], batch.has(0));
        groups::batch_add(batch, cells, slots, findings);
    }
    findings.send(launch.launch);
    __syncthreads();
    if (launch.task == GROUP_TASK_ADD)
        slots.flush();
}

GROUP_KERNEL(group_prepare, BLOCK_THREADS)
{
    const uint32_t item = thread_number();
    report *report = pointer_to<struct report>(launch.launch.report);
    if (item >= launch.items)
        return;
    if (launch.task == GROUP_TASK_SEGMENTS) {
        uint64_t row = launch.pass.first_row + item;
        uint64_t start = segment_offset(&launch.group.offsets, row);
        uint64_t end = segment_offset(&launch.group.offsets, row + 1);
        pointer_to<uint64_t>(launch.offsets)[item] = start;
        if (!segment_is_valid(start, end, launch.launch.job.walk.count))
            report_index(&report->bad, row);
        if (item == 0)
            report->group.start = start;
        if (item + 1 == launch.items)
            report->group.end = end;
        return;
    }
    const binning &binning = launch.group.binnings[launch.axis];
    const uint32_t dtype = group_coordinates(&launch.launch.job, &launch.group, launch.axis)->dtype;
    double edge = binning_edge(&binning, item);
    pointer_to<uint64_t>(launch.edges[launch.axis])[item] =
        binning_compares_integers(&binning, dtype)
            ? binning_wide_edge(&binning, item)
            : bits_from_double(item < binning.bins ? edge : double_after(edge));
    if (binning.edges && item < binning.bins && !binning_bin_is_ordered(&binning, item))
        report_index(&report->bad, bad_edges_index(launch.axis, item));
}

GROUP_KERNEL(group_finish, BLOCK_THREADS)
{
    const job &job = launch.launch.job;
    const cell_layout &layout = launch.pass.layout;
    const uint32_t item = launch.first_item + thread_number();
    const uint64_t index = launch.pass.first_cell + item;
    uint64_t checksum = 0;
    if (thread_number() < launch.items) {
        uint64_t *cell = groups::table{launch}.at(item);
        if (launch.task == GROUP_TASK_CARRY)
            cell_carry(&layout, cell);
        else if (launch.group.totals.dtype)
            checksum =
                totals_write_cell(&launch.group, &layout, cell, (uint32_t)index, job.walk.count);
        else if (!cell_finish(&launch.group, &layout, cell, index, job.flags & JOB_ACCUMULATE))
            report_index(&pointer_to<report>(launch.launch.report)->refused, index);
    }
    if (!launch.group.totals.dtype)
        return;
    checksum = team_fold(checksum, WARP_THREADS, 1);
    if (thread_lane() == 0)
        groups::word_add(pointer_to<uint64_t>(launch.checksum), checksum);
}
