/*
 * The extrema of adjacent elements. For a long row, a quick pass finds each block's bounds, and
 * only the best block is searched for the position. A row of up to a tile finds both in one pass.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_ROW_EXTREMA_H
#define CPU_REDUCTION_TRAVERSAL_ROW_EXTREMA_H

#include "cpu/reduction/block.h"
#include "cpu/reduction/finish.h"
#include "cpu/reduction/keys.h"

/* The bits of the minimum and of the maximum. Both are a NaN if there is one. */
struct bounds {
    uint64_t of[2];
};

/* How the bounds of a type are found. */
enum comparison {
    COMPARE_INTEGERS,
    COMPARE_FLOATS, /* those that the processor compares */
    /* As signed integers, floats are in order above zero and in reverse below it. So their signed
     * extrema and their unsigned maximum give the bounds. */
    COMPARE_FLOAT_BITS,
};

struct extremes {
    words least, greatest;
    words other; /* where floats have been NaN, or the unsigned maximum with its sign flipped */
};

INLINE words extreme_of(uint32_t size, enum comparison kind, bool maximum, words a, words b)
{
    if (kind == COMPARE_FLOATS)
        return floats_extreme(size, maximum, a, b);
    return narrow_extreme(size, maximum, a, b);
}

INLINE void extremes_add(uint32_t size, enum comparison kind, struct extremes *extremes, words a,
                         words b)
{
    words signs = narrow_splat(size, narrow_sign(size));
    extremes->least =
        extreme_of(size, kind, false, extremes->least, extreme_of(size, kind, false, a, b));
    extremes->greatest =
        extreme_of(size, kind, true, extremes->greatest, extreme_of(size, kind, true, a, b));
    if (kind == COMPARE_FLOATS)
        extremes->other = floats_mark_nans(size, extremes->other, a, b);
    if (kind == COMPARE_FLOAT_BITS)
        extremes->other = narrow_extreme(size, true, extremes->other,
                                         narrow_extreme(size, true, a ^ signs, b ^ signs));
}

/* Makes every element the greatest, or the least, of all. */
INLINE words extreme_spread(uint32_t size, enum comparison kind, bool maximum, words values)
{
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        values = extreme_of(size, kind, maximum, values, words_swap_halves(values, half));
    UNROLLED
    for (unsigned bytes = 4; bytes >= size; bytes /= 2)
        values = extreme_of(size, kind, maximum, values, narrow_swap_pairs(bytes, values));
    return values;
}

/* The bits of that element, as a signed integer. */
INLINE int64_t extreme_of_all(uint32_t size, enum comparison kind, bool maximum, words values)
{
    return narrow_signed(size, (uint64_t)extreme_spread(size, kind, maximum, values)[0]);
}

INLINE struct bounds bounds_of_kind(uint32_t size, enum comparison kind, struct elements x)
{
    uint64_t sign = narrow_sign(size);
    uint64_t bias = kind == COMPARE_INTEGERS && dtype_is_unsigned(x.dtype) ? sign : 0;
    const words *next = (const words *)x.bytes;
    size_t bytes = (size_t)x.count * size;
    const words *last = (const words *)(x.bytes + greater(bytes, VECTOR_BYTES) - VECTOR_BYTES);
    /* The first element stands in for those that a single vector lacks. */
    words inside = (words)(bytes_counting() < (int8_t)lesser(bytes, VECTOR_BYTES));
    words first = narrow_splat(size, element_read((uintptr_t)x.bytes, size));
    words biases = narrow_splat(size, bias), bits = words_choose(inside, *last, first) ^ biases;
    struct extremes extremes = {bits, bits, narrow_splat(size, kind == COMPARE_FLOATS ? 0 : sign)};
    extremes_add(size, kind, &extremes, bits, bits);
    for (; (uintptr_t)next + 3 * VECTOR_BYTES <= (uintptr_t)last; next += 4) {
        quarters_step(true, &x.ahead, 4 * VECTOR_BYTES);
        extremes_add(size, kind, &extremes, next[0] ^ biases, next[1] ^ biases);
        extremes_add(size, kind, &extremes, next[2] ^ biases, next[3] ^ biases);
    }
    if (next < last)
        quarters_step(true, &x.ahead, 4 * VECTOR_BYTES);
    for (; next < last; next++)
        extremes_add(size, kind, &extremes, *next ^ biases, *next ^ biases);

    int64_t least = extreme_of_all(size, kind, false, extremes.least);
    int64_t greatest = extreme_of_all(size, kind, true, extremes.greatest);
    uint64_t lowest = (uint64_t)least ^ bias, highest = (uint64_t)greatest ^ bias;
    bool has_nan = kind == COMPARE_FLOATS && narrow_true_bytes(extremes.other);
    if (kind == COMPARE_FLOAT_BITS) {
        highest = greatest < 0 ? lowest : highest;
        lowest =
            least < 0 ? (uint64_t)extreme_of_all(size, kind, true, extremes.other) ^ sign : lowest;
        has_nan = greater(lowest & (sign - 1), highest & (sign - 1)) > dtype_infinity(x.dtype);
    }
    return has_nan ? (struct bounds){{sign - 1, sign - 1}} : (struct bounds){{lowest, highest}};
}

