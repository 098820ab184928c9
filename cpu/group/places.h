/*
 * Reads the places of a piece. Operands are fetched a block at a time. Each step of the block is
 * then turned into private copies of its cells and values, which are checked and added while they
 * are in the nearest cache. So rewriting the keys cannot forge a cell.
 */
#ifndef CPU_GROUP_PLACES_H
#define CPU_GROUP_PLACES_H

#include "cpu/group/loops.h"
#include "cpu/kernels.h"
#include "cpu/operand_fetch.h"
#include "cpu/vector/load.h"
#include "cpu/vector/prefetch.h"

#define BLOCK 512
#define STEP 64

/* A base with either bit leads to no cell. A key is not even checked where it is masked. */
#define MASKED (UINT32_C(1) << 31)
#define SKIPPED (UINT32_C(1) << 30)

_Static_assert(GROUP_MAX_SCRATCH_BYTES / 8 + 4 * GROUP_MAX_CELLS < SKIPPED / 2, "no cell has them");

struct prefetched {
    uint64_t address, stride;
};

/* A block of an operand, in its own type or a wider one. `elements` is NULL if there is none. */
struct fetched {
    const char *elements;
    uint32_t dtype;
    _Alignas(64) uint64_t gathered[BLOCK], widened[BLOCK];
};

struct piece {
    struct slice_context *context;
    const struct job *job;
    const struct group_job *group;
    const struct group_pass *pass;
    struct group_table *shared;
    uint64_t first_place;
    uint32_t row, last_row;     /* counted within the pass */
    uint32_t first_cell, cells; /* those of the pass that its rows can reach */
    /* The least magnitude that is not zero, and the greatest that is finite. Both are doubled,
     * which drops the sign. Only their upper halves are right, which have the exponents. */
    words least, greatest;
    bool is_unsure[GROUP_MAX_AXES]; /* Guessing the bins on that axis has not paid. */
    size_t input_count;
    struct prefetched inputs[PROGRAM_MAX_RESULTS];
    /* The block in hand. A place's cell, counted from `first_cell`, is its base, plus any key,
     * less the origin. */
    struct region block;
    uint32_t origin;
    bool bases_stay; /* The next whole block has the same bases. */
    _Alignas(64) uint32_t bases[BLOCK];
    struct fetched keys, values;
};

struct place_step {
    _Alignas(64) uint64_t values[STEP]; /* A float that is dropped is zero. */
    uint32_t cells[STEP];
    bool has_flags; /* An infinity or a NaN is among them. */
};

/* ---- Blocks ---- */

#define WIDEN(dtype, type)                                                                         \
    case dtype:                                                                                    \
        for (size_t i = 0; i < count; i++)                                                         \
            to[i] = dtype_widen(dtype, ((const type *)from)[i]);                                   \
        return to

/* Returns where the widened elements are. */
static const raw64 *widen(uint64_t *restrict to, const void *restrict from, uint32_t dtype,
                          size_t count)
{
    switch (dtype) {
        WIDEN(DTYPE_BOOL, uint8_t);
        WIDEN(DTYPE_INT8, uint8_t);
        WIDEN(DTYPE_UINT8, uint8_t);
        WIDEN(DTYPE_INT16, raw16);
        WIDEN(DTYPE_UINT16, raw16);
        WIDEN(DTYPE_FLOAT16, raw16);
        WIDEN(DTYPE_BFLOAT16, raw16);
        WIDEN(DTYPE_INT32, raw32);
        WIDEN(DTYPE_UINT32, raw32);
        WIDEN(DTYPE_FLOAT32, raw32);
    default:
        return from;
    }
}

static const void *block_fetch(struct piece *piece, const struct operand *operand, void *gathered)
{
    return operand_fetch(piece->job, &piece->context->workspace->evaluator, operand, &piece->block,
                         gathered);
}

/* Fetches whole steps, with zeros after the block. Only elements of 4 bytes may stay narrow. */
static void fetched_fill(struct piece *piece, struct fetched *fetched,
                         const struct operand *operand, bool may_stay_narrow)
{
    size_t count = piece->block.length, size = dtype_size(operand->dtype);
    const void *elements = block_fetch(piece, operand, fetched->gathered);
    fetched->dtype = operand->dtype;
    if (size != 4 || !may_stay_narrow) {
        elements = widen(fetched->widened, elements, operand->dtype, count);
        fetched->dtype = dtype_is_float(operand->dtype) ? DTYPE_FLOAT64 : DTYPE_INT64;
        size = 8;
    }
    if (count % STEP != 0) {
        elements = memmove(fetched->widened, elements, count * size);
        memset((char *)fetched->widened + count * size, 0, (STEP - count % STEP) * size);
    }
    fetched->elements = elements;
}

