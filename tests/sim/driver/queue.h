/* Streams, and the work that waits in them. Every function here is called with the lock held. */
#ifndef TESTS_SIM_DRIVER_QUEUE_H
#define TESTS_SIM_DRIVER_QUEUE_H

#include "tests/sim/driver/driver.h"
#include "tests/sim/ptx/ptx.h"

struct stream {
    struct object object;
    uint64_t issued,
        completed; /* the clock at the issue of its latest, and latest finished, work */
    uint64_t depth;
    uint64_t turn; /* the last scan of the queue that met this stream */
    bool has_priority;
};

/* The first member of each kind of work. The queue frees it. */
struct operation {
    /* Runs without the lock and fills in the footprint; an error is sticky. */
    CUresult (*run)(struct operation *operation);
    struct list node;
    const char *call;
    struct stream *stream;
    uint64_t issued, observed; /* by the driver's clock; observed is 0 until the host has seen it */
    uint64_t due;              /* in nanoseconds */
    uint64_t issued_ns;
    bool faults, hangs, corrupts;
    bool takes_set_time; /* a kernel, under KERNEL_US */
    struct footprint footprint;
};

/* Aborts unless the handle is a stream of the current context. */
struct stream *stream_for_work(CUstream handle);

/* The thread that runs work lives while some context does, so a clean shutdown leaves none. */
void queue_attach(void);
void queue_detach(void);

/* Waits until the stream can take more. The lock may be let go, so check arguments afterwards. */
CUresult queue_wait_for_room(const struct stream *stream);
void queue_submit(struct stream *stream, struct operation *operation);
/* queue_submit for copies and kernels, which run late and can be made to fail. */
void queue_submit_work(struct stream *stream, struct operation *operation);

/*
 * Tells the host whether the stream has finished all it was given up to `clock`, waiting if asked.
 * Success orders that work before whatever is issued afterwards.
 */
CUresult queue_observe(struct stream *stream, uint64_t clock, bool wait);

/* Waits for everything issued so far. Aborts if unobserved work used `doomed`, which may be NULL.
 */
CUresult queue_drain(const struct region *doomed);

#endif
