/*
 * The fold of compute/tile.h in vectors: the upper half of a row's terms goes onto the lower half
 * until one value is left. Its first three halvings add up places that lie an eighth of the row
 * apart, so they happen in registers as eight strips are read side by side. Padding a row with
 * zeros to any power of two gives the same bits.
 */
#ifndef CPU_REDUCTION_FOLD_H
#define CPU_REDUCTION_FOLD_H

#include "cpu/reduction/terms.h"
#include "cpu/vector/quarters.h"

/* The most vectors in a strip of a row. */
#define STRIP_VECTORS (TILE_LENGTH / FOLD_STRIPS / LANES)

struct fold {
    struct elements x;   /* up to FOLD_STRIPS strips */
    uint32_t last_count; /* the elements in the last strip, which may be fewer */
    bool is_contiguous;  /* the strips follow one another, so they share one lookahead */

    const void *others;
    struct lookahead other_ahead;
    size_t other_pitch;          /* the elements from one strip of `others` to the next */
    size_t other_mask;           /* all ones, or 0 if every vector of a strip has the same */
    const int64_t *other_places; /* for TERM_SPREAD_PRODUCT: where each element's factor lies */

    const double *parameters;
    size_t next_parameter;
    size_t period; /* after which the parameters repeat; a multiple of LANES */

    double *sums; /* one for each element of a strip; each further part lies FOLDED_ROOM on */
};

/*
 * Folds a power of two of places, each `width` terms, onto the first. Where a last vector is too
 * long, it only spoils terms that have already been added.
 */
INLINE void fold_places(double *terms, size_t places, size_t width)
{
    for (; places >= 4 && places / 4 * width % LANES == 0; places /= 4)
        for (size_t quarter = places / 4 * width, i = 0; i < quarter; i += LANES)
            *(reals *)(terms + i) =
                (reals_at(terms + i) + reals_at(terms + i + 2 * quarter)) +
                (reals_at(terms + i + quarter) + reals_at(terms + i + 3 * quarter));
    for (; places >= 2; places /= 2)
        for (size_t half = places / 2 * width, i = 0; i < half; i += LANES)
            *(reals *)(terms + i) += reals_at(terms + half + i);
}

INLINE double fold_lanes(reals terms)
{
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        terms += (reals)words_swap_halves((words)terms, half);
    return terms[0];
}

/* Folds a power of two of vectors to one value, and spoils them. */
INLINE double fold_vectors(reals *vectors, size_t count)
{
    if (!__builtin_constant_p(count) || count < 4) {
        fold_places((double *)vectors, count, LANES);
        return fold_lanes(vectors[0]);
    }
    const size_t quarter = count / 4;
    reals folded[STRIP_VECTORS / 4];
    UNROLLED
    for (size_t k = 0; k < quarter; k++)
        folded[k] = (vectors[k] + vectors[k + 2 * quarter]) +
                    (vectors[k + quarter] + vectors[k + 3 * quarter]);
    UNROLLED
    for (int level = __builtin_ctzll(quarter) - 1; level >= 0; level--) {
        UNROLLED
        for (size_t k = 0; k < 1u << level; k++)
            folded[k] += folded[k + (1u << level)];
    }
    return fold_lanes(folded[0]);
}

INLINE reals fold_eight(reals terms[FOLD_STRIPS][MAX_TERM_PARTS], size_t part)
{
    return ((terms[0][part] + terms[4][part]) + (terms[2][part] + terms[6][part])) +
           ((terms[1][part] + terms[5][part]) + (terms[3][part] + terms[7][part]));
}

/* Strips that lie apart are prefetched a line of each at a time. */
INLINE void strips_prefetch(struct elements x, size_t strips, size_t offset)
{
    UNROLLED
    for (size_t strip = 0; strip < strips; strip++)
        __builtin_prefetch((const void *)(x.ahead.address + offset + strip * (uint64_t)x.stride));
}

INLINE void fold_prefetch(struct fold *fold, size_t strips, size_t i, size_t size)
{
    if (fold->is_contiguous)
        lookahead_step(&fold->x.ahead, strips * LANES * size);
    else if (fold->x.ahead.pace != 0 && i * size % LINE_BYTES == 0)
        strips_prefetch(fold->x, strips, i * size);
}

/*
 * Moves on to the next strip. Unless the stride is a constant, the compiler must not see the sum:
 * it would keep a pointer for every strip, and run out of registers.
 */
INLINE const char *pointer_advance(const char *pointer, int64_t stride)
{
    pointer += stride;
    if (!__builtin_constant_p(stride))
        __asm__("" : "+r"(pointer));
    return pointer;
}

