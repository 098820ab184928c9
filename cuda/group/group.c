/*
 * Grouped jobs. The host takes them through the passes of compute/group/pass.h, and waits wherever
 * the next step depends on the data: on the edges, the segments or the exponents.
 */
#include "base/arithmetic.h"
#include "compute/group/totals.h"
#include "cuda/group/plan.h"
#include "cuda/program/evaluate.h"
#include "cuda/slice.h"

/* A slot's count stays below its flags, and a cell can be carried between two slices. */
#define MAX_GROUP_PLACES (UINT64_C(1) << 28)

enum group_stage {
    GROUP_STAGE_START,
    GROUP_STAGE_SEGMENTS,
    GROUP_STAGE_CLEAR,
    GROUP_STAGE_ADD,
    GROUP_STAGE_LOCATE,
    GROUP_STAGE_FINISH,
};

/* What the job carries from one slice to the next. */
struct group_carry {
    struct group_progress progress;
    bool has_negative_zero;
};

/* Where the edges of this axis lie in the job's scratch or, after the last axis, the table. */
static uint64_t scratch_offset(const struct group_job *group, uint32_t axis)
{
    uint64_t sectors = 1; /* The checksum comes first. */
    for (uint32_t i = 0; i < axis; i++)
        sectors += divide_up((group->binnings[i].bins + 1) * sizeof(double), SECTOR_BYTES);
    return sectors * SECTOR_BYTES;
}

/* A segment has at least four cells, so its offset takes less than a quarter of their room. */
static uint64_t table_bytes(const struct job *job)
{
    uint64_t room = GROUP_MAX_SCRATCH_BYTES - scratch_offset(job->group, job->group->axis_count);
    return group_table_bytes(job, job->group->offsets.dtype ? room / 32 * 24 : room);
}

static uint64_t group_scratch_bytes(const struct strategy *strategy, const struct job *job)
{
    (void)strategy;
    uint64_t table = table_bytes(job), offsets = job->group->offsets.dtype ? table / 4 + 16 : 0;
    return scratch_offset(job->group, job->group->axis_count) + table + offsets;
}

static void strategy_fit(struct strategy *strategy, const struct tuning *tuning,
                         const struct job *job, const struct group_pass *pass)
{
    const struct group_job *group = job->group;
    struct traffic traffic = traffic_of_inputs(job, false);
    for (uint32_t i = 0; i < FURTHER_RESULTS; i++)
        traffic_add(&traffic, &group->further[i], false);
    uint64_t atomics = 1 + (pass->layout.limbs ? 3 : 0) + (pass->layout.squares ? 6 : 0) +
                       (group->recipe.needs & (NEED_MIN | NEED_MAX) ? 4 : 0);
    uint64_t time_as_bytes =
        atomics * (pass->cells > slots_that_fit(&pass->layout, tuning->shared_bytes) ? 64 : 4) +
        float64_time_as_bytes(tuning, UINT64_C(5) * group->axis_count) +
        UINT64_C(2) * log2_ceiling(pass->rows);
    for (uint32_t axis = 0; axis < group->axis_count; axis++)
        time_as_bytes +=
            group->binnings[axis].scale != 0 ? 4 : 2 * log2_ceiling(group->binnings[axis].bins);
    uint64_t places = places_that_fit(tuning, traffic, time_as_bytes, 1, MAX_GROUP_PLACES);
    if (job->program)
        places = lesser(places, program_places_that_fit(tuning, job->program, traffic, false));
    strategy->turn_places = strategy->slice_places = places;
    if (job->program)
        strategy->slice_places = lesser(places, power_floor(PIECE_BYTES / traffic.bytes));
}

static void group_choose(struct strategy *strategy, const struct tuning *tuning,
                         const struct job *job)
{
    struct group_progress progress;
    group_progress_start(&progress, job, table_bytes(job));
    strategy_fit(strategy, tuning, job, &progress.pass);
    strategy->row_places = job->group->cells.count; /* A job with many cells is not a small one. */
}

