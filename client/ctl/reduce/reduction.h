/*
 * One run of `reduce`. reduce.c opens its arrays and chooses a way: reduce_stream.c takes files
 * piece by piece, and reduce_whole.c takes arrays that are whole in buffers. Both fill in the
 * results, and give the same bits.
 */
#ifndef CLIENT_CTL_REDUCE_REDUCTION_H
#define CLIENT_CTL_REDUCE_REDUCTION_H

#include "client/ctl/files/input.h"
#include "client/ctl/reduce/collapse_axes.h"
#include "client/ctl/reduce/results.h"

struct reduction {
    struct request request;
    struct session session;
    struct input inputs[ROLE_COUNT];     /* the label is NULL unless it is a file */
    struct operand operands[ROLE_COUNT]; /* the buffer is NULL until it is whole in one */
    struct results results;
};

/* What a pass over the data computes: the request, or only the range for its histogram. */
struct pass {
    uint32_t ops, flags;
    bool histogram;
};

#define PASS_FOR_RANGE ((struct pass){OPS_EXTREMA, GPUOFFLOAD_SKIP_NAN})

/* The library's options for a pass over these views, without what its operations do not use. */
struct gpuoffload_reduce_options pass_options(const struct reduction *reduction, struct pass pass,
                                              const struct views *views);

void reduce_stream(struct reduction *reduction);
void reduce_whole(struct reduction *reduction);

#endif
