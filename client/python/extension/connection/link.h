/* Link, the library's connection. Everything that is made from one holds a reference to it. */
#ifndef CLIENT_PYTHON_EXTENSION_CONNECTION_LINK_H
#define CLIENT_PYTHON_EXTENSION_CONNECTION_LINK_H

#include <stdatomic.h>

#include "client/python/extension/support/cpython.h"

struct link {
    PyObject ob_base;
    struct gpuoffload *gpu; /* NULL once it is closed and `calls` has fallen to 0 */
    atomic_bool is_closed;
    size_t calls; /* in progress without the GIL */
    int device_count, default_device;
};

extern PyTypeObject *link_type;

int link_register(PyObject *module);

/* Raises if the link is closed. */
int link_check(const struct link *link);

void link_disconnect_if_due(struct link *link);

/* The library's callback for an operation that can be awaited. Link.dispatch() lists `token`. */
void link_note_completion(struct gpuoffload_operation *operation, void *token);

#endif
