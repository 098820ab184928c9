/*
 * A stream is a queue of operations. Only the first is ever started, though it may send the jobs
 * behind it to the device early. Each operation finishes exactly once, in order: done, failed or
 * cancelled. A failure, even a refusal on arrival, takes its place in the queue and cancels what
 * follows, until the client acknowledges it. An operation that the client cancels keeps its place
 * too, and fails in its turn unless it has gone too far to stop.
 *
 * The queue knows an operation only through its `struct operation_type`. Jobs, events and plans
 * each define their own.
 */
#ifndef DAEMON_STREAM_STREAM_H
#define DAEMON_STREAM_STREAM_H

#include "base/free_list.h"
#include "daemon/run/run.h"
#include "daemon/stream/statistics.h"

struct operation;

struct stream {
    struct object object;
    uint64_t handle; /* Unlike the object's, this outlasts a release. */
    struct device *device;
    struct list queue;
    struct failure *failure; /* It cancels operations until the client acknowledges it. */
    struct run run;          /* The first operation may use this. */
};

struct operation_type {
    size_t size;              /* of the type's own struct, which starts with a struct operation */
    struct free_list *spares; /* of such structs */
    /* Checks the request when it arrives. The type's own fields are not cleared beforehand.
     * `finish` follows even if this fails. */
    int (*prepare)(struct operation *operation, const WireRequest *request);
    /* Starts the operation at the front of the queue. Returns true if it is over already, and
     * otherwise calls stream_resume() when it is. */
    bool (*start)(struct operation *operation);
    /* Replies with operation_reply(), and releases what `prepare` took. `failure` is set if the
     * operation did not happen and the client has yet to acknowledge why. */
    void (*finish)(struct operation *operation, struct failure *failure);
    /* Tells the first operation that another has joined the queue. May be NULL. */
    void (*look_ahead)(struct operation *operation);
    /* Hastens the end of a queued operation, which may be the first and so have started. It must
     * not end before this returns. May be NULL. */
    void (*cancel)(struct operation *operation, bool is_first);
};

struct operation {
    struct list link;
    const struct operation_type *type;
    struct stream *stream;
    struct pending pending;
    uint32_t flags;     /* RequestFlag */
    uint32_t statistic; /* which tally counts it; `prepare` may set this */
    uint32_t warnings;  /* Warning */
    bool is_cancelled;
    uint64_t received_ns, started_ns, device_ns;
    struct failure *cause; /* the failure on another stream that cancelled it, if any */

    /* An acknowledgement or a refusal that arrived after this operation has no place of its own in
     * the queue. It takes effect when this operation ends, in this order. */
    bool then_acknowledge;
    struct failure *then_fail;

    struct error error; /* It comes last, so that its message need not be cleared. */
};

static inline bool operation_is_timed(const struct operation *operation)
{
    return operation->flags & WIRE(REQUEST_FLAG__REQUEST_FLAG_TIMED);
}

/* Tells how an operation that is finishing has left its destinations. */
static inline enum work_end operation_work_end(const struct operation *operation, bool has_started)
{
    if (operation->error.code == 0)
        return WORK_DONE;
    if (operation->error.code != -ECANCELED || !operation->is_cancelled)
        return WORK_FAILED;
    return has_started ? WORK_CANCELLED_HALFWAY : WORK_CANCELLED_UNSTARTED;
}

/* Sends the operation's error if it has one, and otherwise `reply`, which may be NULL. */
void operation_reply(struct operation *operation, WireReply *reply);

/* Returns the next operation if only a failure of this one or an earlier one can cancel it. */
struct operation *operation_sound_successor(const struct operation *operation);

/* Reports that the first operation is over, after its `start` returned false. */
void stream_resume(struct stream *stream);

/* Queues an operation on the request's stream. With a `refusal`, the operation fails with that when
 * its turn comes, and `type` may be NULL. This fails only if there is no such stream. */
int stream_submit(struct client *client, const WireRequest *request,
                  const struct operation_type *type, const struct error *refusal, uint64_t now_ns,
                  struct error *error);

/* Cancels the stream's operations with ids from `first_id` on, leaving nothing to acknowledge. */
void stream_abandon(struct client *client, uint64_t handle, uint64_t first_id);

int stream_handle_new(struct client *client, const WireRequest *request, struct error *error);
int stream_handle_acknowledge(struct client *client, const WireRequest *request,
                              struct error *error);

#endif
