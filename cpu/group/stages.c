/*
 * Grouped jobs. Each of the passes of compute/group/pass.h is a few stages, whose pieces run side
 * by side. A small job runs them all at once, and has its state in the workspace.
 */
#include "compute/group/totals.h"
#include "cpu/kernels.h"

#define FEW_CELLS 1024
#define LARGE_TABLE_BYTES (128 << 10)

enum stage {
    STAGE_INDEX, /* a piece for each axis */
    STAGE_CLEAR,
    STAGE_ADD,
    STAGE_CARRY,
    STAGE_FINISH,
};

/* The indexes of the axes follow this, and then the table. */
struct group_state {
    struct group_table table;
    struct group_progress progress;
    pthread_mutex_t lock; /* of what pieces add to: `progress.seen` and `checksum` */
    enum stage stage;
    uint64_t place; /* the first that this stage, or the next, is to add */
    uint64_t checksum;
};

static uint64_t index_bytes(const struct job *job, uint32_t axis)
{
    uint64_t bytes = cell_index_bytes(job->group->binnings[axis].bins,
                                      group_coordinates(job, job->group, axis)->dtype);
    return divide_up(bytes, LINE_BYTES) * LINE_BYTES;
}

/* Where the index of this axis starts or, after the last axis, the table. */
static uint64_t state_offset(const struct job *job, uint32_t axis)
{
    return axis ? state_offset(job, axis - 1) + index_bytes(job, axis - 1)
                : sizeof(struct group_state);
}

static uint64_t table_bytes(const struct job *job)
{
    return group_table_bytes(job,
                             GROUP_MAX_SCRATCH_BYTES - state_offset(job, job->group->axis_count));
}

static uint64_t state_bytes(const struct job *job)
{
    return state_offset(job, job->group->axis_count) + table_bytes(job);
}

static bool job_has_stages(const struct cpu_strategy *strategy)
{
    return strategy_work(strategy) > strategy->slice_work;
}

static void group_prepare(struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint32_t needs = job->group->recipe.needs;
    uint64_t adding = (needs & ~(uint32_t)NEED_EXACT ? 24 : 0) + 8 * job->group->axis_count;
    strategy->row_cost = 64;
    /* A piece must be long enough to repay the clearing and joining of a private table. */
    uint64_t times = job->group->row_cells > FEW_CELLS ? 4 : 2;
    strategy->settings.slice_bytes *= times;
    strategy_cut_slices(strategy, strategy_place_bytes(strategy) + adding);
    uint64_t finishing = needs & NEED_SQUARES ? 64 : 8;
    strategy->row_cost += lesser(job->group->cells.count, strategy->slice_work) * finishing;
    if (state_bytes(job) > sizeof((struct workspace *)NULL)->index)
        strategy->row_cost += strategy->slice_work;
}

static uint64_t group_scratch_bytes(const struct cpu_strategy *strategy)
{
    return job_has_stages(strategy) ? state_bytes(strategy->job) : 0;
}

/* How many cells a piece takes. Finishing a variance is quadratic in the limbs. */
static uint64_t piece_cells(const struct cpu_strategy *strategy, const struct group_pass *pass)
{
    uint64_t cost = pass->layout.words + (uint64_t)pass->layout.squares * pass->layout.limbs;
    return greater(strategy->slice_work / cost, 1);
}

/*
 * How many places a piece takes. A large private table needs more to repay it, so long as every
 * thread still has two pieces. They take no longer than the usual ones do with buckets.
 */
static uint64_t piece_places(const struct cpu_strategy *strategy, const struct group_pass *pass)
{
    uint64_t bytes = (uint64_t)pass->cells * pass->layout.words * sizeof(uint64_t);
    uint64_t share = strategy->job->walk.count / strategy->settings.threads / 2;
    uint64_t places =
        lesser(power_floor(greater(share, strategy->piece_length)), 4 * strategy->piece_length);
    return bytes >= LARGE_TABLE_BYTES && own_table_pays(pass, pass->cells, places)
               ? places
               : strategy->piece_length;
}

