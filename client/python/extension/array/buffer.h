/* Buffer, a device's memory or pinned memory, and the lazy values that still have to read it. */
#ifndef CLIENT_PYTHON_EXTENSION_ARRAY_BUFFER_H
#define CLIENT_PYTHON_EXTENSION_ARRAY_BUFFER_H

#include "client/python/extension/connection/link.h"

struct buffer {
    PyObject ob_base;
    struct link *link;
    struct gpuoffload_buffer *handle;
    PyObject *readers;   /* a list of weak references, or NULL */
    Py_ssize_t prune_at; /* the length at which the dead ones are removed */
};

extern PyTypeObject *buffer_type;

int buffer_register(PyObject *module);

/* Makes a Buffer with no handle yet, for a call of the library to fill. */
struct buffer *buffer_new(struct link *link);

/* `device` may be GPUOFFLOAD_HOST, and only then can there be `flags`. */
struct buffer *buffer_allocate(struct link *link, int device, uint64_t size, uint32_t flags);

/*
 * Every write passes through here before it is submitted. Calls evaluate() on each live reader and
 * then forgets it. If one raises, it and the rest remain, and the write must not be submitted.
 */
int buffer_prepare_write(struct buffer *buffer);

#endif
