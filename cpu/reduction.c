/*
 * Reductions. The pieces of a long row are subtrees of the one tree over its tiles, and they end
 * in any order. Each merges with its sibling if that has ended, and otherwise waits for it in a
 * list. So no thread ever waits for another, and the list holds only a few subtrees for each.
 */
#include <stdlib.h>

#include "cpu/kernels.h"

struct subtree {
    struct list link;
    uint64_t row; /* the first of its group */
    unsigned level;
    uint64_t index;        /* among the nodes of its level */
    struct exact *exacts;  /* after the states; there are some only for an exact sum */
    struct state states[]; /* one for each row */
};

static bool job_is_exact(const struct job *job)
{
    return job->reduce.recipe.needs & NEED_EXACT;
}

/* Leaves the region's states in the workspace. Returns true if it wrote the results instead. */
static bool region_reduce(struct slice_context *context, const struct region *region)
{
    const struct cpu_strategy *strategy = context->strategy;
    struct exact *exacts = context->workspace->exacts;
    size_t exact_count = job_is_exact(strategy->job) ? region->rows : 0;
    /* Clearing no bytes of a page that was never touched takes as long as reducing a tile. */
    if (exact_count > 0)
        memset(exacts, 0, exact_count * sizeof *exacts);
    if (strategy->traversal != TRAVERSAL_COLUMNS)
        strategy->kernels->reduce_long_row(context, region);
    else if (strategy->kernels->reduce_columns(context, region))
        return true;
    for (size_t i = 0; i < exact_count; i++)
        exact_carry(&exacts[i]);
    return false;
}

static void region_finish(struct slice_context *context, const struct region *region,
                          const struct state *states, const struct exact *exacts)
{
    const struct job *job = context->strategy->job;
    bool is_whole = job->flags & JOB_WHOLE, rounds = job_is_exact(job) && job->reduce.output_count;
    for (uint64_t i = 0; i < region->rows; i++) {
        struct state state = states[i];
        if (rounds)
            state_take_exact_sum(&state, &exacts[i]);
        row_finish(context, region->row + i, &state);
    }
    if (is_whole)
        context->outcome->state = states[0];
    if (is_whole && job_is_exact(job))
        context->outcome->exact = exacts[0];
}

static void reduction_run_many(struct slice_context *context, struct row_range *rows)
{
    const struct cpu_strategy *strategy = context->strategy;
    if (strategy->kernels->reduce_many[strategy->traversal])
        strategy->kernels->reduce_many[strategy->traversal](context, rows);
}

static void reduction_run_whole(struct slice_context *context, const struct region *region)
{
    if (!region_reduce(context, region))
        region_finish(context, region, context->workspace->states, context->workspace->exacts);
}

/* Copies the states of these rows from the workspace. Returns NULL for want of memory. */
static struct subtree *subtree_new(const struct slice_context *context, uint64_t rows)
{
    size_t state_bytes = rows * sizeof(struct state);
    size_t exact_bytes = job_is_exact(context->strategy->job) ? rows * sizeof(struct exact) : 0;
    struct subtree *node = malloc(sizeof *node + state_bytes + exact_bytes);
    if (!node)
        return NULL;
    memcpy(node->states, context->workspace->states, state_bytes);
    node->exacts = memcpy(node->states + rows, context->workspace->exacts, exact_bytes);
    return node;
}

/* Takes the sibling of `node` from the list. If it is not there, leaves `node` there instead. */
static struct subtree *split_exchange(struct split_region *split, struct subtree *node)
{
    struct subtree *sibling = NULL;
    pthread_mutex_lock(&split->lock);
    list_for_each(link, &split->subtrees) {
        struct subtree *other = container_of(link, struct subtree, link);
        if (other->row == node->row && other->level == node->level &&
            other->index == (node->index ^ 1))
            sibling = other;
    }
    if (sibling)
        list_remove(&sibling->link);
    else
        list_append(&split->subtrees, &node->link);
    pthread_mutex_unlock(&split->lock);
    return sibling;
}

/* Frees `right`. */
static struct subtree *subtree_merge(struct subtree *left, struct subtree *right, uint64_t rows,
                                     uint32_t needs)
{
    for (uint64_t i = 0; i < rows; i++) {
        state_merge(&left->states[i], &right->states[i], needs);
        if (needs & NEED_EXACT)
            exact_merge(&left->exacts[i], &right->exacts[i]);
    }
    free(right);
    return left;
}

static void reduction_run_piece(struct slice_context *context, struct split_region *split,
                                uint64_t piece)
{
    const struct cpu_strategy *strategy = context->strategy;
    struct region group = split->region;
    uint64_t groups = divide_up(group.rows, strategy->group_rows);
    uint64_t skipped = piece % groups * strategy->group_rows;
    group.row += skipped;
    group.rows = lesser(group.rows - skipped, strategy->group_rows);
    piece /= groups;
    struct region part = region_part(&group, piece, strategy->piece_length);
    uint32_t needs = strategy->job->reduce.recipe.needs;
    region_reduce(context, &part);
    struct subtree *node = subtree_new(context, part.rows);
    if (!node) {
        failure_note(&context->failure, OUTCOME_NO_MEMORY, 0);
        return;
    }

    node->row = group.row;
    uint64_t last = split->pieces / groups - 1;
    for (unsigned level = 0; last >> level; level++) {
        uint64_t index = piece >> level;
        if ((index ^ 1) > last >> level)
            continue;
        node->level = level;
        node->index = index;
        struct subtree *sibling = split_exchange(split, node);
        if (!sibling)
            return;
        node = index & 1 ? subtree_merge(sibling, node, part.rows, needs)
                         : subtree_merge(node, sibling, part.rows, needs);
    }
    region_finish(context, &group, node->states, node->exacts);
    free(node);
}

void split_discard_subtrees(struct split_region *split)
{
    list_for_each_safe(link, &split->subtrees)
        free(container_of(link, struct subtree, link));
}

const struct cpu_job_kind cpu_reduction_kind = {
    .prepare = reduction_prepare,
    .run_many = reduction_run_many,
    .run_whole = reduction_run_whole,
    .run_piece = reduction_run_piece,
};
