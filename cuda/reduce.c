/*
 * One slice of a reduction. A first kernel makes a state of each chunk, and reduce_merge takes
 * those up the tree: to the results if the slice has whole rows, and otherwise to a few leaves in
 * the mailbox, where the host goes on with the same tree. Each step is left out when it has
 * nothing to do, so short rows and small whole reductions take a single launch.
 */
#include "base/arithmetic.h"
#include "cuda/slice.h"
#include "cuda/task.h"

/* With this many threads to a column, a warp still reads four adjacent elements at once. */
#define MAX_COLUMN_TEAM 8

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
                          const struct task *task, uint64_t tiles)
{
    uint64_t most = WARP_THREADS;
    if (task->plan.columns) {
        uint64_t width = lesser(task->job->rows.extents[0], launch->rows);
        uint64_t to_fill = power_floor(tuning->warps * WARP_THREADS / 4 / (launch->rows * tiles));
        most = greater(WARP_THREADS / power_ceiling(width), lesser(to_fill, MAX_COLUMN_TEAM));
    }
    launch->team = group_team(task, most);
    launch->lane_stride = task->plan.columns ? WARP_THREADS / launch->team : 1;
    launch->tiles = tiles_in_turn(tuning, launch->rows, tiles, launch->team);
    launch->chunks = divide_up(tiles, launch->tiles);
}

static enum kernel kernel_choose(const struct task *task, const struct tuning *tuning,
                                 const struct piece *piece, struct launch *launch)
{
    uint64_t tiles = greater(divide_up(piece->places, TILE_LENGTH), 1);
    if (task->plan.vector != KERNEL_END && !piece->surveys) {
        vector_shape(launch, tuning, tiles);
        return task->plan.vector;
    }
    general_shape(launch, tuning, task, tiles);
    return kernel_find_general(task->job->reduce.recipe.needs);
}

/* Merges until each row has at most `most` states, which go to `destination` unless that is 0. */
static void states_merge(struct slice *slice, struct launch *launch, uint32_t most,
                         uint64_t destination, bool finish)
{
    uint64_t spare = scratch_address(slice->gpu, merged);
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

void reduce_issue(struct task *task, struct slice *slice, struct piece *piece,
                  struct launch *launch)
{
    const struct job *job = task->job;
    bool entire = piece->first && piece->last, exact = job->reduce.recipe.needs & NEED_EXACT;
    bool to_host = job->flags & JOB_WHOLE || !entire;
    bool finish = entire && (job->reduce.output_count > 0 || !to_host);
    if (to_host && !task_reserve(task, &task->carries, piece->rows * sizeof(struct carry)))
        return;
    uint64_t leaves = to_host ? mailbox_address(slice, leaves) : 0;
    uint32_t most = finish ? 1 : MAX_LEAVES / piece->rows;
    size_t exact_bytes = piece->rows * sizeof(struct exact);
    if (exact) {
        launch->cells = scratch_address(slice->gpu, cells);
        slice_fill(slice, launch->cells, 0, exact_bytes);
    }

    enum kernel kernel = kernel_choose(task, &task->tuning, piece, launch);
    bool can_finish = kernel != task->plan.vector && !exact && !to_host;
    bool merges = launch->chunks > most || (finish && !can_finish);
    launch->states = merges ? scratch_address(slice->gpu, states) : leaves;
    launch->finish = finish && !merges;
    slice_launch(slice, kernel, launch, (uint64_t)launch->rows * launch->chunks * launch->team);
    if (merges)
        states_merge(slice, launch, most, leaves, finish);

    piece->leaves = to_host ? launch->chunks : 0;
    if (exact && to_host)
        slice_download(slice, slice->mailbox->exacts, launch->cells, exact_bytes);
}

void reduce_retire(struct task *task, const struct mailbox *mailbox, const struct piece *piece)
{
    uint32_t needs = task->job->reduce.recipe.needs;
    struct carry *carries = task->carries.memory;
    for (uint32_t row = 0; row < piece->rows; row++) {
        struct carry *carry = &carries[row];
        if (piece->first) {
            carry->tree.leaves = 0;
            carry->exact = (struct exact){0};
        }
        struct tree slice_tree;
        slice_tree.leaves = 0;
        for (uint32_t leaf = 0; leaf < piece->leaves; leaf++)
            tree_append(&slice_tree, &mailbox->leaves[row * piece->leaves + leaf], needs);
        struct state root = tree_root(&slice_tree, needs);
        tree_append(&carry->tree, &root, needs);
        if (needs & NEED_EXACT)
            exact_merge(&carry->exact, &mailbox->exacts[row]);
    }
    if (task->job->flags & JOB_WHOLE && piece->last) {
        task->outcome->state = tree_root(&carries->tree, needs);
        task->outcome->exact = carries->exact;
    }
}

void reduce_issue_results(struct task *task, struct slice *slice, struct launch *launch)
{
    uint32_t needs = task->job->reduce.recipe.needs;
    const struct carry *carries = task->carries.memory;
    for (uint32_t row = 0; row < launch->rows; row++) {
        slice->mailbox->leaves[row] = tree_root(&carries[row].tree, needs);
        slice->mailbox->exacts[row] = carries[row].exact;
    }
    if (needs & NEED_EXACT) {
        launch->cells = scratch_address(slice->gpu, cells);
        slice_upload(slice, launch->cells, slice->mailbox->exacts,
                     launch->rows * sizeof(struct exact));
    }
    launch->states = mailbox_address(slice, leaves);
    launch->chunks = 1;
    states_merge(slice, launch, 1, 0, true);
}
