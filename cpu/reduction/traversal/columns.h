/*
 * The traversal of columns, which are rows whose neighbours lie closer than their own next places.
 * For sums, a block's strips are spread evenly over a tile, so that adding them up is the first
 * step of its fold. A tile is larger than a block, so a second pass reads it again.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_COLUMNS_H
#define CPU_REDUCTION_TRAVERSAL_COLUMNS_H

#include "cpu/reduction/exact.h"
#include "cpu/reduction/reader.h"
#include "cpu/reduction/traversal/column_group.h"
#include "cpu/reduction/traversal/column_rounds.h"
#include "cpu/reduction/traversal/column_run.h"
#include "cpu/reduction/traversal/column_totals.h"

/* A narrow group takes several places in a strip, up to this many elements. */
#define STRIP_LENGTH 256

/* The strips of a block whose extrema are sought, unless it is plain and read where it lies. */
#define COMPARED_STRIPS 16

_Static_assert(COMPARED_STRIPS *WIDEST_STRIP_BYTES <= GATHERED_TILE_BYTES, "they can be gathered");

/* The hardware follows strips that each go on where they ended, and prefetching far ahead hinders
 * it. */
#define ONGOING_STRIP_LEAD 256
#define LEAST_ONGOING_STRIP_BYTES 1024

/* A tile of this size has too few blocks for each to prefetch the next, so light work prefetches
 * the next tile. */
#define SMALL_TILE_BYTES 65536

/* ---- Sums ---- */

/* A second operand that all columns share has one factor for each place. */
INLINE bool columns_share_factors(const struct job *job)
{
    return job->second.dtype && job->second.row_strides[0] == 0;
}

/* Shared factors are spread over a copy of the block only if some must be zeroed, or are split. */
static enum factor_layout columns_factor_layout(const struct column_group *group)
{
    const struct job *job = group->block.job;
    if (!columns_share_factors(job) || job->mask.dtype || job->flags & JOB_SKIP_NAN)
        return FACTOR_FOR_EACH_ELEMENT;
    if (group->depth == 1)
        return FACTOR_FOR_EACH_STRIP;
    return recipe_splits_products(&job->reduce.recipe) ? FACTOR_FOR_EACH_ELEMENT
                                                       : FACTOR_FOR_EACH_PLACE;
}

/* The block's first place is this one of its tile. */
static void columns_read_factors(struct column_group *group, size_t place)
{
    const struct cpu_strategy *strategy = group->strategy;
    struct workspace *workspace = group->block.workspace;
    if (!columns_share_factors(strategy->job)) {
        factors_widen(workspace,
                      strips_read(group, &strategy->job->second, &strategy->second,
                                  group->origins[1], workspace->other),
                      workspace->factors);
        return;
    }
    if (group->factor_layout == FACTOR_FOR_EACH_PLACE || group->run_blocks > 0) {
        group->block.factors = workspace->tile_factors + place;
        return;
    }
    group->block.factors = workspace->factors;
    size_t count = group->factor_layout == FACTOR_FOR_EACH_STRIP ? LANES : group->pitch;
    size_t strips = group->strips, pitch = group->pitch, spacing = group->spacing;
    for (size_t i = 0; i < count; i += LANES) {
        int64_t least = workspace->strip_places[i];
        words lanes = *(const words *)(workspace->strip_places + i) - least;
        const double *from = workspace->tile_factors + place + least;
        double *to = workspace->factors + i;
#pragma GCC unroll 8
        for (size_t strip = 0; strip < FOLD_STRIPS && strip < strips; strip++)
            *(reals *)(to + strip * pitch) = reals_permute(reals_at(from + strip * spacing), lanes);
    }
}

/* Widens the shared factors of a tile, and prefetches those of the next. */
static void columns_read_tile_factors(struct column_group *group, uint64_t first, uint32_t length)
{
    const struct reader *reader = &group->strategy->second;
    struct workspace *workspace = group->block.workspace;
    struct elements y =
        reader_read(reader, workspace, group->origins[1], first, length, length, workspace->other);
    y.ahead =
        (struct lookahead){(uintptr_t)y.bytes + TILE_LENGTH * dtype_size(y.dtype), LINE_BYTES};
    factors_widen(workspace, y, workspace->tile_factors);
}

