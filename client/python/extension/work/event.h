/* Event, the library's event. */
#ifndef CLIENT_PYTHON_EXTENSION_WORK_EVENT_H
#define CLIENT_PYTHON_EXTENSION_WORK_EVENT_H

#include "client/python/extension/work/queue.h"

struct event {
    PyObject ob_base;
    struct link *link;
    struct gpuoffload_event *handle;
    struct queue *recorder; /* of the latest record, which Ctrl-C in a wait for it cancels */
};

extern PyTypeObject *event_type;

int event_register(PyObject *module);

void event_set_recorder(struct event *event, struct queue *queue);

#endif
