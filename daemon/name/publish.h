/* Publishing: the buffer turns read-only at once, and gets its name when its writes have ended. */
#ifndef DAEMON_NAME_PUBLISH_H
#define DAEMON_NAME_PUBLISH_H

#include "daemon/session/reply.h"

int publication_handle(struct client *client, const WireRequest *request, struct error *error);

#endif
