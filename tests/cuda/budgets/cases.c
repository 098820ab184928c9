#include "tests/cuda/budgets/cases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/arithmetic.h"
#include "tests/backend/values.h"
#include "tests/cuda/launches.h"

struct rig budgets_rig;

uint64_t array_add(struct counted_case *one, uint32_t dtype, uint64_t count)
{
    uint64_t address = (uintptr_t)trial_add_buffer(&one->trial, count * dtype_size(dtype))->model;
    values_fill(&one->trial.random, address, count, dtype, FLAVOUR_PLAIN);
    return address;
}

struct operand input_add(struct counted_case *one, uint32_t dtype, uint64_t count)
{
    one->read_bytes += count * dtype_size(dtype);
    one->counted_read_bytes += count * greater(dtype_size(dtype), 4);
    return (struct operand){array_add(one, dtype, count), 0, {dtype_size(dtype)}, .dtype = dtype};
}

struct counts case_count(struct counted_case *one, const char *kernel)
{
    long mark = launches_mark();
    rig_submit(&budgets_rig, &one->trial.ticket);
    rig_wait(&budgets_rig, &one->trial.ticket);
    struct traffic traffic = launches_since(mark, kernel);
    assert_true(trial_finish(&one->trial));

    /* A warp's instruction takes a turn for all its lanes. */
    double lanes_per_unit = 32.0 * 4 / (double)(one->counted_read_bytes + one->written_bytes);
    double widening = (double)one->counted_read_bytes / (double)one->read_bytes;
    return (struct counts){(double)traffic.instructions * lanes_per_unit,
                           (double)traffic.float64_operations * lanes_per_unit,
                           (double)traffic.in_flight * widening / 1024};
}