static void columns_fold(struct cpu_block *block, enum term term, struct elements x,
                         const void *others, const double *parameters, enum total total)
{
    struct column_group *group = container_of(block, struct column_group, block);
    enum factor_layout layout =
        term_has_factors(term) ? group->factor_layout : FACTOR_FOR_EACH_ELEMENT;
    uint32_t last_count = group->last_places * group->columns;
    group->totals_set |= ((1u << term_parts(term)) - 1) << total;
    double *sums = block->workspace->folded[total] + group->folded;
    if (layout == FACTOR_FOR_EACH_PLACE)
        term = TERM_SPREAD_PRODUCT;
    if (group->run_blocks > 0) {
        run_functions[x.dtype][term](&(struct column_run){
            x, group->run_blocks, group->depth * group_step(group), group->depth, group->spacing,
            group->columns, block->factors, block->workspace->strip_places, parameters, sums});
        return;
    }
    /* A strip seldom starts on a line, so the fold's prefetches end one line short. */
    for (size_t strip = 0; x.ahead.pace != 0 && strip < x.strips; strip++)
        __builtin_prefetch((const void *)(elements_strip(x, strip).ahead.address +
                                          (size_t)x.count * dtype_size(x.dtype) - 1));
    fold_strips(term,
                &(struct fold){
                    x, group->last_places == group->depth ? x.count : last_count, .others = others,
                    .other_pitch = layout == FACTOR_FOR_EACH_PLACE ? group->spacing : group->pitch,
                    .other_mask = layout == FACTOR_FOR_EACH_STRIP ? 0 : SIZE_MAX,
                    .other_places = block->workspace->strip_places, .parameters = parameters,
                    .period = group->pitch, .sums = sums});
}

/* Finishes the fold of each total of the pass. Its terms are `spacing` places of all columns. */
static void columns_finish_folds(struct column_group *group)
{
    for (; group->totals_set; group->totals_set &= group->totals_set - 1) {
        enum total total = (enum total)__builtin_ctz(group->totals_set);
        double *sums = group->block.workspace->folded[total];
        fold_places(sums, group->spacing, group->columns);
        for (size_t i = 0; i < group->columns; i += LANES)
            *(reals *)(block_totals(&group->block, total) + i) = reals_at(sums + i);
    }
}

/* Repeats the columns' parameters for each place of a strip. */
static void parameters_repeat(const struct column_group *group)
{
    double *parameters = group->block.workspace->parameters;
    for (size_t done = group->columns; done < group->pitch; done *= 2)
        memcpy(parameters + done, parameters, lesser(done, group->pitch - done) * sizeof(double));
}

static void columns_add_each_value(struct column_group *group)
{
    const double *values = block_values(&group->block);
    for (size_t column = 0; column < group->columns; column++)
        for (size_t strip = 0;
             block_row_has_remainder(&group->block, column) && strip < group->strips; strip++)
            exact_add_each(&group->block.workspace->exacts[column],
                           values + strip * group->pitch + column, strip_places(group, strip),
                           group->columns);
}

enum tile_pass {
    PASS_FIRST,
    PASS_DEVIATIONS,
    PASS_PARTS, /* of an exact sum */
    PASS_EACH_VALUE,
};

/* Whether the pass is one fold of the elements as they lie, with at most one factor a place. */
static bool columns_pass_is_light(const struct column_group *group, enum tile_pass pass)
{
    const struct job *job = group->block.job;
    uint32_t needs = job->reduce.recipe.needs & ~(uint32_t)(NEEDS_OF_EXTREMA | NEED_DEVIATIONS);
    if (!group->strategy->is_plain || pass != PASS_FIRST)
        return group->strategy->is_plain && pass == PASS_DEVIATIONS;
    if (needs & NEED_SUM && dtype_size(job->source.dtype) < 8)
        needs &= ~(uint32_t)NEED_INTEGER_SUM;
    return __builtin_popcount(needs) == 1 && !(needs & (NEED_EXACT | NEED_NONZERO | NEED_NANS)) &&
           (!job->second.dtype || group->factor_layout != FACTOR_FOR_EACH_ELEMENT);
}

/* How many blocks make a run, from the open one at this place of its tile. There may be none, since
 * near the end of the operand a block is a copy. */
static size_t columns_run_length(const struct column_group *group, size_t place)
{
    struct elements x = group->block.elements;
    int64_t step = group_step(group);
    if (x.ahead.pace == 0 || x.strips < FOLD_STRIPS || step <= 0)
        return 0;
    uint64_t reach = (uintptr_t)elements_strip(x, FOLD_STRIPS - 1).bytes +
                     (uint64_t)(x.count + BLOCK_STEP) * dtype_size(x.dtype);
    uint64_t places = lesser(group->end - group->first - (FOLD_STRIPS - 1) * group->spacing,
                             group->spacing - place);
    if (!group->tile.copy)
        places = lesser(places, (group->strategy->source.end - reach) / (uint64_t)step);
    return places / group->depth;
}

