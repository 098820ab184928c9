#include "compute/group/totals.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "compute/summary.h"

#define LEAST_UNIT (LEAST_EXPONENT & -DIGIT_BITS)
#define MAX_CELL_WORDS (5 + 3 * TOTALS_MAX_LIMBS)

/* The count must stay below its flags. */
#define MAX_PLACES (UINT64_C(1) << 60)

uint64_t totals_room(uint32_t ops, uint64_t cells, uint32_t span)
{
    /* A window may be a limb wider than its values need, and one more in a very long job. */
    uint64_t limbs =
        span ? greater(divide_up(span + (uint64_t)MANTISSA_BITS, DIGIT_BITS) + 2, TERM_DIGITS)
             : MAX_WINDOW_LIMBS;
    uint32_t needs = group_recipe_make(ops, DTYPE_FLOAT64, false).needs;
    uint32_t words =
        cell_layout_make(needs, 0, (uint32_t)lesser(limbs, MAX_WINDOW_LIMBS) + TOTALS_EXTRA_LIMBS)
            .words;
    uint64_t edges = lesser(cells, (uint64_t)2 * HISTOGRAM_MAX_BINS);
    return (TOTALS_HEADER_WORDS + edges + cells * words) * sizeof(uint64_t);
}

static uint64_t word_at(const struct checked_totals *totals, uint64_t index)
{
    uint64_t word;
    memcpy(&word, totals->bytes + index * sizeof word, sizeof word);
    return word;
}

static void cell_read(const struct checked_totals *totals, uint64_t index, uint64_t *cell)
{
    uint64_t first = totals_first_cell_word(&totals->group) + index * totals->layout.words;
    memcpy(cell, totals->bytes + first * sizeof *cell, totals->layout.words * sizeof *cell);
}

static bool axes_are_possible(const struct totals_header *header)
{
    uint64_t cells = 1;
    for (uint32_t axis = 0; axis < GROUP_MAX_AXES; axis++) {
        uint32_t bins = header->axes[axis].bins, dtype = header->axes[axis].edge_dtype;
        if (axis < header->axis_count
                ? bins < 1 || bins > HISTOGRAM_MAX_BINS || !dtype_is_valid(dtype)
                : bins || dtype)
            return false;
        cells = lesser(cells * (bins ? bins + HISTOGRAM_EXTRAS : 1), UINT32_MAX);
    }
    bool is_weighted =
        header->dtype == DTYPE_FLOAT64 && header->ops == (1u << OP_SUM | 1u << OP_VAR);
    return header->axis_count == 0 ||
           (header->axis_count <= GROUP_MAX_AXES && cells == header->cells &&
            (is_weighted || (!header->dtype && header->ops == 1u << OP_COUNT)));
}

static bool window_is_possible(const struct totals_header *header, const struct recipe *recipe)
{
    if (!(recipe->needs & NEED_EXACT) || !dtype_is_float(recipe->dtype))
        return header->unit == 0 && header->limbs == (recipe->needs & NEED_EXACT ? TERM_DIGITS : 0);
    return header->unit % DIGIT_BITS == 0 && header->unit >= LEAST_UNIT &&
           header->limbs >= TERM_DIGITS + TOTALS_EXTRA_LIMBS &&
           ((int64_t)header->unit - LEAST_UNIT) / DIGIT_BITS + header->limbs <= TOTALS_MAX_LIMBS;
}

static int header_read(struct checked_totals *totals, const struct totals_header *header,
                       struct error *error)
{
    if (header->magic != TOTALS_MAGIC)
        return error_set(error, -EINVAL,
                         "these bytes are not the totals of groups or of a histogram");
    if (header->format != TOTALS_FORMAT)
        return error_set(error, -EOPNOTSUPP, "the totals have format %u, and this library reads %d",
                         header->format, TOTALS_FORMAT);
    if (header->dtype >= DTYPE_END || header->ops & ~OPS_OF_GROUPS ||
        header->flags & ~TOTALS_SKIP_NAN)
        return error_set(error, -EOPNOTSUPP, "the totals have an unknown type, operation or flag");
    struct group_job *group = &totals->group;
    *group = (struct group_job){group_recipe_make(header->ops, header->dtype, header->flags),
                                header->axis_count, header->cells,
                                .cells = {header->cells, {header->cells, 1, 1, 1}, 1}};
    group->recipe.ddof = header->ddof;
    if (header->ops == 0 || (!header->dtype && group->recipe.needs) || !isfinite(header->ddof) ||
        header->places > MAX_PLACES || header->cells < 1 || header->cells > GROUP_MAX_CELLS ||
        header->zero || !axes_are_possible(header) || !window_is_possible(header, &group->recipe))
        return error_set(error, -EINVAL, "the totals are damaged: their header is impossible");
    for (uint32_t axis = 0; axis < header->axis_count; axis++)
        group->binnings[axis] =
            (struct binning){0, header->axes[axis].bins, header->axes[axis].edge_dtype};
    totals->layout = cell_layout_make(group->recipe.needs, header->unit, header->limbs);
    totals->places = header->places;
    totals->size = totals_bytes(group, &totals->layout);
    return 0;
}

