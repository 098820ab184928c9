#include "cpu/task.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cpu/knobs.h"

static const struct method *const methods[JOB_KIND_END] = {
    [JOB_COPY] = &transfer_method,
    [JOB_FILL] = &transfer_method,
    [JOB_REDUCE] = &reduction_method,
    [JOB_HISTOGRAM] = &histogram_method,
};

static struct span *task_first_span(const struct task *task)
{
    return list_is_empty(&task->spans) ? NULL : container_of(task->spans.next, struct span, link);
}

static void task_push_span(struct task *task, struct span *span, const struct run *run,
                           uint64_t pieces)
{
    *span = (struct span){.cut = {*run, pieces, PTHREAD_MUTEX_INITIALIZER}};
    list_init(&span->cut.subtrees);
    list_append(task->spans.next, &span->link);
}

static void task_hand_back(struct task *task, const struct run *run, uint64_t pieces)
{
    struct span *span = malloc(sizeof *span);
    if (span)
        task_push_span(task, span, run, pieces);
    else
        failure_note(&task->failure, OUTCOME_NO_MEMORY, 0);
}

/* A span lives while it is listed or one of its pieces is running. */
static void span_release(struct span *span, const struct task *task)
{
    if (span->running > 0 || !list_is_empty(&span->link) || span == &task->all_rows)
        return;
    cut_discard_subtrees(&span->cut);
    free(span);
}

/* Drops the work that can no longer change the outcome. */
static void task_prune(struct task *task)
{
    if (task->failure.code == OUTCOME_DONE || task->failure.code == OUTCOME_OVERFLOW)
        return;
    list_for_each_safe(link, &task->spans) {
        struct span *span = container_of(link, struct span, link);
        bool may_fail_earlier = task->failure.code == OUTCOME_BAD_SEGMENT &&
                                span->cut.pieces == 0 && span->cut.run.row < task->failure.index;
        if (!may_fail_earlier) {
            list_remove(link);
            span_release(span, task);
        }
    }
}

void task_init(struct task *task, struct submission *submission, const struct kernels *kernels,
               uint64_t slice_bytes)
{
    const struct job *job = submission->job;
    task->submission = submission;
    task->queued = task->alone = false;
    task->edges_unchecked = job->kind == JOB_HISTOGRAM && job->histogram.binning.edges;
    task->running = 0;
    task->failure = (struct failure){OUTCOME_DONE, 0};
    task->busy_ns = 0;
    plan_init(&task->plan, job, kernels, slice_bytes, knobs_prefetcher(&submission->knobs));
    list_init(&task->spans);
    task_push_span(task, &task->all_rows, &(struct run){.rows = job->rows.count}, 0);
}

/* Nothing is written before the edges are checked, and a table in scratch serves one row at once.
 */
static bool span_next_runs_alone(const struct span *span, const struct task *task)
{
    uint64_t shares = task->plan.table_pieces;
    if (task->edges_unchecked || task->plan.table_is_large)
        return true;
    return shares > 0 && (span->claimed < shares || span->claimed + shares >= span->cut.pieces);
}

bool task_is_ready(const struct task *task)
{
    const struct span *span = task_first_span(task);
    return span && (task->running == 0 || !(task->alone || span_next_runs_alone(span, task)));
}

void task_claim(struct task *task, struct slice *slice)
{
    const struct plan *plan = &task->plan;
    struct span *span = task_first_span(task);
    struct run *run = &span->cut.run;
    uint64_t work = lesser(plan_work(plan), plan->slice_work);
    *slice = (struct slice){.task = task, .checks_edges = task->edges_unchecked};
    slice->cost = (uint32_t)greater(work * FAIR_TURN / plan->slice_work, 1);
    task->alone = span_next_runs_alone(span, task);
    task->edges_unchecked = false;
    if (task->running++ == 0 && plan->job->flags & JOB_TIMED)
        task->busy_ns -= clock_now_ns();

    if (span->cut.pieces > 0) {
        slice->span = span;
        slice->piece = span->claimed++;
        span->running++;
    } else {
        uint64_t rows = lesser(run->rows, plan->slice_rows);
        slice->row = run->row;
        slice->row_end = run->row += rows;
        run->rows -= rows;
    }
    if (span->cut.pieces > 0 ? span->claimed == span->cut.pieces : run->rows == 0) {
        list_remove(&span->link);
        span_release(span, task);
    }
}

