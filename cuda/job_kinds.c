#include "cuda/job_kinds.h"

#include "base/arithmetic.h"
#include "compute/fair_queue.h"
#include "cuda/knobs.h"
#include "cuda/program/piece.h"
#include "cuda/slice.h"

/* However little it does, a slice holds the GPU for about this share of a full one. */
#define MIN_COST (FAIR_TURN / 64)

/* A job is small if this many like it would fit one slice. It then lasts some tens of microseconds.
 */
#define SMALL_JOBS_IN_A_SLICE 16

static const struct gpu_job_kind *const kinds[JOB_KIND_END] = {
    [JOB_COPY] = &gpu_copy_kind,       [JOB_FILL] = &gpu_copy_kind,
    [JOB_REDUCE] = &gpu_reduce_kind,   [JOB_HISTOGRAM] = &gpu_histogram_kind,
    [JOB_STORE] = &gpu_store_kind,     [JOB_TAKE] = &gpu_gather_kind,
    [JOB_COMPRESS] = &gpu_gather_kind, [JOB_SEARCH] = &gpu_search_kind,
    [JOB_TOPK] = &gpu_topk_kind,       [JOB_QUANTILE] = &gpu_quantile_kind,
    [JOB_GROUP] = &gpu_group_kind,
};

static bool job_needs_plain(const struct job *job)
{
    return job->program && job->kind != JOB_STORE && !(job->flags & JOB_GROUPED);
}

struct strategy strategy_choose(const struct tuning *tuning, const struct job *job)
{
    struct strategy strategy = {
        .channel = CHANNEL_COMPUTE, .typed = KERNEL_END, .max_rows = MAX_SLICE_ROWS};
    struct job plain;
    if (job_needs_plain(job))
        plain_job_make(&plain, job);
    kinds[job_running_kind(job)]->choose(&strategy, tuning, job_needs_plain(job) ? &plain : job);
    strategy.turn_places = strategy.slice_places;
    if (job_needs_plain(job))
        piece_strategy_narrow(&strategy, tuning, job);
    if (strategy.cell_bytes)
        strategy.max_rows = greater(MAX_CELL_BYTES / strategy.cell_bytes, 1);
    return strategy;
}

enum channel strategy_channel(const struct strategy *strategy, const struct job *job)
{
    uint64_t most = strategy->turn_places / SMALL_JOBS_IN_A_SLICE;
    uint64_t row_places = greater(strategy->row_places, job->offsets.dtype ? 1 : job->walk.count);
    bool is_small = job->walk.count <= most && job->rows.count <= most / greater(row_places, 1);
    return is_small ? priority_channel(strategy->channel) : strategy->channel;
}

uint64_t job_scratch_bytes(const struct gpu *gpu, const struct job *job,
                           const struct knob_values *knobs)
{
    if (!kinds[job_running_kind(job)]->scratch_bytes)
        return 0;
    struct tuning tuning = gpu_tuning(gpu, knobs);
    struct strategy strategy = strategy_choose(&tuning, job);
    return kinds[job_running_kind(job)]->scratch_bytes(&strategy, job);
}

void gpu_job_start(struct gpu_job *gpu_job, const struct tuning *tuning, const struct job *job,
                   struct outcome *outcome)
{
    *gpu_job = (struct gpu_job){.given = job,
                                .job = job,
                                .outcome = outcome,
                                .tuning = *tuning,
                                .strategy = strategy_choose(tuning, job),
                                .scan_limit = UINT32_MAX,
                                .spans = gpu_job->spans,
                                .carries = gpu_job->carries};
    if (job_needs_plain(job)) {
        plain_job_make(&gpu_job->plain, job);
        gpu_job->job = &gpu_job->plain;
    }
    outcome->code = OUTCOME_DONE;
    outcome->warnings = 0;
    outcome->index = outcome->busy_ns = 0;
}

static uint32_t slice_cost(const struct gpu_job *gpu_job, const struct slice_scope *scope)
{
    const struct strategy *strategy = &gpu_job->strategy;
    uint64_t places = scope->rows * greater(scope->places, strategy->row_places);
    if (scope->scans_segments)
        places = lesser(places, gpu_job->job->walk.count + scope->rows * strategy->row_places);
    return lesser(greater(places * FAIR_TURN / strategy->turn_places, MIN_COST), FAIR_TURN);
}

void gpu_job_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct slice_scope *scope)
{
    *scope = (struct slice_scope){.rows = 1};
    gpu_job->pace = PACE_READY;
    if (gpu_job->given->program)
        memset(slice->mailbox->warnings, 0, sizeof slice->mailbox->warnings);
    kinds[job_running_kind(gpu_job->job)]->issue(gpu_job, slice, scope);
    if (scope->reports)
        slice_download(slice, &slice->mailbox->report, scratch_address(slice, report),
                       sizeof(struct report));
    gpu_job->unread_reports += scope->reports;
    scope->cost = slice_cost(gpu_job, scope);
}

/* A refused row stops nothing, because a later slice may find an earlier row, or a bad segment. */
static void report_read(struct gpu_job *gpu_job, const struct report *report,
                        const struct slice_scope *scope)
{
    struct outcome *outcome = gpu_job->outcome;
    /* A scan that stopped short has not seen the segments before a later bad one. */
    if (report->bad > report->unscanned) {
        gpu_job_stop(gpu_job,
                     scope->scans_segments ? OUTCOME_BAD_SEGMENT : gpu_job->strategy.bad_data,
                     ~report->bad);
    } else if (report->refused &&
               (outcome->code == OUTCOME_DONE || ~report->refused < outcome->index)) {
        outcome->code = OUTCOME_REFUSED_ROW;
        outcome->index = ~report->refused;
    }
}

static bool gpu_job_is_stopped(const struct gpu_job *gpu_job)
{
    return gpu_job->outcome->code != OUTCOME_DONE && gpu_job->outcome->code != OUTCOME_REFUSED_ROW;
}

void gpu_job_retire(struct gpu_job *gpu_job, const struct gpu_slice *slice,
                    const struct slice_scope *scope)
{
    const struct gpu_job_kind *kind = kinds[job_running_kind(gpu_job->job)];
    gpu_job->unread_reports -= scope->reports;
    for (uint32_t i = 0; gpu_job->given->program && i < WARNING_COUNT; i++)
        gpu_job->outcome->warnings |= (uint32_t)(slice->mailbox->warnings[i] != 0) << i;
    if (scope->reports && !gpu_job_is_stopped(gpu_job))
        report_read(gpu_job, &slice->mailbox->report, scope);
    if (kind->retire && !gpu_job_is_stopped(gpu_job))
        kind->retire(gpu_job, slice->mailbox, scope);
}