INLINE struct bounds bounds_as(uint32_t size, struct elements x)
{
    if (size == 1 || !dtype_is_float(x.dtype))
        return bounds_of_kind(size, COMPARE_INTEGERS, x);
    return bounds_of_kind(size, size == 2 ? COMPARE_FLOAT_BITS : COMPARE_FLOATS, x);
}

/* Returns false if no element is selected. `copy` is overwritten. */
static bool elements_find_bounds(struct elements x, const uint8_t *selected, void *copy,
                                 struct bounds *bounds)
{
    uint32_t size = dtype_size(x.dtype);
    if (selected) {
        /* A selected element stands in for each of the others. */
        const uint8_t *first = memchr(selected, 1, x.count);
        if (!first)
            return false;
        uint64_t filler =
            element_read((uintptr_t)x.bytes + (size_t)(first - selected) * size, size);
        x = elements_select(x, selected, filler, copy);
    }
    *bounds = WITH_SIZE(size, bounds_as, x);
    return true;
}

/* The elements that tie with this one. */
INLINE struct bit_range range_of_ties(uint32_t dtype, uint64_t raw)
{
    uint64_t magnitude = raw & dtype_value_bits(dtype);
    if (dtype_is_float(dtype) && magnitude > dtype_infinity(dtype))
        return range_of_nans(dtype);
    if (magnitude == 0)
        return (struct bit_range){dtype_value_bits(dtype), 0, 0};
    return (struct bit_range){UINT64_MAX, raw, raw};
}

INLINE size_t elements_find_as(uint32_t size, struct elements x, struct bit_range range,
                               const uint8_t *selected)
{
    const size_t each = VECTOR_BYTES / size;
    struct range_test test = range_test_make(size, range);
    size_t i = 0;
    /* Whole steps are skipped while they have no tie, selected or not. */
    for (; i + BLOCK_STEP < x.count; i += BLOCK_STEP) {
        const words *step = (const words *)(x.bytes + i * size);
        words least = test.limit;
        lookahead_step(&x.ahead, BLOCK_STEP * size / 2);
        UNROLLED
        for (size_t k = 0; k < BLOCK_STEP / each; k++)
            least = narrow_extreme(size, false, least, range_test_shift(size, &test, step[k]));
        if (narrow_true_bytes(narrow_greater(size, test.limit, least)))
            break;
    }
    for (; i < x.count; i += each) {
        words found = range_test_apply(size, &test, *(const words *)(x.bytes + i * size));
        if (selected)
            found &= narrow_from_flags(size, selected + i);
        uint64_t bytes = narrow_true_bytes(found);
        if (bytes) {
            /* What lies past the last element may be another client's, so it must not show. */
            size_t index = i + (size_t)__builtin_ctzll(bytes) / size;
            return index < x.count ? index : 0;
        }
    }
    return 0;
}

/*
 * The index of the first selected element that ties with this one. If a client has just rewritten
 * the elements there may be none, and then it is 0.
 */
static size_t elements_find(struct elements x, uint64_t raw, const uint8_t *selected)
{
    return WITH_SIZE(dtype_size(x.dtype), elements_find_as, x, range_of_ties(x.dtype, raw),
                     selected);
}

/* The position of the contest's greatest key, or -1 if no element is selected. */
INLINE int64_t contest_position(uint32_t size, const struct contest *contest)
{
    /* With their signs flipped, the numbers of losing or empty lanes are the greatest. */
    words signs = narrow_splat(size, narrow_sign(size));
    words best = extreme_spread(size, COMPARE_INTEGERS, true, contest->keys);
    words numbers =
        narrow_choose_if_greater(size, best, contest->keys, words_splat(-1), contest->numbers) ^
        signs;
    words first = extreme_spread(size, COMPARE_INTEGERS, false, numbers);
    uint64_t later = narrow_true_bytes(narrow_greater(size, numbers, first));
    int64_t number = narrow_signed(size, (uint64_t)first[0] ^ narrow_sign(size));
    return (number * VECTOR_BYTES + __builtin_ctzll(~later)) >> __builtin_ctz(size) | number >> 63;
}

