/*
 * Jobs that follow one another inside a back end, without a trip through the event loop.
 *
 * The jobs of a chain take effect in the order of their submission. Once one has ended as anything
 * but done, the chain is broken: the later ones end as cancelled, and write nothing. They may be
 * completed in any order. All of them belong to one client and one device.
 *
 * The daemon owns a chain, but may only break it while a back end has any of its jobs. A back
 * end calls these functions under the lock that guards its queue, except where noted.
 */
#ifndef COMPUTE_JOB_CHAIN_H
#define COMPUTE_JOB_CHAIN_H

#include <stdatomic.h>

#include "compute/backend.h"

/* A zeroed chain is empty. */
struct job_chain {
    struct submission *current; /* the latest to start, until it ends; its successors wait */
    struct submission *last;    /* the latest to arrive, while there is a current one */
    atomic_bool is_broken;
};

/* Jobs that have ended and are on their way to `complete`. A zeroed list is empty. */
struct ended_jobs {
    struct submission *first, *last;
    size_t count;
};

/*
 * Takes each new submission, whether or not it has a chain. Returns it if the back end is to start
 * it now. Otherwise it waits for its turn, or has been added to `ended`.
 */
struct submission *job_chain_arrive(struct submission *submission, struct ended_jobs *ended);

/*
 * Adds a started job, whose outcome is final, to `ended`. Returns the job that the back end is to
 * start now, if any. If the chain is broken, those that were waiting are added to `ended` instead.
 */
struct submission *job_chain_end(struct submission *submission, struct ended_jobs *ended);

/* Returns the job that waits for this started one, unless the chain is broken. */
struct submission *job_chain_successor(const struct submission *submission);

/*
 * Lets that successor start before this job has ended. The caller knows that this job can no longer
 * fail, and that the device will finish its work before it begins the successor's.
 */
void job_chain_pass_early(struct submission *submission);

/* Keeps the jobs that have not started from starting. This needs no lock. */
void job_chain_break(struct job_chain *chain);

/* Completes the jobs and empties the list. This needs no lock. */
void ended_jobs_complete(struct ended_jobs *ended, const struct backend_options *options);

#endif
