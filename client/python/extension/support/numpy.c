#include "client/python/extension/support/numpy.h"

#define DTYPE_LIMIT (GPUOFFLOAD_FLOAT64 + 1)

/* What the capsule `__array_struct__` holds, as NumPy's array interface protocol defines it. */
struct array_interface {
    int two, rank;
    char kind;
    int element_size, flags;
    Py_intptr_t *shape, *strides;
    void *data;
};

static PyObject *dtypes[DTYPE_LIMIT], *scalar_types[DTYPE_LIMIT];
static PyObject *codes; /* by dtype */
static PyObject *ndarray, *empty, *dtype_name, *interface_name;

static int dtype_register(PyObject *constructor, enum gpuoffload_dtype code)
{
    OWNED *number = PyLong_FromLong(code);
    if (!number ||
        !(dtypes[code] = PyObject_CallFunction(constructor, "s", gpuoffload_dtype_name(code))) ||
        !(scalar_types[code] = PyObject_GetAttrString(dtypes[code], "type")))
        return -1;
    return PyDict_SetItem(codes, dtypes[code], number);
}

int numpy_register(PyObject *Py_UNUSED(module))
{
    /* Importing it teaches NumPy the name "bfloat16". */
    OWNED *bfloat16 = attribute_import("ml_dtypes", "bfloat16");
    OWNED *constructor = bfloat16 ? attribute_import("numpy", "dtype") : NULL;
    if (!constructor || !(codes = PyDict_New()) ||
        !(ndarray = attribute_import("numpy", "ndarray")) ||
        !(empty = attribute_import("numpy", "empty")) ||
        !(dtype_name = PyUnicode_InternFromString("dtype")) ||
        !(interface_name = PyUnicode_InternFromString("__array_struct__")))
        return -1;
    for (int code = 1; code < DTYPE_LIMIT; code++)
        if (dtype_register(constructor, code) < 0)
            return -1;
    return 0;
}

PyObject *numpy_dtype(enum gpuoffload_dtype dtype)
{
    return dtypes[dtype];
}

/* Returns 0 for a type that the library lacks. */
static enum gpuoffload_dtype dtype_find(PyObject *dtype)
{
    PyObject *code = PyDict_GetItem(codes, dtype);
    return code ? (enum gpuoffload_dtype)PyLong_AsLong(code) : 0;
}

int dtype_convert(PyObject *dtype, void *code)
{
    if ((*(enum gpuoffload_dtype *)code = dtype_find(dtype)))
        return 1;
    PyErr_Format(PyExc_TypeError, "%R is not supported", dtype);
    return 0;
}

bool numpy_is_bool(PyObject *object)
{
    return (PyObject *)Py_TYPE(object) == scalar_types[GPUOFFLOAD_BOOL];
}

PyObject *numpy_scalar(struct gpuoffload_number number)
{
    OWNED *value = number.dtype == GPUOFFLOAD_FLOAT64 ? PyFloat_FromDouble(number.real)
                   : number.dtype == GPUOFFLOAD_UINT64
                       ? PyLong_FromUnsignedLongLong(number.unsigned_integer)
                       : PyLong_FromLongLong(number.integer);
    return value ? PyObject_CallFunctionObjArgs(scalar_types[number.dtype], value, NULL) : NULL;
}

PyObject *numpy_array(PyObject *shape, enum gpuoffload_dtype dtype, const void *data, size_t size)
{
    OWNED *array = PyObject_CallFunctionObjArgs(empty, shape, dtypes[dtype], NULL);
    OWNED *capsule = array ? PyObject_GetAttr(array, interface_name) : NULL;
    struct array_interface *interface = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    if (!interface)
        return NULL;
    if (size > 0)
        memcpy(interface->data, data, size);
    return reference_new(array);
}

int numpy_describe_vector(PyObject *object, struct numpy_vector *vector)
{
    if ((PyObject *)Py_TYPE(object) != ndarray)
        return 0;
    OWNED *dtype = PyObject_GetAttr(object, dtype_name);
    OWNED *capsule = dtype ? PyObject_GetAttr(object, interface_name) : NULL;
    struct array_interface *interface = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    if (!interface)
        return -1;
    if (interface->rank != 1)
        return 0;
    *vector = (struct numpy_vector){interface->data, dtype_find(dtype), interface->shape[0],
                                    interface->strides[0]};
    return vector->dtype != 0;
}
