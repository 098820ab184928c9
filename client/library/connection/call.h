/* A request outside any stream, whose caller waits for the reply. */
#ifndef CLIENT_LIBRARY_CONNECTION_CALL_H
#define CLIENT_LIBRARY_CONNECTION_CALL_H

#include "client/library/connection/wait.h"
#include "client/library/state/operation_table.h"

struct call {
    WireRequest request;
    uint64_t deadline;
    struct object *creates; /* needs DEADLINE_NEVER */
    reply_acceptor *accept; /* never runs after the call has returned */
    /* Runs without the lock, a few times a second until the reply comes. Needs DEADLINE_NEVER. */
    void (*meanwhile)(struct gpuoffload *gpu, void *context);
    void *context;
};

static inline struct call call_of(Gpuoffload__Wire__Request__KindCase kind)
{
    struct call call = {.request = WIRE(REQUEST__INIT), .deadline = DEADLINE_NEVER};
    call.request.kind_case = kind;
    return call;
}

/* Returns the reply's status, reported. */
int call_run(struct gpuoffload *gpu, struct call *call);

/* These two take the lock themselves. */

int call_lock_and_run(struct gpuoffload *gpu, struct call *call);

/* Returns the reply's number, which must be below `limit`. */
int call_for_number(struct gpuoffload *gpu, struct call *call, int limit);

#endif
