/*
 * The conformance suite: what any device must do, through the public API alone.
 *
 *     gpuoffloadd --backend cpu|cuda -- api_conformance [PATTERN]
 *
 * It tests the default device, with smaller arrays if that is simulated. PATTERN selects tests by
 * name, with * and ?. $GPUOFFLOAD_TEST_SEED changes the random cases.
 */
#include "tests/api/conformance.h"

#include "tests/support/check.h"

int main(int argc, char **argv)
{
    int (*const groups[])(void) = {copy_tests_run,      reduce_tests_run,  edge_tests_run,
                                   histogram_tests_run, partial_tests_run, refusal_tests_run,
                                   stream_tests_run,    plan_tests_run,    name_tests_run,
                                   expression_tests_run};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        failures += groups[i]();
    return failures != 0;
}
