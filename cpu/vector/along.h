/*
 * Reduces a run of one row, a tile at a time. Accumulators that can read the elements as they lie
 * do so, and the rest share one widened block. Extrema are scouted: a quick pass finds each tile's
 * bounds, and only the best tile of the run is searched for the position.
 */
#ifndef CPU_VECTOR_ALONG_H
#define CPU_VECTOR_ALONG_H

#include "cpu/vector/exact.h"
#include "cpu/vector/sweep.h"

#define NEEDS_OF_FOLDS (NEEDS_OF_REALS & ~NEED_EXACT)

/* A shorter run is over before its streams have got going. */
#define SWEEP_MIN_TILES 32

struct tile {
    const struct plan *plan;
    struct workspace *workspace;
    struct run run;
    const char *elements;
    struct lookahead ahead;
    int32_t exact_guess; /* passes from each tile to the next */
};

/* The best tile so far for the minimum or the maximum. */
struct scout {
    bool found;
    uint64_t rank, tile;
};

INLINE void tile_open(struct tile *tile, const struct run *run, uint64_t index)
{
    const struct job *job = tile->plan->job;
    tile->run = run_part(run, index, TILE_LENGTH);
    tile->elements = tile_gather(job, &job->source, &tile->run, tile->workspace->raw);
    tile->ahead = (struct lookahead){(uintptr_t)tile->elements, tile->plan->prefetch_rate};
    if (tile->ahead.rate > 0 && job->walk.rank > 1)
        tile->ahead.address =
            run_origin(run, job, &job->source) +
            (uint64_t)shape_offset(&job->walk, job->source.strides, tile->run.first);
    tile->ahead.address += PREFETCH_DISTANCE;
}

static void tile_reduce_widened(struct tile *tile, uint32_t needs, struct state *state,
                                struct exact *exact)
{
    const struct job *job = tile->plan->job;
    struct workspace *workspace = tile->workspace;
    struct positions positions = {NULL, tile->run.first};
    struct block block;
    block_load(&block, tile->plan, workspace, &tile->run, tile->elements, needs,
               lookahead_take(&tile->ahead, tile->run.length));
    if (job->flags & JOB_TRANSPOSED && needs & NEEDS_OF_EXTREMA) {
        walk_offsets(&job->walk, workspace->positions, job->reduce.position_strides,
                     tile->run.first, tile->run.length);
        positions.listed = (const words *)workspace->positions;
    }
    block_reduce(&block, job, needs, positions, workspace, state);
    if (needs & NEED_EXACT)
        exact_add_tile(exact, block.real, block.vectors, (reals *)workspace->terms,
                       (struct lookahead){0}, &tile->exact_guess);
}

INLINE double tile_fold_directly(struct tile *tile, struct fold *fold, enum need need)
{
    fold->x_ahead = lookahead_take(&tile->ahead, tile->run.length);
    return fold_tile(fold, need, tile->plan->job->source.dtype);
}

static void tile_folds(struct tile *tile, uint32_t needs, struct state *state)
{
    const struct job *job = tile->plan->job;
    struct workspace *workspace = tile->workspace;
    uint32_t length = (uint32_t)tile->run.length, size = dtype_size(job->source.dtype);
    struct fold fold = {.x = tile->elements, .length = length, .workspace = workspace};
    if (needs & NEED_PRODUCTS) {
        const char *second = tile_gather(job, &job->second, &tile->run, workspace->other_raw);
        bool is_shared =
            job->rows.count > 1 && !job->offsets.dtype && job->second.row_strides[0] == 0;
        if (tile->ahead.rate > 0 && !is_shared && second != (const char *)workspace->other_raw)
            fold.y_ahead = (struct lookahead){(uintptr_t)second + PREFETCH_DISTANCE, 16 * size};
        fold.y = second;
        state->products = tile_fold_directly(tile, &fold, NEED_PRODUCTS);
    }
    if (needs & NEED_SUM)
        state->sum = tile_fold_directly(tile, &fold, NEED_SUM);
    if (needs & NEED_DEVIATIONS) {
        fold.mean = state->sum / length;
        state->deviations = tile_fold_directly(tile, &fold, NEED_DEVIATIONS);
    }
    if (needs & NEED_MAGNITUDES)
        state->magnitudes = tile_fold_directly(tile, &fold, NEED_MAGNITUDES);
    if (needs & NEED_SQUARES)
        state->squares = tile_fold_directly(tile, &fold, NEED_SQUARES);
}