static uint64_t stage_enter(struct group_state *state, const struct cpu_strategy *strategy,
                            enum stage stage)
{
    const struct group_pass *pass = &state->progress.pass;
    state->stage = stage;
    if (stage == STAGE_ADD)
        return divide_up(lesser(pass->end_place - state->place, EXACT_MAX_ADDITIONS),
                         piece_places(strategy, pass));
    return stage == STAGE_CLEAR && pass->is_survey
               ? 1
               : divide_up(pass->cells, piece_cells(strategy, pass));
}

/* Starts the stage after the one that has ended. Returns its pieces, or 0 after the last. */
static uint64_t stage_advance(struct group_state *state, const struct cpu_strategy *strategy,
                              struct slice_failure *failure)
{
    const struct job *job = strategy->job;
    const struct group_pass *pass = &state->progress.pass;
    if (state->stage == STAGE_FINISH && !group_progress_advances(&state->progress, job)) {
        if (job->group->totals.dtype)
            element_write(job->group->totals.address + offsetof(struct totals_header, checksum),
                          sizeof state->checksum, state->checksum);
        return 0;
    }
    if (state->stage == STAGE_INDEX || state->stage == STAGE_FINISH)
        return stage_enter(state, strategy, STAGE_CLEAR);
    if (state->stage == STAGE_CLEAR)
        state->place = pass->first_place;
    else if (state->stage == STAGE_ADD)
        state->place += EXACT_MAX_ADDITIONS;
    if (state->place < pass->end_place)
        return stage_enter(state, strategy, state->stage == STAGE_ADD ? STAGE_CARRY : STAGE_ADD);
    if (group_progress_repeats(&state->progress, job))
        return stage_enter(state, strategy, STAGE_CLEAR);
    uint64_t needed = group_totals_shortfall(pass, job->group);
    if (needed) {
        failure_note(failure, OUTCOME_NO_ROOM, needed);
        return 0;
    }
    state->checksum = pass->first_cell ? state->checksum : 0;
    return stage_enter(state, strategy, STAGE_FINISH);
}

static void index_make(struct group_state *state, struct slice_context *context, uint32_t axis)
{
    const struct job *job = context->strategy->job;
    const struct binning *binning = &job->group->binnings[axis];
    for (uint32_t bin = 0; binning->edges && bin < binning->bins; bin++) {
        if (!binning_bin_is_ordered(binning, bin)) {
            failure_merge(&context->failure,
                          (struct slice_failure){OUTCOME_BAD_EDGES, bad_edges_index(axis, bin)});
            return;
        }
    }
    state->table.indexes[axis] = (void *)((char *)state + state_offset(job, axis));
    context->strategy->kernels->histogram->index_fill(
        binning, group_coordinates(job, job->group, axis)->dtype, job->walk.count,
        state->table.indexes[axis]);
}

/* Checks the segments that start in these cells of the pass. */
static void segments_check(struct group_pass *pass, struct slice_context *context, uint64_t first,
                           uint64_t end)
{
    const struct job *job = context->strategy->job;
    const struct operand *offsets = &job->group->offsets;
    uint64_t origin = pass->first_cell, cells = job->group->row_cells;
    for (uint64_t row = divide_up(origin + first, cells); row * cells < origin + end; row++)
        if (!segment_is_valid(segment_offset(offsets, row), segment_offset(offsets, row + 1),
                              job->walk.count))
            failure_note(&context->failure, OUTCOME_BAD_SEGMENT, row);
    if (first == 0)
        group_pass_set_places(pass, job, segment_offset(offsets, pass->first_row),
                              segment_offset(offsets, pass->first_row + pass->rows));
}

