/* The traversal of rows of any length, one at a time. A block is a few tiles of the row. */
#ifndef CPU_REDUCTION_TRAVERSAL_LONG_ROWS_H
#define CPU_REDUCTION_TRAVERSAL_LONG_ROWS_H

#include "cpu/reduction/tile_tree.h"
#include "cpu/reduction/traversal/row_block.h"
#include "cpu/reduction/traversal/row_extrema.h"

/* Longer rows would have integer totals that are too great to finish in vectors. */
#define LONGEST_ROW_FINISHED_IN_VECTORS (MAX_TOTALS / 2 * TILE_LENGTH)

/* ---- Extrema ---- */

/* The best value yet for an extremum, and the block that has it. */
struct best_block {
    uint64_t rank, raw, first;
    uint32_t count;   /* 0 until an element is selected */
    int64_t position; /* -1 until the block has been searched */
};

/* In a transposed walk, no place from this one on has a lower position. */
INLINE uint64_t position_floor(const struct job *job, uint64_t place)
{
    uint32_t slowest = job->walk.rank - 1;
    return place / (job->walk.count / job->walk.extents[slowest]) *
           (uint64_t)job->reduce.position_strides[slowest];
}

/*
 * Moves `index` from the first tie of a transposed block to the one with the lowest position, which
 * it returns. Positions rise along each line of the walk, so only a line's first tie can win. Most
 * of those lose by their offset in the line alone, which takes no division.
 */
static uint64_t ties_find_lowest(const struct job *job, uint64_t first, const uint8_t *ties,
                                 size_t count, size_t *index)
{
    const int64_t *strides = job->reduce.position_strides;
    uint64_t line = job->walk.extents[0], lowest = UINT64_MAX, least_base = 0;
    for (uint64_t at = *index, offset = (first + at) % line;;) {
        uint64_t next = at - offset + line;
        if (least_base + offset * (uint64_t)strides[0] < lowest) {
            uint64_t own = (uint64_t)shape_offset(&job->walk, strides, first + at);
            *index = own < lowest ? at : *index;
            lowest = lesser(own, lowest);
            least_base = position_floor(job, first + next);
        }
        const uint8_t *tie =
            next < count && least_base < lowest ? memchr(ties + next, 1, count - next) : NULL;
        if (!tie)
            return lowest;
        at = (uint64_t)(tie - ties);
        offset = at - next < line ? at - next : (at - next) % line;
    }
}

/* Finds where the open block, which must be the best, has its extremum. */
static void best_block_search(struct best_block *best, const struct cpu_block *block)
{
    const struct job *job = block->job;
    struct elements x = block->elements;
    x.ahead = block->ahead;
    size_t index = elements_find(x, best->raw, block->selected);
    uint64_t position = best->first + index;
    if (job->flags & JOB_TRANSPOSED) {
        x.ahead.pace = 0;
        const uint8_t *ties = elements_test(x, range_of_ties(x.dtype, best->raw), block->selected,
                                            block->workspace->flags);
        position = ties_find_lowest(job, best->first, ties, x.count, &index);
    }
    best->position = (int64_t)position;
    best->raw = element_read((uintptr_t)x.bytes + index * dtype_size(x.dtype), dtype_size(x.dtype));
}

/*
 * The best block is searched once the region is over. But in a transposed walk a later tie may have
 * a lower position, so each that could is searched at once.
 */
static void best_blocks_improve(struct best_block best[2], struct cpu_block *block, uint64_t first)
{
    const struct job *job = block->job;
    uint32_t dtype = job->source.dtype;
    struct bounds bounds;
    if (!elements_find_bounds(block_elements(block), block->selected, block->workspace->altered,
                              &bounds))
        return;
    for (int maximum = 0; maximum < 2; maximum++, best++) {
        if (!(job->reduce.recipe.needs & need_of_extremum(maximum)))
            continue;
        uint64_t raw = bounds.of[maximum];
        uint64_t rank = extremum_from_wide(dtype, dtype_widen(dtype, raw), 0, maximum).rank;
        struct best_block rival = {rank, raw, first, block->elements.count, -1};
        bool is_transposed = job->flags & JOB_TRANSPOSED;
        bool is_better = best->count == 0 || rank < best->rank;
        bool may_come_first = rank == best->rank &&
                              (is_transposed ? position_floor(job, first) < (uint64_t)best->position
                                             : first < best->first);
        if (is_transposed && (is_better || may_come_first))
            best_block_search(&rival, block);
        if (is_better || (may_come_first && (!is_transposed || rival.position < best->position)))
            *best = rival;
    }
}

