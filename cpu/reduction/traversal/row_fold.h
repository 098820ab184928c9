/*
 * Folds rows of less than a tile that follow one another, all in one loop. Every row ends at the
 * same place of its strips, so the branches that find the end are always foreseen.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_ROW_FOLD_H
#define CPU_REDUCTION_TRAVERSAL_ROW_FOLD_H

#include "cpu/reduction/fold.h"

struct row_fold {
    struct elements x; /* the first row */
    size_t rows;
    const char *others;
    size_t other_bytes;       /* from the others of one row to those of the next */
    const double *parameters; /* one for each row */
    double *totals;           /* the same; each further part lies ROWS_ROOM on */
};

INLINE uint32_t row_strip_width(uint32_t length)
{
    return (uint32_t)greater(power_ceiling(length) / FOLD_STRIPS, LANES);
}

/* Adds up the vectors at `i` of a row's strips, of which the first `whole` are full. */
INLINE void row_fold_vector(uint32_t dtype, enum term term, struct row_fold *fold, size_t width,
                            size_t whole, size_t i, reals sums[MAX_TERM_PARTS])
{
    const size_t size = dtype_size(dtype), half = FOLD_STRIPS / 2;
    bool may_spread = size >= LEAST_SIZE_FOR_QUARTERS;
    reals parameter = reals_splat(term_has_parameter(term) ? *fold->parameters : 0);
    reals lower[FOLD_STRIPS / 2][MAX_TERM_PARTS] = {0}, parts[MAX_TERM_PARTS];
    UNROLLED
    for (size_t strip = 0; strip < FOLD_STRIPS; strip++) {
        size_t at = strip * width + i;
        int64_t left = strip < whole ? LANES : (int64_t)fold->x.count - (int64_t)at;
        if (left <= 0)
            break;
        if (strip * LANES * size % LINE_BYTES == 0)
            quarters_step(may_spread, &fold->x.ahead,
                          lesser(LINE_BYTES, FOLD_STRIPS * LANES * size));
        terms_make(dtype, term, fold->x.bytes + at * size,
                   (const char *)((uintptr_t)fold->others + at * term_other_size(dtype, term)),
                   parameter, parts);
        UNROLLED
        for (size_t part = 0; part < term_parts(term); part++) {
            if (__builtin_expect(left < LANES, false))
                parts[part] = reals_keep(parts[part], words_counting() < left);
            if (strip < half)
                lower[strip][part] = parts[part];
            else
                lower[strip - half][part] += parts[part];
        }
    }
    UNROLLED
    for (size_t part = 0; part < term_parts(term); part++)
        sums[part] = (lower[0][part] + lower[2][part]) + (lower[1][part] + lower[3][part]);
}

INLINE void rows_fold_strips(uint32_t dtype, enum term term, struct row_fold fold, size_t width,
                             size_t whole)
{
    size_t bytes = (size_t)fold.x.count * dtype_size(dtype);
    for (size_t row = 0; row < fold.rows; row++) {
        reals sums[MAX_TERM_PARTS][STRIP_VECTORS], parts[MAX_TERM_PARTS];
        uint64_t next = fold.x.ahead.address + bytes * fold.x.ahead.pace / LINE_BYTES;
#pragma GCC unroll 1
        for (size_t i = 0; i < width; i += LANES) {
            row_fold_vector(dtype, term, &fold, width, whole, i, parts);
            UNROLLED
            for (size_t part = 0; part < term_parts(term); part++)
                sums[part][i / LANES] = parts[part];
        }
        for (size_t part = 0; part < term_parts(term); part++)
            fold.totals[part * ROWS_ROOM + row] = fold_vectors(sums[part], width / LANES);
        fold.x.ahead.address = next;
        fold.x.bytes += bytes;
        fold.others = (const char *)((uintptr_t)fold.others + fold.other_bytes);
        fold.parameters++;
    }
}

/* Each width has its own loop. A row fills half of its strips, unless it has at most 32 elements,
 * as only the last tile of a long row can. */
SPECIALISED void rows_fold_as(uint32_t dtype, enum term term, const struct row_fold *fold)
{
    size_t width = row_strip_width(fold->x.count);
    if (fold->x.count <= 32) {
        rows_fold_strips(dtype, term, *fold, width, 0);
        return;
    }
    if (fold_is_rare(dtype, term)) {
        rows_fold_strips(dtype, term, *fold, width, FOLD_STRIPS / 2);
        return;
    }
    UNROLLED
    for (int shift = 3; shift <= __builtin_ctz(TILE_LENGTH / FOLD_STRIPS); shift++)
        if (width == 1u << shift)
            rows_fold_strips(dtype, term, *fold, 1u << shift, FOLD_STRIPS / 2);
}

#define ROWS_FUNCTION(dtype, term)                                                                 \
    static void rows_fold_##dtype##_##term(const struct row_fold *fold)                            \
    {                                                                                              \
        if (!term_has_same_type(term) && (term) != TERM_SPREAD_PRODUCT)                            \
            rows_fold_as(dtype, term, fold);                                                       \
    }
FOR_EACH_FOLD(ROWS_FUNCTION)

#define ROWS_ENTRY(dtype, term) [dtype][term] = rows_fold_##dtype##_##term,
static void (*const rows_fold_functions[DTYPE_END][TERM_END])(const struct row_fold *fold) = {
    FOR_EACH_FOLD(ROWS_ENTRY)};

#endif
