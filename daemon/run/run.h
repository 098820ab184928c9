/*
 * One execution of some work, whose turn in its stream has come. It waits for its destination if
 * it accumulates, takes scratch memory if the back end wants any, runs inline or on the device,
 * and turns the outcome into results or an error.
 */
#ifndef DAEMON_RUN_RUN_H
#define DAEMON_RUN_RUN_H

#include "daemon/check/work.h"
#include "daemon/device/device.h"

struct run {
    /* The owner sets these. */
    struct client *client;
    struct error *error; /* has no code at the start, and gets one only on failure */
    bool is_timed;
    void (*done)(struct run *run);

    const struct work *work;
    struct job job; /* a copy, when the work's own would have to change */
    struct device_job device_job;
    struct call turn_to_accumulate;
    struct slab_request scratch_request;
    struct hold *scratch;

    /* After success. */
    uint64_t started_ns; /* if timed */
    uint64_t values[OP_END];
    size_t value_count;
};

/* Returns true if it has finished already. Otherwise `done` follows. */
bool run_start(struct run *run, const struct work *work);

static inline const struct outcome *run_outcome(const struct run *run)
{
    return &run->device_job.submission.outcome;
}

#endif
