/* Opens names, and waits for those that are not there yet. */
#ifndef DAEMON_NAME_OPEN_H
#define DAEMON_NAME_OPEN_H

#include "daemon/name/name.h"

int name_handle_open(struct names *names, struct client *client, const WireRequest *request,
                     struct error *error);
int name_handle_is_current(struct client *client, const WireRequest *request, struct error *error);

/* Answers those who wait for this name. */
void name_waiters_wake(struct names *names, const struct name *name);

/* Fails every open that waits, because the daemon is stopping. */
void name_waiters_cancel(struct names *names);

#endif