/* Where the others of the first strip's vector at `i` lie. */
INLINE const char *fold_others(uint32_t dtype, enum term term, const struct fold *fold, size_t i)
{
    size_t index =
        term == TERM_SPREAD_PRODUCT ? (size_t)fold->other_places[i] : i & fold->other_mask;
    return (const char *)((uintptr_t)fold->others + index * term_other_size(dtype, term));
}

/* Adds up one whole vector of each of `strips` strips, which is a constant. */
INLINE void fold_vector(uint32_t dtype, enum term term, size_t strips, const struct fold *fold,
                        size_t i, reals parameter, reals sums[MAX_TERM_PARTS])
{
    const char *bytes = fold->x.bytes + i * dtype_size(dtype),
               *others = fold_others(dtype, term, fold, i);
    reals lower[4][MAX_TERM_PARTS], upper[MAX_TERM_PARTS];
    UNROLLED
    for (size_t strip = 0; strip < strips; strip++) {
        if (strip > 0)
            bytes = pointer_advance(bytes, fold->x.stride);
        if (strip > 0 && term_other_size(dtype, term))
            others = pointer_advance(others,
                                     (int64_t)(fold->other_pitch * term_other_size(dtype, term)));
        terms_make(dtype, term, bytes, others, parameter, strip < 4 ? lower[strip] : upper);
        if (strip < 4)
            continue;
        UNROLLED
        for (size_t part = 0; part < term_parts(term); part++)
            lower[strip - 4][part] += upper[part];
    }
    UNROLLED
    for (size_t part = 0; part < term_parts(term); part++) {
        if (strips > 3)
            lower[1][part] += lower[3][part];
        if (strips > 2)
            lower[0][part] += lower[2][part];
        if (strips > 1)
            lower[0][part] += lower[1][part];
        sums[part] = lower[0][part];
    }
}

INLINE reals fold_take_parameter(enum term term, struct fold *fold, size_t i)
{
    if (term == TERM_SPREAD_PRODUCT)
        return (reals)(*(const words *)(fold->other_places + i) - fold->other_places[i]);
    size_t at = fold->next_parameter;
    fold->next_parameter = at + LANES < fold->period ? at + LANES : 0;
    return reals_at(fold->parameters + at);
}

/* Adds up whole vectors of `strips` strips, from element `i` to `end`. */
INLINE void fold_whole_vectors(uint32_t dtype, enum term term, size_t strips, struct fold *shared,
                               size_t i, size_t end)
{
    struct fold fold = *shared;
    for (; i < end; i += LANES) {
        reals sums[MAX_TERM_PARTS];
        fold_prefetch(&fold, strips, i, dtype_size(dtype));
        fold_vector(dtype, term, strips, &fold, i, fold_take_parameter(term, &fold, i), sums);
        UNROLLED
        for (size_t part = 0; part < term_parts(term); part++)
            *(reals *)(fold.sums + part * FOLDED_ROOM + i) = sums[part];
    }
    shared->x.ahead.address = fold.x.ahead.address;
    if (term_has_parameter(term))
        shared->next_parameter = fold.next_parameter;
}

/* Adds up one vector of any number of strips. The last has only `left` elements in it. */
INLINE void fold_any_vector(uint32_t dtype, enum term term, struct fold *fold, size_t i,
                            int64_t left)
{
    reals terms[FOLD_STRIPS][MAX_TERM_PARTS];
    reals parameter = fold_take_parameter(term, fold, i);
    size_t strips = fold->x.strips - (left <= 0);
    UNROLLED
    for (size_t strip = 0; strip < FOLD_STRIPS; strip++)
        for (size_t part = 0; part < term_parts(term); part++)
            terms[strip][part] = (reals){0};
    for (size_t strip = 0; strip < strips; strip++) {
        if (fold->is_contiguous)
            lookahead_step(&fold->x.ahead, LANES * dtype_size(dtype));
        size_t other = strip * fold->other_pitch * term_other_size(dtype, term);
        terms_make(dtype, term,
                   fold->x.bytes + (int64_t)strip * fold->x.stride + i * dtype_size(dtype),
                   (const char *)((uintptr_t)fold_others(dtype, term, fold, i) + other), parameter,
                   terms[strip]);
    }
    for (size_t part = 0; part < term_parts(term); part++) {
        reals *last = &terms[fold->x.strips - 1][part];
        *last = reals_keep(*last, words_counting() < left);
        *(reals *)(fold->sums + part * FOLDED_ROOM + i) = fold_eight(terms, part);
    }
}

/* Rare work has fewer loops, which saves the time to compile them. */
INLINE bool fold_is_rare(uint32_t dtype, enum term term)
{
    return term == TERM_SELECTED_DEVIATION || term == TERM_SPREAD_PRODUCT ||
           (term == TERM_MAGNITUDE && !dtype_is_float(dtype)) ||
           (term == TERM_SPLIT_PRODUCT && dtype_size(dtype) < 4) || term == TERM_WIDER_SPLIT;
}

