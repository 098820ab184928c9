/*
 * The event loop. Its thread owns all client state, without locks; it never calls a driver and
 * never touches bulk memory. Each turn takes the ready descriptors and timers from libevent, then
 * makes the calls that were put off. Other threads reach it only through loop_post().
 */
#ifndef DAEMON_RUNTIME_LOOP_H
#define DAEMON_RUNTIME_LOOP_H

#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdint.h>

#include "base/error.h"
#include "base/list.h"

/* A call to make on the loop, embedded in the object that it concerns. */
struct call {
    struct list link;
    void (*function)(struct call *call);
};

/* A descriptor or a timer, and the call to make when it fires. */
struct watch {
    struct event event;
    struct call call;
    struct list unarmed_link; /* of a timer that libevent had no memory for */
    uint64_t due_ns;          /* of any timer */
};

int loop_open(struct error *error);
void loop_close(void);

/* Runs until `is_finished`, which it asks after every turn. */
void loop_run(bool (*is_finished)(void));

void loop_set_polling(uint64_t poll_ns);

/*
 * For input that no descriptor tells of. The loop calls `look` whenever it polls, and with
 * `is_last` before it sleeps. It returns whether it has made any call due.
 */
void loop_set_poll_hook(bool (*poll_hook)(bool is_last));

/* Reading the clock is a share of a small operation, so the second gives the first's latest
 * reading if that is later than `earlier_ns`. */
uint64_t loop_clock_read(void);
uint64_t loop_clock_after(uint64_t earlier_ns);

/* Counts turns. */
uint64_t loop_turn(void);

void call_init(struct call *call, void (*function)(struct call *call));

/* Before this turn ends, or in the next turn. Neither does anything to a call already due. */
void loop_soon(struct call *call);
void loop_later(struct call *call);

/* Withdraws a call made due by those two. */
void call_cancel(struct call *call);

/* From any thread. The call is not already due. */
void loop_post(struct call *call);

/* `events` is EV_READ or EV_WRITE, and the watch then fires until it is stopped. With `fd` -1 and
 * no events, it is a timer that fires once. */
void watch_init(struct watch *watch, int fd, short events, void (*function)(struct call *call));

/* Returns false for want of memory. */
bool watch_start(struct watch *watch);

/* Cannot fail: hang detection, the watchdog and deadlines must outlast a lack of memory. */
void watch_start_timer(struct watch *watch, uint64_t delay_ns);

bool watch_is_started(const struct watch *watch);
void watch_stop(struct watch *watch);

#endif