static void items_launch(struct gpu_slice *slice, enum kernel kernel, struct group_launch *launch,
                         enum group_task task, uint64_t items)
{
    launch->task = task;
    launch->items = (uint32_t)items;
    slice_launch_blocks(slice, kernel, launch, divide_up(items, BLOCK_THREADS), BLOCK_THREADS, 0);
}

/* Stores the program's results for the launch's places, and has the launch read them instead. */
static void results_store(struct gpu_slice *slice, const struct job *job,
                          struct group_launch *launch)
{
    struct job *plain = &launch->launch.job;
    struct operand *further = launch->group.further;
    struct operand *results[PROGRAM_MAX_RESULTS] = {&plain->source, &plain->second, &plain->mask,
                                                    further,        further + 1,    further + 2};
    uint64_t first = launch->launch.first_place, places = launch->launch.places;
    uint64_t address = scratch_address(slice, piece);
    for (size_t i = 0; i < PROGRAM_MAX_RESULTS; i++) {
        uint64_t size = results[i]->dtype ? dtype_size(results[i]->dtype) : 0, stride = size;
        results[i]->address = address - first * size;
        for (uint32_t axis = 0; axis < job->walk.rank; stride *= job->walk.extents[axis++])
            results[i]->strides[axis] = (int64_t)stride;
        address += divide_up(size * places, TILE_LENGTH) * TILE_LENGTH;
    }
    evaluation_store(slice, job, (struct rectangle){0, first, 1, (uint32_t)places},
                     (const struct operand *const *)results);
    plain->walk = (struct shape){job->walk.count, {job->walk.count, 1, 1, 1}, 1};
}

static void dense_arrays_find(struct group_launch *launch)
{
    const struct job *job = &launch->launch.job;
    const struct operand *further = launch->group.further;
    const struct operand *operands[PROGRAM_MAX_RESULTS] = {&job->source, &job->second, &job->mask,
                                                           further,      further + 1,  further + 2};
    for (size_t i = 0; i < PROGRAM_MAX_RESULTS && job->walk.rank == 1; i++) {
        const struct operand *one = operands[i];
        if (one->dtype && one->strides[0] == dtype_size(one->dtype))
            launch->dense[i] =
                (struct dense_array){one->address, (uint32_t)one->strides[0], !one->host};
    }
}

/* Takes the next places of the pass, of which there may be none. */
static void places_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                         struct slice_scope *scope, struct group_launch *launch,
                         enum group_task task)
{
    const struct group_pass *pass = &launch->pass;
    scope->first_place = launch->launch.first_place = gpu_job->place;
    scope->places = launch->launch.places =
        lesser(pass->end_place - gpu_job->place, gpu_job->strategy.slice_places);
    gpu_job->place += scope->places;
    scope->last = gpu_job->place == pass->end_place;
    if (scope->places == 0)
        return;
    if (gpu_job->job->program)
        results_store(slice, gpu_job->job, launch);
    dense_arrays_find(launch);
    uint64_t tiles = divide_up(scope->places, GROUP_TILE_PLACES);
    uint64_t blocks = lesser(tiles, gpu_job->tuning.processors * (task == GROUP_TASK_ADD ? 1 : 4));
    launch->task = task;
    uint32_t shared_bytes =
        task == GROUP_TASK_ADD
            ? block_plan(launch, gpu_job->tuning.shared_bytes, scope->places / blocks)
            : 0;
    slice_launch_blocks(slice, KERNEL_GROUP_ADD, launch, blocks, GROUP_THREADS, shared_bytes);
    if (task == GROUP_TASK_ADD && !scope->last &&
        (gpu_job->place - pass->first_place) % (EXACT_MAX_ADDITIONS / 2) == 0)
        items_launch(slice, KERNEL_GROUP_FINISH, launch, GROUP_TASK_CARRY, pass->cells);
}

static enum group_stage pass_first_stage(const struct group_job *group)
{
    return group->offsets.dtype ? GROUP_STAGE_SEGMENTS : GROUP_STAGE_CLEAR;
}

