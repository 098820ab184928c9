/*
 * A user's budget of the loop's time, for requests that are too slow for a turn and cannot be cut
 * short. Once it is spent, that user's next such requests wait in line, whichever connections they
 * come on. It goes by uid and outlasts the connections, or reconnecting would refill it.
 */
#ifndef DAEMON_QUOTA_LOOP_TIME_LIMIT_H
#define DAEMON_QUOTA_LOOP_TIME_LIMIT_H

#include <sys/types.h>

#include "base/clock.h"
#include "daemon/runtime/loop.h"

/* A user may take this much at once, and beyond that one part in LOOP_TIME_SHARE of the time. */
#define LOOP_TIME_BURST_NS (50 * NS_PER_MS)
#define LOOP_TIME_SHARE 10

/* Any more users than this, while all are spending, share budgets. */
#define LOOP_TIME_ACCOUNTS 64

/* If it returns false, `retry` waits in line, and is admitted if it asks when it is called.
 * call_cancel() takes it out of the line. */
bool loop_time_admit(uid_t uid, struct call *retry);

void loop_time_charge(uid_t uid, uint64_t cost_ns);

#endif
