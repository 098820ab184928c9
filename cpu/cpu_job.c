#include "cpu/cpu_job.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cpu/kernels.h"

static struct open_work *cpu_job_first_open_work(const struct cpu_job *cpu_job)
{
    return list_is_empty(&cpu_job->open_work)
               ? NULL
               : container_of(cpu_job->open_work.next, struct open_work, link);
}

static void cpu_job_push_open_work(struct cpu_job *cpu_job, struct open_work *work_left,
                                   const struct region *region, uint64_t pieces)
{
    *work_left = (struct open_work){.split = {*region, pieces, PTHREAD_MUTEX_INITIALIZER,
                                              .turn_passed = PTHREAD_COND_INITIALIZER}};
    list_init(&work_left->split.subtrees);
    list_append(cpu_job->open_work.next, &work_left->link);
}

static void cpu_job_hand_back(struct cpu_job *cpu_job, const struct region *region, uint64_t pieces)
{
    struct open_work *work_left = malloc(sizeof *work_left);
    if (work_left)
        cpu_job_push_open_work(cpu_job, work_left, region, pieces);
    else
        failure_note(&cpu_job->failure, OUTCOME_NO_MEMORY, 0);
}

/* Open work lives while it is listed or one of its pieces is running. */
static void open_work_release(struct open_work *work_left, const struct cpu_job *cpu_job)
{
    if (work_left->running > 0 || !list_is_empty(&work_left->link) ||
        work_left == &cpu_job->all_rows)
        return;
    split_discard_subtrees(&work_left->split);
    free(work_left);
}

/* Drops the work that can no longer change the outcome. */
static void cpu_job_prune(struct cpu_job *cpu_job)
{
    if (!failure_stops_job(&cpu_job->failure))
        return;
    list_for_each_safe(link, &cpu_job->open_work) {
        struct open_work *work_left = container_of(link, struct open_work, link);
        bool may_fail_earlier = cpu_job->failure.code == OUTCOME_BAD_SEGMENT &&
                                work_left->split.pieces == 0 &&
                                work_left->split.region.row < cpu_job->failure.index;
        if (!may_fail_earlier) {
            list_remove(link);
            open_work_release(work_left, cpu_job);
        }
    }
}

void cpu_job_init(struct cpu_job *cpu_job, struct submission *submission,
                  const struct kernels *kernels, struct cpu_settings settings)
{
    const struct job *job = submission->job;
    cpu_job->submission = submission;
    cpu_job->queued = cpu_job->alone = false;
    cpu_job->running = cpu_job->warnings = 0;
    cpu_job->failure = (struct slice_failure){OUTCOME_DONE, 0};
    cpu_job->busy_ns = 0;
    strategy_init(&cpu_job->strategy, job, kernels, settings);
    cpu_job->is_unchecked = cpu_job->strategy.checks_first;
    list_init(&cpu_job->open_work);
    cpu_job_push_open_work(cpu_job, &cpu_job->all_rows, &(struct region){.rows = job->rows.count},
                           0);
}

/* Nothing is written before the job is checked, and a table in scratch serves one row at once. */
static bool open_work_next_runs_alone(const struct open_work *work_left,
                                      const struct cpu_job *cpu_job)
{
    uint64_t shares = cpu_job->strategy.table_pieces;
    if (cpu_job->is_unchecked)
        return true;
    return shares > 0 &&
           (work_left->claimed < shares || work_left->claimed + shares >= work_left->split.pieces);
}

bool cpu_job_is_ready(const struct cpu_job *cpu_job)
{
    const struct open_work *work_left = cpu_job_first_open_work(cpu_job);
    return work_left && (cpu_job->running == 0 ||
                         !(cpu_job->alone || cpu_job->running == cpu_job->strategy.table_copies ||
                           open_work_next_runs_alone(work_left, cpu_job)));
}

void cpu_job_claim(struct cpu_job *cpu_job, struct slice *slice)
{
    const struct cpu_strategy *strategy = &cpu_job->strategy;
    struct open_work *work_left = cpu_job_first_open_work(cpu_job);
    struct region *region = &work_left->split.region;
    uint64_t work = lesser(strategy_work(strategy), strategy->slice_work);
    *slice = (struct slice){.cpu_job = cpu_job, .checks_job = cpu_job->is_unchecked};
    slice->cost = (uint32_t)greater(work * FAIR_TURN / strategy->slice_work, 1);
    cpu_job->alone = open_work_next_runs_alone(work_left, cpu_job);
    cpu_job->is_unchecked = false;
    cpu_job->submission->has_started = true;
    if (cpu_job->running++ == 0 && strategy->job->flags & JOB_TIMED)
        cpu_job->busy_ns -= clock_now_ns();

    if (work_left->split.pieces > 0) {
        slice->work_left = work_left;
        slice->piece = work_left->claimed++;
        work_left->running++;
    } else {
        uint64_t rows = lesser(region->rows, strategy->slice_rows);
        slice->rows = (struct row_range){region->row, region->row + rows};
        region->row += rows;
        region->rows -= rows;
    }
    if (work_left->split.pieces > 0 ? work_left->claimed == work_left->split.pieces
                                    : region->rows == 0) {
        list_remove(&work_left->link);
        open_work_release(work_left, cpu_job);
    }
}

