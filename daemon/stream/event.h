/*
 * Events let one stream wait for another. Each recording of an event is a record of its own, and a
 * wait binds to the latest record that has arrived on its connection. A wait therefore only points
 * back in time, and no cycle can form.
 */
#ifndef DAEMON_STREAM_EVENT_H
#define DAEMON_STREAM_EVENT_H

#include "daemon/stream/stream.h"

extern const struct operation_type record_operation_type, await_operation_type;

int event_handle_new(struct client *client, const WireRequest *request, struct error *error);

#endif
