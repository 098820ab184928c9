/* The comparisons that every back end must pass, free of any test framework. */
#ifndef TESTS_BACKEND_CASES_H
#define TESTS_BACKEND_CASES_H

#include "tests/backend/sketch.h"

#define CASE_COUNT 42

struct test_case {
    const char *name;
    /* Either changes a random whole-array reduction into the job to try... */
    void (*outline)(struct sketch *sketch, struct random *random);
    /* ...or runs a whole trial of its own. */
    bool (*run)(struct rig *rig, uint64_t seed);
};

extern const struct test_case test_cases[CASE_COUNT];

/* Starts a trial and builds the job of a case that has an outline. */
void case_draw(const struct test_case *test_case, struct trial *trial, struct rig *rig,
               uint64_t seed);

/* Tries `rounds` seeds, from $BACKEND_SUITE_SEED if that is set, and stops at the first failure. */
bool case_run(const struct test_case *test_case, struct rig *rig, unsigned rounds);

#endif
