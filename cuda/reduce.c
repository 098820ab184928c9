/*
 * Reductions. In each slice, a first kernel makes a state of each chunk, and reduce_merge takes
 * those up the tree: to the results if the slice has whole rows, and otherwise to a few leaves in
 * the mailbox, where the host goes on with the same tree. Each step is left out when it has
 * nothing to do, so short rows and small whole reductions take a single launch.
 */
#include "base/arithmetic.h"
#include "compute/tree.h"
#include "cuda/row_group.h"
#include "cuda/slice.h"

/* With this many threads to a column, a warp still reads four adjacent elements at once. */
#define MAX_COLUMN_TEAM 8

/* Below this length, most of a warp would idle in a vector kernel. */
#define VECTOR_MIN_PLACES 384

/* What is known of one row of a reduction that takes several slices. */
struct carry {
    struct tree tree;
    struct exact exact;
};

static enum kernel vector_kernel(const struct job *job)
{
    uint32_t needs = job->reduce.recipe.needs, dtype = job->source.dtype;
    if (!job_has_plain_rows(job) || job->walk.count < VECTOR_MIN_PLACES)
        return KERNEL_END;
    if (needs & NEED_PRODUCTS &&
        (job->second.dtype != dtype || !operand_is_contiguous(&job->second)))
        return KERNEL_END;
    if (needs & (NEED_MIN | NEED_MAX) && job->flags & JOB_TRANSPOSED)
        return KERNEL_END;
    bool skips = job->flags & JOB_SKIP_NAN && dtype_is_float(dtype);
    return kernel_find_vector(dtype, needs | (skips ? NEED_NANS : 0));
}

static void reduce_choose(struct strategy *strategy, const struct tuning *tuning,
                          const struct job *job)
{
    uint32_t needs = job->reduce.recipe.needs;
    uint64_t row_distance = stride_distance(job->source.row_strides[0]);
    strategy->vector = vector_kernel(job);
    strategy->columns = strategy->vector == KERNEL_END && !job->offsets.dtype &&
                        job->rows.count > 1 && row_distance > 0 &&
                        row_distance < stride_distance(job->source.strides[0]);
    struct traffic traffic = traffic_of_inputs(job, strategy->columns);
    if (strategy->vector != KERNEL_END && !job->offsets.dtype) {
        strategy->slice_places = places_that_fit(tuning, traffic, 4, 1, MAX_VECTOR_PLACES);
        strategy->max_rows = MAX_STATES;
    } else {
        uint64_t time_as_bytes = needs & NEED_EXACT ? 64 : needs & ~GENERAL_SUM_NEEDS ? 16 : 8;
        uint64_t passes = greater(__builtin_popcount(needs & FOLDED_NEEDS), 1);
        strategy->slice_places =
            places_that_fit(tuning, traffic, time_as_bytes, passes, MAX_GENERAL_PLACES);
    }
    strategy->row_places = 8 + 8 * job->reduce.output_count;
    if (needs & NEED_EXACT) {
        strategy->cell_bytes = sizeof(struct exact);
        strategy->row_places += EXACT_LIMBS;
    }
}

/* Teams take several tiles each only when that leaves enough warps. */
static uint32_t tiles_in_turn(const struct tuning *tuning, uint64_t rows, uint64_t tiles,
                              uint32_t team)
{
    uint64_t warps = rows * tiles * team / WARP_THREADS;
    return power_floor(lesser(warps / tuning->warps, lesser(team, power_ceiling(tiles))));
}

static void vector_shape(struct launch *launch, const struct tuning *tuning, uint64_t tiles)
{
    launch->tiles = tiles_in_turn(tuning, launch->rows, tiles, WARP_THREADS);
    uint64_t warps = divide_up(tiles, launch->tiles);
    launch->team = lesser(power_ceiling(warps) * WARP_THREADS, BLOCK_THREADS);
    launch->chunks = divide_up(warps * WARP_THREADS, launch->team);
}

static void general_shape(struct launch *launch, const struct tuning *tuning,
                          const struct gpu_job *gpu_job, uint64_t tiles)
{
    uint64_t most = WARP_THREADS;
    if (gpu_job->strategy.columns) {
        uint64_t width = lesser(gpu_job->job->rows.extents[0], launch->rows);
        uint64_t to_fill = power_floor(tuning->warps * WARP_THREADS / 4 / (launch->rows * tiles));
        most = greater(WARP_THREADS / power_ceiling(width), lesser(to_fill, MAX_COLUMN_TEAM));
    }
    launch->team = row_group_team(gpu_job, most);
    launch->lane_stride = gpu_job->strategy.columns ? WARP_THREADS / launch->team : 1;
    launch->tiles = tiles_in_turn(tuning, launch->rows, tiles, launch->team);
    launch->chunks = divide_up(tiles, launch->tiles);
}

static enum kernel kernel_choose(const struct gpu_job *gpu_job, const struct tuning *tuning,
                                 const struct slice_scope *scope, struct launch *launch)
{
    uint64_t tiles = greater(divide_up(scope->places, TILE_LENGTH), 1);
    if (gpu_job->strategy.vector != KERNEL_END && !scope->scans_segments) {
        vector_shape(launch, tuning, tiles);
        return gpu_job->strategy.vector;
    }
    general_shape(launch, tuning, gpu_job, tiles);
    return kernel_find_general(gpu_job->job->reduce.recipe.needs);
}

