/* Holds a back end's searches to a brute-force reference, bit for bit, on seeded passes. */
#ifndef TESTS_BACKEND_SEARCH_CASES_H
#define TESTS_BACKEND_SEARCH_CASES_H

#include "compute/search/pass.h"
#include "tests/backend/rig.h"

/*
 * Tries `rounds` passes on each kind of data in search_data.h, and says what went wrong on stderr.
 * A pass has about `size` multiplications; 100,000 gives a few hundred rows, and the largest passes
 * that `size` allows have every number of queries and columns up to the limits. $SEARCH_SEED runs
 * only the pass that a failure names.
 */
bool search_cases_run(struct rig *rig, unsigned rounds, uint64_t size);

/* Writes the hits of one query by brute force. All of the addresses are the host's. */
void search_reference(const struct job *job, const struct search_query *query);

#endif
