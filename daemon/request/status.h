/*
 * Serves the daemon's state as JSON. Ordinary users get the totals, their own clients and quotas,
 * and the names that they may open. docs/monitoring.md lists the fields.
 */
#ifndef DAEMON_REQUEST_STATUS_H
#define DAEMON_REQUEST_STATUS_H

#include "daemon/session/reply.h"

int status_handle(struct client *client, const WireRequest *request, struct error *error);

#endif
