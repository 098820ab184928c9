/*
 * Adds a piece's places to their cells, a step at a time.
 * Few cells are added up in the worker's own table, which then joins the shared one. With many, the
 * places are sorted into a bucket for each lock, and a full bucket is added to the shared table.
 */
#include "cpu/group/loops.h"

#include "cpu/group/packed.h"
#include "cpu/group/places.h"

/* ---- Adding ---- */

/* A table, and how its cells are laid out and added to. */
struct target {
    uint64_t *words;
    struct cell_layout layout;
    uint32_t sum_words; /* of a cell, before its extrema */
    digits_adder *add;
    const struct recipe *recipe;
};

static struct target target_make(const struct piece *piece, uint64_t *table)
{
    const struct cell_layout *layout = &piece->pass->layout;
    const struct recipe *recipe = &piece->group->recipe;
    return (struct target){table, *layout, cell_sum_words(layout),
                           digits_adder_choose(layout, recipe->dtype), recipe};
}

/* cell_offer() with no branch, since none could foresee the winners early in a piece. */
INLINE void cell_offer_blindly(uint64_t *pair, uint64_t rank, uint64_t place)
{
    uint64_t old_rank = pair[0], old_place = pair[1];
    bool wins =
        ((unsigned __int128)rank << 64 | place) > ((unsigned __int128)old_rank << 64 | old_place);
    pair[0] = greater(old_rank, rank);
    pair[1] = old_place ^ ((place ^ old_place) & -(uint64_t)wins);
}

/* Most steps have no winner. In the others, every value from the first contender on is offered. */
INLINE void extrema_offer_as(uint32_t dtype, bool maximum, uint64_t *table, struct addends from)
{
    _Alignas(64) uint64_t ranks[STEP], places[STEP];
    size_t first = 0;
    for (size_t i = 0; i < from.count; i++)
        ranks[i] = ~extremum_from_wide(dtype, from.values[i], 0, maximum).rank;
#pragma GCC unroll 4
    for (; first < from.count; first++)
        if (ranks[first] >= table[from.starts[first]])
            break;
    if (first == from.count)
        return;
    for (size_t i = 0; i < from.count; i++)
        places[i] =
            ~extremum_from_wide(dtype, from.values[i], from.first_place + from.places[i], maximum)
                 .place;
#pragma GCC unroll 4
    for (size_t i = first; i < from.count; i++)
        cell_offer_blindly(table + from.starts[i], ranks[i], places[i]);
}

INLINE void extrema_offer(uint32_t dtype, const struct target *to, struct addends from)
{
    if (to->layout.minimum)
        extrema_offer_as(dtype, false, to->words + to->layout.minimum, from);
    if (to->layout.maximum)
        extrema_offer_as(dtype, true, to->words + to->layout.maximum, from);
}

static __attribute__((noinline)) void extrema_add(const struct target *to,
                                                  const struct addends *from)
{
    if (dtype_is_float(to->recipe->dtype))
        extrema_offer(DTYPE_FLOAT64, to, *from);
    else if (dtype_is_unsigned(to->recipe->dtype))
        extrema_offer(DTYPE_UINT64, to, *from);
    else
        extrema_offer(DTYPE_INT64, to, *from);
}

/* Does what cell_add() does for finite values, one accumulator at a time. */
INLINE void finite_add(const struct target *to, const struct addends *from)
{
    to->add(&to->layout, to->words, from);
    if (to->layout.words > to->sum_words)
        extrema_add(to, from);
}