/* Extrema in `needs` are searched for; those that were scouted are left out of it. */
static void tile_reduce(struct tile *tile, uint32_t needs, struct state *state, struct exact *exact)
{
    uint32_t length = (uint32_t)tile->run.length, dtype = tile->plan->job->source.dtype;
    uint32_t direct = needs & tile->plan->direct_needs & ~NEEDS_OF_EXTREMA;
    if (!length_is_regular(length, LANES) && needs & NEED_DEVIATIONS)
        direct &= ~(NEED_SUM | NEED_DEVIATIONS);
    if (length % DIRECT_STEP != 0)
        direct &= ~(NEED_INTEGER_SUM | NEED_EXACT);
    if (direct != needs || tile->plan->selective) {
        tile_reduce_widened(tile, needs & ~direct, state, exact);
    } else {
        *state = state_empty();
        state->count = length;
    }
    if (direct & NEEDS_OF_FOLDS)
        tile_folds(tile, direct, state);
    if (direct & NEED_INTEGER_SUM)
        state->integer_sum =
            integers_sum(dtype, tile->elements, length, lookahead_take(&tile->ahead, length));
    if (direct & NEED_EXACT)
        exact_add_tile(exact, (const reals *)tile->elements, length / LANES,
                       (reals *)tile->workspace->terms, lookahead_take(&tile->ahead, length),
                       &tile->exact_guess);
}

/* Returns the extrema for which this tile ties with the best. */
INLINE uint32_t scouts_note(struct scout scouts[2], uint32_t dtype, struct bounds bounds,
                            uint64_t index)
{
    uint32_t ties = 0;
    UNROLLED
    for (int maximum = 0; maximum < 2; maximum++) {
        struct scout *scout = &scouts[maximum];
        uint64_t rank = lesser(extremum_from_wide(dtype, bounds.least, 0, maximum).rank,
                               extremum_from_wide(dtype, bounds.greatest, 0, maximum).rank);
        if (!scout->found || rank < scout->rank || (rank == scout->rank && index < scout->tile))
            *scout = (struct scout){true, rank, index};
        else if (rank == scout->rank)
            ties |= maximum ? NEED_MAX : NEED_MIN;
    }
    return ties;
}

/* In a transposed walk, a later tie may have a lower position, so it is searched at once. */
static void tile_scout_and_reduce(struct tile *tile, uint64_t index, struct scout scouts[2],
                                  struct state *state, struct exact *exact)
{
    const struct job *job = tile->plan->job;
    uint32_t needs = job->reduce.recipe.needs, dtype = job->source.dtype;
    if (tile->plan->direct_needs & NEEDS_OF_EXTREMA && tile->run.length == TILE_LENGTH) {
        struct bounds bounds = tile_bounds(dtype, tile->elements, (words *)tile->workspace->wide,
                                           lookahead_take(&tile->ahead, TILE_LENGTH));
        uint32_t ties = scouts_note(scouts, dtype, bounds, index);
        needs &= ~NEEDS_OF_EXTREMA | (job->flags & JOB_TRANSPOSED ? ties : 0);
    }
    tile_reduce(tile, needs, state, exact);
}

static void scout_search(const struct scout *scout, struct tile *tile, const struct run *run,
                         enum need need, struct state *state)
{
    if (!scout->found || !(tile->plan->job->reduce.recipe.needs & need))
        return;
    struct state found;
    tile_open(tile, run, scout->tile);
    tile->ahead.rate = 0;
    tile_reduce_widened(tile, need, &found, NULL);
    state->min = extremum_merge(state->min, found.min);
    state->max = extremum_merge(state->max, found.max);
}