/* Their last limbs must leave room for a merge. */
static bool limbs_are_carried(const uint64_t *limbs, uint32_t count)
{
    uint64_t excess = count ? (limbs[count - 1] + (UINT64_C(1) << 61)) >> 62 : 0;
    for (uint32_t i = 0; i + 1 < count; i++)
        excess |= limbs[i] >> DIGIT_BITS;
    return excess == 0;
}

static bool cell_is_carried(const struct cell_layout *layout, const uint64_t *cell)
{
    return limbs_are_carried(cell + 1, layout->limbs) &&
           limbs_are_carried(cell + layout->squares, layout->squares ? 2 * layout->limbs : 0);
}

static bool cells_are_possible(const struct checked_totals *totals)
{
    const struct cell_layout *layout = &totals->layout;
    uint64_t cell[MAX_CELL_WORDS], uncounted = totals->places;
    for (uint32_t index = 0; index < totals->group.row_cells; index++) {
        cell_read(totals, index, cell);
        uint64_t count = cell[0] & CELL_COUNT_MASK;
        if (count > uncounted || !cell_is_carried(layout, cell))
            return false;
        uncounted -= count;
        for (uint32_t word = cell_sum_words(layout); word < layout->words; word += 2)
            if (count ? ~cell[word + 1] / 2 >= totals->places : cell[word] || cell[word + 1])
                return false;
    }
    return true;
}

int totals_read(struct checked_totals *totals, const void *bytes, size_t room, struct error *error)
{
    struct totals_header header;
    if (room < sizeof header)
        return error_set(error, -EINVAL, "%zu bytes are too few to be totals", room);
    memcpy(&header, bytes, sizeof header);
    totals->bytes = bytes;
    if (header_read(totals, &header, error) < 0)
        return error->code;
    if (totals->size > room)
        return error_set(error, -EINVAL,
                         "the totals are cut short: they have %zu bytes of %" PRIu64, room,
                         totals->size);
    uint64_t checksum = 0;
    for (uint64_t index = 0; index < totals->size / sizeof checksum; index++)
        checksum +=
            index + 1 == TOTALS_HEADER_WORDS ? 0 : totals_word_hash(index, word_at(totals, index));
    if (checksum != header.checksum)
        return error_set(error, -EINVAL, "the totals are damaged: their checksum is wrong");
    return cells_are_possible(totals)
               ? 0
               : error_set(error, -EINVAL, "the totals are damaged: a cell is impossible");
}

static int totals_check_alike(const struct checked_totals *a, const struct checked_totals *b,
                              struct error *error)
{
    const struct recipe *one = &a->group.recipe, *other = &b->group.recipe;
    if (recipes_check_alike(one, other, error) < 0)
        return -EINVAL;
    if (one->options != other->options || a->group.axis_count != b->group.axis_count)
        return error_set(error, -EINVAL, "these totals differ in their options or number of axes");
    for (uint64_t axis = 0, word = TOTALS_HEADER_WORDS; axis < a->group.axis_count; axis++) {
        const struct binning *first = &a->group.binnings[axis], *second = &b->group.binnings[axis];
        size_t bytes = (first->bins + 1) * sizeof word, offset = word * sizeof word;
        if (dtype_wide(first->edge_dtype) != dtype_wide(second->edge_dtype))
            return error_set(error, -EINVAL,
                             "these totals have edges of %s and of %s on axis %" PRIu64,
                             dtype_name(first->edge_dtype), dtype_name(second->edge_dtype), axis);
        if (first->bins != second->bins || memcmp(a->bytes + offset, b->bytes + offset, bytes) != 0)
            return error_set(error, -EINVAL, "these totals have different bins on axis %" PRIu64,
                             axis);
        word += first->bins + 1;
    }
    if (a->group.row_cells != b->group.row_cells)
        return error_set(error, -EINVAL, "these totals have %u and %u groups", a->group.row_cells,
                         b->group.row_cells);
    if (a->places + b->places > MAX_PLACES)
        return error_set(error, -EINVAL, "these totals have over 2^60 places together");
    return 0;
}

