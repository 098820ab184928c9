/* The state of one run of `reduce`, which the other files of this folder share. */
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
    struct gpuoffload_expression *expressions[ROLE_VARIABLE];
    struct results results;
};

/* What one pass over the data computes: the whole request, or only the range for its histogram. */
struct pass {
    uint32_t ops, flags;
    bool histogram;
};

#define PASS_FOR_RANGE ((struct pass){OPS_EXTREMA, GPUOFFLOAD_SKIP_NAN})

/* Returns the library's options for a pass over these views, leaving out those that its operations
 * do not use. */
struct gpuoffload_reduce_options pass_options(const struct reduction *reduction, struct pass pass,
                                              const struct views *views);

/* Returns the shape of the results along an axis or over segments. Otherwise its rank is 0. */
struct array lines_describe(const struct reduction *reduction);

#endif
