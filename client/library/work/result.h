/* Fills in the caller's struct gpuoffload_result from the values of a whole-array reduction. */
#ifndef CLIENT_LIBRARY_WORK_RESULT_H
#define CLIENT_LIBRARY_WORK_RESULT_H

#include <gpuoffload.h>

#include "client/library/state/operation_table.h"

/* Fails, and reports why, unless `result` can be given to result_write(). */
int result_check(const struct gpuoffload_result *result);

void result_write(struct gpuoffload_result *result, uint32_t ops, uint32_t dtype,
                  const struct result_bits *bits);

#endif
