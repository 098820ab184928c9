/*
 * A minimum or maximum of zero has the sign of the first zero in C order. The pieces of a
 * Fortran-order file come in another order, so that zero is looked for in each piece that matters.
 */
#ifndef CLIENT_CTL_REDUCE_FIRST_ZERO_H
#define CLIENT_CTL_REDUCE_FIRST_ZERO_H

#include "client/ctl/reduce/collapse_axes.h"

struct first_zero {
    uint64_t index; /* in C order */
    double value;
};

#define FIRST_ZERO_NONE ((struct first_zero){UINT64_MAX, 0})

/* Returns whichever of GPUOFFLOAD_MIN and GPUOFFLOAD_MAX are a floating-point zero in this result.
 */
uint32_t zero_extrema(const struct gpuoffload_result *result);

/* Searches the piece of the Fortran-order `source` that starts at `position` in its memory. */
void first_zero_search(struct first_zero *first, const struct array *source, uint64_t position,
                       const struct views *piece);

/* If a zero was found, gives its sign to the result's minimum and maximum where those are zero. */
void first_zero_apply(const struct first_zero *first, struct gpuoffload_result *result);

#endif
