/* The cases that are counted. */
#ifndef TESTS_CUDA_BUDGETS_CASES_H
#define TESTS_CUDA_BUDGETS_CASES_H

#include "tests/backend/trial.h"
#include "tests/cuda/budgets/file.h"

/* Each row costs the same, so few elements do, as long as each warp gets its full share. */
#define ROW_ELEMENTS 8192

/* A trial, and the bytes that it moves. */
struct counted_case {
    struct trial trial;
    uint64_t read_bytes, counted_read_bytes, written_bytes;
};

/* These add a buffer of random values. Only an input counts as read. */
uint64_t array_add(struct counted_case *one, uint32_t dtype, uint64_t count);
struct operand input_add(struct counted_case *one, uint32_t dtype, uint64_t count);

/* Runs a staged case, checks its result, and counts one kernel or, with NULL, all. */
struct counts case_count(struct counted_case *one, const char *kernel);

/* Each takes its lines of the file, and returns how many cases miss their budgets. */
unsigned grid_take_lines(void), medians_take_lines(void), searches_take_lines(void),
    groups_take_lines(void);

/* The device that they all run on. */
extern struct rig budgets_rig;

#endif
