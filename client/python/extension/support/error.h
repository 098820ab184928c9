/* Turns negative errno values into the package's exceptions. */
#ifndef CLIENT_PYTHON_EXTENSION_SUPPORT_ERROR_H
#define CLIENT_PYTHON_EXTENSION_SUPPORT_ERROR_H

#include "client/python/extension/support/cpython.h"

int error_register(PyObject *module);

/* Raises `status` with a message in the format of PyUnicode_FromFormat(), and returns it. */
int error_raise(int status, const char *format, ...);

/* Warns of each enum gpuoffload_warning. It fails if the caller has made warnings errors. */
int warnings_issue(int warnings);

/* Raises `status` with the library's message if it is negative, and returns it. */
static inline int error_check(int status)
{
    return status < 0 ? error_raise(status, "%s", gpuoffload_error()) : status;
}

#endif
