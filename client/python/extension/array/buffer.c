#include "client/python/extension/array/buffer.h"

#include "client/python/extension/connection/call.h"
#include "client/python/extension/support/error.h"

#define LEAST_PRUNED 16

PyTypeObject *buffer_type;

struct buffer *buffer_new(struct link *link)
{
    struct buffer *buffer = (struct buffer *)PyType_GenericAlloc(buffer_type, 0);
    if (buffer)
        buffer->link = reference_new(link);
    return buffer;
}

struct buffer *buffer_allocate(struct link *link, int device, uint64_t size, uint32_t flags)
{
    OWNED *made = (PyObject *)buffer_new(link);
    struct call call;
    if (!made || call_begin(&call, link) < 0)
        return NULL;
    struct gpuoffload_buffer **handle = &((struct buffer *)made)->handle;
    int status = device == GPUOFFLOAD_HOST
                     ? gpuoffload_host_buffer_new(link->gpu, size, flags, handle)
                     : gpuoffload_device_buffer_new(link->gpu, device, size, handle);
    return call_end(&call, status) < 0 ? NULL : reference_new(made);
}

static PyObject *buffer_construct(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                                  PyObject *Py_UNUSED(keywords))
{
    struct link *link;
    int device;
    long long size;
    uint32_t flags = 0;
    if (!PyArg_ParseTuple(arguments, "O!iL|I", link_type, &link, &device, &size, &flags))
        return NULL;
    return (PyObject *)buffer_allocate(link, device, (uint64_t)size, flags);
}

static void buffer_free(struct buffer *buffer)
{
    if (buffer->inputs)
        gpuoffload_expression_free(buffer->expression);
    else
        gpuoffload_buffer_free(buffer->handle);
    Py_XDECREF(buffer->inputs);
    Py_XDECREF(buffer->readers);
    Py_XDECREF(buffer->unfinished);
    Py_DECREF(buffer->link);
    instance_free(buffer);
}

/*
 * The references have no callbacks, because Python discards a KeyboardInterrupt that strikes in
 * one. Instead the dead ones are removed whenever the list has doubled.
 */
static int readers_prune(struct buffer *buffer)
{
    Py_ssize_t kept = 0, count = PyList_Size(buffer->readers);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *reference = PyList_GetItem(buffer->readers, i);
        OWNED *reader = PyObject_CallObject(reference, NULL);
        if (reader != Py_None)
            PyList_SetItem(buffer->readers, kept++, reference_new(reference));
    }
    buffer->prune_at = 2 * kept + LEAST_PRUNED;
    return PyList_SetSlice(buffer->readers, kept, count, NULL);
}

int buffer_add_reader(struct buffer *buffer, PyObject *reader)
{
    OWNED *reference = PyWeakref_NewRef(reader, NULL);
    OWNED *first = reference && !buffer->readers ? PyList_New(0) : NULL;
    if (first && !buffer->readers)
        buffer->readers = reference_new(first);
    if (!reference || !buffer->readers || PyList_Append(buffer->readers, reference) < 0)
        return -1;
    buffer->readers_added++;
    return PyList_Size(buffer->readers) >= buffer->prune_at ? readers_prune(buffer) : 0;
}

/* Another thread may have moved or removed it. */
static int readers_remove(PyObject *readers, PyObject *reference)
{
    for (Py_ssize_t i = PyList_Size(readers) - 1; i >= 0; i--)
        if (PyList_GetItem(readers, i) == reference)
            return PyList_SetSlice(readers, i, i + 1, NULL);
    return 0;
}

