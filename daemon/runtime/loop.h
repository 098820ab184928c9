/*
 * The event loop. Its thread owns all client state, without locks; it never calls a driver and
 * never touches bulk memory. Each turn takes the ready descriptors and timers from libevent, then
 * makes the calls that were put off, and then lets users take turns (turns.h). Other threads reach
 * it only through loop_post().
 */
#ifndef DAEMON_RUNTIME_LOOP_H
#define DAEMON_RUNTIME_LOOP_H

#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdint.h>

#include "base/error.h"
#include "base/list.h"

struct line;

/* A call to make on the loop, embedded in the object that it concerns. */
struct call {
    struct list link;
    void (*function)(struct call *call);
};

/* A descriptor or a timer, and the call to make when it fires. */
struct watch {
    struct event event;
    struct call call;
    void (*function)(struct call *call); /* kept here while the watch is suspended */
    struct line *line;        /* where the call waits its turn; if NULL, it is made at once */
    struct list unarmed_link; /* links a watch that libevent had no memory for */
    uint64_t due_ns;          /* when a timer should fire */
    bool is_started;
    uint8_t firings; /* since one found that its call was not yet due */
};

int loop_open(struct error *error);
void loop_close(void);

/* Runs until `is_finished`, which it asks after every turn. */
void loop_run(bool (*is_finished)(void));

void loop_set_polling(uint64_t poll_ns);

/* Sets a hook that looks for input which no descriptor announces. The loop calls it whenever it
 * polls, and with `is_last` before it sleeps. The hook returns whether it has made any call due. */
void loop_set_poll_hook(bool (*poll_hook)(bool is_last));

/* Reading the clock is a noticeable part of a small operation, so readings are shared. The first
 * function reads it. The second returns the latest reading if that is later than `earlier_ns`, and
 * otherwise reads it too. */
uint64_t loop_clock_read(void);
uint64_t loop_clock_after(uint64_t earlier_ns);

/* Returns the latest reading, which in a line's turn is no older than that turn. */
uint64_t loop_clock_latest(void);

/* Returns the number of the present turn. */
uint64_t loop_turn(void);

void call_init(struct call *call, void (*function)(struct call *call));

/* These make a call due: loop_soon() before this turn ends, and loop_later() in the next turn.
 * Neither changes a call that is due already. */
void loop_soon(struct call *call);
void loop_later(struct call *call);

/* Makes the calls that are due before this turn ends. */
void loop_make_due_calls(void);

/* Withdraws a call made due by those two. */
void call_cancel(struct call *call);

/* Makes a call due from any thread. The call must not be due already. */
void loop_post(struct call *call);

/* `events` is EV_READ or EV_WRITE, and the watch then fires until it is stopped. With `fd` -1 and
 * no events, it is a timer that fires once. */
void watch_init(struct watch *watch, int fd, short events, void (*function)(struct call *call));

/* The same, but the call waits its turn in `line`. */
void watch_init_in_line(struct watch *watch, struct line *line, int fd, short events,
                        void (*function)(struct call *call));

/* Returns false if memory runs out. */
bool watch_start(struct watch *watch);

/* This cannot fail, because hang detection, the watchdog and deadlines must work without memory. */
void watch_start_timer(struct watch *watch, uint64_t delay_ns);

static inline bool watch_is_started(const struct watch *watch)
{
    return watch->is_started;
}

void watch_stop(struct watch *watch);

#endif