/* Adds infinities and NaNs one by one, which leaves the sums alone, and then the rest together. */
static __attribute__((noinline)) void flagged_add(const struct target *to,
                                                  const struct addends *from)
{
    _Alignas(64) uint64_t values[STEP] = {0};
    uint32_t starts[STEP], places[STEP];
    uint8_t flagged[STEP];
    size_t count = 0, flagged_count = 0;
    for (size_t i = 0; i < from->count; i++) {
        bool is_finite = (from->values[i] & ~SIGN_BIT) < INFINITY_BITS;
        values[count] = from->values[i];
        starts[count] = from->starts[i];
        places[count] = from->places[i];
        flagged[flagged_count] = (uint8_t)i;
        count += is_finite;
        flagged_count += !is_finite;
    }
    struct cell_layout without_sums = to->layout;
    without_sums.limbs = 0;
    for (size_t k = 0; k < flagged_count; k++)
        cell_add(&without_sums, to->words + from->starts[flagged[k]], DTYPE_FLOAT64,
                 recipe_skips_nans(to->recipe), from->values[flagged[k]],
                 from->first_place + from->places[flagged[k]]);
    finite_add(
        to,
        &(struct addends){
            starts, values, count, places, from->first_place, {from->ahead[0], from->ahead[1]}});
}

/* Once a value has fallen outside the window the pass must be repeated, so adding is pointless. */
static bool piece_adds(const struct piece *piece)
{
    const struct cell_layout *layout = &piece->pass->layout;
    return !piece->pass->is_survey &&
           (layout->span == 0 || window_takes_all(layout, piece_exponents(piece)));
}

/* ---- A table of the worker's own ---- */

/*
 * An addition to a cell waits for the one before. So a small table has copies of each cell, which
 * lanes take in turn. Any table has a spare cell for each lane, for what is dropped, and another
 * for the hot cell: one that has lately taken most places, as when keys are sorted.
 */
#define MAX_COPIES 8
#define MAX_COPIED_BYTES 16384
#define EXTRA_CELLS (2 * CELL_LANES)
#define NO_CELL UINT32_MAX

_Static_assert(EXTRA_CELLS <= MAX_EXTRA_CELLS, "a table has room for them");

/* Once a packed cell has this count, it joins the shared table when room is next made. */
#define CROWDED 8192

/* Making room reads every cell. Among more cells, only squares gain enough from being packed. */
#define MAX_PACKED_SUMS 4096

struct own_table {
    struct target target;
    bool is_packed;
    uint32_t cells, copies, hot;
};

static uint64_t *own_cell(const struct own_table *own, size_t cell, size_t copy)
{
    return own->target.words + (cell * own->copies + copy) * own->target.layout.words;
}

static struct own_table own_table_make(const struct piece *piece, uint64_t length)
{
    struct own_table own = {target_make(piece, piece->context->workspace->table),
                            .cells = piece->cells, .hot = NO_CELL};
    struct cell_layout *layout = &own.target.layout;
    own.is_packed = layout_can_be_packed(layout, own.target.recipe->dtype) &&
                    (layout->squares || own.cells <= MAX_PACKED_SUMS);
    if (own.is_packed) {
        uint32_t saved = own.target.sum_words - (layout->squares ? PACKED_END : PACKED_SQUARES);
        own.target.add = layout->squares ? packed_floats_and_squares_add : packed_floats_add;
        own.target.sum_words -= saved;
        layout->words -= saved;
        layout->minimum -= layout->minimum ? saved : 0;
        layout->maximum -= layout->maximum ? saved : 0;
    }
    size_t bytes = ((size_t)own.cells + EXTRA_CELLS) * layout->words * sizeof(uint64_t);
    uint64_t fitting = greater(lesser(MAX_COPIED_BYTES, length) / bytes, 1);
    own.copies = (uint32_t)power_floor(lesser(fitting, lesser(MAX_COPIES, CELL_LANES)));
    memset(own.target.words, 0, bytes * own.copies);
    return own;
}

/* Adds a cell to one like it or, if `unpacked` is given, a packed cell to one with that layout. */
INLINE void cell_join(const struct target *own, uint64_t *restrict to, const uint64_t *from,
                      const struct cell_layout *unpacked)
{
    size_t cell_words = own->layout.words, sums = own->sum_words;
    to[0] = cell_join_counts(to[0], from[0]);
    for (size_t word = 1; !unpacked && word < sums; word++)
        to[word] += from[word];
    if (unpacked) {
        packed_sums_join(unpacked, to, from);
        to += unpacked->words - cell_words;
    }
    for (size_t word = sums; word < cell_words; word += 2)
        cell_offer(to + word, (struct extremum){~from[word], ~from[word + 1]});
}

