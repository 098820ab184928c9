/* The terms that a fold adds up, and how each is made from a vector of elements. */
#ifndef CPU_REDUCTION_TERMS_H
#define CPU_REDUCTION_TERMS_H

#include "cpu/vector/load.h"

/* What is added up for each element x. Each row has its own parameter, and `others` is a second
 * array. */
enum term {
    TERM_VALUE,              /* x */
    TERM_PRODUCT,            /* x * y, where `others` has each y as float64 */
    TERM_SAME_TYPE_PRODUCT,  /* the same where each y has the type of x; only for whole tiles */
    TERM_SPREAD_PRODUCT,     /* for columns: TERM_PRODUCT where the parameter has each y's lane */
    TERM_SPLIT_PRODUCT,      /* TERM_PRODUCT of integers, as the two terms of product_split() */
    TERM_SAME_TYPE_SPLIT,    /* the same for TERM_SAME_TYPE_PRODUCT */
    TERM_WIDER_SPLIT,        /* TERM_SPLIT_PRODUCT where y has 64 bits and x has fewer */
    TERM_DEVIATION,          /* (x - parameter)^2 */
    TERM_SELECTED_DEVIATION, /* the same where `others` has a flag that is set */
    TERM_MAGNITUDE,          /* |x| */
    TERM_HALVES,             /* two terms: the upper and the lower 32 bits of a 64-bit integer */
    TERM_CUT, /* three terms: the high part, the low part and the remainder of cpu/reduction/exact.h
               */
    TERM_END
};

#define MAX_TERM_PARTS 3

/* The ratio of the constants that cut off the low part and the high part. */
#define LOW_CONSTANT_RATIO 0x1p-41

INLINE bool term_has_parameter(enum term term)
{
    return term == TERM_DEVIATION || term == TERM_SELECTED_DEVIATION || term == TERM_CUT;
}

/* Whether `others` has the second operand as float64. */
INLINE bool term_has_factors(enum term term)
{
    return term == TERM_PRODUCT || term == TERM_SPREAD_PRODUCT || term == TERM_SPLIT_PRODUCT ||
           term == TERM_WIDER_SPLIT;
}

INLINE bool term_has_same_type(enum term term)
{
    return term == TERM_SAME_TYPE_PRODUCT || term == TERM_SAME_TYPE_SPLIT;
}

INLINE size_t term_parts(enum term term)
{
    bool splits =
        term == TERM_SPLIT_PRODUCT || term == TERM_SAME_TYPE_SPLIT || term == TERM_WIDER_SPLIT;
    return term == TERM_CUT ? MAX_TERM_PARTS : term == TERM_HALVES || splits ? 2 : 1;
}

INLINE size_t term_other_size(uint32_t dtype, enum term term)
{
    if (term_has_same_type(term))
        return dtype_size(dtype);
    return term_has_factors(term) ? sizeof(double) : term == TERM_SELECTED_DEVIATION;
}

/*
 * Splits the products of integers into multiples of 2^32 and what is left, so that a tile of either
 * adds up exactly. That holds for factors below this limit. A greater one makes the low part NaN.
 */
#define SPLIT_FACTOR_LIMIT 0x1p36

INLINE void product_split(bool may_be_great, reals x, reals y, reals parts[MAX_TERM_PARTS])
{
    const double high_unit = INTEGER_BASE * 0x1p32;
#if LANES == 8 || (LANES == 4 && defined(__FMA__))
    reals high = X86(fmadd_pd)(x, y, reals_splat(high_unit)) - high_unit;
    reals low = X86(fmsub_pd)(x, y, high);
#else
    /* The products of halves of 18 bits are exact, and so is each sum of them here. */
    const double half_unit = INTEGER_BASE * 0x1p18;
    reals high = (x * y + high_unit) - high_unit;
    reals x_upper = (x + half_unit) - half_unit, x_lower = x - x_upper;
    reals y_upper = (y + half_unit) - half_unit, y_lower = y - y_upper;
    reals low =
        ((x_upper * y_upper - high) + (x_upper * y_lower + x_lower * y_upper)) + x_lower * y_lower;
#endif
    if (may_be_great)
        low = (reals)((words)low | (reals_max(reals_abs(x), reals_abs(y)) >= SPLIT_FACTOR_LIMIT));
    parts[0] = high;
    parts[1] = low;
}

/* The terms of one vector of a strip. */
INLINE void terms_make(uint32_t dtype, enum term term, const char *bytes, const char *others,
                       reals parameter, reals parts[MAX_TERM_PARTS])
{
    reals x = parts[0] = reals_load(dtype, bytes);
    if (term == TERM_PRODUCT)
        parts[0] = x * reals_at((const double *)others);
    if (term == TERM_SPREAD_PRODUCT)
        parts[0] = x * reals_permute(reals_at((const double *)others), (words)parameter);
    if (term == TERM_SPLIT_PRODUCT || term == TERM_WIDER_SPLIT)
        product_split(dtype_size(dtype) == 8 || term == TERM_WIDER_SPLIT, x,
                      reals_at((const double *)others), parts);
    if (term == TERM_SAME_TYPE_SPLIT)
        product_split(dtype_size(dtype) == 8, x, reals_load(dtype, others), parts);
    if (term == TERM_SAME_TYPE_PRODUCT)
        parts[0] = x * reals_load(dtype, others);
    if (term == TERM_DEVIATION || term == TERM_SELECTED_DEVIATION)
        parts[0] = (x - parameter) * (x - parameter);
    if (term == TERM_SELECTED_DEVIATION)
        parts[0] = reals_keep(parts[0], narrow_from_flags(8, (const uint8_t *)others));
    if (term == TERM_MAGNITUDE)
        parts[0] = reals_abs(x);
    if (term == TERM_HALVES) {
        parts[0] = integers_high_part(dtype == DTYPE_INT64, *(const naturals *)bytes);
        parts[1] = integers_low_part(*(const naturals *)bytes);
    }
    if (term == TERM_CUT) {
        reals lower = parameter * LOW_CONSTANT_RATIO;
        parts[0] = reals_subtract_aside(x + parameter, parameter);
        reals rest = reals_subtract_aside(x, parts[0]);
        parts[1] = reals_subtract_aside(reals_subtract_aside(rest, -lower), lower);
        parts[2] = reals_abs(reals_subtract_aside(rest, parts[1]));
    }
}

#endif
