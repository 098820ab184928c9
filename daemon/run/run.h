/*
 * A run is one execution of some work whose turn has come. It waits for its destination if the job
 * accumulates into that, and takes scratch memory if the back end wants any. Then it runs the job,
 * inline if that takes only microseconds and otherwise on the device, and turns the outcome into
 * values or an error.
 *
 * An owner that runs one work after another can send the later ones early, with run_send_early().
 * It still gives each to run_start() in its turn, which then only waits for the outcome. After a
 * failure those that were sent early have written nothing, and are forgotten.
 */
#ifndef DAEMON_RUN_RUN_H
#define DAEMON_RUN_RUN_H

#include "daemon/device/device.h"
#include "daemon/job_kinds/table.h"
#include "daemon/run/early_jobs.h"

enum run_phase {
    RUN_NOT_ON_DEVICE,
    RUN_WAITING_TO_ACCUMULATE,
    RUN_SENT_IN_TURN,
    RUN_SENT_EARLY,
    RUN_SEARCHING, /* A search run has it, because a search is more than one job. */
    RUN_RECALLING, /* It has failed, and waits for the early jobs to come back as cancelled. */
};

/* A run starts zeroed, and can be used any number of times. */
struct run {
    /* The owner sets these before run_start(). */
    struct client *client;
    struct error *error; /* It has no code at the start, and gets one only on failure. */
    bool is_timed;
    bool is_cancelled; /* run_cancel() sets it, and it holds until the owner clears it. */
    void (*done)(struct run *run);

    const struct work *work;
    enum run_phase phase;
    struct early_jobs early_jobs;
    struct job job; /* a copy of the work's job, made if it needs scratch memory or timing */
    struct device_job device_job;
    struct call turn_to_accumulate;
    struct slab_request scratch_request;
    struct hold *scratch;
    struct search_run *searching;

    /* These are valid after success. */
    uint64_t started_ns; /* only if it is timed */
    struct job_values values;
    uint32_t warnings; /* of its program, once it has succeeded */
};

/* Returns true if the run has finished already. Otherwise `done` is called when it has. */
bool run_start(struct run *run, const struct work *work);

/* Returns the latest work that has gone to the device if more can be sent behind it, or NULL. */
const struct work *run_last_sent(const struct run *run);

/* Sends the work that follows run_last_sent(). Returns false if it has to wait for its turn. */
bool run_send_early(struct run *run, const struct work *work, bool is_timed);

/* While this holds, the owner must start the next work, even if it has lost interest. */
static inline bool run_has_sent_early(const struct run *run)
{
    return run->early_jobs.count > 0;
}

/* Makes the run end as soon as its job allows, but not before this returns. It may be called at any
 * time, and leaves the work that was sent early behind it alone. */
void run_cancel(struct run *run);

/* Cancels work that is not yet in its turn, if it was sent early. NULL stands for all such work. */
void run_cancel_early(struct run *run, const struct work *work);

/* Tells whether a run that failed as cancelled had begun to write. */
static inline bool run_stopped_halfway(const struct run *run)
{
    return run->device_job.submission.has_started;
}

/* Cancels the jobs that the device has not started. Each still ends in its turn. */
void run_cancel_unstarted(struct run *run);

static inline const struct outcome *run_outcome(const struct run *run)
{
    return &run->device_job.submission.outcome;
}

#endif
