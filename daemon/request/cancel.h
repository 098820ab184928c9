/* Handles the requests with which a client gives up work that it asked for earlier. */
#ifndef DAEMON_REQUEST_CANCEL_H
#define DAEMON_REQUEST_CANCEL_H

#include "daemon/session/reply.h"

int cancel_handle(struct client *client, const WireRequest *request, struct error *error);
int unwritten_handle(struct client *client, const WireRequest *request, struct error *error);

#endif
