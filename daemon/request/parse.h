/*
 * Unpacks each request from its bytes, and hands it to route.c. A request that can take longer than
 * a turn of the loop first waits for its user's share of the loop's time, and passes precheck.c.
 */
#ifndef DAEMON_REQUEST_PARSE_H
#define DAEMON_REQUEST_PARSE_H

#include "daemon/session/reply.h"
#include "proto/field.h"

/* This is the `serve` of struct connection_handlers. */
int request_serve(struct client *client, struct cursor bytes, uint64_t now_ns, struct error *error);

#endif
