#include "client/python/extension/work/queue.h"

#include "client/python/extension/connection/call.h"
#include "client/python/extension/support/error.h"

PyTypeObject *queue_type;

static int queue_open(struct queue *queue)
{
    if (queue->plan)
        return error_check(
            gpuoffload_plan_stream(queue->plan->handle, queue->device, &queue->stream));
    struct call call;
    int status = call_begin(&call, queue->link);
    if (status < 0)
        return status;
    return call_end(&call, gpuoffload_stream_new(queue->link->gpu, queue->device, &queue->stream));
}

static PyObject *queue_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct link *link;
    struct plan *plan = NULL;
    int device, is_timed;
    if (!PyArg_ParseTuple(arguments, "O!ip|O!", link_type, &link, &device, &is_timed, plan_type,
                          &plan))
        return NULL;
    OWNED *made = PyType_GenericAlloc(type, 0);
    if (!made)
        return NULL;
    struct queue *queue = (struct queue *)made;
    queue->link = reference_new(link);
    queue->plan = plan ? reference_new(plan) : NULL;
    queue->device = device;
    queue->submit_flags = is_timed ? GPUOFFLOAD_TIMED : 0;
    return queue_open(queue) < 0 ? NULL : reference_new(made);
}

static void queue_free(struct queue *queue)
{
    gpuoffload_stream_free(queue->stream);
    Py_XDECREF((PyObject *)queue->plan);
    Py_DECREF(queue->link);
    instance_free(queue);
}

void queue_cancel(struct queue *queue)
{
    gpuoffload_stream_cancel(queue->stream);
}

static void failure_acknowledge(struct link *link, int status)
{
    if (status < 0 && status != -ETIMEDOUT && link->gpu)
        gpuoffload_acknowledge(link->gpu);
}

int queue_settle(struct queue *queue, int status, struct gpuoffload_operation *own)
{
    if (status == -EINTR)
        queue_cancel(queue);
    failure_acknowledge(queue->link, status);
    if (status < 0)
        return status;
    int taken = gpuoffload_stream_take_warnings(queue->stream);
    queue->warnings |= Py_MAX(taken, 0);
    int due = own ? gpuoffload_operation_warnings(own) : queue->warnings;
    if (due <= 0)
        return status;
    queue->warnings &= ~due;
    return warnings_issue(due);
}

static PyObject *queue_synchronize(struct queue *queue, PyObject *timeout)
{
    int milliseconds;
    struct call call;
    if (!timeout_convert(timeout, &milliseconds) || call_begin(&call, queue->link) < 0)
        return NULL;
    int status = call_end(&call, gpuoffload_stream_wait(queue->stream, milliseconds));
    return none_unless_failed(queue_settle(queue, status, NULL));
}

static PyObject *queues_synchronize(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct link *link;
    int milliseconds;
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O!O&", link_type, &link, timeout_convert, &milliseconds) ||
        call_begin(&call, link) < 0)
        return NULL;
    int status = call_end(&call, gpuoffload_wait(link->gpu, milliseconds));
    if (status == -EINTR && link->gpu)
        gpuoffload_cancel(link->gpu);
    failure_acknowledge(link, status);
    return none_unless_failed(status);
}

static PyMethodDef queue_methods[] = {
    {"synchronize", (PyCFunction)queue_synchronize, METH_O},
    {NULL},
};

static PyMemberDef queue_members[] = {
    {"link", T_OBJECT, offsetof(struct queue, link), READONLY},
    {"plan", T_OBJECT, offsetof(struct queue, plan), READONLY},
    {"device", T_INT, offsetof(struct queue, device), READONLY},
    {NULL},
};

static PyMethodDef functions[] = {{"synchronize", queues_synchronize, METH_VARARGS}, {NULL}};

int queue_register(PyObject *module)
{
    PyType_Slot slots[] = {
        {Py_tp_new, queue_new},
        {Py_tp_dealloc, queue_free},
        {Py_tp_methods, queue_methods},
        {Py_tp_members, queue_members},
        {0},
    };
    PyType_Spec spec = {"gpuoffload._c.Queue", sizeof(struct queue), 0, 0, slots};
    return type_add(module, &spec, &queue_type) ?: PyModule_AddFunctions(module, functions);
}