/* Whether there is a loop for this number of strips. */
INLINE bool fold_is_unrolled(uint32_t dtype, enum term term, size_t strips)
{
    return strips == FOLD_STRIPS || (UNROLLS_EVERY_LENGTH && !fold_is_rare(dtype, term));
}

/* The last strip may end early: it is in the first vectors, then partly in one, then in none. */
SPECIALISED void fold_strips_as(uint32_t dtype, enum term term, struct fold *fold)
{
    for (size_t i = 0; i < fold->x.count;) {
        int64_t left = (int64_t)fold->last_count - (int64_t)i;
        size_t strips = left <= 0 ? fold->x.strips - 1 : left < LANES ? 0 : fold->x.strips;
        size_t end = left <= 0 ? fold->x.count : fold->last_count / LANES * LANES;
        switch (fold_is_unrolled(dtype, term, strips) ? strips : 0) {
#define FOLD_STRIPS_CASE(each)                                                                     \
    case each:                                                                                     \
        if (fold_is_unrolled(dtype, term, each))                                                   \
            fold_whole_vectors(dtype, term, each, fold, i, end);                                   \
        i = end;                                                                                   \
        break
            FOLD_STRIPS_CASE(1);
            FOLD_STRIPS_CASE(2);
            FOLD_STRIPS_CASE(3);
            FOLD_STRIPS_CASE(4);
            FOLD_STRIPS_CASE(5);
            FOLD_STRIPS_CASE(6);
            FOLD_STRIPS_CASE(7);
            FOLD_STRIPS_CASE(8);
        default:
            fold_any_vector(dtype, term, fold, i, left);
            i += LANES;
        }
    }
}

/* Folds one whole tile, and leaves each part's total ROWS_ROOM after the last. */
INLINE void fold_tile(uint32_t dtype, enum term term, struct fold *fold, double parameter,
                      double *totals)
{
    reals sums[MAX_TERM_PARTS][STRIP_VECTORS], parts[MAX_TERM_PARTS];
    bool may_spread = dtype_size(dtype) >= LEAST_SIZE_FOR_QUARTERS;
    for (size_t i = 0; i < STRIP_VECTORS; i++) {
        quarters_step(may_spread, &fold->x.ahead, FOLD_STRIPS * LANES * dtype_size(dtype));
        if (term_has_same_type(term))
            quarters_step(may_spread, &fold->other_ahead, FOLD_STRIPS * LANES * dtype_size(dtype));
        fold_vector(dtype, term, FOLD_STRIPS, fold, i * LANES, reals_splat(parameter), parts);
        UNROLLED
        for (size_t part = 0; part < term_parts(term); part++)
            sums[part][i] = parts[part];
    }
    for (size_t part = 0; part < term_parts(term); part++)
        totals[part * ROWS_ROOM] = fold_vectors(sums[part], STRIP_VECTORS);
}

/*
 * Folds whole tiles that follow one another. Most elements of any large job pass through here, so
 * every stride is a constant. Deviations with no parameters are from each tile's own mean, which is
 * found just before, while the tile is in the nearest cache. Its sum becomes TOTAL_SUM.
 */
SPECIALISED void fold_tiles_as(uint32_t dtype, enum term term, const struct fold *shared,
                               size_t tiles)
{
    const size_t width = TILE_LENGTH / FOLD_STRIPS, size = dtype_size(dtype);
    struct fold fold = {
        {shared->x.bytes, .stride = (int64_t)(width * size), .ahead = shared->x.ahead},
        .others = shared->others,
        .other_ahead = shared->other_ahead,
        .other_pitch = width,
        .other_mask = SIZE_MAX};
    for (size_t tile = 0; tile < tiles; tile++) {
        double *totals = shared->sums + tile, parameter;
        if (term == TERM_DEVIATION && !shared->parameters) {
            double *sum = totals - (TOTAL_DEVIATIONS - TOTAL_SUM) * ROWS_ROOM;
            fold_tile(dtype, TERM_VALUE, &fold, 0, sum);
            parameter = *sum / TILE_LENGTH;
        } else {
            parameter = shared->parameters[tile];
        }
        fold_tile(dtype, term, &fold, parameter, totals);
        fold.x.bytes += TILE_LENGTH * size;
        if (term_other_size(dtype, term))
            fold.others = (const char *)fold.others +
                          (TILE_LENGTH & shared->other_mask) * term_other_size(dtype, term);
    }
}

/* Each pair of a type and a term that a job can ask for has its own functions. Those
 * that no traversal calls are left empty. */