static void bins_read(struct piece *piece, size_t count)
{
    _Alignas(64) uint32_t ranks[BLOCK];
    const struct job *job = piece->job;
    const struct histogram_loops *loops = piece->context->strategy->kernels->histogram;
    uint32_t *bases = piece->bases, stride = 1;
    for (uint32_t axis = piece->group->axis_count; axis-- > 0;) {
        const struct binning *binning = &piece->group->binnings[axis];
        const struct operand *coordinates = group_coordinates(job, piece->group, axis);
        const void *from =
            block_fetch(piece, job->program ? &job->source : coordinates, piece->keys.gathered);
        if (job->program && axis > 0)
            from = piece->context->workspace->evaluator.results[RESULT_END + axis - 1];
        piece->is_unsure[axis] =
            !loops->find(binning, coordinates->dtype, piece->shared->indexes[axis], from, ranks,
                         count, !piece->is_unsure[axis]);
        uint32_t bins = binning->bins, skipped = job->flags & JOB_SKIP_NAN ? SKIPPED : 0;
        for (size_t i = 0; i < count; i++)
            bases[i] = (bases[i] + axis_cell_of_rank(ranks[i], bins) * stride) |
                       (ranks[i] == bins + HISTOGRAM_NAN ? skipped : 0);
        stride *= bins + HISTOGRAM_EXTRAS;
    }
}

static uint64_t row_end(const struct piece *piece, uint32_t row)
{
    const struct group_job *group = piece->group;
    uint64_t next = piece->pass->first_row + row + 1;
    return group->offsets.dtype ? segment_offset(&group->offsets, next) : next * group->row_length;
}

static uint32_t row_find(const struct piece *piece, uint64_t place)
{
    uint32_t row = 0;
    for (uint32_t left = piece->pass->rows; left > 1; left -= left / 2)
        row += place >= row_end(piece, row + left / 2 - 1) ? left / 2 : 0;
    return row;
}

static void rows_read(struct piece *piece, size_t count)
{
    for (size_t i = 0;; piece->row++) {
        uint64_t first = piece->block.first;
        size_t end = piece->row < piece->last_row
                         ? lesser(greater(row_end(piece, piece->row), first) - first, count)
                         : count;
        uint32_t added = piece->row * piece->group->row_cells;
        for (size_t at = i; added && at < end; at++)
            piece->bases[at] += added;
        i = greater(i, end);
        if (i == count)
            return;
    }
}

static bool piece_drops_nans(const struct piece *piece)
{
    const struct recipe *recipe = &piece->group->recipe;
    return dtype_is_float(piece->job->second.dtype) && recipe_skips_nans(recipe) &&
           !recipe_refuses_nan_rows(recipe);
}

static void bases_fill(struct piece *piece, size_t count)
{
    const struct job *job = piece->job;
    const uint8_t *mask =
        job->mask.dtype ? block_fetch(piece, &job->mask, piece->keys.gathered) : NULL;
    uint32_t *bases = piece->bases;
    for (size_t i = 0; i < count; i++)
        bases[i] = mask && !mask[i] ? MASKED : 0;
    for (size_t i = count; i % STEP != 0; i++)
        bases[i] = MASKED;
    piece->bases_stay = !mask && !piece->group->axis_count && piece->row == piece->last_row &&
                        !piece_drops_nans(piece);
    if (piece->pass->is_survey)
        return;
    if (piece->group->axis_count)
        bins_read(piece, count);
    rows_read(piece, count);
}

/* Takes the block that starts `done` places in. */
static void block_take(struct piece *piece, const struct region *places, uint64_t done)
{
    const struct job *job = piece->job;
    piece->block = region_part(places, done / BLOCK, BLOCK);
    size_t count = piece->block.length;
    uint32_t dtype = job->second.dtype;
    if (!piece->bases_stay || count < BLOCK)
        bases_fill(piece, count);
    if (!piece->pass->is_survey && !piece->group->axis_count)
        fetched_fill(piece, &piece->keys, &job->source, true);
    if (!dtype)
        return;
    struct fetched *values = &piece->values;
    bool drops_nans = piece_drops_nans(piece);
    fetched_fill(piece, values, &job->second, dtype == DTYPE_FLOAT32 && !drops_nans);
    const raw64 *wide = (const raw64 *)values->elements;
    for (size_t i = 0; drops_nans && i < count; i++)
        piece->bases[i] |= bits_are_nan(wide[i]) ? SKIPPED : 0;
    if (dtype_is_float(piece->group->recipe.dtype) && !dtype_is_float(dtype)) {
        for (size_t i = 0; i < divide_up(count, STEP) * STEP; i++)
            values->widened[i] = bits_from_double(dtype_to_double(dtype, wide[i]));
        values->elements = (const char *)values->widened;
        values->dtype = DTYPE_FLOAT64;
    }
}

