/* Reads the configuration again, off the loop. If it is bad, the old settings stay. */
#ifndef DAEMON_SERVER_RELOAD_H
#define DAEMON_SERVER_RELOAD_H

#include "daemon/config/options.h"

/* `options` stay valid. */
void reload_start(const struct options *options);

#endif
