#include "client/python/extension/connection/link.h"

#include "client/python/extension/connection/call.h"
#include "client/python/extension/support/error.h"

PyTypeObject *link_type;

/* The tokens of the dispatch in progress. There is only one, because it keeps the GIL. */
static PyObject *completed;

int link_check(const struct link *link)
{
    return link->is_closed ? error_raise(-ENOTCONN, "the connection is closed") : 0;
}

void link_disconnect_if_due(struct link *link)
{
    if (link->is_closed && link->calls == 0) {
        gpuoffload_disconnect(link->gpu);
        link->gpu = NULL;
    }
}

static PyObject *link_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct gpuoffload_connect_options options = {.size = sizeof options,
                                                 .is_interrupted = call_is_interrupted};
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "z#z#O&I", &options.socket, &length, &options.command, &length,
                          timeout_convert, &options.timeout_ms, &options.flags))
        return NULL;
    /* To the library, 0 means the default. */
    options.timeout_ms = options.timeout_ms ?: 1;
    OWNED *made = PyType_GenericAlloc(type, 0);
    if (!made)
        return NULL;
    struct link *link = (struct link *)made;
    struct call call;
    call_begin_wait(&call, link);
    if (call_end(&call, gpuoffload_connect(&options, &link->gpu)) < 0)
        return NULL;
    link->device_count = gpuoffload_device_count(link->gpu);
    link->default_device = gpuoffload_device_default(link->gpu);
    return reference_new(made);
}

static void link_free(struct link *link)
{
    gpuoffload_disconnect(link->gpu);
    instance_free(link);
}

static PyObject *link_close(struct link *link, PyObject *Py_UNUSED(unused))
{
    link->is_closed = true;
    link_disconnect_if_due(link);
    return reference_new(Py_None);
}

static PyObject *link_is_closed(struct link *link, void *Py_UNUSED(unused))
{
    return PyBool_FromLong(link->is_closed);
}

static PyObject *link_describe_device(struct link *link, PyObject *arguments)
{
    int index;
    if (!PyArg_ParseTuple(arguments, "i", &index) || link_check(link) < 0)
        return NULL;
    const struct gpuoffload_device *device = gpuoffload_device_get(link->gpu, index);
    if (!device)
        return none_unless_failed(error_raise(-ENODEV, "there is no device %d", index));
    return Py_BuildValue("yyyyK", device->backend, device->name, device->uuid,
                         device->problem ?: "", (unsigned long long)device->memory_bytes);
}

static PyObject *link_least_loaded_device(struct link *link, PyObject *Py_UNUSED(unused))
{
    struct call call;
    if (call_begin(&call, link) < 0)
        return NULL;
    int device = call_end(&call, gpuoffload_device_least_loaded(link->gpu));
    return device < 0 ? NULL : PyLong_FromLong(device);
}

static PyObject *link_descriptor(struct link *link, PyObject *Py_UNUSED(unused))
{
    int descriptor = link_check(link) ?: error_check(gpuoffload_fd(link->gpu));
    return descriptor < 0 ? NULL : PyLong_FromLong(descriptor);
}

void link_note_completion(struct gpuoffload_operation *Py_UNUSED(operation), void *token)
{
    OWNED *number = PyLong_FromVoidPtr(token);
    if (number)
        PyList_Append(completed, number);
}

/* A lost connection is not raised here, since each pending operation reports it. */
static PyObject *link_dispatch(struct link *link, PyObject *Py_UNUSED(unused))
{
    OWNED *tokens = PyList_New(0);
    if (tokens && !link->is_closed) {
        completed = tokens;
        gpuoffload_dispatch(link->gpu);
        completed = NULL;
    }
    return !tokens || PyErr_Occurred() ? NULL : reference_new(tokens);
}

static PyMethodDef link_methods[] = {
    {"close", (PyCFunction)link_close, METH_NOARGS},
    {"describe_device", (PyCFunction)link_describe_device, METH_VARARGS},
    {"least_loaded_device", (PyCFunction)link_least_loaded_device, METH_NOARGS},
    {"descriptor", (PyCFunction)link_descriptor, METH_NOARGS},
    {"dispatch", (PyCFunction)link_dispatch, METH_NOARGS},
    {"__reduce__", instance_refuse_pickling, METH_NOARGS},
    {NULL},
};

static PyMemberDef link_members[] = {
    {"device_count", T_INT, offsetof(struct link, device_count), READONLY},
    {"default_device", T_INT, offsetof(struct link, default_device), READONLY},
    {NULL},
};

static PyGetSetDef link_properties[] = {{"is_closed", (getter)link_is_closed}, {NULL}};

int link_register(PyObject *module)
{
    PyType_Slot slots[] = {
        {Py_tp_new, link_new},           {Py_tp_dealloc, link_free},
        {Py_tp_methods, link_methods},   {Py_tp_members, link_members},
        {Py_tp_getset, link_properties}, {0},
    };
    PyType_Spec spec = {"gpuoffload._c.Link", sizeof(struct link), 0, 0, slots};
    return type_add(module, &spec, &link_type);
}
