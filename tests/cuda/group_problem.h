/* A grouped job with seeded data, which both back ends run. */
#ifndef TESTS_CUDA_GROUP_PROBLEM_H
#define TESTS_CUDA_GROUP_PROBLEM_H

#include "tests/backend/trial.h"
#include "tests/backend/values.h"

/* Its coordinates are on its edges, next to them, between them, or special. */
struct problem_axis {
    uint32_t dtype, bins;
    double low, high;
    bool has_edges; /* explicit and uneven ones, some of them equal */
};

struct group_problem {
    uint64_t seed, places;
    uint32_t ops;
    uint32_t value_dtype; /* or DTYPE_NONE */
    enum flavour flavour;
    uint32_t key_dtype, groups; /* unless there are axes */
    bool is_masked, skips_nans;
    bool is_strided;   /* Every operand has a step of 2. */
    bool gives_totals; /* which show the window and every limb, in place of the results */
    struct problem_axis axes[GROUP_MAX_AXES];
    /* Changes the operands once they are filled. They are at host addresses then. */
    void (*adjust)(const struct job *job);
};

/* Fails the test unless the two leave the same bytes. Returns the outcome's code. */
uint32_t group_problem_compare(struct rig *cpu, struct rig *gpu,
                               const struct group_problem *problem);

/* For `adjust`. The type must hold the value or, if it is a float of 4 bytes or more, round it. */
void operand_set(const struct operand *operand, uint64_t place, double value);

#endif
