/* Runs the suite on the CPU back end with one instruction set, on several threads and slice sizes.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/strategy.h"
#include "tests/backend/cases.h"
#include "tests/backend/search_cases.h"
#include "tests/backend/suite.h"

#define SKIPPED 77

/* The suite meets only this CPU's default. */
static bool long_cases_pass(const struct backend_options *options, enum prefetcher prefetcher,
                            unsigned rounds)
{
    struct rig rig;
    bool all_right = true;
    printf("prefetcher %d\n", prefetcher);
    rig_open(&rig, &cpu_backend_ops, options);
    rig_set_knob(&rig, "prefetcher", prefetcher);
    for (const struct test_case *one = test_cases; one < test_cases + CASE_COUNT; one++)
        if (strncmp(one->name, "long", 4) == 0)
            all_right &= case_run(one, &rig, rounds);
    rig_close(&rig);
    return all_right;
}

static bool searches_pass(const struct backend_options *options, unsigned rounds)
{
    struct rig rig;
    rig_open(&rig, &cpu_backend_ops, options);
    bool all_right = search_cases_run(&rig, rounds / 10 + 1, 300) &&
                     search_cases_run(&rig, rounds / 20 + 1, 100000);
    rig_close(&rig);
    return all_right;
}

int main(int argc, char **argv)
{
    static const struct backend_options settings[] = {
        {.threads = 1},
        {.threads = 2, .slice_bytes = 65536, .poll_ns = 20000},
        {.threads = 5, .slice_bytes = 4096},
    };
    struct backend_options options = {.threads = 1, .isa = argc > 1 ? argv[1] : NULL};
    unsigned rounds = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : 100;
    struct backend *backend;
    struct error error;
    int result = cpu_backend_ops.open(&options, &backend, &error);
    if (result < 0) {
        printf("%s\n", error.message);
        return result == -EINVAL ? SKIPPED : EXIT_FAILURE;
    }
    cpu_backend_ops.close(backend);

    int failures = 0;
    for (size_t i = 0; i < sizeof settings / sizeof settings[0]; i++) {
        struct backend_options setting = settings[i];
        setting.isa = options.isa;
        printf("%u threads, slices of %zu bytes\n", setting.threads, (size_t)setting.slice_bytes);
        failures += backend_suite_run(&cpu_backend_ops, &setting, rounds);
        failures += !searches_pass(&setting, rounds);
    }
    for (enum prefetcher each = PREFETCHER_HARDWARE; each <= PREFETCHER_QUARTERS; each *= 2)
        failures += !long_cases_pass(&options, each, rounds);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
