/*
 * Reductions. The pieces of a long row are subtrees of the one tree over its tiles, and they end
 * in any order. Each merges with its sibling if that has ended, and otherwise waits for it in a
 * list. So no thread ever waits for another, and the list holds only a few subtrees for each.
 */
#include <stdlib.h>

#include "cpu/kernels.h"
#include "cpu/reduction/range_faults.h"

struct subtree {
    struct list link;
    uint64_t row; /* the first of its group */
    unsigned level;
    uint64_t index; /* among the nodes of its level */
    enum held held;
    double saved[]; /* its totals, or else a state for each row and then any exact sums */
};

static bool job_is_exact(const struct job *job)
{
    return job->reduce.recipe.needs & NEED_EXACT;
}

static enum held region_reduce(struct slice_context *context, const struct region *region)
{
    const struct cpu_strategy *strategy = context->strategy;
    struct exact *exacts = context->workspace->exacts;
    size_t exact_count = job_is_exact(strategy->job) ? region->rows : 0;
    /* Clearing no bytes of a page that was never touched takes as long as reducing a tile. */
    if (exact_count > 0)
        memset(exacts, 0, exact_count * sizeof *exacts);
    range_faults_forget();
    enum held held = HELD_STATES;
    if (strategy->traversal == TRAVERSAL_COLUMNS)
        held = strategy->kernels->reduce_columns(context, region);
    else
        strategy->kernels->reduce_long_row(context, region);
    for (size_t i = 0; i < exact_count; i++)
        exact_carry(&exacts[i]);
    return held;
}

/* Turns what the workspace holds into states. */
static void states_make(const struct slice_context *context, const struct region *region,
                        enum held held)
{
    if (held == HELD_TOTALS)
        context->strategy->kernels->column_totals.make_states(context, region, NULL,
                                                              context->workspace->states);
}

static void region_finish(struct slice_context *context, const struct region *region,
                          enum held held)
{
    if (held == HELD_NOTHING)
        return;
    states_make(context, region, held);
    const struct state *states = context->workspace->states;
    const struct exact *exacts = context->workspace->exacts;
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
    if (!strategy->kernels->reduce_many[strategy->traversal])
        return;
    range_faults_forget();
    strategy->kernels->reduce_many[strategy->traversal](context, rows);
}

static void reduction_run_whole(struct slice_context *context, const struct region *region)
{
    region_finish(context, region, region_reduce(context, region));
}

/* Copies what the workspace holds of these rows. Returns NULL for want of memory. */
static struct subtree *subtree_save(const struct slice_context *context, const struct subtree *own,
                                    uint64_t rows)
{
    const struct kernels *kernels = context->strategy->kernels;
    size_t state_bytes = rows * sizeof(struct state);
    size_t exact_bytes = job_is_exact(context->strategy->job) ? rows * sizeof(struct exact) : 0;
    bool has_totals = own->held == HELD_TOTALS;
    struct subtree *node =
        malloc(sizeof *node + (has_totals ? kernels->column_totals.save(context, rows, NULL)
                                          : state_bytes + exact_bytes));
    if (!node)
        return NULL;
    *node = *own;
    if (has_totals) {
        kernels->column_totals.save(context, rows, node->saved);
    } else {
        memcpy(node->saved, context->workspace->states, state_bytes);
        memcpy((char *)node->saved + state_bytes, context->workspace->exacts, exact_bytes);
    }
    return node;
}

/* Takes the sibling of `own` from the list. If it is not there, lists `saved` if that is given. */
static struct subtree *split_exchange(struct split_region *split, const struct subtree *own,
                                      struct subtree *saved)
{
    struct subtree *sibling = NULL;
    pthread_mutex_lock(&split->lock);
    list_for_each(link, &split->subtrees) {
        struct subtree *other = container_of(link, struct subtree, link);
        if (other->row == own->row && other->level == own->level &&
            other->index == (own->index ^ 1))
            sibling = other;
    }
    if (sibling)
        list_remove(&sibling->link);
    else if (saved)
        list_append(&split->subtrees, &saved->link);
    pthread_mutex_unlock(&split->lock);
    return sibling;
}

/* Returns the sibling if it has ended, and otherwise leaves the workspace's subtree for it. That is
 * saved outside the lock, and meanwhile the sibling may end. */
static struct subtree *sibling_meet(struct slice_context *context, struct split_region *split,
                                    const struct subtree *own, uint64_t rows)
{
    struct subtree *sibling = split_exchange(split, own, NULL);
    if (sibling)
        return sibling;
    struct subtree *saved = subtree_save(context, own, rows);
    if (!saved) {
        failure_note(&context->failure, OUTCOME_NO_MEMORY, 0);
        return NULL;
    }
    sibling = split_exchange(split, own, saved);
    if (sibling)
        free(saved);
    return sibling;
}

/* Merges the sibling into what the workspace holds, and returns what that then is. */
static enum held subtree_merge(const struct slice_context *context, const struct region *group,
                               enum held held, struct subtree *sibling)
{
    const struct kernels *kernels = context->strategy->kernels;
    struct workspace *workspace = context->workspace;
    if (held == HELD_TOTALS && sibling->held == HELD_TOTALS) {
        kernels->column_totals.join(context, group->rows, sibling->saved);
        return HELD_TOTALS;
    }
    states_make(context, group, held);
    struct state *theirs = (struct state *)sibling->saved, *ours = workspace->states;
    if (sibling->held == HELD_TOTALS) {
        theirs = workspace->sibling_states;
        kernels->column_totals.make_states(context, group, sibling->saved, theirs);
    }
    uint32_t needs = context->strategy->job->reduce.recipe.needs;
    const struct exact *exacts =
        (const void *)((const char *)sibling->saved + group->rows * sizeof *theirs);
    for (uint64_t i = 0; i < group->rows; i++) {
        if (sibling->index & 1) {
            state_merge(&ours[i], &theirs[i], needs);
        } else {
            state_merge(&theirs[i], &ours[i], needs);
            ours[i] = theirs[i];
        }
        if (needs & NEED_EXACT)
            exact_merge(&workspace->exacts[i], &exacts[i]);
    }
    return HELD_STATES;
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
    struct subtree own = {.row = group.row, .held = region_reduce(context, &part)};
    uint64_t last = split->pieces / groups - 1;
    for (; last >> own.level; own.level++) {
        own.index = piece >> own.level;
        if ((own.index ^ 1) > last >> own.level)
            continue;
        if (strategy->piece_length << own.level >= MAX_TOTALS * TILE_LENGTH) {
            states_make(context, &group, own.held);
            own.held = HELD_STATES;
        }
        struct subtree *sibling = sibling_meet(context, split, &own, group.rows);
        if (!sibling)
            return;
        own.held = subtree_merge(context, &group, own.held, sibling);
        free(sibling);
    }
    region_finish(context, &group, own.held);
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