static void hot_cell_set(struct own_table *own, uint32_t cell)
{
    if (own->hot != NO_CELL) {
        uint64_t *spares = own_cell(own, own->cells + CELL_LANES, 0);
        for (size_t lane = 0; lane < CELL_LANES; lane++)
            cell_join(&own->target, own_cell(own, own->hot, 0),
                      own_cell(own, own->cells + CELL_LANES + lane, lane % own->copies), NULL);
        memset(spares, 0, (size_t)(own_cell(own, own->cells + EXTRA_CELLS, 0) - spares) * 8);
    }
    own->hot = cell;
}

/* Turns a step's cells into the words where they start. */
INLINE void starts_find(struct own_table *own, uint32_t *cells)
{
    uint32_t first = cells[0], cell_words = own->target.layout.words;
    if (own->copies < 4 && ((first ^ cells[STEP / 2]) | (first ^ cells[STEP - 1])) == 0 &&
        first != own->hot && first < own->cells)
        hot_cell_set(own, first);
    uint32s lanes = (uint32s)int32s_counting(), spares = lanes + own->cells;
    uint32s offsets = (lanes & (own->copies - 1)) * cell_words;
    uint32_t hot = own->hot, stride = own->copies * cell_words;
    UNROLLED
    for (size_t i = 0; i < STEP; i += CELL_LANES) {
        words taken = uint32s_extreme(false, *(const words *)(cells + i), (words)spares);
        if (hot != NO_CELL)
            taken =
                words_choose((words)((uint32s)taken == hot), (words)(spares + CELL_LANES), taken);
        *(uint32s *)(cells + i) = (uint32s)taken * stride + offsets;
    }
}

/* Moves the crowded cells to the shared table or, at the end, adds all of them to it. */
static void own_table_join(struct own_table *own, const struct piece *piece, bool is_end)
{
    uint64_t least = is_end ? 1 : CROWDED;
    const struct target target = own->target;
    const struct cell_layout layout = piece->pass->layout;
    size_t cell_words = layout.words, copies = own->copies;
    hot_cell_set(own, NO_CELL);
    for (size_t done = 0, count; done < own->cells; done += count) {
        size_t cell = piece->first_cell + done;
        count = lesser(own->cells - done, GROUP_RUN_CELLS - cell % GROUP_RUN_CELLS);
        pthread_mutex_t *lock = &piece->shared->locks[cell / GROUP_RUN_CELLS % GROUP_LOCKS].mutex;
        uint64_t *to = piece->shared->words + cell * cell_words, *from = own_cell(own, done, 0);
        pthread_mutex_lock(lock);
        for (size_t i = 0; i < count; i++, to += cell_words) {
            for (size_t copy = 0; copy < copies; copy++, from += target.layout.words) {
                if (from[0] < least)
                    continue;
                cell_join(&target, to, from, own->is_packed ? &layout : NULL);
                if (!is_end)
                    memset(from, 0, target.layout.words * sizeof *from);
            }
        }
        pthread_mutex_unlock(lock);
    }
}

/* Returns how many more additions each packed cell can take. */
static uint64_t packed_room_make(struct own_table *own, const struct piece *piece)
{
    hot_cell_set(own, NO_CELL);
    uint64_t bound = 0;
    const uint64_t *counts = own->target.words + PACKED_ADDITIONS;
    size_t cell_words = own->target.layout.words, count = (size_t)own->cells * own->copies;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        bound |= counts[i * cell_words];
    if (bound >= CROWDED)
        own_table_join(own, piece, false);
    return MAX_PACKED_ADDITIONS - lesser(bound, CROWDED);
}

