/*
 * Publishes a buffer under a name. The buffer turns read-only at once, and gets its name when its
 * pending writes have ended.
 */
#ifndef DAEMON_NAME_PUBLISH_H
#define DAEMON_NAME_PUBLISH_H

#include "daemon/name/name.h"

int name_handle_publish(struct names *names, struct client *client, const WireRequest *request,
                        struct error *error);

#endif
