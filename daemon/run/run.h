/*
 * A run is one execution of some work whose turn has come. It waits for its destination if the job
 * accumulates into that, and takes scratch memory if the back end wants any. Then it runs the job,
 * inline if that takes only microseconds and otherwise on the device, and turns the outcome into
 * values or an error.
 */
#ifndef DAEMON_RUN_RUN_H
#define DAEMON_RUN_RUN_H

#include "daemon/device/device.h"
#include "daemon/job_kinds/table.h"

struct run {
    /* The owner sets these before run_start(). */
    struct client *client;
    struct error *error; /* It has no code at the start, and gets one only on failure. */
    bool is_timed;
    void (*done)(struct run *run);

    const struct work *work;
    struct job job; /* a copy of the work's job, made if it needs scratch memory or timing */
    struct device_job device_job;
    struct call turn_to_accumulate;
    struct slab_request scratch_request;
    struct hold *scratch;

    /* These are valid after success. */
    uint64_t started_ns; /* only if it is timed */
    struct job_values values;
};

/* Returns true if the run has finished already. Otherwise `done` is called when it has. */
bool run_start(struct run *run, const struct work *work);

static inline const struct outcome *run_outcome(const struct run *run)
{
    return &run->device_job.submission.outcome;
}

#endif
