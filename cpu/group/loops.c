/*
 * Adds a piece's places to their cells, a block at a time.
 * Few cells are added up in the worker's own table, which then joins the shared one. With many, the
 * places are sorted into a bucket for each lock, and a full bucket is added to the shared table.
 * A cell is checked in its private copy, so rewriting the keys cannot forge one.
 */
#include "cpu/group/loops.h"

#include "cpu/group/digits.h"
#include "cpu/kernels.h"
#include "cpu/operand_fetch.h"
#include "cpu/vector/load.h"

#define BLOCK 512
#define STEP 64 /* Places are added this many at a time, with prefetches in between. */
#define BUCKET (2 * BLOCK + 16)

/* A cell with this bit is in no pass. */
#define DROPPED (UINT32_C(1) << 31)

/* A small table has copies of each cell, and any table has spare cells for what is dropped. Places
 * take them in turn, so that an addition seldom waits for the one before. */
#define MAX_COPIES 8
#define MAX_COPIED_BYTES 16384

struct bucket {
    uint64_t values[BUCKET];
    uint32_t starts[BUCKET], places[BUCKET];
};

_Static_assert(GROUP_LOCKS * sizeof(struct bucket) <= PRIVATE_TABLE_BYTES, "the buckets fit");

struct prefetched {
    uint64_t address, stride;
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
    struct exponent_range seen;
    bool has_flags; /* It has met an infinity or a NaN. */
    size_t input_count;
    struct prefetched inputs[PROGRAM_MAX_RESULTS];
    /* The block in hand. Its cells count from `first_cell`. */
    struct region block;
    _Alignas(64) uint32_t keys[BLOCK];
    _Alignas(64) uint64_t values[BLOCK], widened[BLOCK], gathered[BLOCK];
};

/* ---- Reading a block ---- */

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

static const void *block_fetch(struct piece *piece, const struct operand *operand)
{
    return operand_fetch(piece->job, &piece->context->workspace->evaluator, operand, &piece->block,
                         piece->gathered);
}

static void keys_read(struct piece *piece, size_t count)
{
    const struct operand *source = &piece->job->source;
    const raw64 *wide = widen(piece->widened, block_fetch(piece, source), source->dtype, count);
    uint64_t groups = piece->group->row_cells, bits = 0;
    uint32_t *restrict keys = piece->keys, greatest = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t key = (uint32_t)wide[i];
        bits |= wide[i];
        greatest = key > greatest ? key : greatest;
        keys[i] |= key % GROUP_MAX_CELLS;
    }
    for (size_t i = 0; (bits > UINT32_MAX || greatest >= groups) && i < count; i++) {
        uint64_t key = element_read((uintptr_t)(wide + i), sizeof key);
        if (key >= groups && keys[i] < DROPPED)
            failure_merge(&piece->context->failure,
                          (struct slice_failure){OUTCOME_BAD_INDEX, piece->block.first + i, key});
        keys[i] = (keys[i] & DROPPED) | (key < groups ? (uint32_t)key : DROPPED);
    }
}

static void bins_read(struct piece *piece, size_t count)
{
    _Alignas(64) uint32_t ranks[BLOCK];
    const struct job *job = piece->job;
    const struct histogram_loops *loops = piece->context->strategy->kernels->histogram;
    uint32_t *keys = piece->keys, stride = 1;
    for (uint32_t axis = piece->group->axis_count; axis-- > 0;) {
        const struct binning *binning = &piece->group->binnings[axis];
        const struct operand *coordinates = group_coordinates(job, piece->group, axis);
        const void *from = block_fetch(piece, job->program ? &job->source : coordinates);
        if (job->program && axis > 0)
            from = piece->context->workspace->evaluator.results[RESULT_END + axis - 1];
        loops->find(binning, coordinates->dtype, piece->shared->indexes[axis], from, ranks, count);
        uint32_t bins = binning->bins, skipped = job->flags & JOB_SKIP_NAN ? DROPPED : 0;
        for (size_t i = 0; i < count; i++)
            keys[i] = (keys[i] + axis_cell_of_rank(ranks[i], bins) * stride) |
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
        uint32_t added =
            piece->row * piece->group->row_cells - piece->pass->skipped - piece->first_cell;
        for (size_t at = i; added && at < end; at++)
            piece->keys[at] += added;
        i = greater(i, end);
        if (i == count)
            return;
    }
}

/*
 * Copies floats, with zeros for those that are dropped. Gives the least magnitude that is not zero,
 * or INT64_MAX, and the greatest. Only their upper halves are right, which have the exponents.
 */
