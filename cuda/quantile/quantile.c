/*
 * Quantiles. A few threads sort a short row, and a block takes a medium one through all the passes
 * of compute/quantile/narrowing.h. Long rows keep their state in the job's scratch. Each of their
 * passes is spread over the whole GPU, and the host then learns whether they need another.
 */
#include "base/arithmetic.h"
#include "cuda/quantile/launch.h"
#include "cuda/row_group.h"
#include "cuda/slice.h"

#define LONGEST_SORTED_ROW ((uint64_t)WARP_THREADS * BATCH_LENGTH)
#define LONGEST_WHOLE_ROW 65536

/* How many passes ordinary data takes, if none of them collects. */
#define USUAL_PASSES 4

/* The most scratch memory that a job's long rows have between them. */
#define MAX_STATE_BYTES (UINT64_C(16) << 20)

/* A shorter chunk would take longer to clear and add its bins than to count. */
#define LEAST_CHUNK_PLACES (UINT64_C(4) * NARROWING_BINS)

static bool rows_are_long(const struct strategy *strategy, const struct job *job)
{
    return job->walk.count > lesser(strategy->slice_places, LONGEST_WHOLE_ROW);
}

static void quantile_choose(struct strategy *strategy, const struct tuning *tuning,
                            const struct job *job)
{
    uint64_t count = job->quantile->count, length = job->walk.count;
    uint64_t time_as_bytes = (job->walk.rank > 1 ? 32 : 4) + UINT64_C(4) * log2_ceiling(count);
    strategy->slice_places =
        places_that_fit(tuning, traffic_of_inputs(job, false), time_as_bytes,
                        length > LONGEST_WHOLE_ROW ? 1 : USUAL_PASSES, MAX_TYPED_PLACES);
    strategy->row_places = BATCH_LENGTH + count * (job->destination.host ? 64 : 8);
    if (length > LONGEST_WHOLE_ROW)
        strategy->max_rows = MAX_STATE_BYTES / narrowing_row_bytes(length);
}

static uint64_t quantile_scratch_bytes(const struct strategy *strategy, const struct job *job)
{
    if (!rows_are_long(strategy, job))
        return 0;
    uint64_t rows = greater(strategy->slice_places / job->walk.count, 1);
    return lesser(lesser(rows, strategy->max_rows), job->rows.count) *
           narrowing_row_bytes(job->walk.count);
}

static void blocks_launch(struct gpu_slice *slice, enum kernel kernel,
                          const struct quantile_launch *launch, uint32_t blocks)
{
    uint64_t length = launch->launch.job.walk.count;
    uint64_t bins = greater(UINT64_C(1) << narrowing_window_bits(length, 1),
                            UINT64_C(2) * LEAST_WINDOW_BINS * launch->quantile.count);
    uint64_t threads = power_floor(length / BATCH_LENGTH / 4);
    slice_launch_blocks(slice, kernel, launch, blocks,
                        lesser(greater(threads, WARP_THREADS), BLOCK_THREADS),
                        narrowing_used_bytes(&launch->quantile) + bins * sizeof(uint32_t));
}

/* The job's `stage` says whether the rows of its group have been started. */
static void long_rows_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                            struct slice_scope *scope, struct quantile_launch *launch)
{
    launch->row_states = gpu_job->job->scratch;
    launch->stage = QUANTILE_STAGE_START;
    if (!gpu_job->stage)
        blocks_launch(slice, KERNEL_QUANTILE_NARROW, launch, scope->rows);
    gpu_job->stage = true;

    uint64_t blocks = greater(gpu_job->tuning.warps * WARP_THREADS / BLOCK_THREADS, 1);
    launch->chunk_places =
        power_ceiling(greater(scope->rows * scope->places / blocks, LEAST_CHUNK_PLACES));
    blocks_launch(slice, KERNEL_QUANTILE_COUNT, launch,
                  scope->rows * divide_up(scope->places, launch->chunk_places));
    if (!scope->last)
        return;
    report_request(slice, scope, &launch->launch);
    launch->stage = QUANTILE_STAGE_NEXT;
    blocks_launch(slice, KERNEL_QUANTILE_NARROW, launch, scope->rows);
    gpu_job->pace = PACE_WAITING;
}

static void quantile_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                           struct slice_scope *scope)
{
    const struct job *job = gpu_job->job;
    struct quantile_launch launch = {.quantile = *job->quantile};
    row_group_begin_slice(gpu_job, slice, scope, &launch.launch);
    if (job->walk.rank == 1 && !job->source.host && operand_is_contiguous(&job->source))
        launch.launch.prefetches = PREFETCH_SOURCE;
    if (rows_are_long(&gpu_job->strategy, job)) {
        long_rows_issue(gpu_job, slice, scope, &launch);
        return;
    }
    if (quantile_may_refuse(job))
        report_request(slice, scope, &launch.launch);
    launch.launch.team = row_group_team(gpu_job, WARP_THREADS);
    if (job->walk.count <= LONGEST_SORTED_ROW)
        slice_launch(slice, KERNEL_QUANTILE_SORT, &launch.launch,
                     (uint64_t)scope->rows * launch.launch.team);
    else
        blocks_launch(slice, KERNEL_QUANTILE_NARROW, &launch, scope->rows);
    row_group_end_slice(gpu_job, scope);
}

static void quantile_retire(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                            const struct slice_scope *scope)
{
    if (!scope->last || !rows_are_long(&gpu_job->strategy, gpu_job->job))
        return;
    gpu_job->place = 0;
    gpu_job->stage = mailbox->report.deferred != 0;
    if (!gpu_job->stage)
        row_group_end_slice(gpu_job, scope);
}

const struct gpu_job_kind gpu_quantile_kind = {.choose = quantile_choose,
                                               .scratch_bytes = quantile_scratch_bytes,
                                               .issue = quantile_issue,
                                               .retire = quantile_retire};
