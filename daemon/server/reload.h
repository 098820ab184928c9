/* Reads the configuration again, off the loop. If it is bad, the old settings stay. */
#ifndef DAEMON_SERVER_RELOAD_H
#define DAEMON_SERVER_RELOAD_H

#include "daemon/config/options.h"
#include "daemon/request/state.h"

/* `options` stay valid. */
void reload_start(struct daemon_state *state, const struct options *options);

#endif
