/*
 * The first step of the fold for a run of blocks of columns, in one loop. A core keeps only a few
 * hundred instructions in hand, so it has no read in flight while it opens a block. That wait is
 * a fifth of the time of light work, whose blocks are therefore opened a run at a time.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_COLUMN_RUN_H
#define CPU_REDUCTION_TRAVERSAL_COLUMN_RUN_H

#include "cpu/reduction/fold.h"

/* Every block has FOLD_STRIPS whole strips, and is read where it lies. */
struct column_run {
    struct elements x; /* the first block */
    size_t blocks;
    int64_t step;   /* the bytes from one block to the next */
    size_t depth;   /* the places from one block to the next */
    size_t spacing; /* the places from one strip to the next */
    size_t columns;
    const double *factors;       /* one for each place */
    const int64_t *strip_places; /* the place of each element in a strip */
    const double *parameters;    /* one for each element of a strip */
    double *sums;
};

INLINE bool term_has_runs(enum term term)
{
    return !term_has_same_type(term) && term != TERM_SELECTED_DEVIATION && term != TERM_CUT;
}

/* Adds up one vector of each strip. `factors` has a vector for each, unless they are spread. */
INLINE void run_vector(uint32_t dtype, enum term term, const struct column_run *run, size_t i,
                       const reals *factors)
{
    bool spreads = term == TERM_SPREAD_PRODUCT;
    reals terms[FOLD_STRIPS][MAX_TERM_PARTS], parameter = {0};
    int64_t place = spreads ? run->strip_places[i] : 0;
    if (spreads)
        parameter = (reals)(*(const words *)(run->strip_places + i) - place);
    else if (term_has_parameter(term))
        parameter = reals_at(run->parameters + i);
    UNROLLED
    for (size_t strip = 0; strip < FOLD_STRIPS; strip++)
        terms_make(dtype, term, elements_strip(run->x, strip).bytes + i * dtype_size(dtype),
                   spreads ? (const char *)(run->factors + strip * run->spacing + place)
                           : (const char *)&factors[strip],
                   parameter, terms[strip]);
    UNROLLED
    for (size_t part = 0; part < term_parts(term); part++)
        *(reals *)(run->sums + part * FOLDED_ROOM + i) = fold_eight(terms, part);
}

SPECIALISED void run_fold_as(uint32_t dtype, enum term term, struct column_run run)
{
    const size_t size = dtype_size(dtype);
    for (size_t block = 0; block < run.blocks; block++) {
        reals factors[FOLD_STRIPS];
        UNROLLED
        for (size_t strip = 0; strip < FOLD_STRIPS; strip++)
            factors[strip] =
                reals_splat(term_has_factors(term) ? run.factors[strip * run.spacing] : 0);
        for (size_t i = 0; i < run.x.count; i += LANES) {
            if (i * size % LINE_BYTES == 0)
                strips_prefetch(run.x, FOLD_STRIPS, i * size);
            run_vector(dtype, term, &run, i, factors);
        }
        run.x.bytes += run.step;
        run.x.ahead.address += (uint64_t)run.step;
        run.factors += run.depth;
        run.sums += run.depth * run.columns;
    }
}

#define RUN_FUNCTION(dtype, term)                                                                  \
    static void run_fold_##dtype##_##term(const struct column_run *run)                            \
    {                                                                                              \
        if (term_has_runs(term))                                                                   \
            run_fold_as(dtype, term, *run);                                                        \
    }
FOR_EACH_FOLD(RUN_FUNCTION)

#define RUN_ENTRY(dtype, term) [dtype][term] = run_fold_##dtype##_##term,
static void (*const run_functions[DTYPE_END][TERM_END])(const struct column_run *run) = {
    FOR_EACH_FOLD(RUN_ENTRY)};

#endif
