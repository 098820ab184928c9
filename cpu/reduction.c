/*
 * Reductions. The pieces of a long row are subtrees of the one tree over its tiles, and they end
 * in any order. Each merges with its sibling if that has ended, and otherwise waits for it in a
 * list. So no thread ever waits for another, and the list holds only a few subtrees for each.
 */
#include <stdlib.h>

#include "cpu/method.h"

struct subtree {
    struct list link;
    unsigned level;
    uint64_t index; /* among the nodes of its level */
    struct exact exact;
    struct state states[]; /* one for each row */
};

/* Here and in run_finish(), `exact` is NULL unless the job needs an exact sum. */
static void run_reduce(const struct effort *effort, const struct run *run, struct exact *exact)
{
    const struct plan *plan = effort->plan;
    if (exact)
        *exact = (struct exact){0};
    if (plan->across)
        plan->kernels->reduce_across(plan, effort->workspace, run);
    else
        plan->kernels->reduce_along(plan, effort->workspace, run, exact);
    if (exact)
        exact_carry(exact);
}

/* job_write_row() for one output of several rows. */
static void output_write(const struct output *output, const struct job *job, const struct run *run,
                         const struct state *states, double exact_sum)
{
    const struct recipe recipe = job->reduce.recipe;
    uint32_t op = output->op, size = dtype_size(op_result_dtype(op, recipe.dtype));
    uint64_t stride = (uint64_t)output->row_strides[0];
    uint64_t address =
        output->address + (uint64_t)shape_offset(&job->rows, output->row_strides, run->row);
    for (const struct state *end = states + run->rows; states < end; states++, address += stride)
        element_write(address, size, op_finish(op, &recipe, states, exact_sum));
}

static void run_finish(struct effort *effort, const struct run *run, const struct state *states,
                       const struct exact *exact)
{
    const struct job *job = effort->plan->job;
    double exact_sum = exact && job->reduce.output_count ? exact_round(exact) : 0;
    for (uint32_t i = 0; i < job->reduce.output_count; i++)
        output_write(&job->reduce.outputs[i], job, run, states, exact_sum);
    bool may_overflow = job->reduce.recipe.needs & NEED_INTEGER_SUM && !(job->flags & JOB_WHOLE);
    for (uint64_t i = 0; may_overflow && i < run->rows; i++)
        if (recipe_overflows(&job->reduce.recipe, &states[i]))
            failure_note(&effort->failure, OUTCOME_OVERFLOW, run->row + i);
    if (job->flags & JOB_WHOLE)
        effort->outcome->state = states[0];
    if (job->flags & JOB_WHOLE && exact)
        effort->outcome->exact = *exact;
}

static void reduction_run_whole(struct effort *effort, const struct run *run)
{
    const struct plan *plan = effort->plan;
    if ((plan->sums_only || plan->dots_only) && run->length <= TILE_LENGTH &&
        plan->kernels->finish_sums(plan, effort->workspace, run))
        return;
    struct exact sum, *exact = plan->job->reduce.recipe.needs & NEED_EXACT ? &sum : NULL;
    run_reduce(effort, run, exact);
    run_finish(effort, run, effort->workspace->states, exact);
}

/* Takes the sibling of `node` from the list. If it is not there, leaves `node` there instead. */
static struct subtree *cut_exchange(struct cut *cut, struct subtree *node)
{
    struct subtree *sibling = NULL;
    pthread_mutex_lock(&cut->lock);
    list_for_each(link, &cut->subtrees) {
        struct subtree *other = container_of(link, struct subtree, link);
        if (other->level == node->level && other->index == (node->index ^ 1))
            sibling = other;
    }
    if (sibling)
        list_remove(&sibling->link);
    else
        list_append(&cut->subtrees, &node->link);
    pthread_mutex_unlock(&cut->lock);
    return sibling;
}

/* Frees `right`. */
static struct subtree *subtree_merge(struct subtree *left, struct subtree *right, uint64_t rows,
                                     uint32_t needs)
{
    for (uint64_t i = 0; i < rows; i++)
        state_merge(&left->states[i], &right->states[i], needs);
    if (needs & NEED_EXACT)
        exact_merge(&left->exact, &right->exact);
    free(right);
    return left;
}

static void reduction_run_piece(struct effort *effort, struct cut *cut, uint64_t piece)
{
    struct run part = run_part(&cut->run, piece, effort->plan->piece_length);
    uint32_t needs = effort->plan->job->reduce.recipe.needs;
    struct subtree *node = malloc(sizeof *node + part.rows * sizeof(struct state));
    if (!node) {
        failure_note(&effort->failure, OUTCOME_NO_MEMORY, 0);
        return;
    }
    run_reduce(effort, &part, needs & NEED_EXACT ? &node->exact : NULL);
    memcpy(node->states, effort->workspace->states, part.rows * sizeof(struct state));

    uint64_t last = cut->pieces - 1;
    for (unsigned level = 0; last >> level; level++) {
        uint64_t index = piece >> level;
        if ((index ^ 1) > last >> level)
            continue;
        node->level = level;
        node->index = index;
        struct subtree *sibling = cut_exchange(cut, node);
        if (!sibling)
            return;
        node = index & 1 ? subtree_merge(sibling, node, part.rows, needs)
                         : subtree_merge(node, sibling, part.rows, needs);
    }
    run_finish(effort, &cut->run, node->states, needs & NEED_EXACT ? &node->exact : NULL);
    free(node);
}

void cut_discard_subtrees(struct cut *cut)
{
    list_for_each_safe(link, &cut->subtrees)
        free(container_of(link, struct subtree, link));
}

const struct method reduction_method = {reduction_run_whole, reduction_run_piece};
