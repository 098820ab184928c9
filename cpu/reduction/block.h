/*
 * What every traversal does with a block: it selects the elements, and says which terms make each
 * total that the job needs. A block does not know where its rows lie. The traversal that opened it
 * does, and lends it the functions that add up each row.
 */
#ifndef CPU_REDUCTION_BLOCK_H
#define CPU_REDUCTION_BLOCK_H

#include "cpu/reduction/fold.h"

struct cpu_block {
    const struct job *job;
    struct workspace *workspace;
    /* Adds up each row's terms. `others` has the layout of a copy of the block. */
    void (*fold)(struct cpu_block *block, enum term term, struct elements x, const void *others,
                 const double *parameters, enum total total);
    /* Counts each row's flags. */
    void (*count)(struct cpu_block *block, const uint8_t *flags, enum total total);
    size_t first_total; /* where the totals of its rows start */

    struct elements elements, zeroed;   /* see block_zeroed() */
    const uint8_t *unmasked, *selected; /* flags; NULL when every element is */
    const double *factors;              /* the second operand, for products */

    /* The passes over a block share its lookahead. The block before tells how many there are. */
    struct lookahead ahead;
    uint32_t passes, expected_passes;
};

/* Gives a pass over these elements, which have the source's size, its share of the lookahead. */
INLINE struct elements block_share_lookahead(struct cpu_block *block, struct elements x)
{
    x.ahead = block->ahead;
    if (block->passes++ >= block->expected_passes)
        x.ahead.pace = 0;
    block->ahead.address += x.count * dtype_size(x.dtype) * x.ahead.pace / LINE_BYTES;
    return x;
}

INLINE struct elements block_elements(struct cpu_block *block)
{
    return block_share_lookahead(block, block->elements);
}

/* Starts on new elements. Those of the mask have no bytes if there is none. */
INLINE void block_open(struct cpu_block *block, struct elements source, struct elements mask)
{
    struct workspace *workspace = block->workspace;
    struct bit_range truth = range_of_nonzeros(DTYPE_UINT8);
    /* Strips that lie apart are all prefetched by the first pass, since later ones read copies. */
    block->expected_passes = source.strips > 1 || block->passes == 0 ? 1 : block->passes;
    block->passes = 0;
    block->ahead = source.ahead;
    if (block->expected_passes > 1)
        block->ahead.pace =
            ((uint32_t)source.ahead.pace + block->expected_passes - 1) / block->expected_passes;
    block->elements = source;
    block->zeroed.bytes = NULL;
    if (source.dtype == DTYPE_BOOL)
        block->elements = elements_copied(
            source, elements_test(block_elements(block), truth, NULL, workspace->truths),
            DTYPE_UINT8);
    block->unmasked = mask.bytes ? elements_test(mask, truth, NULL, workspace->unmasked) : NULL;
    block->selected = block->unmasked;
    if (block->job->flags & JOB_SKIP_NAN && dtype_is_float(source.dtype))
        block->selected = elements_test(block_elements(block), range_of_numbers(source.dtype),
                                        block->unmasked, workspace->selected);
}

/* Converts elements of the second operand to float64. */
static const double *factors_widen(struct workspace *workspace, struct elements y, double *factors)
{
    if (y.dtype == DTYPE_BOOL)
        y = elements_copied(y, elements_test(y, range_of_nonzeros(y.dtype), NULL, workspace->flags),
                            DTYPE_UINT8);
    return elements_widen(y, factors);
}

/* The elements, with zero for each one that is not selected. */
INLINE struct elements block_zeroed(struct cpu_block *block)
{
    if (!block->selected)
        return block_elements(block);
    if (!block->zeroed.bytes)
        block->zeroed =
            elements_select(block_elements(block), block->selected, 0, block->workspace->zeroed);
    return block_share_lookahead(block, block->zeroed);
}

/* Most terms have no parameter, and a square is a deviation from zero. */
static const double zero_parameters[ROWS_ROOM];

INLINE void block_fold(struct cpu_block *block, enum term term, enum total total)
{
    block->fold(block, term, block_zeroed(block), NULL, zero_parameters, total);
}

/* A `count` function for a traversal that has nothing quicker than its `fold`. */
static void block_count_by_folding(struct cpu_block *block, const uint8_t *flags, enum total total)
{
    block->fold(block, TERM_VALUE, elements_copied(block->elements, flags, DTYPE_UINT8), NULL,
                zero_parameters, total);
}

