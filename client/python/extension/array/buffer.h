/* Buffer: a device's memory, pinned memory or an expression, and those who still have to read it.
 */
#ifndef CLIENT_PYTHON_EXTENSION_ARRAY_BUFFER_H
#define CLIENT_PYTHON_EXTENSION_ARRAY_BUFFER_H

#include "client/python/extension/connection/link.h"

struct buffer {
    PyObject ob_base;
    struct link *link;
    struct gpuoffload_buffer *handle;
    PyObject *readers; /* a list of weak references, or NULL */
    uint64_t readers_added;
    unsigned writers;     /* that are calling the readers */
    Py_ssize_t prune_at;  /* the length at which the dead ones are removed */
    PyObject *unfinished; /* a list that _unfinished.py keeps, or NULL until it is first read */

    /* Only an expression has these. Its handle is the stand-in that the expression's view names. */
    struct gpuoffload_expression *expression;
    PyObject *inputs; /* a list of the Views of memory that it reads */
    int device;
};

extern PyTypeObject *buffer_type;

int buffer_register(PyObject *module);

/* Makes a Buffer with no handle yet, for a call of the library to fill. */
struct buffer *buffer_new(struct link *link);

/* `device` may be GPUOFFLOAD_HOST, and only then can there be `flags`. */
struct buffer *buffer_allocate(struct link *link, int device, uint64_t size, uint32_t flags);

int buffer_device(const struct buffer *buffer);

/* Keeps a weak reference to the reader. */
int buffer_add_reader(struct buffer *buffer, PyObject *reader);

/*
 * Every write passes through here before it is submitted. Calls the live readers, as add_reader()
 * in _c.pyi describes. If one raises, the write must not be submitted.
 */
int buffer_prepare_write(struct buffer *buffer, PyObject *queue);

#endif
