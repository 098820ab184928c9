/* Serves the request for a new buffer. Device memory is cleared before its client can use it. */
#ifndef DAEMON_REQUEST_ALLOCATE_H
#define DAEMON_REQUEST_ALLOCATE_H

#include "daemon/session/reply.h"

int allocation_handle(struct client *client, const WireRequest *request, struct error *error);

#endif