/* Makes one pass over the tile that starts at this place. */
static void columns_pass(struct column_group *group, uint64_t first, enum tile_pass pass)
{
    struct cpu_block *block = &group->block;
    bool is_light = columns_pass_is_light(group, pass);
    bool is_small = stride_distance(group_step(group)) <= SMALL_TILE_BYTES / TILE_LENGTH;
    for (size_t place = 0; place < group->spacing;
         place += greater(group->run_blocks, 1) * group->depth) {
        /* After a tile's last block comes the first of the next tile. */
        bool is_last = place + group->depth == group->spacing;
        group->lead = is_light && is_small ? TILE_LENGTH
                      : is_last            ? TILE_LENGTH - place
                                           : group->depth;
        group->folded = place * group->columns;
        columns_open(group, first + place, FOLD_STRIPS);
        group->run_blocks = is_light ? columns_run_length(group, place) : 0;
        if (group->strips_go_on)
            block->ahead.address = (uintptr_t)block->elements.bytes + ONGOING_STRIP_LEAD;
        if (pass == PASS_FIRST && block->job->second.dtype)
            columns_read_factors(group, place);
        if (pass == PASS_FIRST)
            block_add_up(block, block->job->reduce.recipe.needs);
        else if (pass == PASS_DEVIATIONS)
            block_add_up_deviations(block, block->workspace->parameters);
        else if (pass == PASS_PARTS)
            block_add_up_parts(block);
        else
            columns_add_each_value(group);
    }
    columns_finish_folds(group);
}

/* One long gather is quicker than one for each strip of each pass, if a cache holds its copy. */
static bool columns_gather_tiles(const struct column_group *group)
{
    const struct job *job = group->block.job;
    return !job->program && !strips_are_contiguous(group, &job->source) &&
           group->columns <= gathered_columns_most(job);
}

static void columns_add_up_tile(struct column_group *group, uint64_t first, uint32_t length)
{
    struct cpu_block *block = &group->block;
    struct workspace *workspace = block->workspace;
    uint32_t needs = block->job->reduce.recipe.needs;
    group->end = first + length;
    group->spacing = greater(power_ceiling(length) / FOLD_STRIPS, group->depth);
    block_set_counts(block, group->columns, length);
    if (!(needs & ~NEEDS_OF_EXTREMA) && !group->strategy->selective)
        return;
    if (columns_share_factors(block->job))
        columns_read_tile_factors(group, first, length);
    if (columns_gather_tiles(group))
        tile_gather(group, first, length);
    columns_pass(group, first, PASS_FIRST);
    if (needs & NEED_DEVIATIONS) {
        block_find_means(block, group->columns);
        memcpy(workspace->parameters, block_totals(block, TOTAL_MEAN),
               group->columns * sizeof(double));
        parameters_repeat(group);
        columns_pass(group, first, PASS_DEVIATIONS);
    }
    if (needs & NEED_EXACT) {
        block_find_cut_constants(block, group->columns);
        parameters_repeat(group);
        columns_pass(group, first, PASS_PARTS);
        if (block_has_remainders(block, group->columns))
            columns_pass(group, first, PASS_EACH_VALUE);
        for (size_t column = 0; column < group->columns; column++)
            if (!block_row_has_remainder(block, column))
                block_add_parts(block, column, &workspace->exacts[column]);
    }
}

/* ---- Extrema ---- */

static void columns_improve_leaders(struct column_group *group, const struct leaders_list *leaders)
{
    struct elements x = block_elements(&group->block);
    struct strips_place place = {group->first, (unsigned)__builtin_ctz(group->depth),
                                 group->block.selected, group->pitch};
    uint32_t whole = x.strips - (group->last_places < group->depth);
    x.count = group->depth * group->columns;
    x.strips = whole;
    if (group->strategy->is_plain && whole > 0 && whole % ROUND_STRIPS == 0)
        rounds_compare(x, place, leaders, group->block.workspace);
    else if (whole > 0)
        leaders_improve(x, place, leaders);
    if (whole == group->strips)
        return;
    place.first += (uint64_t)whole * group->depth;
    place.selected = place.selected ? place.selected + (size_t)whole * group->pitch : NULL;
    x = (struct elements){x.bytes + whole * x.stride, x.dtype, group->last_places * group->columns,
                          1};
    leaders_improve(x, place, leaders);
}

/* Each column has a leader at each place of a strip. The best becomes the first. */
static void columns_choose_leaders(const struct column_group *group, struct leaders leaders)
{
    for (size_t place = 1, i = group->columns; place < group->depth; place++) {
        for (size_t column = 0; column < group->columns; column++, i++) {
            int64_t key = leaders.keys[i], position = leaders.positions[i] + (int64_t)place;
            int64_t best_key = leaders.keys[column], best = leaders.positions[column];
            if (leaders.positions[i] >= 0 &&
                (best < 0 || key > best_key || (key == best_key && position < best))) {
                leaders.keys[column] = key;
                leaders.positions[column] = position;
            }
        }
    }
}