/* The next row or, for columns, as many as can be reduced side by side. */
static bool region_take(struct slice_context *context, struct row_range *rows,
                        struct region *region)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    *region = (struct region){
        rows->first, lesser(rows->end - rows->first, strategy->group_rows * strategy->band_groups),
        .length = job->walk.count * strategy->place_length};
    if (job->rows.rank > 1 && region->rows > 1)
        region->rows =
            lesser(region->rows, strategy->even_rows - region->row % strategy->even_rows);
    if (job->offsets.dtype) {
        region->start = segment_offset(&job->offsets, region->row);
        uint64_t end = segment_offset(&job->offsets, region->row + 1);
        if (!segment_is_valid(region->start, end, job->walk.count)) {
            failure_note(&context->failure, OUTCOME_BAD_SEGMENT, region->row);
            return false;
        }
        region->length = end - region->start;
    }
    rows->first += region->rows;
    rows->work += region->rows * (region->length + strategy->row_cost);
    return true;
}

static void slice_run_rows(struct slice *slice, struct slice_context *context)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct cpu_job_kind *kind = cpu_job_kind_of(strategy->job);
    struct row_range *rows = &slice->rows;
    while (row_range_has_more(rows, strategy)) {
        struct region region;
        if (kind->run_many)
            kind->run_many(context, rows);
        if (!row_range_has_more(rows, strategy) || !region_take(context, rows, &region))
            return;
        if (region.length > strategy->piece_length || strategy->table_is_large) {
            slice->long_region = region;
            return;
        }
        kind->run_whole(context, &region);
    }
}

void slice_run(struct slice *slice, struct workspace *workspace)
{
    const struct cpu_job *cpu_job = slice->cpu_job;
    struct slice_context context = {&cpu_job->strategy, workspace, &cpu_job->submission->outcome};
    bool has_program = cpu_job->strategy.job->program;
    if (has_program)
        evaluator_start(&workspace->evaluator, &cpu_job->strategy,
                        cpu_job->strategy.kernels->instructions);
    if (slice->checks_job)
        cpu_job_kind_of(cpu_job->strategy.job)->check(&context);
    if (slice->work_left)
        cpu_job_kind_of(cpu_job->strategy.job)
            ->run_piece(&context, &slice->work_left->split, slice->piece);
    else if (context.failure.code == OUTCOME_DONE)
        slice_run_rows(slice, &context);
    if (cpu_job->strategy.streams_results)
        cpu_job->strategy.kernels->streams_finish();
    slice->failure = context.failure;
    slice->warnings = has_program ? workspace->evaluator.warnings : 0;
}

void slice_settle(const struct slice *slice)
{
    struct cpu_job *cpu_job = slice->cpu_job;
    const struct cpu_strategy *strategy = &cpu_job->strategy;
    if (--cpu_job->running == 0 && strategy->job->flags & JOB_TIMED)
        cpu_job->busy_ns += clock_now_ns();
    failure_merge(&cpu_job->failure, slice->failure);
    cpu_job->warnings |= slice->warnings;
    if (slice->work_left) {
        slice->work_left->running--;
        if (slice->piece + 1 == slice->work_left->split.pieces && slice->work_left->split.repeats) {
            slice->work_left->claimed = 0;
            list_append(cpu_job->open_work.next, &slice->work_left->link);
        }
        open_work_release(slice->work_left, cpu_job);
    }
    if (slice->rows.first < slice->rows.end)
        cpu_job_hand_back(
            cpu_job, &(struct region){slice->rows.first, slice->rows.end - slice->rows.first}, 0);
    if (slice->long_region.rows > 0) {
        uint64_t pieces = divide_up(slice->long_region.length, strategy->piece_length) *
                          divide_up(slice->long_region.rows, strategy->group_rows);
        cpu_job_hand_back(cpu_job, &slice->long_region, pieces + 2 * strategy->table_pieces);
    }
    cpu_job_prune(cpu_job);
    const struct cpu_job_kind *kind = cpu_job_kind_of(strategy->job);
    if (kind->next_stage && cpu_job->running == 0 && list_is_empty(&cpu_job->open_work) &&
        !failure_stops_job(&cpu_job->failure)) {
        uint64_t pieces = kind->next_stage(strategy, &cpu_job->failure);
        if (pieces > 0)
            cpu_job_hand_back(cpu_job, &(struct region){.rows = 1}, pieces);
    }
}

void cpu_job_abandon(struct cpu_job *cpu_job, enum outcome_code reason)
{
    failure_note(&cpu_job->failure, reason, 0);
    cpu_job_prune(cpu_job);
}

bool cpu_job_conclude(struct cpu_job *cpu_job)
{
    if (cpu_job->running > 0 || !list_is_empty(&cpu_job->open_work))
        return false;
    struct outcome *outcome = &cpu_job->submission->outcome;
    outcome->code = cpu_job->failure.code;
    outcome->index = cpu_job->failure.index;
    outcome->value = cpu_job->failure.value;
    outcome->warnings = cpu_job->warnings;
    outcome->busy_ns = cpu_job->busy_ns;
    return true;
}
