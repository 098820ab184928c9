/*
 * One slice of a histogram. A group's cells are cleared by its first slice and moved to the
 * destination by its last, so a row is written once, whole, or not at all.
 */
#include "base/arithmetic.h"
#include "cuda/slice.h"
#include "cuda/task.h"

/* Each block ends by adding its bins to the row's, so blocks are fewer and longer than others. */
#define BLOCK_WARP_WEIGHT 16

void histogram_issue_edges(struct slice *slice, const struct launch *launch, bool check)
{
    struct launch copy = *launch;
    copy.rows = 1;
    copy.report = check ? launch->report : 0;
    slice_launch(slice, KERNEL_HISTOGRAM_EDGES, &copy, launch->job.histogram.binning.bins + 1);
}

static void chunks_count(const struct task *task, struct slice *slice, const struct piece *piece,
                         struct launch *launch)
{
    uint64_t tiles = greater(divide_up(piece->places, TILE_LENGTH), 1);
    bool shared =
        job_has_few_bins(task->job) && task->group.length >= TILE_LENGTH && !piece->surveys;
    launch->team = shared ? BLOCK_THREADS : group_team(task, WARP_THREADS);
    launch->tiles = 1;
    if (shared) {
        uint64_t share = piece->rows * tiles * BLOCK_WARP_WEIGHT / task->tuning.warps;
        launch->tiles =
            power_floor(lesser(greater(share, BLOCK_THREADS / WARP_THREADS), power_ceiling(tiles)));
    }
    launch->chunks = divide_up(tiles, launch->tiles);
    enum kernel kernel =
        task->plan.vector != KERNEL_END ? task->plan.vector : KERNEL_HISTOGRAM_SHARED;
    slice_launch(slice, shared ? kernel : KERNEL_HISTOGRAM_DIRECT, launch,
                 (uint64_t)launch->rows * launch->chunks * launch->team);
}

void histogram_issue(const struct task *task, struct slice *slice, const struct piece *piece,
                     struct launch *launch)
{
    const struct job *job = task->job;
    /* The edges have passed their check. Whatever they hold by now gives some bin. */
    if (job->histogram.binning.edges)
        histogram_issue_edges(slice, launch, false);
    bool in_scratch = piece->first && piece->last && task->plan.cell_bytes <= MAX_CELL_BYTES;
    launch->cells = in_scratch ? scratch_address(slice->gpu, cells) : job->scratch;
    if (piece->first)
        slice_fill(slice, launch->cells, 0, piece->rows * task->plan.cell_bytes);
    chunks_count(task, slice, piece, launch);

    launch->finish = piece->last;
    bool needs_carry = job->second.dtype && task->place % (EXACT_MAX_ADDITIONS / 2) == 0;
    if (piece->last || needs_carry)
        slice_launch(slice, KERNEL_HISTOGRAM_FINISH, launch,
                     (uint64_t)piece->rows * (job->histogram.binning.bins + HISTOGRAM_EXTRAS));
}
