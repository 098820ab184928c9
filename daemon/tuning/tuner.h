/*
 * Serves the request to tune a device. It searches for better values, gives its memory back, saves
 * the values, and only then puts them in force. Only one runs at a time, since two would disturb
 * each other's timings.
 */
#ifndef DAEMON_TUNING_TUNER_H
#define DAEMON_TUNING_TUNER_H

#include "daemon/session/reply.h"

int tuner_handle_tune(struct client *client, const WireRequest *request, struct error *error);
int tuner_handle_progress(struct client *client, const WireRequest *request, struct error *error);

#endif