/* Adds a cell of `totals`, whose places start at `first_place`, to one with a window as wide. */
static void cell_merge(const struct cell_layout *layout, uint64_t *cell,
                       const struct checked_totals *totals, uint32_t index, uint64_t first_place)
{
    const struct cell_layout *own = &totals->layout;
    uint64_t other[MAX_CELL_WORDS];
    size_t offset = (size_t)(own->unit - layout->unit) / DIGIT_BITS;
    cell_read(totals, index, other);
    cell[0] = cell_join_counts(cell[0], other[0]);
    for (size_t i = 0; i < own->limbs; i++)
        cell[1 + offset + i] += other[1 + i];
    for (size_t i = 0; own->squares && i < (size_t)2 * own->limbs; i++)
        cell[layout->squares + 2 * offset + i] += other[own->squares + i];
    for (uint32_t from = cell_sum_words(own), to = cell_sum_words(layout);
         from < own->words && other[from + 1]; from += 2, to += 2)
        cell_offer(cell + to, (struct extremum){~other[from], ~other[from + 1] + 2 * first_place});
}

static int32_t window_end(const struct cell_layout *layout)
{
    return layout->unit + DIGIT_BITS * (int32_t)layout->limbs;
}

int totals_merge(const struct checked_totals *first, const struct checked_totals *next,
                 void **merged, size_t *size, struct error *error)
{
    if (totals_check_alike(first, next, error) < 0)
        return error->code;
    const struct group_job *group = &first->group;
    const struct cell_layout *a = &first->layout, *b = &next->layout;
    int32_t unit = a->unit < b->unit ? a->unit : b->unit;
    int32_t end = window_end(window_end(a) > window_end(b) ? a : b);
    struct cell_layout layout =
        cell_layout_make(group->recipe.needs, unit, (uint32_t)(end - unit) / DIGIT_BITS);
    uint64_t *words = malloc(totals_bytes(group, &layout));
    if (!words)
        return error_set(error, -ENOMEM, "there is no memory for the merged totals");
    struct totals_writer writer = {(uintptr_t)words};
    totals_put_header(&writer, group, &layout, first->places + next->places);
    for (writer.index++; writer.index < totals_first_cell_word(group);)
        totals_put(&writer, word_at(first, writer.index));
    for (uint32_t index = 0; index < group->row_cells; index++) {
        uint64_t cell[MAX_CELL_WORDS];
        memset(cell, 0, layout.words * sizeof *cell);
        cell_merge(&layout, cell, first, index, 0);
        cell_merge(&layout, cell, next, index, first->places);
        cell_carry(&layout, cell);
        if (!cell_is_carried(&layout, cell)) {
            free(words);
            return error_set(error, -EINVAL, "the totals are damaged: their sums are impossible");
        }
        for (uint32_t word = 0; word < layout.words; word++)
            totals_put(&writer, cell[word]);
    }
    words[TOTALS_HEADER_WORDS - 1] = writer.checksum;
    *merged = words;
    *size = writer.index * sizeof *words;
    return 0;
}

int totals_finish(const struct checked_totals *totals, uint32_t op, void *results,
                  struct error *error)
{
    struct group_job group = totals->group;
    if (!((group.recipe.ops | 1u << OP_COUNT) >> op & 1))
        return error_set(error, -EINVAL, "these totals do not have %s", op_name(op));
    group.recipe.ops = 1u << op;
    group.outputs[group.output_count++] =
        (struct output){(uintptr_t)results, {sizeof(uint64_t)}, op};
    for (uint32_t index = 0; index < group.row_cells; index++) {
        uint64_t cell[MAX_CELL_WORDS];
        cell_read(totals, index, cell);
        if (!cell_finish(&group, &totals->layout, cell, index, false))
            return group_explain_refusal(&group.recipe, index, error);
    }
    return 0;
}

int group_explain_refusal(const struct recipe *recipe, uint64_t group, struct error *error)
{
    if (dtype_is_float(recipe->dtype))
        return error_set(error, -EDOM, "%s is undefined: group %" PRIu64 " has only NaNs",
                         op_name((uint32_t)__builtin_ctz(recipe->ops & OPS_POSITIONS)), group);
    return error_set(error, -EOVERFLOW, "the sum of group %" PRIu64 " does not fit %s", group,
                     dtype_name(dtype_wide(recipe->dtype)));
}
