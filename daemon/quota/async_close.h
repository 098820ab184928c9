/*
 * Closes descriptors that came from clients, on a worker. The last close of a large memfd takes
 * long, and that of a lingering socket can take for ever.
 */
#ifndef DAEMON_QUOTA_ASYNC_CLOSE_H
#define DAEMON_QUOTA_ASYNC_CLOSE_H

#include "daemon/quota/user.h"

/* Takes over the descriptors. Until it is closed, each is charged as a connection to `user`, unless
 * that is NULL. */
void async_close(const int *fds, size_t count, struct user *user);

bool socket_has_input(int fd);

/* Closes a client's socket. It goes to the worker if its unread input may hold descriptors. */
void socket_discard(int fd, struct user *user);

#endif
