/* The cases that run whole trials of their own. Each returns whether its results were right. */
#ifndef TESTS_BACKEND_RUNS_H
#define TESTS_BACKEND_RUNS_H

#include "tests/backend/rig.h"

bool run_every_form(struct rig *rig, uint64_t seed);
bool run_together(struct rig *rig, uint64_t seed);
bool run_cancelling(struct rig *rig, uint64_t seed);
bool run_beside_endless(struct rig *rig, uint64_t seed);

#endif
