/*
 * Histograms. A group's cells are cleared by its first slice and moved to the destination by its
 * last, so a row is written once, whole, or not at all.
 */
#include "base/arithmetic.h"
#include "cuda/row_group.h"
#include "cuda/slice.h"

/* Each block ends by adding its bins to the row's, so blocks are fewer and longer than others. */
#define BLOCK_WARP_WEIGHT 16

enum histogram_stage {
    EDGES_UNCHECKED,
    EDGES_CHECKED,
};

/* Whether the bins fit shared memory. */
static bool job_has_few_bins(const struct job *job)
{
    return !job->second.dtype && job->histogram.binning.bins <= MAX_SHARED_BINS;
}

static void histogram_choose(struct strategy *strategy, const struct tuning *tuning,
                             const struct job *job)
{
    /* At worst, all of a slice's atomics fall on one cell. */
    uint64_t time_as_bytes = job->second.dtype ? 1024 : 512;
    if (job_has_few_bins(job)) {
        if (job_has_plain_rows(job) && !job->histogram.binning.edges)
            strategy->vector = kernel_find_histogram(job->source.dtype);
        time_as_bytes = job->histogram.binning.edges ? 64 : strategy->vector == KERNEL_END ? 16 : 4;
    }
    strategy->slice_places =
        places_that_fit(tuning, traffic_of_inputs(job, false), time_as_bytes, 1, MAX_VECTOR_PLACES);
    strategy->cell_bytes = (job->histogram.binning.bins + HISTOGRAM_EXTRAS) *
                           (job->second.dtype ? sizeof(struct exact) : sizeof(uint64_t));
    strategy->row_places = 32 * strategy->cell_bytes / time_as_bytes + 1;
}

/* Cells that outlive a slice, or are too many for the GPU's own scratch memory, are the client's.
 */
static uint64_t histogram_scratch_bytes(const struct strategy *strategy, const struct job *job)
{
    bool outlives = job->walk.count > strategy->slice_places;
    return outlives || strategy->cell_bytes > MAX_CELL_BYTES ? strategy->cell_bytes : 0;
}

/* Copies the edges into device memory. With `check`, it reports the first bin out of order. */
static void edges_issue(struct gpu_slice *slice, const struct launch *launch, bool check)
{
    struct launch copy = *launch;
    copy.rows = 1;
    copy.report = check ? launch->report : 0;
    slice_launch(slice, KERNEL_HISTOGRAM_EDGES, &copy, launch->job.histogram.binning.bins + 1);
}

static void chunks_count(const struct gpu_job *gpu_job, struct gpu_slice *slice,
                         const struct slice_scope *scope, struct launch *launch)
{
    uint64_t tiles = greater(divide_up(scope->places, TILE_LENGTH), 1);
    bool shared = job_has_few_bins(gpu_job->job) && gpu_job->group.length >= TILE_LENGTH &&
                  !scope->scans_segments;
    launch->team = shared ? BLOCK_THREADS : row_group_team(gpu_job, WARP_THREADS);
    launch->tiles = 1;
    if (shared) {
        uint64_t share = scope->rows * tiles * BLOCK_WARP_WEIGHT / gpu_job->tuning.warps;
        launch->tiles =
            power_floor(lesser(greater(share, BLOCK_THREADS / WARP_THREADS), power_ceiling(tiles)));
    }
    launch->chunks = divide_up(tiles, launch->tiles);
    enum kernel kernel =
        gpu_job->strategy.vector != KERNEL_END ? gpu_job->strategy.vector : KERNEL_HISTOGRAM_SHARED;
    slice_launch(slice, shared ? kernel : KERNEL_HISTOGRAM_DIRECT, launch,
                 (uint64_t)launch->rows * launch->chunks * launch->team);
}

static void places_issue(const struct gpu_job *gpu_job, struct gpu_slice *slice,
                         const struct slice_scope *scope, struct launch *launch)
{
    const struct job *job = gpu_job->job;
    /* The edges have passed their check. Whatever they hold by now gives some bin. */
    if (job->histogram.binning.edges)
        edges_issue(slice, launch, false);
    bool in_scratch = scope->first && scope->last && gpu_job->strategy.cell_bytes <= MAX_CELL_BYTES;
    launch->cells = in_scratch ? scratch_address(slice, cells) : job->scratch;
    if (scope->first)
        slice_fill(slice, launch->cells, 0, scope->rows * gpu_job->strategy.cell_bytes);
    chunks_count(gpu_job, slice, scope, launch);

    launch->finish = scope->last;
    bool needs_carry = job->second.dtype && gpu_job->place % (EXACT_MAX_ADDITIONS / 2) == 0;
    if (scope->last || needs_carry)
        slice_launch(slice, KERNEL_HISTOGRAM_FINISH, launch,
                     (uint64_t)scope->rows * (job->histogram.binning.bins + HISTOGRAM_EXTRAS));
}

/* Explicit edges get a slice of their own first, so that bad ones leave the destination as it is.
 */
static void histogram_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                            struct slice_scope *scope)
{
    struct launch launch;
    if (gpu_job->job->histogram.binning.edges && gpu_job->stage == EDGES_UNCHECKED) {
        launch_init(&launch, gpu_job->job);
        launch.edges = scratch_address(slice, edges);
        report_request(slice, scope, &launch);
        edges_issue(slice, &launch, true);
        gpu_job->stage = EDGES_CHECKED;
        gpu_job->pace = PACE_WAITING;
        return;
    }
    row_group_begin_slice(gpu_job, slice, scope, &launch);
    launch.edges = scratch_address(slice, edges);
    places_issue(gpu_job, slice, scope, &launch);
    row_group_end_slice(gpu_job, scope);
}

const struct gpu_job_kind gpu_histogram_kind = {.choose = histogram_choose,
                                                .scratch_bytes = histogram_scratch_bytes,
                                                .issue = histogram_issue,
                                                .retire = row_group_retire};
