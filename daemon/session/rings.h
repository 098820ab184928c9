/*
 * A client's pair of rings (proto/ring.h): setting it up, and watching it for the loop. Its memory
 * has the life of an arena's, except that it is not pinned. It is part of what a connection costs.
 */
#ifndef DAEMON_SESSION_RINGS_H
#define DAEMON_SESSION_RINGS_H

#include "base/error.h"
#include "proto/wire.h"

struct client;

/* These three do nothing for a client without rings. The first opens its ring of requests, until
 * the loop sleeps or the client falls silent. */
void rings_watch(struct client *client);
void rings_unwatch(struct client *client);
void rings_release(struct client *client);

int rings_handle_new(struct client *client, const WireRequest *request, struct error *error);
int rings_handle_start(struct client *client, const WireRequest *request, struct error *error);

#endif
