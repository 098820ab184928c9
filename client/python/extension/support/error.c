#include "client/python/extension/support/error.h"

static PyObject *error_for;

int error_register(PyObject *Py_UNUSED(module))
{
    error_for = attribute_import("gpuoffload._errors", "error_for");
    return error_for ? 0 : -1;
}

int error_raise(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    OWNED *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    OWNED *error = message ? PyObject_CallFunction(error_for, "iO", -status, message) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return status;
}
