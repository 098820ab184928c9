/* Accepts connections on the daemon's socket, which is either passed by systemd or made here. */
#ifndef DAEMON_SERVER_LISTENER_H
#define DAEMON_SERVER_LISTENER_H

#include "daemon/request/state.h"

/*
 * Starts listening, so that clients can connect and wait. A private socket, unless the settings
 * give its path, is in a new directory that only this user can enter. A stale socket is replaced,
 * and a live one never.
 */
int listener_open(const struct startup_config *config, bool is_private, struct error *error);

const char *listener_path(void);

/* Starts accepting. */
int listener_start(struct daemon_state *state, struct error *error);

/* For a daemon that cannot start: tells the clients that wait on systemd's socket why. Otherwise
 * systemd would start the daemon for them again and again. */
void listener_refuse_waiting(const struct error *reason);

/* Stops listening, and removes what listener_open() made. systemd's socket stays, and queues
 * clients for the next daemon. This does nothing if the listener is not open. */
void listener_close(void);

#endif
