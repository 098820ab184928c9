/*
 * Folds segments of any lengths that lie one after another in an array of float64. It takes a batch
 * of as many segments as there are lanes, and treats them all as if they were as long as the
 * longest. So few branches depend on a length, and a batch ends with one vector of results.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_SEGMENT_FOLD_H
#define CPU_REDUCTION_TRAVERSAL_SEGMENT_FOLD_H

#include "cpu/reduction/block.h"

/* With fewer lanes, several batches share their longest, which makes it easier to predict. */
#define PADDED_TOGETHER 8

struct segment_list {
    size_t count;
    /* Empty segments fill up the last batch. */
    int64_t starts[MAX_SHORT_ROWS + LANES];
    int64_t lengths[MAX_SHORT_ROWS + PADDED_TOGETHER];
    uint16_t longest[MAX_SHORT_ROWS / PADDED_TOGETHER];
};

struct segments {
    struct cpu_block block;
    struct segment_list list;
};

/* What is folded at each place. `x` and `y` are arrays, and each segment has its own parameter. */
enum segment_term {
    SEGMENT_VALUE,              /* x */
    SEGMENT_DEVIATION,          /* (x - parameter)^2 */
    SEGMENT_SELECTED_DEVIATION, /* the same where y is not zero */
    SEGMENT_KEY, /* x, which is never negative; the fold keeps the greatest, not the sum */
};

struct segment_terms {
    const double *x, *y, *parameters;
    struct lookahead ahead; /* its pace is the bytes for each batch */
};

/* Spreads a pass's lookahead over the batches. */
INLINE struct lookahead batches_share_lookahead(const struct segment_list *list, struct elements x)
{
    uint32_t bytes = x.count * dtype_size(x.dtype) * (uint32_t)x.ahead.pace / LINE_BYTES;
    return (struct lookahead){x.ahead.address, bytes / (uint32_t)divide_up(list->count, LANES)};
}

/* The arrays of one fold, with its share of the block's lookahead. */
static struct segment_terms segments_terms(struct segments *segments, const double *x,
                                           const double *y)
{
    return (struct segment_terms){
        x, y, segments->block.workspace->parameters,
        batches_share_lookahead(&segments->list, block_elements(&segments->block))};
}

/* Where a segment has this place. One that has ended stays at its end, so reads stay in the block.
 */
INLINE size_t segment_index(const struct segment_list *list, size_t row, uint64_t place)
{
    return (size_t)list->starts[row] + lesser(place, (uint64_t)list->lengths[row]);
}

INLINE void batch_prefetch(struct lookahead *ahead)
{
    for (uint64_t done = 0; done < ahead->pace; done += LINE_BYTES)
        __builtin_prefetch((const void *)(ahead->address + done));
    ahead->address += ahead->pace;
}

INLINE reals segment_term_of(enum segment_term term, reals x, reals y, reals parameter)
{
    switch (term) {
    case SEGMENT_DEVIATION:
        return (x - parameter) * (x - parameter);
    case SEGMENT_SELECTED_DEVIATION:
        return reals_keep((x - parameter) * (x - parameter), y != 0);
    default:
        return x;
    }
}

INLINE reals segment_join(enum segment_term term, reals lower, reals upper)
{
    if (term == SEGMENT_KEY)
        return reals_max(lower, upper);
    return lower + upper;
}

/* `count` is a constant, up to FOLD_STRIPS. */
INLINE reals segment_join_all(enum segment_term term, reals *vectors, size_t count)
{
    UNROLLED
    for (size_t level = 0; level < 3; level++) {
        size_t half = FOLD_STRIPS >> (level + 1);
        UNROLLED
        for (size_t i = 0; i < half; i++)
            if (i + half < count)
                vectors[i] = segment_join(term, vectors[i], vectors[i + half]);
    }
    return vectors[0];
}

/* Lane i of the result is the fold of the lanes of `vectors[i]`. */
INLINE reals segment_join_lanes(enum segment_term term, reals vectors[LANES])
{
    UNROLLED
    for (int level = __builtin_ctz(LANES) - 1; level >= 0; level--) {
        unsigned half = 1u << level;
        UNROLLED
        for (size_t i = 0; i < half; i++) {
            words a = (words)vectors[i], b = (words)vectors[i + half];
            vectors[i] = segment_join(term, (reals)words_lower_halves(a, b, half),
                                      (reals)words_upper_halves(a, b, half));
        }
    }
    return vectors[0];
}

/*
 * Folds `count` vectors that lie `spacing` apart. The segment has `length` places from `first` on.
 * Where the vectors are not adjacent, it is known to fill the lower half of them.
 */
INLINE reals segment_fold_vectors(enum segment_term term, const struct segment_terms *terms,
                                  size_t first, int64_t length, size_t spacing, size_t count,
                                  bool are_adjacent, reals parameter)
{
    reals vectors[FOLD_STRIPS];
    words lengths = words_splat(length);
    UNROLLED
    for (size_t k = 0; k < count; k++) {
        size_t place = first + k * spacing;
        reals value = segment_term_of(term, reals_at(terms->x + place), reals_at(terms->y + place),
                                      parameter);
        vectors[k] = value;
        if (are_adjacent || k >= count / 2)
            vectors[k] = reals_keep(value, lengths > words_counting() + (int64_t)(k * spacing));
    }
    return segment_join_all(term, vectors, count);
}