/* Lists the operands to prefetch. One that a block reads at once is asked for a block earlier. */
static void inputs_list(struct piece *piece)
{
    const struct job *job = piece->job;
    const struct operand *further = piece->group->further;
    const struct operand *inputs[] = {&job->second, &job->source, further,
                                      further + 1,  further + 2,  &job->mask};
    for (size_t i = 0; !job->program && i < PROGRAM_MAX_RESULTS; i++) {
        uint64_t stride = (uint64_t)inputs[i]->strides[0];
        bool is_read_by_steps = stride >= 4 && (i == 0 || (i == 1 && !piece->group->axis_count));
        uint64_t distance = (is_read_by_steps ? 0 : BLOCK) + 4 * STEP;
        if (inputs[i]->dtype && stride - 1 < sizeof(uint64_t))
            piece->inputs[piece->input_count++] =
                (struct prefetched){inputs[i]->address + distance * stride, stride};
    }
}

/* What to ask for beside the step that starts at this place of the block. */
INLINE struct lookahead input_ahead(const struct piece *piece, size_t input, size_t first)
{
    struct prefetched from = piece->inputs[input];
    return (struct lookahead){from.address + (piece->block.first + first) * from.stride,
                              from.stride * (LINE_BYTES / 8)};
}

/* Asks for that at once, for this input and all later ones. */
INLINE void inputs_prefetch(const struct piece *piece, size_t input, size_t first)
{
    for (; input < piece->input_count; input++) {
        struct lookahead ahead = input_ahead(piece, input, first);
        lookahead_step(&ahead, STEP * sizeof(uint64_t));
    }
}

/* ---- Steps ---- */

/* Goes through a step with a key out of range, reading each afresh. Often such keys are masked. */
static __attribute__((noinline)) void keys_check(struct piece *piece, size_t first, uint32_t *cells)
{
    _Alignas(64) uint64_t keys[STEP];
    const uint32_t *bases = piece->bases + first;
    uint32_t dtype = piece->keys.dtype, origin = piece->origin, has_bad = 0;
    uint64_t groups = piece->group->row_cells;
    for (size_t i = 0; i < STEP; i += LANES)
        *(words *)(keys + i) = words_read_once(
            words_load(dtype, piece->keys.elements + (first + i) * dtype_size(dtype)));
    for (size_t i = 0; i < STEP; i++) {
        uint32_t is_good = -(uint32_t)(keys[i] < groups);
        has_bad |= ~(is_good | bases[i]) & MASKED;
        cells[i] = ((bases[i] + (uint32_t)keys[i] - origin) & is_good) | (MASKED & ~is_good);
    }
    for (size_t i = 0; has_bad && i < STEP; i++)
        if (keys[i] >= groups && bases[i] < MASKED)
            failure_merge(
                &piece->context->failure,
                (struct slice_failure){OUTCOME_BAD_INDEX, piece->block.first + first + i, keys[i]});
}

/* `size` is that of a key, or 0 if there are none. Returns whether any place is dropped. */
INLINE bool cells_read(uint32_t size, struct piece *piece, size_t first, uint32_t *cells)
{
    const words *from =
        (const words *)piece->keys.elements + (size ? first * size / VECTOR_BYTES : 0);
    uint32_t origin = piece->origin;
    words upper = {0}, greatest_key = {0}, greatest_cell = {0};
#pragma GCC unroll 2
    for (size_t i = 0; i < STEP / CELL_LANES; i++) {
        words keys = size ? words_read_once(from[i * size / 4]) : (words){0};
        if (size == 8) {
            words next = words_read_once(from[2 * i + 1]);
            upper |= keys | next;
            keys = words_truncate(keys, next);
        }
        uint32s sum = (uint32s)keys + ((const uint32s *)(piece->bases + first))[i] - origin;
        ((uint32s *)cells)[i] = sum;
        greatest_key = uint32s_extreme(true, greatest_key, keys);
        greatest_cell = uint32s_extreme(true, greatest_cell, (words)sum);
    }
    words is_bad =
        (words)((uint32s)greatest_key >= piece->group->row_cells) | ((naturals)upper >> 32 != 0);
    if (__builtin_expect(size && narrow_true_bytes(is_bad), false)) {
        keys_check(piece, first, cells);
        return true;
    }
    return narrow_true_bytes((words)((uint32s)greatest_cell >= piece->cells));
}

