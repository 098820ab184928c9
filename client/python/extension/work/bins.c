#include "client/python/extension/work/bins.h"

#include "client/python/extension/support/error.h"
#include "client/python/extension/support/numpy.h"

/* An int stays exact if it fits 64 bits. */
static int end_convert(PyObject *end, void *result)
{
    struct gpuoffload_number *number = result;
    if (PyLong_Check(end)) {
        int overflow;
        number->integer = PyLong_AsLongLongAndOverflow(end, &overflow);
        number->unsigned_integer = overflow ? PyLong_AsUnsignedLongLong(end) : 0;
        number->dtype = overflow ? GPUOFFLOAD_UINT64 : GPUOFFLOAD_INT64;
        if (!PyErr_Occurred())
            return 1;
        PyErr_Clear();
    }
    *number = (struct gpuoffload_number){GPUOFFLOAD_FLOAT64, PyFloat_AsDouble(end)};
    return !PyErr_Occurred();
}

int range_convert(PyObject *range, void *result)
{
    struct gpuoffload_histogram_options *options = result;
    return range == Py_None ||
           PyArg_ParseTuple(range, "O&O&I", end_convert, &options->range[0], end_convert,
                            &options->range[1], &options->range_dtype);
}

static PyObject *histogram_edges(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct gpuoffload_histogram_options options = {.size = sizeof options};
    enum gpuoffload_dtype source;
    uint32_t bins;
    if (!PyArg_ParseTuple(arguments, "O&IO&", dtype_convert, &source, &bins, range_convert,
                          &options))
        return NULL;
    Py_ssize_t count = (Py_ssize_t)bins + 1;
    OWNED *edges = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(double));
    if (!edges)
        return NULL;
    void *data = PyByteArray_AsString(edges);
    int dtype = error_check(gpuoffload_histogram_edges(source, bins, &options, data));
    return dtype < 0 ? NULL : Py_BuildValue("OO", edges, numpy_dtype(dtype));
}

static PyMethodDef functions[] = {{"histogram_edges", histogram_edges, METH_VARARGS}, {NULL}};

int bins_register(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
