/*
 * Reductions. In each slice, a first kernel makes a state of each chunk, and reduce_merge takes
 * those up the tree: to the results if the slice has whole rows, and otherwise to a few leaves in
 * the mailbox, where the host goes on with the same tree. Each step is left out when it has
 * nothing to do, so short rows and small whole reductions take a single launch.
 */
#include "base/arithmetic.h"
#include "compute/summary.h"
#include "compute/tree.h"
#include "cuda/program/evaluate.h"
#include "cuda/reduce/kernel_choice.h"
#include "cuda/row_group.h"
#include "cuda/slice.h"

/* What is known of one row of a reduction that takes several slices. */
struct carry {
    struct tree tree;
    struct exact exact;
};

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

    struct kernel_choice choice = reduce_kernel_shape(gpu_job, launch);
    bool can_finish = !exact && !to_host && choice.kernel != KERNEL_EVALUATE;
    bool merges = launch->chunks > most || (finish && !can_finish);
    launch->states = merges ? scratch_address(slice, states) : leaves;
    launch->finish = finish && !merges;
    if (choice.kernel == KERNEL_EVALUATE)
        evaluation_accumulate(slice, gpu_job->given, launch);
    else
        slice_launch(slice, choice.kernel, launch, choice.threads);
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

static bool job_can_refuse_rows(const struct job *job)
{
    const struct recipe *recipe = &job->reduce.recipe;
    return !(job->flags & JOB_WHOLE) &&
           (recipe_can_overflow(recipe, job->walk.count) || recipe_refuses_nan_rows(recipe));
}

/* The kernels find each output by its operation. */
static void outputs_index(struct launch *launch, const struct reduce_job *reduce)
{
    for (uint32_t i = 0; i < reduce->output_count; i++) {
        launch->job.reduce.outputs[reduce->outputs[i].op] = reduce->outputs[i];
        launch->written_ops |= 1u << reduce->outputs[i].op;
    }
}

/* Rows that take several slices need one more, to write the results that the host merged. */
static void reduce_issue(struct gpu_job *gpu_job, struct gpu_slice *slice,
                         struct slice_scope *scope)
{
    struct launch launch;
    row_group_begin_slice(gpu_job, slice, scope, &launch);
    outputs_index(&launch, &gpu_job->job->reduce);
    if (!scope->reports && job_can_refuse_rows(gpu_job->job))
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
    .choose = reduce_strategy_choose, .issue = reduce_issue, .retire = reduce_retire};
