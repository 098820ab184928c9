/* One search of a dense matrix in device memory, with a chosen shape and order of rows. */
#ifndef TESTS_CUDA_SEARCH_PROBLEM_H
#define TESTS_CUDA_SEARCH_PROBLEM_H

#include "compute/search/pass.h"
#include "tests/backend/rig.h"

struct search_problem {
    uint32_t dtype, rows, columns, queries, k;
    uint32_t metric;
    uint32_t selects_one_in; /* of the rows, by a filter that all queries share; 0 for none */
    uint32_t improves_at;    /* Rows from here on have far greater dot products; 0 for none. */
    bool has_equal_rows, has_zero_queries;
};

/* Fails the test unless the hits are the reference's. Returns the launches_mark() of its start. */
long search_problem_run(struct rig *rig, struct search_problem problem);

#endif