/* The most strips of the block that starts at this place. */
static uint32_t columns_compared_strips(const struct column_group *group, uint64_t first)
{
    const struct operand *source = &group->block.job->source;
    /* The operand's last block is copied, so that is at most one round. */
    uint64_t rounds = (group->end - first - 1) / group->spacing / ROUND_STRIPS;
    if (group->strategy->is_plain && strips_are_contiguous(group, source))
        return ROUND_STRIPS * (uint32_t)lesser(greater(rounds, 1), MOST_ROUNDS);
    /* Strips that lie whole pages apart compete for one set of the nearest cache. */
    bool compete = !group->block.job->program && dtype_size(source->dtype) >= 4 &&
                   stride_distance(source->strides[0]) % PAGE_BYTES == 0;
    return compete ? COMPARED_STRIPS / 2 : COMPARED_STRIPS;
}

/* Leaves the keys and positions of the whole region in the workspace. */
static void columns_find_extrema(struct column_group *group, const struct region *region)
{
    const struct job *job = group->block.job;
    struct workspace *workspace = group->block.workspace;
    struct leaders_list leaders = {0};
    for (int maximum = 0; maximum < 2; maximum++) {
        struct leaders one = {workspace->keys[maximum], workspace->totals.positions[maximum],
                              maximum};
        leaders_clear(one, group->pitch);
        if (job->reduce.recipe.needs & need_of_extremum(maximum))
            leaders.of[leaders.count++] = one;
    }
    group->spacing = group->depth;
    group->end = region->first + region->length;
    for (uint64_t first = region->first; first < group->end; first += group->lead) {
        uint32_t strips = columns_compared_strips(group, first);
        group->lead = strips * group->spacing;
        if (!job->program && !strips_are_contiguous(group, &job->source))
            tile_gather(group, first, lesser(group->lead, group->end - first));
        columns_open(group, first, strips);
        columns_improve_leaders(group, &leaders);
    }
    group->tile.copy = NULL;
    for (size_t i = 0; i < leaders.count; i++)
        columns_choose_leaders(group, leaders.of[i]);
}

/* ---- The traversal ---- */

static enum held reduce_columns(struct slice_context *context, const struct region *region)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    const struct recipe *recipe = &job->reduce.recipe;
    struct workspace *workspace = context->workspace;
    struct column_group group = {
        {job, workspace, columns_fold, block_count_by_folding, .factors = workspace->factors},
        strategy,
        {region_origin(region, job, &job->source), region_origin(region, job, &job->second),
         region_origin(region, job, &job->mask)},
        (uint32_t)region->rows};
    group.depth =
        (uint32_t)lesser(power_floor(greater(STRIP_LENGTH / region->rows, 1)),
                         power_ceiling(lesser(region->length, TILE_LENGTH) / FOLD_STRIPS));
    /* Places that do not follow one another are read where they lie only one to a strip. */
    bool may_stay =
        job->walk.rank == 1 && job->source.row_strides[0] == dtype_size(job->source.dtype);
    if (job->source.strides[0] != (int64_t)region->rows * job->source.row_strides[0] &&
        ((may_stay && region->rows >= 32) || job->program))
        group.depth = 1;
    group.pitch = (uint32_t)divide_up(group.depth * region->rows, 8) * 8;
    int64_t bytes = (int64_t)region->rows * dtype_size(job->source.dtype);
    group.strips_go_on = strategy->is_plain && may_stay && group.depth == 1 &&
                         bytes == job->source.strides[0] && bytes >= LEAST_ONGOING_STRIP_BYTES;
    group.factor_layout = columns_factor_layout(&group);
    for (uint32_t i = 0; columns_share_factors(job) && i < group.pitch; i++)
        workspace->strip_places[i] = group.depth > 1 ? i / group.columns : 0;
    if (recipe->needs & NEEDS_OF_EXTREMA)
        columns_find_extrema(&group, region);

    uint64_t tiles = divide_up(region->length, TILE_LENGTH);
    for (uint64_t index = 0; index < tiles; index++, group.block.first_total += region->rows) {
        struct region tile = region_part(region, index, TILE_LENGTH);
        columns_add_up_tile(&group, tile.first, (uint32_t)tile.length);
    }
    bool is_exact = recipe->needs & NEED_EXACT;
    if (job->walk.count <= TILE_LENGTH && !is_exact) {
        column_winners_fetch(context, region);
        totals_finish(context, region->row, region->rows, NULL);
        return HELD_NOTHING;
    }
    bool is_merged = tiles_merge(context, region, 0);
    if (is_merged && !is_exact)
        return HELD_TOTALS;
    column_winners_fetch(context, region);
    tiles_make_states(context, region, 0, is_merged, workspace->states);
    return HELD_STATES;
}

#endif
