/*
 * The rare tiles whose totals from the vector loops cannot be trusted. They are done again by the
 * scalar definition, which is compiled only once for all instruction sets.
 */
#ifndef CPU_REDUCTION_REFOLD_H
#define CPU_REDUCTION_REFOLD_H

#include "compute/job.h"

/* Adjacent elements of each operand, or NULL for one that is absent. */
struct tile_operands {
    const void *source, *second, *mask;
    uint32_t length;
};

/* Takes the second look of compute/refold.h, and multiplies integers afresh. */
void operands_refold(const struct job *job, const struct tile_operands *operands,
                     struct state *state);

/* The same for a tile that is a whole row. It writes the results that may have changed. */
void operands_refinish(const struct job *job, const struct tile_operands *operands,
                       struct state *state, uint64_t row);

#endif
