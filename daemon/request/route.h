/* Sends each request to its handler, and answers those that have none. */
#ifndef DAEMON_REQUEST_ROUTE_H
#define DAEMON_REQUEST_ROUTE_H

#include "daemon/session/reply.h"
#include "proto/field.h"

/*
 * Takes a packed request. Returns -EAGAIN if it has not been served, and the connection is in line
 * for its user's budget. After any other failure the conversation cannot go on.
 */
int request_serve(struct client *client, struct cursor bytes, uint64_t now_ns, struct error *error);

#endif
