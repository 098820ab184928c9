/*
 * Accepts clients and closes them. Both steps reach into every layer that holds something for a
 * client, so they live above those layers.
 */
#ifndef DAEMON_SERVER_CLIENT_LIFECYCLE_H
#define DAEMON_SERVER_CLIENT_LIFECYCLE_H

#include "daemon/request/state.h"

/* Takes over a socket from accept(). A client that is refused is told why. */
void client_accept(struct daemon_state *state, int fd);

/* Releases the client's handles and cancels its work. `reason` is NULL if the client hung up. While
 * one of its requests is being served, use connection_drop() instead. */
void client_close(struct client *client, const struct error *reason);

#endif
