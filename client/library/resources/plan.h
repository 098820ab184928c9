/*
 * A plan gathers its steps here, and goes to the daemon in one request when it is finished. Its
 * events are never sent. Recording an event notes how many steps its stream has so far, and a later
 * wait for that event becomes a step that waits for those steps.
 */
#ifndef CLIENT_LIBRARY_RESOURCES_PLAN_H
#define CLIENT_LIBRARY_RESOURCES_PLAN_H

#include "client/library/resources/view.h"

/* Adds a request to the plan that owns `stream`. `views` are those that the request names. After a
 * failure the plan is unchanged. */
int plan_record(struct gpuoffload_stream *stream, const WireRequest *request,
                const struct view_message *views, size_t view_count);

#endif