/* Folds a segment that fills more than half of `count` times FOLD_STRIPS vectors into one. */
INLINE reals segment_fold_strips(enum segment_term term, const struct segment_terms *terms,
                                 size_t first, int64_t length, size_t count, reals parameter)
{
    reals folded[STRIP_VECTORS];
    size_t i = 0;
#pragma GCC unroll 4
    do
        folded[i] =
            segment_fold_vectors(term, terms, first + i * LANES, length - (int64_t)(i * LANES),
                                 count * LANES, FOLD_STRIPS, false, parameter);
    while (++i < count);
    if (__builtin_constant_p(count) && count <= FOLD_STRIPS)
        return segment_join_all(term, folded, count);
    while (count /= 2)
        for (i = 0; i < count; i++)
            folded[i] = segment_join(term, folded[i], folded[i + count]);
    return folded[0];
}

/* Folds a segment of up to a tile into one vector. The shorter ones have no loops to mispredict. */
INLINE reals segment_fold_long(enum segment_term term, const struct segment_terms *terms,
                               size_t first, int64_t length, reals parameter)
{
    const int64_t unit = (int64_t)FOLD_STRIPS * LANES;
    if (length <= unit)
        return segment_fold_vectors(term, terms, first, length, LANES, FOLD_STRIPS, true,
                                    parameter);
    if (length <= 2 * unit)
        return segment_fold_strips(term, terms, first, length, 2, parameter);
    if (length <= 4 * unit)
        return segment_fold_strips(term, terms, first, length, 4, parameter);
    return segment_fold_strips(term, terms, first, length, power_ceiling((uint64_t)length) / unit,
                               parameter);
}

/* Segments of up to four places would leave a vector mostly empty, so each takes a lane. */
INLINE reals batch_fold_tiny(enum segment_term term, const struct segment_list *list, size_t row,
                             const struct segment_terms *terms)
{
    words lengths = *(const words *)(list->lengths + row);
    reals x[4], y[4], parameters = reals_at(terms->parameters + row);
    UNROLLED
    for (size_t i = 0; i < 4; i += 2) {
        reals_gather_pair(terms->x + i, list->starts + row, x + i);
        reals_gather_pair(terms->y + i, list->starts + row, y + i);
    }
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        x[i] = reals_keep(segment_term_of(term, x[i], y[i], parameters), lengths > (int64_t)i);
    return segment_join_all(term, x, 4);
}

/* Each segment has up to `count` vectors, which is a constant, or any number if that is 0. */
INLINE reals batch_fold_vectors(enum segment_term term, const struct segment_list *list, size_t row,
                                const struct segment_terms *terms, size_t count)
{
    reals vectors[LANES];
    if (count == 0) {
        for (size_t i = 0; i < LANES; i++)
            vectors[i] =
                segment_fold_long(term, terms, (size_t)list->starts[row + i],
                                  list->lengths[row + i], reals_splat(terms->parameters[row + i]));
        return segment_join_lanes(term, vectors);
    }
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        vectors[i] =
            segment_fold_vectors(term, terms, (size_t)list->starts[row + i], list->lengths[row + i],
                                 LANES, count, true, reals_splat(terms->parameters[row + i]));
    return segment_join_lanes(term, vectors);
}

/* `results` may be the parameters. */
INLINE void segment_list_fold(enum segment_term term, const struct segment_list *list,
                              struct segment_terms terms, double *results)
{
    for (size_t row = 0, count = list->count; row < count; row += LANES) {
        batch_prefetch(&terms.ahead);
        uint32_t longest = list->longest[row / PADDED_TOGETHER];
        reals *result = (reals *)(results + row);
        if (longest <= 4)
            *result = batch_fold_tiny(term, list, row, &terms);
        else if (longest <= LANES)
            *result = batch_fold_vectors(term, list, row, &terms, 1);
        else if (longest <= 2 * LANES)
            *result = batch_fold_vectors(term, list, row, &terms, 2);
        else if (longest <= 3 * LANES)
            *result = batch_fold_vectors(term, list, row, &terms, 3);
        else if (longest <= 4 * LANES)
            *result = batch_fold_vectors(term, list, row, &terms, 4);
        else if (LANES < 8 && longest <= 5 * LANES)
            *result = batch_fold_vectors(term, list, row, &terms, 5);
        else if (LANES < 8 && longest <= 6 * LANES)
            *result = batch_fold_vectors(term, list, row, &terms, 6);
        else if (LANES < 8 && longest <= 8 * LANES)
            *result = batch_fold_vectors(term, list, row, &terms, 8);
        else
            *result = batch_fold_vectors(term, list, row, &terms, 0);
    }
}

#endif