INLINE enum term recipe_product_term(const struct recipe *recipe)
{
    if (!recipe_splits_products(recipe))
        return TERM_PRODUCT;
    bool is_wider = dtype_size(recipe->second_dtype) == 8 && dtype_size(recipe->dtype) < 8;
    return is_wider ? TERM_WIDER_SPLIT : TERM_SPLIT_PRODUCT;
}

/* A product that is left out is zero even if one factor is infinite, so both are zeroed. */
static void block_fold_products(struct cpu_block *block)
{
    struct workspace *workspace = block->workspace;
    struct elements x = block->elements, y = elements_copied(x, block->factors, DTYPE_FLOAT64);
    const uint8_t *selected = block->selected;
    if (block->job->flags & JOB_SKIP_NAN && dtype_is_float(block->job->second.dtype))
        selected = elements_test(y, range_of_numbers(y.dtype), selected, workspace->flags);
    if (selected) {
        x = elements_select(block_elements(block), selected, 0, workspace->altered);
        y = elements_select(y, selected, 0, workspace->spare);
    }
    enum term term = recipe_product_term(&block->job->reduce.recipe);
    block->fold(block, term, block_share_lookahead(block, x), y.bytes, zero_parameters,
                term == TERM_PRODUCT ? TOTAL_PRODUCTS : TOTAL_HIGH_PRODUCTS);
}

/*
 * Adds up the totals that take one pass. TOTAL_COUNT is left alone if every element is selected.
 * The sum of integers of up to 32 bits is exact in float64, so it is only TOTAL_SUM.
 */
INLINE void block_add_up(struct cpu_block *block, uint32_t needs)
{
    uint8_t *flags = block->workspace->flags;
    uint32_t dtype = block->elements.dtype;
    if (block->selected)
        block->count(block, block->selected, TOTAL_COUNT);
    if (needs & NEED_NONZERO) {
        elements_test(block_elements(block), range_of_nonzeros(dtype), block->selected, flags);
        block->count(block, flags, TOTAL_NONZERO);
    }
    if (needs & NEED_NANS && dtype_is_float(dtype)) {
        elements_test(block_elements(block), range_of_nans(dtype), block->unmasked, flags);
        block->count(block, flags, TOTAL_NANS);
    }
    if (needs & NEED_INTEGER_SUM && dtype_size(dtype) == 8) {
        block_fold(block, TERM_HALVES, TOTAL_HIGH);
        needs &= ~(uint32_t)NEED_INTEGER_SUM;
    }
    if (needs & (NEED_SUM | NEED_INTEGER_SUM))
        block_fold(block, TERM_VALUE, TOTAL_SUM);
    if (needs & (NEED_MAGNITUDES | NEED_EXACT))
        block_fold(block, TERM_MAGNITUDE, TOTAL_MAGNITUDES);
    if (needs & NEED_SQUARES)
        block_fold(block, TERM_DEVIATION, TOTAL_SQUARES);
    if (needs & NEEDS_OF_PRODUCTS)
        block_fold_products(block);
}

/* Where the block's first row has this total. */
INLINE double *block_totals(const struct cpu_block *block, enum total total)
{
    return block->workspace->totals.of[total] + block->first_total;
}

static void block_find_means(const struct cpu_block *block, size_t rows)
{
    const double *sums = block_totals(block, TOTAL_SUM), *counts = block_totals(block, TOTAL_COUNT);
    double *means = block_totals(block, TOTAL_MEAN);
    for (size_t row = 0; row < rows; row += LANES)
        *(reals *)(means + row) = (reals_at(sums + row) + 0.0) / reals_at(counts + row);
}

/* The second pass of a variance. */
static void block_add_up_deviations(struct cpu_block *block, const double *means)
{
    block->fold(block, block->selected ? TERM_SELECTED_DEVIATION : TERM_DEVIATION,
                block_elements(block), block->selected, means, TOTAL_DEVIATIONS);
}

INLINE void block_set_counts(const struct cpu_block *block, size_t rows, uint32_t count)
{
    double *counts = block_totals(block, TOTAL_COUNT);
    for (size_t row = 0; row < rows; row += LANES)
        *(reals *)(counts + row) = reals_splat(count);
}

#endif
