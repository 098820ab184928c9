/*
 * bench_probe takes the measurements that are too fine for Python. Each mode returns one sample,
 * in seconds, and exits if an answer is wrong. Modes that use the daemon connect to
 * $GPUOFFLOAD_SOCKET, and poll unless $BENCH_NO_POLLING is set.
 */
#ifndef BENCH_PROBE_H
#define BENCH_PROBE_H

#include <gpuoffload.h>

#include "base/clock.h"

/* Exits with the library's message if `status` is an error. */
void require(int status);

/* Exits with `what` and errno unless `holds`. */
void insist(bool holds, const char *what);

struct gpuoffload *connection_open(void);
void descriptors_raise_limit(void);

/* Only root can; anyone else stays who they are. */
void become_another_user(void);

/* A mode that runs in the background says when it is ready, and ends with its input. */
void say_ready(void);
bool input_has_ended(int timeout_ms);

static inline double seconds_since(uint64_t start_ns)
{
    return (double)(clock_now_ns() - start_ns) * 1e-9;
}

/* Through the daemon. `count` is how many times, unless it says otherwise. */
double probe_sum(long count);        /* one sum of 1,024 floats, submit to completion */
double probe_sum_p99(long count);    /* the 99th percentile of that */
double probe_sum_median(long count); /* its median */
double probe_batches(long count);    /* one sum of 64 floats, in batches of 64 */
double probe_plan(long count);       /* a plan of 32 small steps */
double probe_steps(long count);      /* the same steps, waited for one by one */
double probe_pinned(long count);     /* allocating and freeing 16 MiB */
double probe_busy(long clients);     /* the time between sums, over all of these busy clients */
double probe_idle(long clients);     /* connects them, says "ready", and ends with its input */
double probe_saturate(long floats);  /* the same, summing this many as another user if it can */
double probe_crowd(long clients);    /* the same, replaying plans on this many connections */
double probe_status(long count);     /* connecting and getting the status */

/* Peers. */
double probe_ping_pong(long count); /* a round trip on a bare socket, between two cores */
double probe_spin_pong(long count); /* the same, with both ends polling and never yielding */
double probe_memfd(long count);     /* creating, populating and dropping 16 MiB */

#endif