static void piece_add_privately(struct piece *piece, const struct region *places)
{
    struct own_table own = own_table_make(piece, places->length);
    struct place_step step = {0};
    uint32_t ramp[STEP];
    for (uint32_t i = 0; i < STEP; i++)
        ramp[i] = i;
    bool adds = true;
    uint64_t room_end = MAX_PACKED_ADDITIONS;
    for (uint64_t done = 0; done < places->length; done += BLOCK) {
        if (own.is_packed && done + BLOCK > room_end)
            room_end = done + packed_room_make(&own, piece);
        block_take(piece, places, done);
        for (size_t i = 0; i < piece->block.length; i += STEP) {
            step_read(piece, i, &step);
            if (!adds)
                continue;
            starts_find(&own, step.cells);
            struct addends addends = {step.cells,
                                      step.values,
                                      STEP,
                                      ramp,
                                      piece->block.first + i,
                                      {input_ahead(piece, 0, i), input_ahead(piece, 1, i)}};
            inputs_prefetch(piece, 2, i);
            (step.has_flags ? flagged_add : finite_add)(&own.target, &addends);
        }
        if (done % (8 * BLOCK) == 0)
            adds = piece_adds(piece);
    }
    own_table_join(&own, piece, true);
}

/* ---- Buckets ---- */

#define BUCKET (2 * BLOCK + 16)

struct bucket {
    uint64_t values[BUCKET];
    uint32_t starts[BUCKET], places[BUCKET];
};

_Static_assert(GROUP_LOCKS * sizeof(struct bucket) <= PRIVATE_TABLE_BYTES, "the buckets fit");

static void bucket_empty(const struct piece *piece, const struct bucket *bucket, size_t number,
                         size_t count, bool has_flags)
{
    const struct target target = target_make(piece, piece->shared->words);
    size_t cell_words = target.layout.words;
    pthread_mutex_lock(&piece->shared->locks[number].mutex);
    for (size_t i = 0, asked = 0; i < count; i += STEP / 2) {
        for (; asked < lesser(i + STEP, count); asked++) {
            __builtin_prefetch(target.words + bucket->starts[asked], 1);
            if (cell_words > 4 || cell_words == 3) /* These can reach into another line. */
                __builtin_prefetch(target.words + bucket->starts[asked] + cell_words - 1, 1);
        }
        struct addends addends = {bucket->starts + i, bucket->values + i,
                                  lesser(count - i, STEP / 2), bucket->places + i,
                                  piece->first_place};
        (has_flags ? flagged_add : finite_add)(&target, &addends);
    }
    pthread_mutex_unlock(&piece->shared->locks[number].mutex);
}

static void piece_add_by_buckets(struct piece *piece, const struct region *places)
{
    struct bucket *buckets = (void *)piece->context->workspace->table;
    size_t counts[GROUP_LOCKS] = {0};
    uint32_t cells = piece->cells, first_cell = piece->first_cell,
             cell_words = piece->pass->layout.words;
    struct place_step step = {0};
    bool has_flags = false;
    for (uint64_t done = 0; done < places->length; done += BLOCK) {
        bool adds = piece_adds(piece);
        block_take(piece, places, done);
        for (size_t first = 0; first < piece->block.length; first += STEP) {
            inputs_prefetch(piece, 0, first);
            step_read(piece, first, &step);
            has_flags |= step.has_flags;
            for (size_t i = 0; adds && i < STEP; i++) {
                uint32_t cell = step.cells[i];
                uint32_t number = (first_cell + cell) / GROUP_RUN_CELLS % GROUP_LOCKS;
                size_t at = counts[number];
                buckets[number].values[at] = step.values[i];
                buckets[number].starts[at] = (first_cell + cell) * cell_words;
                buckets[number].places[at] = (uint32_t)(done + first + i);
                counts[number] = at + (cell < cells);
            }
        }
        for (size_t number = 0; number < GROUP_LOCKS; number++) {
            if (counts[number] >= (done + BLOCK < places->length ? BLOCK : 1)) {
                bucket_empty(piece, &buckets[number], number, counts[number], has_flags);
                counts[number] = 0;
            }
        }
    }
}

struct exponent_range GROUP_LOOP(KERNELS)(struct slice_context *context,
                                          const struct group_pass *pass, struct group_table *table,
                                          const struct region *places)
{
    struct piece piece;
    piece_start(&piece, context, pass, table, places);
    if (!pass->is_survey && own_table_pays(pass, piece.cells, places->length))
        piece_add_privately(&piece, places);
    else
        piece_add_by_buckets(&piece, places);
    return piece_exponents(&piece);
}