/* Here `gpu_job->row` is the first cell of the pass that is not finished. */
static void cells_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct slice_scope *scope,
                        struct group_launch *launch)
{
    struct group_carry *carry = gpu_job->carries.memory;
    const struct group_pass *pass = &launch->pass;
    const struct operand *totals = &launch->group.totals;
    uint64_t cost =
        128 * (pass->layout.words + (uint64_t)pass->layout.squares * pass->layout.limbs);
    uint64_t most = lesser(gpu_job->tuning.slice_bytes / cost, gpu_job->tuning.host_bytes / 32);
    if (totals->dtype && pass->first_cell + gpu_job->row == 0)
        slice_fill(slice, launch->checksum, 0, sizeof(uint64_t));
    launch->first_item = (uint32_t)gpu_job->row;
    items_launch(slice, KERNEL_GROUP_FINISH, launch, GROUP_TASK_FINISH,
                 lesser(pass->cells - gpu_job->row, greater(most, TILE_LENGTH)));
    scope->places = launch->items * gpu_job->strategy.turn_places / greater(most, 1);
    gpu_job->row += launch->items;
    if (gpu_job->row < pass->cells)
        return;
    gpu_job->stage = pass_first_stage(&launch->group);
    if (group_progress_advances(&carry->progress, gpu_job->job))
        return;
    gpu_job->pace = PACE_ISSUED;
    uint64_t offset = offsetof(struct totals_header, checksum);
    if (totals->host)
        slice_download(slice, (void *)(totals->host + offset), launch->checksum, sizeof(uint64_t));
    else if (totals->dtype)
        slice_copy(slice, totals->address + offset, launch->checksum, sizeof(uint64_t));
}

static void launch_prepare(struct group_launch *launch, const struct job *job,
                           const struct group_progress *progress)
{
    const struct group_job *group = job->group;
    *launch =
        (struct group_launch){.group = *group, .pass = progress->pass, .checksum = job->scratch};
    launch_init(&launch->launch, job);
    divisors_make(&launch->row_divisor, &(struct shape){.extents = {group->row_length}, .rank = 2});
    for (uint32_t axis = 0; axis < group->axis_count; axis++)
        launch->edges[axis] = job->scratch + scratch_offset(group, axis);
    launch->table = job->scratch + scratch_offset(group, group->axis_count);
    launch->offsets = launch->table + progress->table_bytes;
}

/* Returns whether any of the edges can be out of order. */
static bool edges_issue(struct gpu_slice *slice, struct group_launch *launch)
{
    bool are_explicit = false;
    for (launch->axis = 0; launch->axis < launch->group.axis_count; launch->axis++) {
        const struct binning *binning = &launch->group.binnings[launch->axis];
        items_launch(slice, KERNEL_GROUP_PREPARE, launch, GROUP_TASK_EDGES, binning->bins + 1);
        are_explicit |= binning->edges != 0;
    }
    return are_explicit;
}

