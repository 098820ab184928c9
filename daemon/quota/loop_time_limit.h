/*
 * Limits how much of the event loop's time one user can take with costly requests, which are too
 * slow for a turn and cannot be cut short. Once that time is spent, the user's next costly requests
 * wait in line, whichever connections they come on. The account goes by uid and outlasts the
 * connections, because otherwise reconnecting would refill it.
 */
#ifndef DAEMON_QUOTA_LOOP_TIME_LIMIT_H
#define DAEMON_QUOTA_LOOP_TIME_LIMIT_H

#include <sys/types.h>

#include "base/clock.h"
#include "daemon/runtime/loop.h"

/* A user may take this much at once, and beyond that one part in LOOP_TIME_SHARE of the time. */
#define LOOP_TIME_BURST_NS (50 * NS_PER_MS)
#define LOOP_TIME_SHARE 10

/* If more users than this are spending at once, some of them share an account. */
#define LOOP_TIME_ACCOUNTS 64

/* Returns whether a costly request may be served now. If not, `retry` waits in line, and is
 * admitted if it asks again when it is called. call_cancel() takes it out of the line. */
bool loop_time_admit(uid_t uid, struct call *retry);

void loop_time_charge(uid_t uid, uint64_t cost_ns);

#endif