/* The sign of a zero is that of the first, and a whole array's state always has positions. */
INLINE bool best_block_needs_search(const struct best_block *best, const struct job *job,
                                    bool maximum)
{
    uint32_t dtype = job->source.dtype;
    return best->count > 0 && best->position < 0 &&
           (job->reduce.recipe.ops & 1u << (maximum ? OP_ARGMAX : OP_ARGMIN) ||
            job->flags & JOB_WHOLE ||
            (dtype_is_float(dtype) && !(best->raw & dtype_value_bits(dtype))));
}

/* Leaves the row's extrema at this index of the totals. The block at `open` is still open. */
INLINE void best_blocks_conclude(struct best_block best[2], struct row_block *tiles,
                                 const struct cpu_strategy *strategy, uint64_t open, size_t at)
{
    struct totals *totals = &tiles->block.workspace->totals;
    uint32_t size = dtype_size(strategy->job->source.dtype);
    for (int maximum = 0; maximum < 2; maximum++, best++) {
        if (best_block_needs_search(best, strategy->job, maximum)) {
            if (best->first != open) {
                struct cpu_block last = tiles->block;
                row_block_open(tiles, open = best->first, best->count);
                tiles->block.ahead = last.ahead;
                tiles->block.passes = last.passes;
            }
            best_block_search(best, &tiles->block);
        }
        /* Any position will do where none was sought. */
        int64_t position = best->position < 0 ? 0 : best->position;
        totals->positions[maximum][at] = best->count == 0 ? -1 : position;
        element_write((uintptr_t)totals->winners[maximum] + at * size, size, best->raw);
    }
}

/* ---- The traversal ---- */

static void tiles_add_exactly(struct row_block *tiles, bool has_remainders)
{
    struct cpu_block *block = &tiles->block;
    const double *values = has_remainders ? block_values(block) : NULL;
    for (size_t tile = 0; tile < tiles->rows; tile++) {
        if (values && block_row_has_remainder(block, tile))
            exact_add_tile(block->workspace->exacts, values + tile * TILE_LENGTH,
                           row_block_length(tiles, tile));
        else
            block_add_parts(block, tile, block->workspace->exacts);
    }
}

/* Copies the region of those operands that the strategy gathers whole, and reads them there. */
static void long_row_gather(struct row_block *tiles, const struct cpu_strategy *strategy,
                            const struct region *region)
{
    const struct reader *readers[] = {&strategy->source, &strategy->second, &strategy->mask};
    for (size_t i = 0; i < RESULT_END; i++) {
        if (!strategy->gathered[i].dtype)
            continue;
        char *copy = (char *)tiles->block.workspace->table + i * GATHERED_TILE_BYTES;
        reader_gather(readers[i], copy, tiles->origins[i], region->first, region->length);
        tiles->readers[i] = &strategy->gathered[i];
        tiles->origins[i] = (uintptr_t)copy - region->first * dtype_size(readers[i]->dtype);
    }
}

