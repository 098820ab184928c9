/* The terms that a fold adds up, and how each is made from a vector of elements. */
#ifndef CPU_VECTOR_TERMS_H
#define CPU_VECTOR_TERMS_H

#include "cpu/vector/load.h"

/* What is added up for each element x. Each row has its own parameter, and `others` is a second
 * array. */
enum term {
    TERM_VALUE,              /* x */
    TERM_PRODUCT,            /* x * y, where `others` has each y as float64 */
    TERM_SAME_TYPE_PRODUCT,  /* the same where each y has the type of x; only for whole tiles */
    TERM_DEVIATION,          /* (x - parameter)^2 */
    TERM_SELECTED_DEVIATION, /* the same where `others` has a flag that is set */
    TERM_MAGNITUDE,          /* |x| */
    TERM_HALVES,             /* two terms: the upper and the lower 32 bits of a 64-bit integer */
    TERM_CUT, /* three terms: the high part, the low part and the remainder of cpu/vector/exact.h */
    TERM_END
};

#define MAX_TERM_PARTS 3

/* The ratio of the constants that cut off the low part and the high part. */
#define LOW_CONSTANT_RATIO 0x1p-41

INLINE bool term_has_parameter(enum term term)
{
    return term == TERM_DEVIATION || term == TERM_SELECTED_DEVIATION || term == TERM_CUT;
}

INLINE size_t term_parts(enum term term)
{
    return term == TERM_CUT ? MAX_TERM_PARTS : term == TERM_HALVES ? 2 : 1;
}

INLINE size_t term_other_size(uint32_t dtype, enum term term)
{
    if (term == TERM_SAME_TYPE_PRODUCT)
        return dtype_size(dtype);
    return term == TERM_PRODUCT ? sizeof(double) : term == TERM_SELECTED_DEVIATION;
}

/* The terms of one vector of a strip. */
INLINE void terms_make(uint32_t dtype, enum term term, const char *bytes, const char *others,
                       reals parameter, reals parts[MAX_TERM_PARTS])
{
    reals x = parts[0] = reals_load(dtype, bytes);
    if (term == TERM_PRODUCT)
        parts[0] = x * reals_at((const double *)others);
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
        parts[0] = (x + parameter) - parameter;
        parts[1] = ((x - parts[0]) + lower) - lower;
        parts[2] = reals_abs((x - parts[0]) - parts[1]);
    }
}

#endif