static void values_copy(struct piece *piece, const raw64 *from, size_t count, uint64_t bounds[2])
{
    words least = words_splat(INT64_MAX), greatest = {0}, cells = words_splat(piece->cells);
    if (count % LANES != 0) {
        from = memmove(piece->widened, from, count * sizeof *from);
        memset(piece->widened + count, 0, (LANES - count % LANES) * sizeof *from);
    }
    for (size_t i = 0; i < count; i += LANES) {
        words is_kept = words_load(DTYPE_UINT32, (const char *)(piece->keys + i)) < cells;
        words values = words_read_once(*(const words *)(from + i)) & is_kept;
        words magnitudes = values & INT64_MAX;
        *(words *)(piece->values + i) = values;
        least = narrow_extreme(4, false, least, (values | (magnitudes == 0)) & INT64_MAX);
        greatest = narrow_extreme(4, true, greatest, magnitudes);
    }
    for (unsigned half = LANES / 2; half > 0; half /= 2) {
        least = narrow_extreme(4, false, least, words_swap_halves(least, half));
        greatest = narrow_extreme(4, true, greatest, words_swap_halves(greatest, half));
    }
    bounds[0] = (uint64_t)least[0] | UINT32_MAX;
    bounds[1] = (uint64_t)greatest[0];
}

/* Copies floats, and finds their exponents. */
static void values_survey(struct piece *piece, const raw64 *from, size_t count)
{
    const struct recipe *recipe = &piece->group->recipe;
    uint64_t bounds[2];
    if (recipe_skips_nans(recipe) && !recipe_refuses_nan_rows(recipe))
        for (size_t i = 0; i < count; i++)
            piece->keys[i] |= bits_are_nan(from[i]) ? DROPPED : 0;
    values_copy(piece, from, count, bounds);
    if (bounds[1] >= INFINITY_BITS) {
        piece->has_flags = true;
        bounds[1] = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t magnitude = piece->values[i] & ~SIGN_BIT;
            bounds[1] = greater(bounds[1], magnitude < INFINITY_BITS ? magnitude : 0);
        }
    }
    if (bounds[0] < INFINITY_BITS)
        piece->seen = exponent_range_merge(
            piece->seen, exponent_range_of(summand_make(DTYPE_FLOAT64, bounds[0]).exponent,
                                           summand_make(DTYPE_FLOAT64, bounds[1]).exponent));
}

static void block_read(struct piece *piece)
{
    const struct job *job = piece->job;
    size_t count = piece->block.length;
    uint32_t *keys = piece->keys, dtype = job->second.dtype;
    const uint8_t *mask = job->mask.dtype ? block_fetch(piece, &job->mask) : NULL;
    for (size_t i = 0; i < count; i++)
        keys[i] = mask && !mask[i] ? DROPPED : 0;
    if (!piece->pass->is_survey) {
        (piece->group->axis_count ? bins_read : keys_read)(piece, count);
        rows_read(piece, count);
    }
    if (!dtype)
        return;
    const raw64 *wide = widen(piece->widened, block_fetch(piece, &job->second), dtype, count);
    if (!dtype_is_float(piece->group->recipe.dtype)) {
        memcpy(piece->values, wide, count * sizeof *wide);
        return;
    }
    for (size_t i = 0; !dtype_is_float(dtype) && i < count; i++)
        piece->widened[i] = bits_from_double(dtype_to_double(dtype, wide[i]));
    values_survey(piece, dtype_is_float(dtype) ? wide : piece->widened, count);
}

static void inputs_list(struct piece *piece)
{
    const struct job *job = piece->job;
    const struct operand *further = piece->group->further;
    const struct operand *inputs[] = {&job->source, &job->second, &job->mask,
                                      further,      further + 1,  further + 2};
    for (size_t i = 0; !job->program && i < PROGRAM_MAX_RESULTS; i++) {
        uint64_t stride = (uint64_t)inputs[i]->strides[0];
        if (inputs[i]->dtype && stride - 1 < sizeof(uint64_t))
            piece->inputs[piece->input_count++] =
                (struct prefetched){inputs[i]->address + 2 * BLOCK * stride, stride};
    }
}

/* Adding leaves memory idle, so each step of it asks for some places of a later block. */
COMPUTE_INLINE void inputs_prefetch(const struct piece *piece, size_t first)
{
    for (size_t i = 0; i < piece->input_count; i++) {
        uint64_t stride = piece->inputs[i].stride;
        uint64_t ahead = piece->inputs[i].address + (piece->block.first + first) * stride;
#pragma GCC unroll 8
        for (size_t line = 0; line < STEP * sizeof(uint64_t); line += LINE_BYTES)
            if (stride == sizeof(uint64_t) || line < STEP * stride)
                __builtin_prefetch((const void *)(ahead + line));
    }
}

/* ---- Adding ---- */