/* One extremum, or the minimum and then the maximum. `count` is a constant. */
struct contests {
    size_t count;
    struct key_maker makers[2];
    struct contest of[2];
};

INLINE void contests_enter(uint32_t size, bool is_float, struct contests *contests,
                           struct elements *x, size_t i, const words *selected)
{
    quarters_step(size >= LEAST_SIZE_FOR_QUARTERS, &x->ahead, VECTOR_BYTES);
    UNROLLED
    for (size_t k = 0; k < contests->count; k++)
        contest_enter(size, is_float, &contests->makers[k], &contests->of[k], x->bytes + i * size,
                      selected);
}

/* The row is not empty. */
INLINE void row_hold_contests(uint32_t size, bool is_float, struct contests *contests,
                              struct elements x, const uint8_t *selected)
{
    const size_t each = VECTOR_BYTES / size;
    size_t vectors = divide_up(x.count, each), i = (vectors - 1) * each;
    contests->of[0] = contests->of[1] = contest_start(size, vectors);
    words keep = (words)(bytes_counting() < (int8_t)((x.count - i) * size));
    if (selected)
        keep &= narrow_from_flags(size, selected + i);
    contests_enter(size, is_float, contests, &x, i, &keep);
    for (; i > 0 && selected; i -= each) {
        keep = narrow_from_flags(size, selected + i - each);
        contests_enter(size, is_float, contests, &x, i - each, &keep);
    }
    for (; i > 0; i -= each)
        contests_enter(size, is_float, contests, &x, i - each, NULL);
}

/* A block's rows, which have at most a tile each. */
struct row_list {
    size_t count;
    const int64_t *starts, *lengths;
};

INLINE void rows_find_extrema_kind(uint32_t size, bool is_float, size_t count,
                                   struct cpu_block *block, struct row_list rows)
{
    struct totals *totals = &block->workspace->totals;
    const struct elements all = block_elements(block);
    const uint8_t *selected = block->selected;
    bool only_maximum = count == 1 && block->job->reduce.recipe.needs & NEED_MAX;
    struct contests contests = {
        count,
        {key_maker_make(size, all.dtype, only_maximum), key_maker_make(size, all.dtype, true)}};
    for (size_t row = 0, at = block->first_total; row < rows.count; row++, at++) {
        size_t start = (size_t)rows.starts[row];
        /* A comparison would set part of a register, and so wait for the last row's position. */
        int64_t is_empty = (rows.lengths[row] - 1) >> 63;
        struct elements x = {all.bytes + start * size,
                             .count = (uint32_t)(rows.lengths[row] - is_empty), .ahead = all.ahead};
        x.ahead.address += start * size * x.ahead.pace / LINE_BYTES;
        row_hold_contests(size, is_float, &contests, x, selected ? selected + start : NULL);
        UNROLLED
        for (size_t k = 0; k < count; k++) {
            int64_t position = contest_position(size, &contests.of[k]) | is_empty;
            totals->positions[only_maximum + k][at] = position;
            memcpy((char *)totals->winners[only_maximum + k] + at * size,
                   x.bytes + (position < 0 ? 0 : position) * size, size);
        }
    }
}

INLINE void rows_find_extrema_as(uint32_t size, struct cpu_block *block, struct row_list rows)
{
    bool is_float = size > 1 && dtype_is_float(block->elements.dtype);
    bool wants_both = (block->job->reduce.recipe.needs & NEEDS_OF_EXTREMA) == NEEDS_OF_EXTREMA;
    if (wants_both && is_float)
        rows_find_extrema_kind(size, true, 2, block, rows);
    else if (wants_both)
        rows_find_extrema_kind(size, false, 2, block, rows);
    else if (is_float)
        rows_find_extrema_kind(size, true, 1, block, rows);
    else
        rows_find_extrema_kind(size, false, 1, block, rows);
}

/* Leaves the rows' extrema in the totals. */
static void rows_find_extrema(struct cpu_block *block, struct row_list rows)
{
    WITH_SIZE(dtype_size(block->elements.dtype), rows_find_extrema_as, block, rows);
}

#endif
