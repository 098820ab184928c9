/* Runs the comparisons on the CPU back end without cmocka, which a cross compiler lacks. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/backend/cases.h"

#define ROUNDS 20

int main(void)
{
    struct rig rig;
    bool all_right = true;
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 2, .slice_bytes = 65536});
    for (size_t i = 0; i < CASE_COUNT; i++) {
        bool right = case_run(&test_cases[i], &rig, ROUNDS);
        printf("%s: %s\n", test_cases[i].name, right ? "passed" : "FAILED");
        all_right &= right;
    }
    rig_close(&rig);
    return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
