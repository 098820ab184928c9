#include "client/python/extension/work/work.h"

#include "base/clock.h"
#include "client/python/extension/connection/call.h"
#include "client/python/extension/support/error.h"
#include "client/python/extension/work/result.h"
#include "client/python/extension/work/submit.h"

static PyTypeObject *work_type;

static PyObject *work_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct queue *queue;
    int is_awaitable = false;
    if (!PyArg_ParseTuple(arguments, "O!|p", queue_type, &queue, &is_awaitable))
        return NULL;
    struct work *work = (struct work *)PyType_GenericAlloc(type, 0);
    if (!work)
        return NULL;
    work->queue = reference_new(queue);
    work->is_awaitable = is_awaitable;
    return (PyObject *)work;
}

static void work_free(struct work *work)
{
    for (Py_ssize_t i = 0; i < work->submitted; i++)
        gpuoffload_operation_free(work->operations[i]);
    PyMem_Free(work->operations);
    Py_XDECREF(work->written);
    Py_DECREF(work->queue);
    instance_free(work);
}

static int milliseconds_until(uint64_t deadline)
{
    uint64_t now = clock_now_ns();
    return deadline > now ? (int)((deadline - now + NS_PER_MS - 1) / NS_PER_MS) : 0;
}

/* Waits in order, so that a failure is raised rather than the cancellations that follow it. */
static int work_wait_for_first(struct work *work, Py_ssize_t count, int milliseconds)
{
    uint64_t deadline = milliseconds > 0 ? clock_now_ns() + (uint64_t)milliseconds * NS_PER_MS : 0;
    for (Py_ssize_t next; (next = work->succeeded) < count;) {
        struct gpuoffload_operation *operation = work->operations[next];
        struct call call;
        call_begin_wait(&call, work->queue->link);
        int status = gpuoffload_operation_wait(operation, deadline ? milliseconds_until(deadline)
                                                                   : milliseconds);
        status = call_end(&call, status);
        if (queue_settle(work->queue, status, work->is_awaitable ? operation : NULL) < 0)
            return -1;
        work->succeeded = Py_MAX(work->succeeded, next + 1);
    }
    return 0;
}

static PyObject *work_wait(struct work *work, PyObject *arguments)
{
    int milliseconds = GPUOFFLOAD_FOREVER;
    if (!PyArg_ParseTuple(arguments, "|O&", timeout_convert, &milliseconds))
        return NULL;
    return none_unless_failed(work_wait_for_first(work, work->submitted, milliseconds));
}

static PyObject *work_wait_for(struct work *work, PyObject *arguments)
{
    Py_ssize_t count;
    if (!PyArg_ParseTuple(arguments, "n", &count))
        return NULL;
    count = Py_MIN(count, work->submitted);
    return none_unless_failed(work_wait_for_first(work, count, GPUOFFLOAD_FOREVER));
}

static PyObject *work_finish(struct work *work, PyObject *read)
{
    if (work_wait_for_first(work, work->submitted, GPUOFFLOAD_FOREVER) < 0)
        return NULL;
    return PyObject_CallObject(read, NULL);
}

static struct gpuoffload_operation *work_last(const struct work *work)
{
    return work->submitted > 0 ? work->operations[work->submitted - 1] : NULL;
}

static bool operation_is_pending(struct gpuoffload_operation *operation)
{
    return operation && !gpuoffload_operation_is_done(operation);
}

static PyObject *work_is_done(struct work *work, PyObject *Py_UNUSED(unused))
{
    return PyBool_FromLong(!operation_is_pending(work_last(work)));
}

static PyObject *work_cancel(struct work *work, PyObject *Py_UNUSED(unused))
{
    for (Py_ssize_t i = work->succeeded; i < work->submitted; i++) {
        if (operation_is_pending(work->operations[i])) {
            gpuoffload_operation_abandon(work->operations[i]);
            break;
        }
    }
    return reference_new(Py_None);
}

static PyObject *work_enter(struct work *work, PyObject *Py_UNUSED(unused))
{
    return reference_new(work);
}

/* Ctrl-C can also strike between the calls of the library, and must cancel just the same. */
static PyObject *work_exit(struct work *work, PyObject *arguments)
{
    PyObject *kind, *value, *traceback;
    if (!PyArg_ParseTuple(arguments, "OOO", &kind, &value, &traceback))
        return NULL;
    work->has_left = true;
    if (kind != Py_None && !PyErr_GivenExceptionMatches(kind, PyExc_Exception) &&
        !work->queue->plan)
        queue_cancel(work->queue);
    return reference_new(Py_None);
}

static PyObject *work_staging(struct work *work, PyObject *arguments)
{
    PyObject *dtype, *shape;
    if (!PyArg_ParseTuple(arguments, "OO", &dtype, &shape))
        return NULL;
    if (work->queue->plan)
        return none_unless_failed(
            error_raise(-EINVAL, "a plan's steps read and write only device arrays and pinned "
                                 "arrays, and its reductions and histograms need out="));
    return PyObject_CallMethod((PyObject *)view_type, "allocate", "OiOO", work->queue->link,
                               GPUOFFLOAD_HOST, dtype, shape);
}

