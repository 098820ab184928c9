/*
 * The input, and the cases that are run on it. Between them they reach every kernel and every way
 * of copying, which tests/faults/test_selftest.py enforces.
 *
 * The input has a section for each type. Its first half is ordinary values, whose sums round; in
 * its second, floats also hold NaNs, signed zeros and subnormal numbers, and most integers are
 * small enough for the bins.
 */
#ifndef CLIENT_CTL_SELFTEST_CASES_H
#define CLIENT_CTL_SELFTEST_CASES_H

#include "client/ctl/selftest/selftest.h"

uint64_t selftest_input_bytes(void);
void selftest_input_make(void *memory);
void selftest_run_cases(struct selftest *test);

#endif