static void group_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct slice_scope *scope)
{
    const struct job *job = gpu_job->job;
    if (!gpu_job_reserve(gpu_job, &gpu_job->carries, sizeof(struct group_carry)))
        return;
    struct group_carry *carry = gpu_job->carries.memory;
    const struct group_pass *pass = &carry->progress.pass;
    if (gpu_job->stage == GROUP_STAGE_START)
        group_progress_start(&carry->progress, job, table_bytes(job));
    struct group_launch launch;
    launch_prepare(&launch, job, &carry->progress);
    /* A slice of the last stage has a report only if it can fail, so the next job can follow it. */
    if (gpu_job->stage != GROUP_STAGE_FINISH || !dtype_is_float(launch.group.recipe.dtype) ||
        recipe_refuses_nan_rows(&launch.group.recipe))
        report_request(slice, scope, &launch.launch);
    switch ((enum group_stage)gpu_job->stage) {
    case GROUP_STAGE_START:
        carry->has_negative_zero = false;
        gpu_job->strategy.row_places = 0;
        gpu_job->strategy.bad_data = OUTCOME_BAD_EDGES;
        gpu_job->stage = pass_first_stage(job->group);
        gpu_job->pace = edges_issue(slice, &launch) ? PACE_WAITING : PACE_READY;
        return;
    case GROUP_STAGE_SEGMENTS:
        items_launch(slice, KERNEL_GROUP_PREPARE, &launch, GROUP_TASK_SEGMENTS, pass->rows);
        gpu_job->strategy.bad_data = OUTCOME_BAD_SEGMENT;
        gpu_job->stage = GROUP_STAGE_CLEAR;
        gpu_job->pace = PACE_WAITING;
        scope->first = true;
        return;
    case GROUP_STAGE_CLEAR:
        if (!pass->is_survey)
            slice_fill(slice, launch.table, 0, sizeof(uint64_t) * pass->cells * pass->layout.words);
        strategy_fit(&gpu_job->strategy, &gpu_job->tuning, job, pass);
        carry->has_negative_zero = false;
        gpu_job->place = pass->first_place;
        gpu_job->stage = GROUP_STAGE_ADD;
        /* fall through */
    case GROUP_STAGE_ADD:
        places_issue(gpu_job, slice, scope, &launch,
                     pass->is_survey ? GROUP_TASK_SURVEY : GROUP_TASK_ADD);
        gpu_job->pace = scope->last ? PACE_WAITING : PACE_READY;
        return;
    case GROUP_STAGE_LOCATE:
        places_issue(gpu_job, slice, scope, &launch, GROUP_TASK_LOCATE);
        gpu_job->stage = scope->last ? GROUP_STAGE_FINISH : GROUP_STAGE_LOCATE;
        scope->last = false;
        return;
    case GROUP_STAGE_FINISH:
        cells_issue(gpu_job, slice, scope, &launch);
    }
}

/* Chooses what follows once a pass has added all its places. */
static void pass_conclude(struct gpu_job *gpu_job, struct group_carry *carry)
{
    const struct group_job *group = gpu_job->job->group;
    if (group_progress_repeats(&carry->progress, gpu_job->job)) {
        gpu_job->stage = pass_first_stage(group);
        return;
    }
    uint64_t needed = group_totals_shortfall(&carry->progress.pass, group);
    if (needed)
        gpu_job_stop(gpu_job, OUTCOME_NO_ROOM, needed);
    /* A minimum or a maximum needs its place only to tell which of the two zeros came first. */
    bool locates =
        group->recipe.ops & OPS_POSITIONS ||
        (group->recipe.ops & OPS_EXTREMA && (carry->has_negative_zero || group->totals.dtype));
    gpu_job->stage = locates ? GROUP_STAGE_LOCATE : GROUP_STAGE_FINISH;
    gpu_job->place = carry->progress.pass.first_place;
    gpu_job->row = 0;
}

/* A faulty GPU can report exponents that no value has, and the job must still end. */
static struct exponent_range range_reported(const struct group_report *report)
{
    struct exponent_range all = exponent_range_of(LEAST_EXPONENT, GREATEST_EXPONENT);
    uint32_t both = report->below + report->above;
    bool is_sound =
        report->below <= all.below && report->above <= all.above && (both == 0 || both > all.above);
    return is_sound ? (struct exponent_range){report->below, report->above} : all;
}

/* A slice is `first` if it has checked segments, and `last` if it has added a pass's last places.
 */
static void group_retire(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                         const struct slice_scope *scope)
{
    struct group_carry *carry = gpu_job->carries.memory;
    const struct group_report *report = &mailbox->report.group;
    if (!scope->reports)
        return;
    if (report->bad_key[0]) {
        gpu_job_stop(gpu_job, OUTCOME_BAD_INDEX, scope->first_place + (~report->bad_key[0] >> 32));
        gpu_job->outcome->value = report->bad_key[1] << 32 | (uint32_t)report->bad_key[0];
        return;
    }
    if (scope->first)
        group_pass_set_places(&carry->progress.pass, gpu_job->job, report->start, report->end);
    carry->progress.seen = exponent_range_merge(carry->progress.seen, range_reported(report));
    carry->has_negative_zero |= report->has_negative_zero != 0;
    if (scope->last)
        pass_conclude(gpu_job, carry);
}

const struct gpu_job_kind gpu_group_kind = {.choose = group_choose,
                                            .scratch_bytes = group_scratch_bytes,
                                            .issue = group_issue,
                                            .retire = group_retire};
