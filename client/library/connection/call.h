/* A call is a request outside any stream, whose caller waits for the reply. */
#ifndef CLIENT_LIBRARY_CONNECTION_CALL_H
#define CLIENT_LIBRARY_CONNECTION_CALL_H

#include "client/library/connection/wait.h"

struct call {
    WireRequest request;
    uint64_t deadline;      /* must be DEADLINE_NEVER with `while_waiting` */
    struct object *creates; /* becomes known to the daemon if the call succeeds */
    reply_acceptor *accept; /* never runs after the call has returned */
    /* For a reply that may bring a descriptor: this takes the place of `accept` if the call gives
     * up. Its context is the connection. */
    reply_acceptor *discard;
    /* This runs without the lock, a few times a second, until the reply comes. */
    void (*while_waiting)(struct gpuoffload *gpu, void *context);
    void *context;
};

static inline struct call call_of(Gpuoffload__Wire__Request__KindCase kind)
{
    struct call call = {.request = WIRE(REQUEST__INIT), .deadline = DEADLINE_NEVER};
    call.request.kind_case = kind;
    return call;
}

/* Returns the reply's status. A failure is reported. After a timeout or an interrupt, the request
 * is cancelled and has created nothing. */
int call_run(struct gpuoffload *gpu, struct call *call);

/* Does the same, but takes the lock itself. */
int call_lock_and_run(struct gpuoffload *gpu, struct call *call);

/* Takes the lock itself, and returns the number in the reply, which must be below `limit`. */
int call_for_number(struct gpuoffload *gpu, struct call *call, int limit);

#endif
