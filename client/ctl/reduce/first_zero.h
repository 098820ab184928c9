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

/* Those of GPUOFFLOAD_MIN and GPUOFFLOAD_MAX that are a float's zero in this result. */
uint32_t zero_extrema(const struct gpuoffload_result *result);

/* Searches the piece of the Fortran-order `source` that starts at `place` in its memory. */
void first_zero_search(struct first_zero *first, const struct array *source, uint64_t place,
                       const struct views *piece);

/* Gives its sign to the result's zero extrema, if one was found. */
void first_zero_apply(const struct first_zero *first, struct gpuoffload_result *result);

#endif