/* A reader stays listed while it is called, so that another thread's write waits for it too. */
static int readers_call(PyObject *readers, PyObject *queue)
{
    OWNED *listed = PyList_AsTuple(readers);
    PyObject *last = NULL;
    Py_ssize_t last_token = 0;
    for (Py_ssize_t i = listed ? PyTuple_Size(listed) : 0; i-- > 0;) {
        PyObject *reference = PyTuple_GetItem(listed, i);
        OWNED *reader = PyObject_CallObject(reference, NULL);
        OWNED *answer = reader && reader != Py_None
                            ? PyObject_CallMethod(reader, "before_write", "O", queue)
                            : PyLong_FromLong(0);
        Py_ssize_t token = reader && answer ? PyLong_AsSsize_t(answer) : -1;
        PyObject *spent = token < 0 ? NULL : token > last_token ? last : reference;
        if (token > last_token) {
            last = reference;
            last_token = token;
        }
        if (PyErr_Occurred() || (spent && readers_remove(readers, spent) < 0))
            return -1;
    }
    return listed ? 0 : -1;
}

/* Until the first round has stored an expression, other threads can still begin to read it. */
int buffer_prepare_write(struct buffer *buffer, PyObject *queue)
{
    if (!buffer->readers || PyList_Size(buffer->readers) == 0)
        return 0;
    uint64_t added = buffer->readers_added;
    buffer->writers++;
    int status = readers_call(buffer->readers, queue);
    if (status == 0 && added != buffer->readers_added)
        status = readers_call(buffer->readers, queue);
    buffer->writers--;
    return status;
}

static PyObject *buffer_mark_unwritten(struct buffer *buffer, PyObject *arguments)
{
    unsigned long long offset, size;
    if (!PyArg_ParseTuple(arguments, "KK", &offset, &size) || link_check(buffer->link) < 0)
        return NULL;
    return none_unless_failed(
        error_check(gpuoffload_buffer_mark_unwritten(buffer->handle, offset, size)));
}

static PyObject *buffer_release_readers(struct buffer *buffer, PyObject *queue)
{
    return none_unless_failed(buffer_prepare_write(buffer, queue));
}

int buffer_device(const struct buffer *buffer)
{
    return buffer->inputs ? buffer->device : gpuoffload_buffer_device(buffer->handle);
}

static PyObject *buffer_get_device(struct buffer *buffer, void *Py_UNUSED(unused))
{
    return PyLong_FromLong(buffer_device(buffer));
}

static PyObject *buffer_size(struct buffer *buffer, void *Py_UNUSED(unused))
{
    return PyLong_FromUnsignedLongLong(gpuoffload_buffer_size(buffer->handle));
}

static PyObject *buffer_address(struct buffer *buffer, void *Py_UNUSED(unused))
{
    return PyLong_FromVoidPtr(gpuoffload_buffer_data(buffer->handle));
}

static PyObject *buffer_unfinished(struct buffer *buffer, void *Py_UNUSED(unused))
{
    OWNED *first = buffer->unfinished ? NULL : PyList_New(0);
    if (first && !buffer->unfinished)
        buffer->unfinished = reference_new(first);
    return buffer->unfinished ? reference_new(buffer->unfinished) : NULL;
}

static PyMethodDef buffer_methods[] = {
    {"prepare_write", (PyCFunction)buffer_release_readers, METH_O},
    {"mark_unwritten", (PyCFunction)buffer_mark_unwritten, METH_VARARGS},
    {"__reduce__", instance_refuse_pickling, METH_NOARGS},
    {NULL},
};

static PyMemberDef buffer_members[] = {
    {"link", T_OBJECT, offsetof(struct buffer, link), READONLY},
    {"inputs", T_OBJECT, offsetof(struct buffer, inputs), READONLY},
    {NULL},
};

static PyGetSetDef buffer_properties[] = {
    {"device", (getter)buffer_get_device},
    {"size", (getter)buffer_size},
    {"address", (getter)buffer_address},
    {"unfinished", (getter)buffer_unfinished},
    {NULL},
};

int buffer_register(PyObject *module)
{
    PyType_Slot slots[] = {
        {Py_tp_new, buffer_construct},     {Py_tp_dealloc, buffer_free},
        {Py_tp_methods, buffer_methods},   {Py_tp_members, buffer_members},
        {Py_tp_getset, buffer_properties}, {0},
    };
    PyType_Spec spec = {"gpuoffload._c.Buffer", sizeof(struct buffer), 0, 0, slots};
    return type_add(module, &spec, &buffer_type);
}
