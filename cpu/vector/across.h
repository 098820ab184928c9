/*
 * Reduces a group of rows side by side, one in each lane. This serves rows that are too short to
 * fill a vector, and columns, whose neighbours in memory belong to other rows. Plain sums of
 * float32 and float64 skip the loader. They read whole vectors and ignore the lanes that they do
 * not want, but never beyond the operand's highest element.
 */
#ifndef CPU_VECTOR_ACROSS_H
#define CPU_VECTOR_ACROSS_H

#include "cpu/vector/accumulate.h"
#include "cpu/vector/dots.h"

/* One tile of a group of rows. */
struct panel {
    uint64_t address, stride, row_stride;
    uint32_t length, vectors; /* of rows */
};

/* The memory that these streams will read once they are further on by a few pages. */
INLINE uint64_t columns_lookahead(const struct panel *panel, uint32_t size)
{
    uint64_t width = (uint64_t)panel->vectors * LANES * size;
    if (panel->length * width <= 2 * STRIPE_BYTES && panel->length < TILE_LENGTH)
        return 2 * width;
    if (panel->stride <= 4 * LINE_BYTES)
        return TILE_LENGTH * panel->stride;
    return 2 * panel->stride;
}

INLINE void columns_sum(uint32_t dtype, struct panel panel, reals *sums)
{
    uint32_t size = dtype_size(dtype);
    uint32_t count = (uint32_t)greater(power_ceiling(panel.length) / FOLD_STREAMS, 1);
    uint64_t ahead = columns_lookahead(&panel, size);
    reals *folded = sums;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t starts[FOLD_STREAMS];
        UNROLLED
        for (uint64_t k = 0; k < FOLD_STREAMS; k++)
            starts[k] = i + k * count < panel.length
                            ? panel.address + (i + k * count) * panel.stride
                            : (uintptr_t)zero_elements;
        for (uint64_t v = 0, offset = 0; v < panel.vectors; v++, offset += LANES * size) {
            reals terms[FOLD_STREAMS];
            UNROLLED
            for (uint32_t k = 0; k < FOLD_STREAMS; k++) {
                if (offset % LINE_BYTES == 0)
                    line_prefetch(starts[k] + offset + ahead);
                terms[k] = reals_load(dtype, (const char *)(starts[k] + offset));
            }
            *folded++ = fold_registers(terms, FOLD_STREAMS);
        }
    }
    fold_in_place(sums, count, panel.vectors);
}

/* `width` vectors, each holding rows of `width` places, become one vector of the rows' sums. */
INLINE reals rows_fold(reals *rows, uint32_t width)
{
    UNROLLED
    for (uint32_t half = width / 2; half > 0; half /= 2) {
        UNROLLED
        for (size_t i = 0; i < half; i++)
            rows[i] = reals_halve(rows[2 * i], rows[2 * i + 1], half);
    }
    return rows[0];
}

/* Rows of `width` places, fewer than a vector has lanes, with no gaps between them. */
INLINE void packed_rows_sum(uint32_t dtype, uint32_t width, struct panel panel, reals *sums)
{
    uint32_t size = dtype_size(dtype);
    struct lookahead ahead = {panel.address + PREFETCH_DISTANCE, 16 * size};
    for (uint32_t v = 0; v < panel.vectors; v++) {
        reals rows[LANES];
        lookahead_step(&ahead, width * LANES, size);
        UNROLLED
        for (uint32_t i = 0; i < width; i++, panel.address += LANES * size)
            rows[i] = reals_load(dtype, (const char *)panel.address);
        sums[v] = rows_fold(rows, width);
    }
}

