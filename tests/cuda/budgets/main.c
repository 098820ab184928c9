/*
 * Holds each case of a grid to the counts recorded in tests/cuda/budgets.txt, and checks its
 * result. The counts come from the simulated driver, so they are never figures of a GPU.
 *
 *     cuda_budgets FILE            compares
 *     cuda_budgets FILE --record   rewrites the file
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "tests/cuda/budgets/cases.h"
#include "tests/cuda/launches.h"

/* With this few warps wanted, each takes several tiles or rows, as it does in a large job. */
#define WARPS 16

static void test_each_case_fits_its_budget(void **state)
{
    (void)state;
    budgets_take_heading();
    unsigned misses = grid_take_lines();
    misses += medians_take_lines();
    misses += searches_take_lines();
    misses += groups_take_lines();
    assert_int_equal(misses, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_case_fits_its_budget)};
    bool records = argc == 3 && strcmp(argv[2], "--record") == 0;
    if (argc != 2 + records) {
        fprintf(stderr, "usage: %s FILE [--record]\n", argv[0]);
        return 2;
    }
    if (!budgets_open(argv[1], records)) {
        perror(argv[1]);
        return 1;
    }
    launches_start();
    rig_open(&budgets_rig, &cuda_backend_ops, &(struct backend_options){.slice_bytes = 1 << 30});
    rig_set_knob(&budgets_rig, "warps", WARPS);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rig_close(&budgets_rig);
    return !budgets_close() || failures != 0;
}
