/*
 * Chooses how to compute a reduction: by streaming its files piece by piece, or with its arrays
 * whole in buffers. Both ways give the same bits.
 */
#ifndef CLIENT_CTL_REDUCE_COMPUTE_H
#define CLIENT_CTL_REDUCE_COMPUTE_H

#include "client/ctl/reduce/reduction.h"

/* Fills in the results. The request must be parsed, and the session open. */
void reduction_compute(struct reduction *reduction);

#endif
