/* Answers requests, either at once or later through a `struct pending`. */
#ifndef DAEMON_SESSION_REPLY_H
#define DAEMON_SESSION_REPLY_H

#include <errno.h>

#include "daemon/quota/user.h"
#include "daemon/runtime/shortage.h"
#include "proto/wire.h"

struct client;

/* A request that is not yet answered. It is charged as queued operations, counts towards its
 * connection's window, and keeps its client alive. */
struct pending {
    struct client *client;
    uint64_t id;
    struct charge charge;
    struct list link; /* among its client's, oldest first */
    /* The owner may set this after pending_start(). It makes the request end sooner, but never
     * before it has returned. It may be called more than once. */
    void (*cancel)(struct pending *pending);
};

/* `reply` is NULL for a plain success. Request 0 gets no reply. */
void reply_send(struct client *client, uint64_t id, WireReply *reply);
void reply_error(struct client *client, uint64_t id, const struct error *error);
void reply_number(struct client *client, uint64_t id, uint64_t number);

/* pending_finish() may follow even if this fails. */
int pending_start(struct pending *pending, struct client *client, uint64_t id, uint64_t cost,
                  struct error *error);

/* Sends `error` if that has a code, and otherwise `reply`. */
void pending_finish(struct pending *pending, const struct error *error, WireReply *reply);

static inline void pending_cancel(struct pending *pending)
{
    if (pending->cancel)
        pending->cancel(pending);
}

#endif
