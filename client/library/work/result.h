/* The finished values of a whole-array reduction, and the caller's struct for them. */
#ifndef CLIENT_LIBRARY_WORK_RESULT_H
#define CLIENT_LIBRARY_WORK_RESULT_H

#include <gpuoffload.h>

#include "compute/op.h"

struct totals {
    uint64_t count;
    uint64_t
        values[OP_END]; /* the bits of each result that was asked for, lowest operation first */
};

/* Fails, reporting it, unless result_write() can be given `result`. */
int result_check(const struct gpuoffload_result *result);

void result_write(struct gpuoffload_result *result, uint32_t ops, uint32_t dtype,
                  const struct totals *totals);

#endif
