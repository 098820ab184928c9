/*
 * A plan is work over several lanes (the plan's own streams), checked once and replayed as one
 * operation. A wait can name only steps that come earlier in the plan, so a replay always ends.
 */
#ifndef DAEMON_STREAM_PLAN_H
#define DAEMON_STREAM_PLAN_H

#include "daemon/stream/stream.h"

struct step {
    uint32_t next; /* in the same lane; the plan's step count after the last */
    bool is_wait;
    uint32_t awaited_lane, awaited_steps;
    struct work work; /* touches nothing, in a wait */
};

struct plan {
    struct object object;
    uint32_t lane_count, step_count;
    uint32_t first_steps[WIRE_MAX_PLAN_STREAMS];
    struct step *steps;
    struct lane *spare_lanes; /* from the last replay, so that the next allocates nothing */
};

extern const struct object_type plan_type;
extern const struct operation_type replay_operation;

int plan_check_size(size_t streams, size_t steps, struct error *error);
int plan_handle_new(struct client *client, const WireRequest *request, struct error *error);

#endif
