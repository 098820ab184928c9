/*
 * A replay is a plan as an operation of a stream. Each of the plan's own streams runs its steps in
 * order, side by side with the others.
 */
#ifndef DAEMON_STREAM_PLAN_REPLAY_H
#define DAEMON_STREAM_PLAN_REPLAY_H

#include "daemon/stream/stream.h"

extern const struct operation_type replay_operation_type;

#endif
