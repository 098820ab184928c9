#include "client/python/extension/work/result.h"

#include "client/python/extension/support/error.h"
#include "client/python/extension/support/numpy.h"

PyObject *result_convert(const struct gpuoffload_result *result)
{
    OWNED *values = PyDict_New();
    for (uint32_t left = result->ops; values && left; left &= left - 1) {
        enum gpuoffload_op op = left & -left;
        OWNED *value = numpy_scalar(gpuoffload_result_get(result, op));
        if (!value || PyDict_SetItemString(values, gpuoffload_op_name(op), value) < 0)
            return NULL;
    }
    return values ? Py_BuildValue("OK", values, (unsigned long long)result->count) : NULL;
}

static int partial_convert(PyObject *bytes, void *result)
{
    struct gpuoffload_partial *partial = result;
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0)
        return 0;
    if (size != sizeof partial->bytes) {
        error_raise(-EINVAL, "a partial result has %zu bytes, not %zd", sizeof partial->bytes,
                    size);
        return 0;
    }
    memcpy(partial->bytes, data, sizeof partial->bytes);
    return 1;
}

static PyObject *partial_merge(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct gpuoffload_partial partial, next;
    if (!PyArg_ParseTuple(arguments, "O&O&", partial_convert, &partial, partial_convert, &next) ||
        error_check(gpuoffload_partial_merge(&partial, &next)) < 0)
        return NULL;
    return PyBytes_FromStringAndSize((const char *)partial.bytes, sizeof partial.bytes);
}

static PyObject *partial_finish(PyObject *Py_UNUSED(module), PyObject *bytes)
{
    struct gpuoffload_partial partial;
    struct gpuoffload_result result = {.size = sizeof result};
    if (!partial_convert(bytes, &partial) ||
        error_check(gpuoffload_partial_finish(&partial, &result)) < 0)
        return NULL;
    return result_convert(&result);
}

static PyMethodDef functions[] = {
    {"partial_merge", partial_merge, METH_VARARGS},
    {"partial_finish", partial_finish, METH_O},
    {NULL},
};

int result_register(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
