/*
 * Events. Each record is an object of its own, and a wait binds to the latest one that has
 * arrived on its connection. A wait thus only ever points back in time, so no cycle can form.
 */
#ifndef DAEMON_STREAM_EVENT_H
#define DAEMON_STREAM_EVENT_H

#include "daemon/stream/stream.h"

extern const struct operation_type record_operation_type, await_operation_type;

int event_handle_new(struct client *client, const WireRequest *request, struct error *error);

#endif