/* Leaves the totals of the region's tiles from index `at` on, and its extrema at that index. */
static void long_row_add_up(struct row_block *tiles, const struct cpu_strategy *strategy,
                            const struct region *region, size_t at)
{
    const struct job *job = strategy->job;
    uint32_t needs = job->reduce.recipe.needs;
    struct best_block best[2] = {{.rank = UINT64_MAX}, {.rank = UINT64_MAX}};
    uint64_t first = region->first;
    tiles->origins[0] = region_origin(region, job, &job->source);
    tiles->origins[1] = region_origin(region, job, &job->second);
    tiles->origins[2] = region_origin(region, job, &job->mask);
    if (job->walk.rank > 1)
        long_row_gather(tiles, strategy, region);
    /* A last tile that is not whole joins the block before it. */
    uint64_t length = strategy->block_length;
    uint64_t blocks = region->length < length + TILE_LENGTH
                          ? region->length > 0
                          : (region->length - TILE_LENGTH) / length + 1;
    tiles->quarters = quarters_start(strategy, blocks);
    while (tiles->quarters.taken < blocks) {
        uint64_t number = quarters_take(&tiles->quarters);
        uint64_t count = number + 1 < blocks ? length : region->length - number * length;
        first = region->first + number * length;
        tiles->block.first_total = at + number * length / TILE_LENGTH;
        tiles->rows = (uint32_t)divide_up(count, TILE_LENGTH);
        tiles->tiles = (uint32_t)(count / TILE_LENGTH);
        tiles->length = (uint32_t)(count % TILE_LENGTH);
        if (tiles->has_factors) {
            tiles->block.factors = tiles->block.workspace->factors + first;
            tiles->kept_second =
                (char *)tiles->block.workspace->spare + first * dtype_size(job->second.dtype);
        }
        bool has_remainders = row_block_add_up(tiles, strategy, first);
        if (needs & NEED_EXACT)
            tiles_add_exactly(tiles, has_remainders);
        if (needs & NEEDS_OF_EXTREMA)
            best_blocks_improve(best, &tiles->block, first);
    }
    tiles->quarters.length = 0;
    if (needs & NEEDS_OF_EXTREMA)
        best_blocks_conclude(best, tiles, strategy, first, at);
}

static void reduce_long_row(struct slice_context *context, const struct region *region)
{
    struct row_block tiles = row_block_make(context);
    long_row_add_up(&tiles, context->strategy, region, 0);
    tiles_make_states(context, region, 0, tiles_merge(context, region, 0),
                      context->workspace->states);
}

/*
 * Keeps the second operand as float64, and in its own type in the spare array. Selecting overwrites
 * that, but then only the float64 copy is used.
 */
static void long_rows_keep_factors(const struct job *job, struct workspace *workspace)
{
    const struct operand *second = &job->second;
    struct walk_view view = {second->address, second->strides, dtype_size(second->dtype)};
    walk_gather(&job->walk, workspace->spare, view, 0, job->walk.count);
    factors_widen(
        workspace,
        (struct elements){(char *)workspace->spare, second->dtype, (uint32_t)job->walk.count, 1},
        workspace->factors);
}

/* Rows that are not cut into pieces need no states, so their results are finished in vectors. */
static void reduce_long_rows(struct slice_context *context, struct row_range *range)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    struct workspace *workspace = context->workspace;
    uint64_t length = job->walk.count, unfinished = range->first;
    if (job->rows.count == 1 || length == 0 || job->reduce.recipe.needs & NEED_EXACT ||
        length > lesser(strategy->piece_length, LONGEST_ROW_FINISHED_IN_VECTORS))
        return;
    struct row_block tiles = row_block_make(context);
    tiles.has_factors = strategy->keeps_factors;
    if (tiles.has_factors)
        long_rows_keep_factors(job, workspace);
    while (range->first < range->end) {
        struct region row = {range->first++, 1, .length = length};
        size_t at = row.row - unfinished;
        long_row_add_up(&tiles, strategy, &row, at);
        bool is_merged = tiles_merge(context, &row, at);
        if (!is_merged) {
            tiles_make_states(context, &row, at, false, workspace->states);
            row_finish(context, row.row, workspace->states);
        }
        if (!is_merged || at + 1 == ROWS_FINISHED_TOGETHER || range->first == range->end) {
            tiles.block.first_total = 0;
            if (job->reduce.recipe.needs & NEED_DEVIATIONS)
                block_find_means(&tiles.block, at + is_merged);
            totals_write(context, unfinished, at + is_merged);
            unfinished = range->first;
        }
    }
}

#endif
