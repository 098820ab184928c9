/*
 * A plan is a list of steps on several streams of its own. It is checked once, here, and can then
 * be replayed any number of times as one operation. A step is a job or a wait. A wait can name only
 * steps that come earlier in the plan, so a replay always ends.
 */
#ifndef DAEMON_STREAM_PLAN_H
#define DAEMON_STREAM_PLAN_H

#include "daemon/check/work.h"

struct step {
    uint32_t next; /* the next step on the same stream, or the plan's step count after the last */
    bool is_wait;
    uint32_t awaited_stream, awaited_steps;
    struct work work; /* In a wait, it touches no buffer. */
};

struct plan {
    struct object object;
    uint32_t stream_count, step_count;
    uint32_t first_steps[WIRE_MAX_PLAN_STREAMS];
    struct step *steps;
    void *
        replay_memory; /* A replay leaves this from malloc(), so that the next allocates nothing. */
};

extern const struct object_type plan_type;

int plan_check_size(size_t streams, size_t steps, struct error *error);
int plan_handle_new(struct client *client, const WireRequest *request, struct error *error);

#endif
