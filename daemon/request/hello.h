/* The requests by which a new client learns of the devices and chooses one. */
#ifndef DAEMON_REQUEST_HELLO_H
#define DAEMON_REQUEST_HELLO_H

#include "daemon/session/reply.h"

int hello_handle(struct client *client, const WireRequest *request, struct error *error);
int least_loaded_handle(struct client *client, const WireRequest *request, struct error *error);

#endif
