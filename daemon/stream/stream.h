/*
 * A stream is a queue of operations. Only its first is ever started, so a back end never has to
 * order anything. Each operation finishes exactly once: done, failed or cancelled. A failure,
 * even a refusal on arrival, takes its place in the queue and cancels what follows until the
 * client acknowledges it.
 */
#ifndef DAEMON_STREAM_STREAM_H
#define DAEMON_STREAM_STREAM_H

#include "daemon/run/run.h"
#include "daemon/stream/statistics.h"

struct operation;

struct stream {
    struct object object;
    struct device *device;
    struct list queue;
    struct failure *failure;
    struct run run; /* for the first operation */
};

struct operation_type {
    enum statistic statistic;
    /* On arrival. Whether or not it fails, `finish` follows. */
    int (*prepare)(struct operation *operation, const WireRequest *request);
    /* At the front of the queue. Returns true if it is over; otherwise stream_resume() follows. */
    bool (*start)(struct operation *operation);
    /* Replies with operation_reply(), and releases what `prepare` took. `failure` is set if the
     * operation did not happen and the client has yet to acknowledge why. */
    void (*finish)(struct operation *operation, struct failure *failure);
};

struct operation {
    struct list link;
    const struct operation_type *type;
    struct stream *stream;
    struct pending pending;
    uint32_t flags; /* RequestFlag */
    uint64_t received_ns, started_ns, device_ns;
    struct failure *cause; /* of its cancelling, when that is on another stream */

    /* What the client sent after it that needs no place of its own in the queue, in this order. */
    bool then_acknowledge;
    struct failure *then_fail;

    struct error error;
    union {
        struct work work;
        struct {
            struct record *record;
            struct call reached;
        };
        struct {
            struct plan *plan;
            struct lane *lanes;
            struct call retry;
        };
    };
};

static inline bool operation_is_timed(const struct operation *operation)
{
    return operation->flags & WIRE(REQUEST_FLAG__REQUEST_FLAG_TIMED);
}

/* Sends the operation's error if it has one, and otherwise `reply`, which may be NULL. */
void operation_reply(struct operation *operation, WireReply *reply);

/* The first operation, which did not end in `start`, is over. */
void stream_resume(struct stream *stream);

/* Queues an operation. With a `refusal`, it fails in its turn. */
int stream_submit(struct client *client, const WireRequest *request,
                  const struct operation_type *type, const struct error *refusal, uint64_t now_ns,
                  struct error *error);

int stream_handle_new(struct client *client, const WireRequest *request, struct error *error);
int stream_handle_acknowledge(struct client *client, const WireRequest *request,
                              struct error *error);

/* Copies, fills, reductions and histograms. */
extern const struct operation_type copy_operation, fill_operation, reduce_operation,
    histogram_operation;

/* A request of a kind that this daemon does not know. */
extern const struct operation_type unknown_operation;

#endif