/* Merges until each row has at most `most` states, which go to `destination` unless that is 0. */
static void states_merge(struct gpu_slice *slice, struct launch *launch, uint32_t most,
                         uint64_t destination, bool finish)
{
    uint64_t spare = scratch_address(slice, merged);
    for (bool last = false; !last;) {
        launch->team = lesser(power_ceiling(launch->chunks), BLOCK_THREADS);
        uint32_t merged = divide_up(launch->chunks, launch->team);
        last = merged <= most;
        launch->merged = last ? destination : spare;
        launch->finish = last && finish;
        slice_launch(slice, KERNEL_REDUCE_MERGE, launch,
                     (uint64_t)launch->rows * merged * launch->team);
        spare = launch->states;
        launch->states = launch->merged;
        launch->chunks = merged;
    }
}

static void places_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                         struct slice_scope *scope, struct launch *launch)
{
    const struct job *job = gpu_job->job;
    bool entire = scope->first && scope->last, exact = job->reduce.recipe.needs & NEED_EXACT;
    bool to_host = job->flags & JOB_WHOLE || !entire;
    bool finish = entire && (job->reduce.output_count > 0 || !to_host);
    if (to_host && !gpu_job_reserve(gpu_job, &gpu_job->carries, scope->rows * sizeof(struct carry)))
        return;
    uint64_t leaves = to_host ? mailbox_address(slice, leaves) : 0;
    uint32_t most = finish ? 1 : MAX_LEAVES / scope->rows;
    size_t exact_bytes = scope->rows * sizeof(struct exact);
    if (exact) {
        launch->cells = scratch_address(slice, cells);
        slice_fill(slice, launch->cells, 0, exact_bytes);
    }

    enum kernel kernel = kernel_choose(gpu_job, &gpu_job->tuning, scope, launch);
    bool can_finish = kernel != gpu_job->strategy.vector && !exact && !to_host;
    bool merges = launch->chunks > most || (finish && !can_finish);
    launch->states = merges ? scratch_address(slice, states) : leaves;
    launch->finish = finish && !merges;
    slice_launch(slice, kernel, launch, (uint64_t)launch->rows * launch->chunks * launch->team);
    if (merges)
        states_merge(slice, launch, most, leaves, finish);

    scope->leaves = to_host ? launch->chunks : 0;
    if (exact && to_host)
        slice_download(slice, slice->mailbox->exacts, launch->cells, exact_bytes);
}

static void leaves_merge(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                         const struct slice_scope *scope)
{
    uint32_t needs = gpu_job->job->reduce.recipe.needs;
    struct carry *carries = gpu_job->carries.memory;
    for (uint32_t row = 0; row < scope->rows; row++) {
        struct carry *carry = &carries[row];
        if (scope->first) {
            carry->tree.leaves = 0;
            carry->exact = (struct exact){0};
        }
        struct tree slice_tree;
        slice_tree.leaves = 0;
        for (uint32_t leaf = 0; leaf < scope->leaves; leaf++)
            tree_append(&slice_tree, &mailbox->leaves[row * scope->leaves + leaf], needs);
        struct state root = tree_root(&slice_tree, needs);
        tree_append(&carry->tree, &root, needs);
        if (needs & NEED_EXACT)
            exact_merge(&carry->exact, &mailbox->exacts[row]);
    }
    if (gpu_job->job->flags & JOB_WHOLE && scope->last) {
        gpu_job->outcome->state = tree_root(&carries->tree, needs);
        gpu_job->outcome->exact = carries->exact;
    }
}

static void results_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct launch *launch)
{
    uint32_t needs = gpu_job->job->reduce.recipe.needs;
    const struct carry *carries = gpu_job->carries.memory;
    for (uint32_t row = 0; row < launch->rows; row++) {
        slice->mailbox->leaves[row] = tree_root(&carries[row].tree, needs);
        slice->mailbox->exacts[row] = carries[row].exact;
    }
    if (needs & NEED_EXACT) {
        launch->cells = scratch_address(slice, cells);
        slice_upload(slice, launch->cells, slice->mailbox->exacts,
                     launch->rows * sizeof(struct exact));
    }
    launch->states = mailbox_address(slice, leaves);
    launch->chunks = 1;
    states_merge(slice, launch, 1, 0, true);
}

static bool job_can_overflow(const struct job *job)
{
    /* It takes 2^(63 - 8n) elements of n bytes to overflow a sum. */
    uint32_t bits = 8 * dtype_size(job->source.dtype);
    return !(job->flags & JOB_WHOLE) && job->reduce.recipe.ops & 1u << OP_SUM &&
           job->reduce.recipe.needs & NEED_INTEGER_SUM &&
           (bits == 64 || job->walk.count >> (63 - bits));
}

/* Rows that take several slices need one more, to write the results that the host merged. */
static void reduce_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                         struct slice_scope *scope)
{
    struct launch launch;
    row_group_begin_slice(gpu_job, slice, scope, &launch);
    if (!scope->reports && job_can_overflow(gpu_job->job))
        report_request(slice, scope, &launch);
    if (scope->first || scope->places > 0) {
        places_issue(gpu_job, slice, scope, &launch);
        if (scope->last && !scope->first && gpu_job->job->reduce.output_count > 0) {
            gpu_job->pace = PACE_WAITING;
            return;
        }
    } else {
        results_issue(gpu_job, slice, &launch);
    }
    row_group_end_slice(gpu_job, scope);
}

static void reduce_retire(struct gpu_job *gpu_job, const struct mailbox *mailbox,
                          const struct slice_scope *scope)
{
    if (scope->leaves)
        leaves_merge(gpu_job, mailbox, scope);
    row_group_retire(gpu_job, mailbox, scope);
}

const struct gpu_job_kind gpu_reduce_kind = {
    .choose = reduce_choose, .issue = reduce_issue, .retire = reduce_retire};