COMPUTE_INLINE void extrema_offer(uint32_t dtype, bool maximum, uint64_t *table,
                                  const uint32_t *starts, const uint64_t *values, uint64_t first,
                                  const uint32_t *places, size_t count)
{
    _Alignas(64) uint64_t ranks[STEP];
    for (size_t i = 0; i < count; i++)
        ranks[i] = ~extremum_from_wide(dtype, values[i], 0, maximum).rank;
    for (size_t i = 0; i < count; i++)
        if (__builtin_expect(ranks[i] >= table[starts[i]], false))
            cell_offer(table + starts[i],
                       extremum_from_wide(dtype, values[i], first + places[i], maximum));
}

/* Does what cell_add() does for finite values of a wide type, one accumulator at a time. */
COMPUTE_INLINE void finite_add(const struct cell_layout *layout, uint32_t dtype, uint64_t *table,
                               const uint32_t *starts, const uint64_t *values, uint64_t first,
                               const uint32_t *places, size_t count)
{
    digits_add(layout, dtype, (struct digit_places){table, starts, count}, values);
    if (layout->minimum)
        extrema_offer(dtype, false, table + layout->minimum, starts, values, first, places, count);
    if (layout->maximum)
        extrema_offer(dtype, true, table + layout->maximum, starts, values, first, places, count);
}

/* Adds at most a step of values to the cells at these words. Positions are `first` plus `places`.
 */
static void step_add(const struct piece *piece, uint64_t *table, const uint32_t *starts,
                     const uint64_t *values, uint64_t first, const uint32_t *places, size_t count)
{
    const struct cell_layout layout = piece->pass->layout;
    const struct recipe *recipe = &piece->group->recipe;
    if (piece->has_flags)
        for (size_t i = 0; i < count; i++)
            cell_add(&layout, table + starts[i], DTYPE_FLOAT64, recipe_skips_nans(recipe),
                     values[i], first + places[i]);
    else if (dtype_is_float(recipe->dtype))
        finite_add(&layout, DTYPE_FLOAT64, table, starts, values, first, places, count);
    else if (dtype_is_unsigned(recipe->dtype))
        finite_add(&layout, DTYPE_UINT64, table, starts, values, first, places, count);
    else
        finite_add(&layout, DTYPE_INT64, table, starts, values, first, places, count);
}

static void cells_join(const struct cell_layout *layout, uint64_t *restrict to,
                       const uint64_t *from, size_t count, size_t from_step)
{
    size_t cell_words = layout->words, sums = cell_sum_words(layout);
    for (; count > 0; count--, to += cell_words, from += from_step) {
        if (from[0] == 0)
            continue;
        to[0] = cell_join_counts(to[0], from[0]);
        for (size_t word = 1; word < sums; word++)
            to[word] += from[word];
        for (size_t word = sums; word < cell_words; word += 2)
            cell_offer(to + word, (struct extremum){~from[word], ~from[word + 1]});
    }
}

/* ---- The two ways through a piece ---- */

/* Reads the block that starts `done` places in. Returns whether there is any point in adding it. */
static bool block_take(struct piece *piece, const struct region *places, uint64_t done)
{
    piece->block = region_part(places, done / BLOCK, BLOCK);
    block_read(piece);
    const struct cell_layout *layout = &piece->pass->layout;
    return !piece->pass->is_survey && (layout->span == 0 || window_takes_all(layout, piece->seen));
}

/* The commonest work is a whole block with only narrow sums, where step_add()'s choices would
 * take a fifth of the time. Returns false for any other. */
static bool block_add_sums(const struct piece *piece, uint64_t *table)
{
    const struct cell_layout layout = piece->pass->layout;
    if (piece->block.length < BLOCK || piece->has_flags || !window_is_narrow(&layout) ||
        layout.words > 1 + TERM_DIGITS)
        return false;
    const uint32_t dtype = piece->group->recipe.dtype;
    for (size_t i = 0; i < BLOCK; i += STEP) {
        inputs_prefetch(piece, i);
        vectors_add(layout, dtype, true, false, (struct digit_places){table, piece->keys + i, STEP},
                    piece->values + i);
    }
    return true;
}

