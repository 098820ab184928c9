#include "cuda/task.h"

#include <stdlib.h>

#include "base/arithmetic.h"
#include "compute/fair_queue.h"
#include "cuda/slice.h"

/* However little it does, a slice holds the GPU for about this share of a full one. */
#define MIN_COST (FAIR_TURN / 64)

#define SMALL_STORE_BYTES 16384

void task_start(struct task *task, const struct tuning *tuning, const struct job *job,
                struct outcome *outcome)
{
    *task = (struct task){.job = job,
                          .outcome = outcome,
                          .tuning = *tuning,
                          .plan = plan_make(tuning, job),
                          .window = UINT32_MAX,
                          .spans = task->spans,
                          .carries = task->carries};
    outcome->code = OUTCOME_DONE;
    outcome->index = outcome->busy_ns = 0;
}

void task_stop(struct task *task, enum outcome_code code, uint64_t index)
{
    task->outcome->code = code;
    task->outcome->index = index;
    task->pace = TASK_ISSUED;
}

static void store_trim(struct store *store, size_t most)
{
    if (store->size > most) {
        free(store->memory);
        *store = (struct store){0};
    }
}

void task_end(struct task *task, bool keep_small)
{
    store_trim(&task->spans, keep_small ? SMALL_STORE_BYTES : 0);
    store_trim(&task->carries, keep_small ? SMALL_STORE_BYTES : 0);
}

bool task_reserve(struct task *task, struct store *store, size_t size)
{
    if (store->size >= size)
        return true;
    free(store->memory);
    store->memory = malloc(size);
    store->size = store->memory ? size : 0;
    if (!store->memory)
        task_stop(task, OUTCOME_NO_MEMORY, 0);
    return store->memory;
}

static bool job_can_overflow(const struct job *job)
{
    /* An element of n bytes needs 2^(63 - 8n) fellows to overflow a sum. */
    uint32_t bits = 8 * dtype_size(job->source.dtype);
    return job->kind == JOB_REDUCE && !(job->flags & JOB_WHOLE) &&
           job->reduce.recipe.ops & 1u << OP_SUM && job->reduce.recipe.needs & NEED_INTEGER_SUM &&
           (bits == 64 || job->walk.count >> (63 - bits));
}

static void group_describe(const struct task *task, struct slice *slice, struct launch *launch)
{
    const struct group *group = &task->group;
    launch->first_row = group->first_row;
    launch->rows = group->rows;
    launch->first_place = task->place;
    if (group->surveys)
        launch->deferred = mailbox_address(slice, spans);
    if (group->spans) {
        size_t size = group->rows * sizeof(struct span);
        memcpy(slice->mailbox->spans, group->spans, size);
        launch->spans = scratch_address(slice->gpu, spans);
        slice_upload(slice, launch->spans, slice->mailbox->spans, size);
    }
}

/* A reduction cut into pieces takes one more slice, to write the results that the host merged. */
static void group_issue(struct task *task, struct slice *slice, struct piece *piece,
                        struct launch *launch)
{
    struct group *group = &task->group;
    group_describe(task, slice, launch);
    piece->rows = group->rows;
    piece->surveys = group->surveys;
    piece->first = task->place == 0;
    piece->places = lesser(group->length - task->place, group->piece_places);
    task->place += piece->places;
    piece->last = task->place == group->length;

    if (task->job->kind == JOB_HISTOGRAM) {
        histogram_issue(task, slice, piece, launch);
    } else if (piece->first || piece->places > 0) {
        reduce_issue(task, slice, piece, launch);
        if (piece->last && !piece->first && task->job->reduce.output_count > 0) {
            task->pace = TASK_WAITING;
            return;
        }
    } else {
        reduce_issue_results(task, slice, launch);
    }
    if (!piece->last || task->pace == TASK_ISSUED)
        return;
    group->rows = 0;
    if (piece->surveys)
        task->pace = TASK_WAITING;
    else if (!group_any_left(task))
        task->pace = TASK_ISSUED;
}

static void rows_issue(struct task *task, struct slice *slice, struct piece *piece)
{
    const struct job *job = task->job;
    bool checks_edges =
        job->kind == JOB_HISTOGRAM && job->histogram.binning.edges && !task->edges_checked;
    if (!checks_edges && task->group.rows == 0)
        group_start(task);

    struct launch launch;
    launch_init(&launch, job);
    launch.edges = scratch_address(slice->gpu, edges);
    piece->reports = checks_edges || task->group.surveys || job_can_overflow(job);
    if (piece->reports) {
        launch.report = scratch_address(slice->gpu, report);
        slice_fill(slice, launch.report, 0, sizeof(struct report));
    }
    if (checks_edges) {
        histogram_issue_edges(slice, &launch, true);
        task->edges_checked = true;
        task->pace = TASK_WAITING;
    } else {
        group_issue(task, slice, piece, &launch);
    }
    if (piece->reports)
        slice_download(slice, &slice->mailbox->report, scratch_address(slice->gpu, report),
                       sizeof(struct report));
}

void task_issue(struct task *task, struct slice *slice, struct piece *piece)
{
    const struct job *job = task->job;
    *piece = (struct piece){.rows = 1};
    task->pace = TASK_READY;
    if (job->kind == JOB_COPY || job->kind == JOB_FILL)
        copy_issue(task, slice, piece);
    else
        rows_issue(task, slice, piece);

    uint64_t places = piece->rows * greater(piece->places, task->plan.row_places);
    if (piece->surveys)
        places = lesser(places, job->walk.count + piece->rows * task->plan.row_places);
    piece->cost =
        lesser(greater(places * FAIR_TURN / task->plan.slice_places, MIN_COST), FAIR_TURN);
}

/* An overflow stops nothing: a later slice may find an earlier row, or a bad segment. */
static void report_read(struct task *task, const struct report *report, const struct piece *piece)
{
    struct outcome *outcome = task->outcome;
    if (report->bad) {
        task_stop(task, piece->surveys ? OUTCOME_BAD_SEGMENT : OUTCOME_BAD_EDGES, ~report->bad);
    } else if (report->overflow &&
               (outcome->code == OUTCOME_DONE || ~report->overflow < outcome->index)) {
        outcome->code = OUTCOME_OVERFLOW;
        outcome->index = ~report->overflow;
    }
}

static bool task_is_stopped(const struct task *task)
{
    return task->outcome->code != OUTCOME_DONE && task->outcome->code != OUTCOME_OVERFLOW;
}

void task_retire(struct task *task, const struct slice *slice, const struct piece *piece)
{
    if (piece->reports && !task_is_stopped(task))
        report_read(task, &slice->mailbox->report, piece);
    if (task_is_stopped(task))
        return;
    if (piece->leaves)
        reduce_retire(task, slice->mailbox, piece);
    if (piece->surveys) {
        group_retire_survey(task, slice->mailbox, piece->rows);
        if (!group_any_left(task))
            task->pace = TASK_ISSUED;
    }
}
