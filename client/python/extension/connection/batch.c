#include "client/python/extension/connection/batch.h"

#include "client/python/extension/connection/call.h"

struct batch {
    PyObject ob_base;
    struct link *link;
    size_t depth;
};

static PyTypeObject *batch_type;

static PyObject *batch_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct link *link;
    if (!PyArg_ParseTuple(arguments, "O!", link_type, &link))
        return NULL;
    struct batch *batch = (struct batch *)PyType_GenericAlloc(type, 0);
    if (batch)
        batch->link = reference_new(link);
    return (PyObject *)batch;
}

/* Python can raise KeyboardInterrupt between __enter__ and the block that __exit__ guards. */
static void batch_free(struct batch *batch)
{
    for (; batch->depth > 0 && !batch->link->is_closed; batch->depth--)
        gpuoffload_batch_end(batch->link->gpu);
    Py_DECREF(batch->link);
    instance_free(batch);
}

static PyObject *batch_enter(struct batch *batch, PyObject *Py_UNUSED(unused))
{
    if (link_check(batch->link) < 0)
        return NULL;
    gpuoffload_batch_begin(batch->link->gpu);
    batch->depth++;
    return reference_new(Py_None);
}

/* A lost connection is not raised here, since each operation reports it. */
static PyObject *batch_exit(struct batch *batch, PyObject *Py_UNUSED(arguments))
{
    if (batch->depth == 0 || batch->link->is_closed)
        return reference_new(Py_None);
    batch->depth--;
    struct call call;
    call_begin_wait(&call, batch->link);
    gpuoffload_batch_end(batch->link->gpu);
    return none_unless_failed(call_end(&call, 0));
}

static PyMethodDef batch_methods[] = {
    {"__enter__", (PyCFunction)batch_enter, METH_NOARGS},
    {"__exit__", (PyCFunction)batch_exit, METH_VARARGS},
    {NULL},
};

int batch_register(PyObject *module)
{
    PyType_Slot slots[] = {
        {Py_tp_new, batch_new}, {Py_tp_dealloc, batch_free}, {Py_tp_methods, batch_methods}, {0}};
    PyType_Spec spec = {"gpuoffload._c.Batch", sizeof(struct batch), 0, 0, slots};
    return type_add(module, &spec, &batch_type);
}