/* clang-format off */
#define FOR_EACH_FOLD_OF(dtype, each)                                                              \
    each(dtype, TERM_VALUE) each(dtype, TERM_PRODUCT) each(dtype, TERM_SAME_TYPE_PRODUCT)          \
    each(dtype, TERM_DEVIATION) each(dtype, TERM_SELECTED_DEVIATION) each(dtype, TERM_MAGNITUDE)  \
    each(dtype, TERM_SPREAD_PRODUCT)
#define FOR_EACH_FOLD(each)                                                                        \
    FOR_EACH_NUMERIC_DTYPE(FOR_EACH_FOLD_OF, each)                                                 \
    each(DTYPE_INT64, TERM_HALVES) each(DTYPE_UINT64, TERM_HALVES)                                 \
    each(DTYPE_INT8, TERM_SPLIT_PRODUCT) each(DTYPE_UINT8, TERM_SPLIT_PRODUCT)                     \
    each(DTYPE_INT16, TERM_SPLIT_PRODUCT) each(DTYPE_UINT16, TERM_SPLIT_PRODUCT)                   \
    each(DTYPE_INT32, TERM_SPLIT_PRODUCT) each(DTYPE_UINT32, TERM_SPLIT_PRODUCT)                   \
    each(DTYPE_INT64, TERM_SPLIT_PRODUCT) each(DTYPE_UINT64, TERM_SPLIT_PRODUCT)                   \
    each(DTYPE_INT32, TERM_SAME_TYPE_SPLIT) each(DTYPE_UINT32, TERM_SAME_TYPE_SPLIT)               \
    each(DTYPE_INT64, TERM_SAME_TYPE_SPLIT) each(DTYPE_UINT64, TERM_SAME_TYPE_SPLIT)               \
    each(DTYPE_INT8, TERM_WIDER_SPLIT) each(DTYPE_UINT8, TERM_WIDER_SPLIT)                         \
    each(DTYPE_INT16, TERM_WIDER_SPLIT) each(DTYPE_UINT16, TERM_WIDER_SPLIT)                       \
    each(DTYPE_INT32, TERM_WIDER_SPLIT) each(DTYPE_UINT32, TERM_WIDER_SPLIT)                       \
    each(DTYPE_FLOAT16, TERM_CUT) each(DTYPE_BFLOAT16, TERM_CUT)                                   \
    each(DTYPE_FLOAT32, TERM_CUT) each(DTYPE_FLOAT64, TERM_CUT)
/* clang-format on */

#define FOLD_FUNCTION(dtype, term)                                                                 \
    static void fold_strips_##dtype##_##term(struct fold *fold)                                    \
    {                                                                                              \
        if (!term_has_same_type(term))                                                             \
            fold_strips_as(dtype, term, fold);                                                     \
    }                                                                                              \
    static void fold_tiles_##dtype##_##term(const struct fold *fold, size_t tiles)                 \
    {                                                                                              \
        if ((term) != TERM_SPREAD_PRODUCT)                                                         \
            fold_tiles_as(dtype, term, fold, tiles);                                               \
    }
FOR_EACH_FOLD(FOLD_FUNCTION)

#define FOLD_ENTRY(dtype, term)                                                                    \
    [dtype][term] = {fold_strips_##dtype##_##term, fold_tiles_##dtype##_##term},
static const struct {
    void (*strips)(struct fold *fold);
    void (*tiles)(const struct fold *fold, size_t tiles);
} fold_functions[DTYPE_END][TERM_END] = {FOR_EACH_FOLD(FOLD_ENTRY)};

/*
 * Folds whole tiles of adjacent elements into consecutive totals. `others` moves on from tile to
 * tile unless it is shared.
 */
INLINE void fold_tiles(enum term term, struct elements x, size_t tiles, struct elements others,
                       bool is_shared, const double *parameters, double *totals)
{
    struct fold fold;
    fold.x = x;
    fold.others = others.bytes;
    fold.other_ahead = others.ahead;
    fold.other_mask = is_shared ? 0 : SIZE_MAX;
    fold.parameters = parameters;
    fold.sums = totals;
    fold_functions[x.dtype][term].tiles(&fold, tiles);
}

/* Adds up the strips' terms, element by element. A shared lookahead moves on with them. */
INLINE void fold_strips(enum term term, struct fold *fold)
{
    fold->next_parameter = 0;
    fold_functions[fold->x.dtype][term].strips(fold);
}

/* Sets a fold to take `count` adjacent elements as strips of `width`, a multiple of LANES. */
INLINE void fold_cut_into_strips(struct fold *fold, uint32_t count, uint32_t width)
{
    fold->x.strips = (count + width - 1) / width;
    fold->x.count = width;
    fold->x.stride = width * dtype_size(fold->x.dtype);
    fold->last_count = count - (fold->x.strips - 1) * width;
    fold->is_contiguous = true;
    fold->other_pitch = width;
    fold->other_mask = SIZE_MAX;
}

#endif