static void piece_add_privately(struct piece *piece, const struct region *places)
{
    const struct cell_layout *layout = &piece->pass->layout;
    uint64_t *table = piece->context->workspace->table;
    size_t cell_words = layout->words, bytes = piece->cells * cell_words * sizeof *table;
    uint64_t room = lesser(MAX_COPIED_BYTES, places->length);
    uint32_t shift = log2_ceiling(power_floor(lesser(room / greater(bytes, 1), MAX_COPIES)));
    uint32_t *keys = piece->keys, cells = piece->cells;
    uint32_t ramp[STEP];
    for (uint32_t i = 0; i < STEP; i++)
        ramp[i] = i;
    memset(table, 0, (bytes << shift) + MAX_COPIES * cell_words * sizeof *table);
    for (uint64_t done = 0; done < places->length; done += BLOCK) {
        if (!block_take(piece, places, done))
            continue;
        uint32_t count = (uint32_t)piece->block.length;
        for (uint32_t i = 0; i < count; i++)
            keys[i] = (uint32_t)cell_words * (keys[i] < cells
                                                  ? (keys[i] << shift) + (i & ((1U << shift) - 1))
                                                  : (cells << shift) + i % MAX_COPIES);
        if (block_add_sums(piece, table))
            continue;
        for (size_t i = 0; i < count; i += STEP) {
            inputs_prefetch(piece, i);
            step_add(piece, table, keys + i, piece->values + i, piece->block.first + i, ramp,
                     lesser(count - i, STEP));
        }
    }
    for (size_t done = 0, count; done < cells; done += count) {
        size_t cell = piece->first_cell + done;
        count = lesser(cells - done, GROUP_RUN_CELLS - cell % GROUP_RUN_CELLS);
        pthread_mutex_t *lock = &piece->shared->locks[cell / GROUP_RUN_CELLS % GROUP_LOCKS].mutex;
        pthread_mutex_lock(lock);
        for (size_t copy = 0; copy < 1U << shift; copy++)
            cells_join(layout, piece->shared->words + cell * cell_words,
                       table + ((done << shift) + copy) * cell_words, count, cell_words << shift);
        pthread_mutex_unlock(lock);
    }
}

static void bucket_empty(struct piece *piece, const struct bucket *bucket, size_t number,
                         size_t count)
{
    uint64_t *table = piece->shared->words;
    size_t cell_words = piece->pass->layout.words;
    pthread_mutex_lock(&piece->shared->locks[number].mutex);
    for (size_t i = 0, asked = 0; i < count; i += STEP / 2) {
        for (; asked < lesser(i + STEP, count); asked++) {
            __builtin_prefetch(table + bucket->starts[asked], 1);
            if (cell_words > 4)
                __builtin_prefetch(table + bucket->starts[asked] + cell_words - 1, 1);
        }
        step_add(piece, table, bucket->starts + i, bucket->values + i, piece->first_place,
                 bucket->places + i, lesser(count - i, STEP / 2));
    }
    pthread_mutex_unlock(&piece->shared->locks[number].mutex);
}

static void piece_add_by_buckets(struct piece *piece, const struct region *places)
{
    struct bucket *buckets = (void *)piece->context->workspace->table;
    size_t counts[GROUP_LOCKS] = {0};
    uint32_t cells = piece->cells, first_cell = piece->first_cell,
             cell_words = piece->pass->layout.words;
    for (uint64_t done = 0; done < places->length; done += BLOCK) {
        size_t count = block_take(piece, places, done) ? piece->block.length : 0;
        for (size_t i = 0; i < count; i++) {
            if (i % STEP == 0)
                inputs_prefetch(piece, i);
            uint32_t key = piece->keys[i],
                     number = (first_cell + key) / GROUP_RUN_CELLS % GROUP_LOCKS;
            size_t at = counts[number];
            buckets[number].values[at] = piece->values[i];
            buckets[number].starts[at] = (first_cell + key) * cell_words;
            buckets[number].places[at] = (uint32_t)(done + i);
            counts[number] = at + (key < cells);
        }
        for (size_t number = 0; number < GROUP_LOCKS; number++) {
            if (counts[number] >= (done + BLOCK < places->length ? BLOCK : 1)) {
                bucket_empty(piece, &buckets[number], number, counts[number]);
                counts[number] = 0;
            }
        }
    }
}

struct exponent_range GROUP_LOOP(KERNELS)(struct slice_context *context,
                                          const struct group_pass *pass, struct group_table *table,
                                          const struct region *places)
{
    const struct job *job = context->strategy->job;
    struct piece piece = {context, job, job->group, pass, table, places->first};
    uint64_t row_cells = job->group->row_cells;
    inputs_list(&piece);
    piece.row = row_find(&piece, places->first);
    piece.last_row =
        (uint32_t)greater(row_find(&piece, places->first + places->length - 1), piece.row);
    piece.first_cell = (uint32_t)(greater(piece.row * row_cells, pass->skipped) - pass->skipped);
    piece.cells = (uint32_t)lesser((piece.last_row + 1) * row_cells - pass->skipped, pass->cells) -
                  piece.first_cell;
    uint64_t table_words = (piece.cells + (uint64_t)MAX_COPIES) * pass->layout.words;
    if (!pass->is_survey && table_words <= lesser(PRIVATE_TABLE_BYTES / 8, 8 * places->length))
        piece_add_privately(&piece, places);
    else
        piece_add_by_buckets(&piece, places);
    return piece.seen;
}
