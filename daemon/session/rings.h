/*
 * Sets up a client's pair of rings (proto/ring.h), and polls the ring of requests for the loop. The
 * rings' memory is made and checked like an arena's, but is not pinned. It is part of what a
 * connection costs, so it has no charge of its own.
 */
#ifndef DAEMON_SESSION_RINGS_H
#define DAEMON_SESSION_RINGS_H

#include "base/error.h"
#include "proto/wire.h"

struct client;

/* These three do nothing for a client without rings. Watching opens the ring of requests, until the
 * loop sleeps or the client falls silent. */
void rings_watch(struct client *client);
void rings_unwatch(struct client *client);
void rings_release(struct client *client);

int rings_handle_new(struct client *client, const WireRequest *request, struct error *error);
int rings_handle_start(struct client *client, const WireRequest *request, struct error *error);

#endif
