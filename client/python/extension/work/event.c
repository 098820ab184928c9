#include "client/python/extension/work/event.h"

#include "client/python/extension/connection/call.h"

PyTypeObject *event_type;

static PyObject *event_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct link *link;
    if (!PyArg_ParseTuple(arguments, "O!", link_type, &link))
        return NULL;
    OWNED *made = PyType_GenericAlloc(type, 0);
    if (!made)
        return NULL;
    struct event *event = (struct event *)made;
    event->link = reference_new(link);
    struct call call;
    if (call_begin(&call, link) < 0 ||
        call_end(&call, gpuoffload_event_new(link->gpu, &event->handle)) < 0)
        return NULL;
    return reference_new(made);
}

static void event_free(struct event *event)
{
    gpuoffload_event_free(event->handle);
    Py_XDECREF((PyObject *)event->recorder);
    Py_DECREF(event->link);
    instance_free(event);
}

void event_set_recorder(struct event *event, struct queue *queue)
{
    struct queue *earlier = event->recorder;
    event->recorder = reference_new(queue);
    Py_XDECREF((PyObject *)earlier);
}

static PyObject *event_seconds_since(struct event *end, PyObject *arguments)
{
    struct event *start;
    int milliseconds;
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O!O&", event_type, &start, timeout_convert, &milliseconds))
        return NULL;
    call_begin_wait(&call, end->link);
    int64_t elapsed_ns;
    int status = call_end(
        &call, gpuoffload_event_elapsed(start->handle, end->handle, milliseconds, &elapsed_ns));
    if (status == -EINTR && start->recorder)
        queue_cancel(start->recorder);
    if (status == -EINTR && end->recorder)
        queue_cancel(end->recorder);
    return status < 0 ? NULL : PyFloat_FromDouble((double)elapsed_ns / 1e9);
}

static PyMethodDef event_methods[] = {
    {"seconds_since", (PyCFunction)event_seconds_since, METH_VARARGS},
    {NULL},
};

int event_register(PyObject *module)
{
    PyType_Slot slots[] = {
        {Py_tp_new, event_new}, {Py_tp_dealloc, event_free}, {Py_tp_methods, event_methods}, {0}};
    PyType_Spec spec = {"gpuoffload._c.Event", sizeof(struct event), 0, 0, slots};
    return type_add(module, &spec, &event_type);
}