static PyObject *work_timing(struct work *work, PyObject *Py_UNUSED(unused))
{
    uint64_t queued_ns = 0, total_ns = 0;
    for (Py_ssize_t i = 0; i < work->submitted; i++) {
        uint64_t device_ns, *first = i == 0 ? &queued_ns : NULL;
        if (error_check(gpuoffload_operation_timing(work->operations[i], first, &device_ns)) < 0)
            return NULL;
        total_ns += device_ns;
    }
    return Py_BuildValue("dd", (double)queued_ns / 1e9, (double)total_ns / 1e9);
}

static PyObject *work_results(struct work *work, PyObject *Py_UNUSED(unused))
{
    struct gpuoffload_result result = {.size = sizeof result};
    if (work_wait_for_first(work, work->submitted, GPUOFFLOAD_FOREVER) < 0 ||
        error_check(gpuoffload_operation_result(work_last(work), &result)) < 0)
        return NULL;
    return result_convert(&result);
}

static PyObject *work_partial(struct work *work, PyObject *Py_UNUSED(unused))
{
    struct gpuoffload_partial partial;
    if (work_wait_for_first(work, work->submitted, GPUOFFLOAD_FOREVER) < 0 ||
        error_check(gpuoffload_operation_partial(work_last(work), &partial)) < 0)
        return NULL;
    return PyBytes_FromStringAndSize((const char *)partial.bytes, sizeof partial.bytes);
}

static PyObject *work_link(struct work *work, void *Py_UNUSED(unused))
{
    return reference_new(work->queue->link);
}

static PyMethodDef work_methods[] = {
    {"copy", (PyCFunction)submit_copy, METH_VARARGS},
    {"fill", (PyCFunction)submit_fill, METH_VARARGS},
    {"reduce", (PyCFunction)submit_reduce, METH_VARARGS},
    {"topk", (PyCFunction)submit_topk, METH_VARARGS},
    {"quantile", (PyCFunction)submit_quantile, METH_VARARGS},
    {"histogram", (PyCFunction)submit_histogram, METH_VARARGS},
    {"histogramdd", (PyCFunction)submit_histogramdd, METH_VARARGS},
    {"group", (PyCFunction)submit_group, METH_VARARGS},
    {"search", (PyCFunction)submit_search, METH_VARARGS},
    {"take", (PyCFunction)submit_take, METH_VARARGS},
    {"compress", (PyCFunction)submit_compress, METH_VARARGS},
    {"record", (PyCFunction)submit_record, METH_VARARGS},
    {"wait_event", (PyCFunction)submit_wait_event, METH_VARARGS},
    {"run", (PyCFunction)submit_run, METH_VARARGS},
    {"staging", (PyCFunction)work_staging, METH_VARARGS},
    {"wait", (PyCFunction)work_wait, METH_VARARGS},
    {"wait_for", (PyCFunction)work_wait_for, METH_VARARGS},
    {"finish", (PyCFunction)work_finish, METH_O},
    {"is_done", (PyCFunction)work_is_done, METH_NOARGS},
    {"cancel", (PyCFunction)work_cancel, METH_NOARGS},
    {"timing", (PyCFunction)work_timing, METH_NOARGS},
    {"results", (PyCFunction)work_results, METH_NOARGS},
    {"partial", (PyCFunction)work_partial, METH_NOARGS},
    {"__enter__", (PyCFunction)work_enter, METH_NOARGS},
    {"__exit__", (PyCFunction)work_exit, METH_VARARGS},
    {NULL},
};

static PyMemberDef work_members[] = {
    {"queue", T_OBJECT, offsetof(struct work, queue), READONLY},
    {"written", T_OBJECT, offsetof(struct work, written), READONLY},
    {"submitted", T_PYSSIZET, offsetof(struct work, submitted), READONLY},
    {"succeeded", T_PYSSIZET, offsetof(struct work, succeeded), READONLY},
    {"token", T_PYSSIZET, offsetof(struct work, token), READONLY},
    {"is_awaitable", T_BOOL, offsetof(struct work, is_awaitable), READONLY},
    {"has_left", T_BOOL, offsetof(struct work, has_left), READONLY},
    {NULL},
};

static PyGetSetDef work_properties[] = {{"link", (getter)work_link}, {NULL}};

int work_register(PyObject *module)
{
    PyType_Slot slots[] = {
        {Py_tp_new, work_new},           {Py_tp_dealloc, work_free},
        {Py_tp_methods, work_methods},   {Py_tp_members, work_members},
        {Py_tp_getset, work_properties}, {0},
    };
    PyType_Spec spec = {"gpuoffload._c.Work", sizeof(struct work), 0, 0, slots};
    return type_add(module, &spec, &work_type);
}