/* Reduces the first `count` tiles. By quarters, each quarter's state goes to its own tree. */
INLINE void tiles_sweep(struct tile *tile, const struct run *run, uint64_t count, bool ascends,
                        struct scout scouts[2], struct exact *exact)
{
    const struct plan *plan = tile->plan;
    const struct job *job = plan->job;
    uint32_t needs = job->reduce.recipe.needs, dtype = job->source.dtype;
    uint64_t size = dtype_size(dtype), bytes = TILE_LENGTH * size, quarter = count / QUARTERS;
    uint64_t x = run_origin(run, job, &job->source) + run->first * size;
    uint64_t y = run_origin(run, job, &job->second) + run->first * size;
    struct fold fold = {
        .x_ahead = quarters_lookahead(x, quarter, bytes, ascends ? 0 : plan->prefetch_rate),
        .y_ahead = quarters_lookahead(y, quarter, bytes, 0),
        .workspace = tile->workspace};
    struct state state = state_empty();
    state.count = TILE_LENGTH;
    bool sweeps = plan->direct_needs == needs;
    for (uint64_t turn = 0; turn < count; turn++) {
        uint64_t index = ascends ? turn : quarters_index(turn, quarter);
        struct bounds bounds;
        fold.x = (const char *)(x + index * bytes);
        fold.y = (const char *)(y + index * bytes);
        sweeps = sweeps && sweep(dtype, needs, ascends, &fold, &state, &bounds);
        if (!sweeps) {
            tile->run = run_part(run, index, TILE_LENGTH);
            tile->elements = fold.x;
            tile->ahead = fold.x_ahead;
            tile_scout_and_reduce(tile, index, scouts, &state, exact);
        } else if (needs & NEEDS_OF_EXTREMA) {
            scouts_note(scouts, dtype, bounds, index);
        }
        tree_append(&tile->workspace->trees[ascends ? 0 : turn % QUARTERS], &state, needs);
        fold.x_ahead.address += bytes;
        fold.y_ahead.address += bytes;
    }
}

/* Starts the first tree with as many tiles as suit a sweep, and returns how many. */
static uint64_t run_start(struct tile *tile, const struct run *run, struct scout scouts[2],
                          struct exact *exact)
{
    struct tree *trees = tile->workspace->trees;
    uint32_t needs = tile->plan->job->reduce.recipe.needs;
    uint64_t count = run->length / TILE_LENGTH;
    trees[0].leaves = 0;
    if (!tile->plan->lies_ready || count < SWEEP_MIN_TILES)
        return 0;
    if (tile->plan->ascends) {
        tiles_sweep(tile, run, count, true, scouts, exact);
        return count;
    }
    count = power_floor(count);
    unsigned level = (unsigned)__builtin_ctzll(count / QUARTERS);
    trees[1].leaves = trees[2].leaves = trees[3].leaves = 0;
    tiles_sweep(tile, run, count, false, scouts, exact);
    state_merge(&trees[0].levels[level], &trees[1].levels[level], needs);
    state_merge(&trees[2].levels[level], &trees[3].levels[level], needs);
    state_merge(&trees[0].levels[level], &trees[2].levels[level], needs);
    trees[0].levels[level + 2] = trees[0].levels[level];
    return trees[0].leaves = count;
}

static void reduce_along(const struct plan *plan, struct workspace *workspace,
                         const struct run *run, struct exact *exact)
{
    uint32_t needs = plan->job->reduce.recipe.needs;
    struct state *state = &workspace->states[0];
    struct tile tile = {plan, workspace};
    if (run->length > 0 && run->length <= TILE_LENGTH) {
        tile_open(&tile, run, 0);
        tile_reduce(&tile, needs, state, exact);
        return;
    }
    struct tree *tree = &workspace->trees[0];
    struct scout scouts[2] = {0};
    uint64_t index = run_start(&tile, run, scouts, exact);
    for (; index * TILE_LENGTH < run->length; index++) {
        tile_open(&tile, run, index);
        tile_scout_and_reduce(&tile, index, scouts, state, exact);
        tree_append(tree, state, needs);
    }
    *state = tree_root(tree, needs);
    scout_search(&scouts[0], &tile, run, NEED_MIN, state);
    scout_search(&scouts[1], &tile, run, NEED_MAX, state);
}

#endif