static void cells_finish(struct group_state *state, struct slice_context *context, uint64_t first,
                         uint64_t end)
{
    const struct job *job = context->strategy->job;
    const struct group_pass *pass = &state->progress.pass;
    uint64_t *cell = state->table.words + first * pass->layout.words, checksum = 0;
    for (uint64_t index = pass->first_cell + first; index < pass->first_cell + end;
         index++, cell += pass->layout.words) {
        if (state->stage == STAGE_CARRY)
            cell_carry(&pass->layout, cell);
        else if (job->group->totals.dtype)
            checksum += totals_write_cell(job->group, &pass->layout, cell, (uint32_t)index,
                                          job->walk.count);
        else if (!cell_finish(job->group, &pass->layout, cell, index, job->flags & JOB_ACCUMULATE))
            failure_note(&context->failure, OUTCOME_REFUSED_ROW, index);
    }
    pthread_mutex_lock(&state->lock);
    state->checksum += checksum;
    pthread_mutex_unlock(&state->lock);
}

static void places_add(struct group_state *state, struct slice_context *context, uint64_t piece)
{
    const struct group_pass *pass = &state->progress.pass;
    struct region places = {
        .rows = 1, .first = state->place, .length = pass->end_place - state->place};
    places = region_part(&places, piece, piece_places(context->strategy, pass));
    struct exponent_range seen =
        context->strategy->kernels->group(context, pass, &state->table, &places);
    pthread_mutex_lock(&state->lock);
    state->progress.seen = exponent_range_merge(state->progress.seen, seen);
    pthread_mutex_unlock(&state->lock);
}

static void piece_run(struct group_state *state, struct slice_context *context, uint64_t piece)
{
    struct group_pass *pass = &state->progress.pass;
    uint64_t share = piece_cells(context->strategy, pass), words = pass->layout.words;
    uint64_t first = piece * share, end = lesser(first + share, pass->cells);
    if (state->stage == STAGE_INDEX) {
        index_make(state, context, (uint32_t)piece);
    } else if (state->stage == STAGE_ADD) {
        places_add(state, context, piece);
    } else if (state->stage == STAGE_CLEAR) {
        if (!pass->is_survey)
            memset(state->table.words + first * words, 0, (end - first) * words * sizeof words);
        if (context->strategy->job->group->offsets.dtype)
            segments_check(pass, context, first, end);
    } else {
        cells_finish(state, context, first, end);
    }
}

/* The job's first slice. */
static void group_start(struct slice_context *context, struct row_range *rows)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    bool has_stages = job_has_stages(strategy);
    struct group_state *state =
        has_stages ? (void *)job->scratch : (void *)context->workspace->index;
    rows->first = rows->end;
    state->table.words = (void *)((char *)state + state_offset(job, job->group->axis_count));
    pthread_mutex_init(&state->lock, NULL);
    for (size_t i = 0; i < GROUP_LOCKS; i++)
        pthread_mutex_init(&state->table.locks[i].mutex, NULL);
    group_progress_start(&state->progress, job, table_bytes(job));
    state->stage = STAGE_INDEX;
    state->checksum = 0;
    for (uint64_t pieces = job->group->axis_count;;) {
        for (uint64_t piece = 0; piece < pieces; piece++)
            piece_run(state, context, piece);
        if (has_stages || failure_stops_job(&context->failure))
            return;
        pieces = stage_advance(state, strategy, &context->failure);
        if (pieces == 0)
            return;
    }
}

static void group_run_piece(struct slice_context *context, struct split_region *split,
                            uint64_t piece)
{
    (void)split;
    piece_run((void *)context->strategy->job->scratch, context, piece);
}

static uint64_t group_next_stage(const struct cpu_strategy *strategy, struct slice_failure *failure)
{
    return job_has_stages(strategy)
               ? stage_advance((void *)strategy->job->scratch, strategy, failure)
               : 0;
}

const struct cpu_job_kind cpu_group_kind = {
    .prepare = group_prepare,
    .scratch_bytes = group_scratch_bytes,
    .run_many = group_start,
    .run_piece = group_run_piece,
    .next_stage = group_next_stage,
};