INLINE void floats_read(uint32_t dtype, bool has_dropped, struct piece *piece, size_t first,
                        struct place_step *step)
{
    const char *from = piece->values.elements + first * dtype_size(dtype);
    words least = piece->least, greatest = {0}, cells = words_splat(piece->cells);
#pragma GCC unroll 4
    for (size_t i = 0; i < STEP; i += LANES) {
        words values = words_read_once(words_load(dtype, from + i * dtype_size(dtype)));
        if (has_dropped)
            values &= words_load(DTYPE_UINT32, (const char *)(step->cells + i)) < cells;
        *(words *)(step->values + i) = values;
        naturals doubled = (naturals)values + (naturals)values;
        least = uint32s_extreme(false, least, (words)doubled | (doubled == 0));
        greatest = uint32s_extreme(true, greatest, (words)doubled);
    }
    piece->least = least;
    step->has_flags = narrow_true_bytes((words)((naturals)greatest >> 1) >= (int64_t)INFINITY_BITS);
    if (__builtin_expect(step->has_flags, false)) {
        greatest = (words){0};
        for (size_t i = 0; i < STEP; i += LANES) {
            words magnitudes = *(const words *)(step->values + i) & INT64_MAX;
            magnitudes &= magnitudes < (int64_t)INFINITY_BITS;
            greatest = uint32s_extreme(true, greatest, (words)((naturals)magnitudes << 1));
        }
    }
    piece->greatest = uint32s_extreme(true, piece->greatest, greatest);
}

/* Reads the step that starts at this place of the block. */
INLINE void step_read(struct piece *piece, size_t first, struct place_step *step)
{
    bool has_dropped = !piece->keys.elements ? cells_read(0, piece, first, step->cells)
                       : dtype_size(piece->keys.dtype) == 4
                           ? cells_read(4, piece, first, step->cells)
                           : cells_read(8, piece, first, step->cells);
    uint32_t dtype = piece->values.dtype;
    if (dtype == DTYPE_FLOAT64 && has_dropped)
        floats_read(DTYPE_FLOAT64, true, piece, first, step);
    else if (dtype == DTYPE_FLOAT64)
        floats_read(DTYPE_FLOAT64, false, piece, first, step);
    else if (dtype == DTYPE_FLOAT32 && has_dropped)
        floats_read(DTYPE_FLOAT32, true, piece, first, step);
    else if (dtype == DTYPE_FLOAT32)
        floats_read(DTYPE_FLOAT32, false, piece, first, step);
    else if (dtype)
        memcpy(step->values, piece->values.elements + first * 8, sizeof step->values);
}

/* ---- Pieces ---- */

static void piece_start(struct piece *piece, struct slice_context *context,
                        const struct group_pass *pass, struct group_table *shared,
                        const struct region *places)
{
    const struct job *job = context->strategy->job;
    uint64_t row_cells = job->group->row_cells;
    *piece = (struct piece){
        context, job, job->group, pass, shared, places->first, .least = words_splat(-1)};
    inputs_list(piece);
    piece->row = row_find(piece, places->first);
    piece->last_row =
        (uint32_t)greater(row_find(piece, places->first + places->length - 1), piece->row);
    piece->first_cell = (uint32_t)(greater(piece->row * row_cells, pass->skipped) - pass->skipped);
    piece->cells =
        (uint32_t)lesser((piece->last_row + 1) * row_cells - pass->skipped, pass->cells) -
        piece->first_cell;
    piece->origin = pass->is_survey ? 0 : pass->skipped + piece->first_cell;
}

/* The exponents of the finite values that have been read. */
static struct exponent_range piece_exponents(const struct piece *piece)
{
    uint64_t least = UINT64_MAX, greatest = 0;
    for (size_t i = 0; i < LANES; i++) {
        least = lesser(least, (uint64_t)piece->least[i]);
        greatest = greater(greatest, (uint64_t)piece->greatest[i]);
    }
    least >>= 1;
    if (least >= INFINITY_BITS)
        return (struct exponent_range){0};
    return exponent_range_of(summand_make(DTYPE_FLOAT64, least).exponent,
                             summand_make(DTYPE_FLOAT64, greatest >> 1).exponent);
}

#endif
