/* Work, the operations that one Python call submits to a queue: waiting for them, and cancelling.
 */
#ifndef CLIENT_PYTHON_EXTENSION_WORK_WORK_H
#define CLIENT_PYTHON_EXTENSION_WORK_WORK_H

#include "client/python/extension/work/queue.h"

struct work {
    PyObject ob_base;
    struct queue *queue;
    struct gpuoffload_operation **operations;
    Py_ssize_t submitted, capacity;
    Py_ssize_t succeeded; /* how many at the front are known to have */
    Py_ssize_t token;     /* by which Link.dispatch() reports the last one's end */
    PyObject *written;    /* a set of the id() of each Buffer that it writes, or NULL */
    bool is_awaitable;
    bool has_left; /* its `with` statement, so that it gets no more operations */
};

int work_register(PyObject *module);

#endif