/* Rows that fit in `count` vectors, a power of two. */
INLINE void short_rows_sum(uint32_t dtype, uint32_t count, struct panel panel, reals *sums)
{
    uint32_t size = dtype_size(dtype);
    words inside[FOLD_STREAMS];
    for (int64_t k = 0; k < count; k++)
        inside[k] = words_counting() + k * LANES < panel.length;
    struct lookahead ahead = {panel.address + PREFETCH_DISTANCE};
    if (panel.row_stride <= count * LANES * size)
        ahead.rate = (16 * panel.row_stride + count * LANES - 1) / (count * LANES);
    for (uint32_t v = 0; v < panel.vectors; v++) {
        reals rows[LANES];
        for (uint32_t i = 0; i < LANES; i++, panel.address += panel.row_stride) {
            reals terms[FOLD_STREAMS];
            lookahead_step(&ahead, count * LANES, size);
            UNROLLED
            for (uint64_t k = 0; k < count; k++)
                terms[k] = reals_keep(
                    reals_load(dtype, (const char *)panel.address + k * LANES * size), inside[k]);
            rows[i] = fold_registers(terms, count);
        }
        sums[v] = rows_fold(rows, LANES);
    }
}

INLINE bool panel_sum_as(uint32_t dtype, struct panel panel, uint64_t end, reals *sums)
{
    uint64_t size = dtype_size(dtype), rows = (uint64_t)panel.vectors * LANES;
    if (panel.row_stride == size) {
        uint64_t last = panel.address + (panel.length - 1) * panel.stride;
        if (greater(panel.address, last) + rows * size > end)
            return false;
        columns_sum(dtype, panel, sums);
        return true;
    }
    uint32_t count = (uint32_t)power_ceiling((panel.length + LANES - 1) / LANES);
    bool packed = panel.row_stride == panel.length * size && panel.length < LANES &&
                  (panel.length == 2 || panel.length == 4);
    uint64_t reach = (rows - 1) * panel.row_stride + (packed ? panel.length : count * LANES) * size;
    if (panel.stride != size || (int64_t)panel.row_stride <= 0 || count > FOLD_STREAMS ||
        panel.address + reach > end)
        return false;
    if (packed && panel.length == 2)
        packed_rows_sum(dtype, 2, panel, sums);
    else if (packed)
        packed_rows_sum(dtype, LANES / 2, panel, sums);
    else if (count == 1)
        short_rows_sum(dtype, 1, panel, sums);
    else if (count == 2)
        short_rows_sum(dtype, 2, panel, sums);
    else if (count == 4)
        short_rows_sum(dtype, 4, panel, sums);
    else
        short_rows_sum(dtype, 8, panel, sums);
    return true;
}

/* A row by itself, such as a segment. Past this length, the streams of fold.h are quicker. */
#define LONE_ROW_LENGTH 256

INLINE bool lone_row_sum(uint32_t dtype, struct panel panel, uint64_t end, reals *terms)
{
    uint64_t step = LANES * dtype_size(dtype);
    uint32_t last = (panel.length - 1) / LANES;
    if (panel.stride != dtype_size(dtype) || panel.length == 0 || panel.length > LONE_ROW_LENGTH ||
        panel.address + (last + 1) * step > end)
        return false;
    for (uint32_t i = 0; i <= last; i++, panel.address += step) {
        line_prefetch(panel.address + PAGE_BYTES);
        terms[i] = reals_load(dtype, (const char *)panel.address);
    }
    terms[last] = reals_keep(terms[last], words_counting() + last * LANES < panel.length);
    fold_in_place(terms, last + 1, 1);
    terms[0] = reals_fold(terms[0]);
    return true;
}

/* Leaves the sum of each row's tile in `terms`, unless the layout rules that out. */
static bool group_sum(const struct plan *plan, struct workspace *workspace, const struct run *tile)
{
    const struct operand *source = &plan->job->source;
    uint64_t stride = (uint64_t)source->strides[0];
    struct panel panel = {run_origin(tile, plan->job, source) + tile->first * stride, stride,
                          (uint64_t)source->row_strides[0], (uint32_t)tile->length,
                          (uint32_t)(tile->rows + LANES - 1) / LANES};
    reals *sums = (reals *)workspace->terms;
    if (!plan->across)
        return source->dtype == DTYPE_FLOAT32
                   ? lone_row_sum(DTYPE_FLOAT32, panel, plan->source_end, sums)
                   : lone_row_sum(DTYPE_FLOAT64, panel, plan->source_end, sums);
    return source->dtype == DTYPE_FLOAT32
               ? panel_sum_as(DTYPE_FLOAT32, panel, plan->source_end, sums)
               : panel_sum_as(DTYPE_FLOAT64, panel, plan->source_end, sums);
}