/* As many of the slice's next rows as can be reduced side by side. */
static uint64_t slice_group_rows(const struct slice *slice, const struct plan *plan)
{
    const struct shape *rows = &plan->job->rows;
    if (!plan->across && !plan->dots_only)
        return 1;
    uint64_t count = lesser(slice->row_end - slice->row, GROUP_ROWS);
    return rows->rank > 1 ? lesser(count, rows->extents[0] - slice->row % rows->extents[0]) : count;
}

static void slice_run_rows(struct slice *slice, struct effort *effort)
{
    const struct plan *plan = effort->plan;
    const struct job *job = plan->job;
    /* Each offset is read once, so the segments of a slice cannot be made to overlap. */
    uint64_t end = job->offsets.dtype ? segment_offset(&job->offsets, slice->row) : 0;
    for (uint64_t work = 0; slice->row < slice->row_end && work < 2 * plan->slice_work;) {
        struct run run = {slice->row, slice_group_rows(slice, plan), .length = job->walk.count};
        if (job->offsets.dtype) {
            run.start = end;
            end = segment_offset(&job->offsets, run.row + 1);
            run.length = end - run.start;
            if (!segment_is_valid(run.start, end, job->walk.count)) {
                failure_note(&effort->failure, OUTCOME_BAD_SEGMENT, run.row);
                return;
            }
        }
        slice->row += run.rows;
        if (run.length > plan->piece_length || plan->table_is_large) {
            slice->long_run = run;
            return;
        }
        methods[job->kind]->run_whole(effort, &run);
        work += run.rows * (run.length + plan->row_cost);
    }
}

void slice_run(struct slice *slice, struct workspace *workspace)
{
    const struct task *task = slice->task;
    struct effort effort = {&task->plan, workspace, &task->submission->outcome};
    if (slice->checks_edges)
        histogram_check_edges(&effort);
    if (slice->span)
        methods[task->plan.job->kind]->run_piece(&effort, &slice->span->cut, slice->piece);
    else if (effort.failure.code == OUTCOME_DONE)
        slice_run_rows(slice, &effort);
    slice->failure = effort.failure;
}

void slice_settle(const struct slice *slice)
{
    struct task *task = slice->task;
    const struct plan *plan = &task->plan;
    if (--task->running == 0 && plan->job->flags & JOB_TIMED)
        task->busy_ns += clock_now_ns();
    failure_note(&task->failure, slice->failure.code, slice->failure.index);
    if (slice->span) {
        slice->span->running--;
        span_release(slice->span, task);
    }
    if (slice->row < slice->row_end)
        task_hand_back(task, &(struct run){slice->row, slice->row_end - slice->row}, 0);
    if (slice->long_run.rows > 0) {
        uint64_t pieces = (slice->long_run.length + plan->piece_length - 1) / plan->piece_length;
        task_hand_back(task, &slice->long_run, pieces + 2 * plan->table_pieces);
    }
    task_prune(task);
}

void task_abandon(struct task *task, enum outcome_code reason)
{
    failure_note(&task->failure, reason, 0);
    task_prune(task);
}

bool task_conclude(struct task *task)
{
    if (task->running > 0 || !list_is_empty(&task->spans))
        return false;
    struct outcome *outcome = &task->submission->outcome;
    outcome->code = task->failure.code;
    outcome->index = task->failure.index;
    outcome->busy_ns = task->busy_ns;
    return true;
}
