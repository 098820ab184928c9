/*
 * Shares the event loop among users. The calls that do a client's work wait in their user's line.
 * In each turn of the loop, every line that has calls gets the same short time, however long it is.
 *
 * A call cannot be cut short, so a line can overrun its time. If other users are at work, it then
 * rests for longer than it overran, which leaves them most of the time whatever its calls cost.
 */
#ifndef DAEMON_RUNTIME_TURNS_H
#define DAEMON_RUNTIME_TURNS_H

#include "base/clock.h"
#include "daemon/runtime/loop.h"

/* A line starts no further call after this time, or after this many. The count matters for cheap
 * calls, each of which may leave a system call to be made before the turn ends. */
#define LINE_TURN_NS (200 * NS_PER_US)
#define LINE_TURN_CALLS 128

/* A line rests for LINE_REST_FACTOR times the processor time that it took beyond this. Timers are
 * coarse, so short rests are saved up. */
#define LINE_OVERRUN_NS (500 * NS_PER_US)
#define LINE_REST_FACTOR 2
#define LINE_SHORTEST_REST_NS (4 * NS_PER_MS)

/* Other users count as at work for this long after one of them has had a turn. */
#define LINE_CONTEST_NS (100 * NS_PER_MS)

struct line {
    struct list link; /* among the lines that wait for a turn; otherwise linked to nothing */
    struct list calls;
    bool is_scheduled;         /* It waits for a turn, is having one, or rests. */
    uint64_t metered_until_ns; /* Until then its processor time is measured. */
    uint64_t rest_owed_ns;
    struct watch rest;
};

void line_init(struct line *line);

/* The line must have no calls. One of its own calls may destroy it. */
void line_destroy(struct line *line);

/* Makes a call due in the line's next turn, unless it is due already. call_cancel() withdraws it.
 */
void line_join(struct line *line, struct call *call);

/* These two are for the loop. The second gives every waiting line its turn. */
bool lines_are_waiting(void);
void lines_take_turns(void);

#endif