/* op_finish() of OP_SUM, OP_MEAN and OP_DOT, the operations that need nothing but one total. */
static void sums_write(const reals *sums, const struct output *output, uint64_t address,
                       const struct run *run)
{
    uint64_t stride = (uint64_t)output->row_strides[0], rows = run->rows;
    reals length = reals_splat((double)run->length);
    bool is_mean = output->op == OP_MEAN;
    for (uint64_t row = 0; row < rows; row += LANES, address += LANES * stride) {
        reals total = *sums++ + 0.0;
        if (is_mean)
            total /= length;
        words bits =
            words_choose(reals_are_nan(total), words_splat(CANONICAL_NAN_BITS), (words)total);
        if (stride == 8 && row + LANES <= rows) {
            line_prefetch(address + PAGE_BYTES);
            *(words *)address = bits;
            continue;
        }
        for (uint64_t lane = 0; lane < lesser(LANES, rows - row); lane++)
            element_write(address + lane * stride, 8, (uint64_t)bits[lane]);
    }
}

static bool finish_sums(const struct plan *plan, struct workspace *workspace, const struct run *run)
{
    const struct job *job = plan->job;
    if (plan->dots_only)
        group_dots(plan, workspace, run);
    else if (!group_sum(plan, workspace, run))
        return false;
    for (uint32_t i = 0; i < job->reduce.output_count; i++) {
        const struct output *output = &job->reduce.outputs[i];
        int64_t offset = shape_offset(&job->rows, output->row_strides, run->row);
        sums_write((const reals *)workspace->terms, output, output->address + (uint64_t)offset,
                   run);
    }
    return true;
}

static void group_reduce(const struct plan *plan, struct workspace *workspace,
                         const struct run *tile)
{
    const struct job *job = plan->job;
    if (plan->sums_only && group_sum(plan, workspace, tile)) {
        for (uint64_t row = 0; row < tile->rows; row++)
            workspace->states[row] =
                (struct state){.count = tile->length, .sum = workspace->terms[row]};
        return;
    }
    for (uint64_t row = 0; row < tile->rows; row += LANES) {
        struct run lanes = {tile->row + row, lesser(tile->rows - row, LANES), 0, tile->first,
                            tile->length};
        struct block block;
        block_load(&block, plan, workspace, &lanes,
                   block_gather(plan, &job->source, &lanes, workspace->raw),
                   job->reduce.recipe.needs, (struct lookahead){0});
        block_reduce(&block, job, job->reduce.recipe.needs, (struct positions){NULL, tile->first},
                     workspace, &workspace->states[row]);
    }
}

static void reduce_across(const struct plan *plan, struct workspace *workspace,
                          const struct run *run)
{
    uint32_t needs = plan->job->reduce.recipe.needs;
    if (run->length <= TILE_LENGTH) {
        group_reduce(plan, workspace, run);
        return;
    }
    for (uint64_t row = 0; row < run->rows; row++)
        workspace->trees[row].leaves = 0;
    for (uint64_t index = 0; index * TILE_LENGTH < run->length; index++) {
        struct run tile = run_part(run, index, TILE_LENGTH);
        group_reduce(plan, workspace, &tile);
        for (uint64_t row = 0; row < run->rows; row++)
            tree_append(&workspace->trees[row], &workspace->states[row], needs);
    }
    for (uint64_t row = 0; row < run->rows; row++)
        workspace->states[row] = tree_root(&workspace->trees[row], needs);
}

#endif
