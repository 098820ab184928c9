/* What the extension needs of NumPy. It uses no NumPy header, so one build serves every version. */
#ifndef CLIENT_PYTHON_EXTENSION_SUPPORT_NUMPY_H
#define CLIENT_PYTHON_EXTENSION_SUPPORT_NUMPY_H

#include "client/python/extension/support/cpython.h"

struct numpy_vector {
    const char *data;
    enum gpuoffload_dtype dtype;
    int64_t length, stride;
};

int numpy_register(PyObject *module);

/* Returns a borrowed reference. */
PyObject *numpy_dtype(enum gpuoffload_dtype dtype);

/* An "O&" converter from a numpy.dtype to an enum gpuoffload_dtype. */
int dtype_convert(PyObject *dtype, void *code);

bool numpy_is_bool(PyObject *object);

PyObject *numpy_scalar(struct gpuoffload_number number);

/* Makes an array in C order from a copy of `data`. */
PyObject *numpy_array(PyObject *shape, enum gpuoffload_dtype dtype, const void *data, size_t size);

/*
 * Returns 1 if `object` is a plain ndarray of rank 1 with one of the library's types, 0 if it is
 * anything else, and -1 on failure. The description holds while the caller keeps the GIL.
 */
int numpy_describe_vector(PyObject *object, struct numpy_vector *vector);

#endif
