/* Sends each parsed request to its stream or its handler, and answers those that have neither. */
#ifndef DAEMON_REQUEST_ROUTE_H
#define DAEMON_REQUEST_ROUTE_H

#include "daemon/session/reply.h"

/* If `error` has a code on entry, the request is refused with it. A refused request that names a
 * stream fails in its turn there, and cancels what follows it. */
void request_route(struct client *client, const WireRequest *request, uint64_t now_ns,
                   struct error *error);

#endif
