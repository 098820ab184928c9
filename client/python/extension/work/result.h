/* The results of whole-array reductions, finished or partial. */
#ifndef CLIENT_PYTHON_EXTENSION_WORK_RESULT_H
#define CLIENT_PYTHON_EXTENSION_WORK_RESULT_H

#include "client/python/extension/support/cpython.h"

int result_register(PyObject *module);

/* Makes a pair of a dict, from each operation's name to a NumPy scalar, and the count. */
PyObject *result_convert(const struct gpuoffload_result *result);

#endif
