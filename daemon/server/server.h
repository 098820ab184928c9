/* The daemon's life: opening the devices, serving, draining, and stopping or failing. */
#ifndef DAEMON_SERVER_SERVER_H
#define DAEMON_SERVER_SERVER_H

#include "daemon/config/options.h"

/* Runs with the loaded settings. Returns the exit status or, after a fatal error, exits. */
int server_run(const struct options *options);

#endif
