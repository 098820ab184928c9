/* Runs a job one element at a time, straight from the definitions in compute/. */
#ifndef TESTS_BACKEND_REFERENCE_H
#define TESTS_BACKEND_REFERENCE_H

#include "compute/job.h"

/* The job's addresses are ordinary memory. Warnings are added to those in `outcome`. */
void reference_run(const struct job *job, struct outcome *outcome);

#endif
