/* Queue, one of the library's streams, and the rules for what a wait on it raises and cancels. */
#ifndef CLIENT_PYTHON_EXTENSION_WORK_QUEUE_H
#define CLIENT_PYTHON_EXTENSION_WORK_QUEUE_H

#include "client/python/extension/work/plan.h"

struct queue {
    PyObject ob_base;
    struct link *link;
    struct plan *plan; /* if there is one, it owns the stream, which records instead of running */
    struct gpuoffload_stream *stream;
    int device;
    uint32_t submit_flags;
    int warnings; /* of finished operations, and not yet issued */
};

extern PyTypeObject *queue_type;

int queue_register(PyObject *module);

/* Cancels all that has been submitted. Later operations run as if nothing had happened. */
void queue_cancel(struct queue *queue);

/*
 * Follows the call_end() of a wait on the queue, and returns its status. An interruption cancels
 * the queue, and a failure that is being raised is acknowledged. It issues the warnings of `own`,
 * or with NULL all that have not been issued.
 */
int queue_settle(struct queue *queue, int status, struct gpuoffload_operation *own);

#endif
