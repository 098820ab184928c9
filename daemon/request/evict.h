/* An administrator's request to disconnect another client. */
#ifndef DAEMON_REQUEST_EVICT_H
#define DAEMON_REQUEST_EVICT_H

#include "daemon/session/reply.h"

int evict_handle(struct client *client, const WireRequest *request, struct error *error);

#endif
