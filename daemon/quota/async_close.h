/* Closes descriptors that came from clients. The last close of a large memfd takes long, and that
 * of a lingering socket can take for ever, so it happens off the loop. */
#ifndef DAEMON_QUOTA_ASYNC_CLOSE_H
#define DAEMON_QUOTA_ASYNC_CLOSE_H

#include "daemon/quota/user.h"

/* Until it is closed, each is charged as a connection to `user`, if there is one. */
void async_close(const int *fds, size_t count, struct user *user);

bool socket_has_input(int fd);

/* Closes a client's socket: at once, unless it has unread input, which may hold descriptors. */
void socket_discard(int fd, struct user *user);

#endif
