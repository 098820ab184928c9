#include "client/python/extension/work/best.h"

#include "client/python/extension/support/error.h"

/* Takes two bytearrays, and finds k from their sizes. */
static int lists_read(struct gpuoffload_best *best, PyObject *pair)
{
    PyObject *values, *positions;
    if (!PyArg_ParseTuple(pair, "YY", &values, &positions))
        return -1;
    size_t count = (size_t)PyByteArray_Size(positions) / sizeof *best->positions;
    if ((size_t)PyByteArray_Size(values) != count * gpuoffload_dtype_size(best->dtype))
        return error_raise(-EINVAL, "there are not as many values as positions");
    best->k = best->list_count ? count / best->list_count : 0;
    best->values = PyByteArray_AsString(values);
    best->positions = (void *)PyByteArray_AsString(positions);
    return 0;
}

static PyObject *best_merge(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct gpuoffload_best best = {.size = sizeof best};
    Py_ssize_t list_count;
    PyObject *own, *others;
    if (!PyArg_ParseTuple(arguments, "IInO!O!", &best.dtype, &best.flags, &list_count,
                          &PyTuple_Type, &own, &PyTuple_Type, &others))
        return NULL;
    best.list_count = (size_t)list_count;
    struct gpuoffload_best other = best;
    if (lists_read(&best, own) < 0 || lists_read(&other, others) < 0)
        return NULL;
    return none_unless_failed(error_check(gpuoffload_best_merge(&best, &other)));
}

static PyMethodDef functions[] = {{"best_merge", best_merge, METH_VARARGS}, {NULL}};

int best_register(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
