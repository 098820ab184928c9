/*
 * Jobs that go to their device before their turn, in a chain behind the one that is running there.
 * The back end starts each as the one before it ends, so the device does not wait for the loop.
 * They may come back in any order, and stay here until their turn comes.
 */
#ifndef DAEMON_RUN_EARLY_JOBS_H
#define DAEMON_RUN_EARLY_JOBS_H

#include "compute/job_chain.h"
#include "daemon/check/work.h"

struct early_job;

/* Zeroed, it is empty. */
struct early_jobs {
    struct job_chain chain;
    struct early_job *first, *last;
    uint32_t count, count_on_device;
    void (*on_return)(struct early_jobs *jobs); /* The owner sets this. */
};

/*
 * Sends `work` to its device, behind the chain's other jobs. Returns false, and does nothing, if
 * the work has to wait for its turn or there is no room for it.
 */
bool early_jobs_send(struct early_jobs *jobs, struct client *client, const struct work *work,
                     bool is_timed);

/* Cancels the job that does `work`, if there is one, or all jobs if that is NULL. */
void early_jobs_cancel(struct early_jobs *jobs, const struct work *work);

/* These three need at least one job. */
const struct work *early_jobs_last_work(const struct early_jobs *jobs);
bool early_jobs_first_is_back(const struct early_jobs *jobs);

/*
 * Removes the first job, which is back and did `work`, and copies how it ended to `result`. If it
 * was timed, this moves `started_ns`, the time when its turn came, back to no later than its real
 * start.
 */
void early_jobs_take(struct early_jobs *jobs, const struct work *work, struct submission *result,
                     uint64_t *started_ns);

/* Forgets all the jobs, which have come back as cancelled. */
void early_jobs_discard(struct early_jobs *jobs);

#endif
