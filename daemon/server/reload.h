/* Reads the configuration again, on a worker. If the file is bad, the old settings stay. */
#ifndef DAEMON_SERVER_RELOAD_H
#define DAEMON_SERVER_RELOAD_H

#include "daemon/config/options.h"
#include "daemon/request/state.h"

/* `state` and `options` must stay valid until the daemon stops. */
void reload_start(struct daemon_state *state, const struct options *options);

#endif
