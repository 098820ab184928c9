/*
 * Histograms of counts. A group's cells are cleared by its first slice and moved to the destination
 * by its last, so a row is written once, whole, or not at all.
 */
#include "base/arithmetic.h"
#include "cuda/bin_estimate.h"
#include "cuda/row_group.h"
#include "cuda/slice.h"

/* Each block ends by adding its bins to the row's, so blocks are fewer and longer than others. */
#define BLOCK_WARP_WEIGHT 16

/* About what it takes to find a bin, of equal ones or by a search. */
#define FLOAT64_OPERATIONS_PER_PLACE 10

enum histogram_stage {
    EDGES_UNCHECKED,
    EDGES_CHECKED,
};

/* Whether histogram_shared can hold the bins. */
static bool job_has_few_bins(const struct job *job)
{
    return job->histogram.binning.bins <= MAX_SHARED_BINS;
}

static bool work_is_float64(enum kernel_work work)
{
    return work == WORK_INT64 || work == WORK_FLOAT64;
}

static enum kernel typed_kernel(const struct job *job)
{
    const struct binning *binning = &job->histogram.binning;
    enum kernel_work work = kernel_work_for_type(job->source.dtype);
    uint32_t most = !binning_is_plain(binning) && work_is_float64(work)
                        ? MAX_TABLE_BYTES / sizeof(double)
                        : MAX_TYPED_BINS;
    if (job->walk.rank > 1 || binning->bins > most)
        return KERNEL_END;
    return KERNEL_HISTOGRAM_TYPED + work;
}

static uint64_t place_time_as_bytes(const struct strategy *strategy, const struct tuning *tuning,
                                    const struct job *job)
{
    const struct binning *binning = &job->histogram.binning;
    bool is_typed = strategy->typed != KERNEL_END;
    /* At worst, all of a slice's atomics fall on one cell. */
    if (!is_typed && !job_has_few_bins(job))
        return 512;
    if (is_typed && !work_is_float64(strategy->typed - KERNEL_HISTOGRAM_TYPED))
        return bins_can_be_estimated(binning) ? 4 : 16;
    uint64_t otherwise = (is_typed ? 4 : 16) * (binning_is_plain(binning) ? 1 : 4);
    return greater(otherwise, float64_time_as_bytes(tuning, FLOAT64_OPERATIONS_PER_PLACE));
}

static void histogram_choose(struct strategy *strategy, const struct tuning *tuning,
                             const struct job *job)
{
    strategy->typed = typed_kernel(job);
    strategy->bad_data = OUTCOME_BAD_EDGES;
    uint64_t time_as_bytes = place_time_as_bytes(strategy, tuning, job);
    strategy->slice_places =
        places_that_fit(tuning, traffic_of_inputs(job, false), time_as_bytes, 1, MAX_TYPED_PLACES);
    strategy->cell_bytes = (job->histogram.binning.bins + HISTOGRAM_EXTRAS) * sizeof(uint64_t);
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
    const struct binning *binning = &gpu_job->job->histogram.binning;
    enum kernel typed = gpu_job->strategy.typed;
    bool shared = (typed != KERNEL_END || job_has_few_bins(gpu_job->job)) &&
                  gpu_job->group.length >= TILE_LENGTH && !scope->scans_segments;
    launch->packs = job_can_pack(gpu_job->job);
    launch->estimates_bins = bins_can_be_estimated(binning);
    if (launch->estimates_bins) {
        launch->bins_low = (float)binning->low;
        launch->bins_scale = (float)binning->scale;
    }
    launch->team = shared ? BLOCK_THREADS : row_group_team(gpu_job, WARP_THREADS);
    launch->tiles = 1;
    if (shared) {
        uint64_t share = scope->rows * tiles * BLOCK_WARP_WEIGHT / gpu_job->tuning.warps;
        launch->tiles =
            power_floor(lesser(greater(share, BLOCK_THREADS / WARP_THREADS), power_ceiling(tiles)));
    }
    launch->chunks = divide_up(tiles, launch->tiles);
    enum kernel kernel = typed != KERNEL_END ? typed : KERNEL_HISTOGRAM_SHARED;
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

    if (scope->last)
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
