/*
 * A request that is owed a reply, and then that reply. Operations on streams and the library's own
 * calls are both of this type. They are recycled, so that a steady flow allocates nothing.
 */
#ifndef CLIENT_LIBRARY_STATE_OPERATION_TABLE_H
#define CLIENT_LIBRARY_STATE_OPERATION_TABLE_H

#include "client/library/state/object_table.h"
#include "client/library/work/result.h"

/*
 * Takes what it needs from a reply with CODE_OK, on whichever thread read it. Its failure becomes
 * the operation's, and -EPROTO ends the connection too.
 */
typedef int reply_acceptor(void *context, const WireReply *reply, struct error *error);

/* What the reply to an operation on a stream carries. */
enum yield {
    YIELD_NOTHING,
    YIELD_RESULTS,
    YIELD_PARTIAL,
    YIELD_FINISH_TIME,
};

struct expectation {
    enum yield yield;
    uint32_t ops, dtype; /* with YIELD_RESULTS */
};

struct gpuoffload_operation {
    struct gpuoffload *gpu;
    uint64_t id;
    unsigned references; /* the connection's until its callback has run, and each holder's */
    struct list bucket;
    struct list node;        /* in the connection's `pending`, `callbacks` or `spares` */
    struct list stream_node; /* in its stream's `pending` */

    /* For an operation on a stream. */
    struct gpuoffload_stream *stream; /* referenced until the reply */
    uint32_t request_flags;
    struct expectation expectation;
    gpuoffload_callback *callback;
    void *user_data;

    /* For the library's own calls. */
    struct object *creates; /* known to the daemon if the reply is CODE_OK */
    struct error *refusal;  /* receives the daemon's refusal, when nobody waits for it */
    reply_acceptor *accept;
    void *context;
    bool expects_descriptor; /* and so has a place in the queue of them */

    /* None of this changes once `is_done`. */
    bool is_done;
    int status;
    uint64_t queued_ns, device_ns, finished_ns;
    union {
        struct error error;
        struct totals totals;
        struct gpuoffload_partial partial;
    };
};

/*
 * Gives `request` an id and adds it to the bytes to send; NULL after a reported failure. The one
 * reference is the connection's, so take another before any flush or wait.
 */
struct gpuoffload_operation *operation_start(struct gpuoffload *gpu, WireRequest *request);

void operation_drop(struct gpuoffload_operation *operation);

/* Returns its status, reported. */
int operation_wait(struct gpuoffload_operation *operation, uint64_t deadline);

/* Takes the lock, waits, and fails unless the operation succeeded with this `yield`. */
int operation_wait_for_yield(struct gpuoffload_operation *operation, enum yield yield,
                             const char *kind);

/* Completes the operation that `reply` answers. A failure ends the connection. */
int operation_accept(struct gpuoffload *gpu, const WireReply *reply, struct error *error);

/* Unlinks the oldest operation whose callback is due, passing on its reference; or NULL. */
struct gpuoffload_operation *operation_next_callback(struct gpuoffload *gpu);

/* Completes everything pending with the connection's failure. */
void operations_fail(struct gpuoffload *gpu);

void operations_free_spares(struct gpuoffload *gpu);

/* 0, or the failure that a reply or notice carries. */
int reply_status(const WireReply *reply, struct error *error);

#endif
