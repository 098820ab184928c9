#include "client/python/extension/support/error.h"

static PyObject *error_for, *warn_of_values;

int error_register(PyObject *Py_UNUSED(module))
{
    error_for = attribute_import("gpuoffload._errors", "error_for");
    warn_of_values = error_for ? attribute_import("gpuoffload._errors", "warn_of_values") : NULL;
    return warn_of_values ? 0 : -1;
}

int warnings_issue(int warnings)
{
    OWNED *outcome =
        PyObject_CallFunction(warn_of_values, "ii", warnings & GPUOFFLOAD_WARNING_DIVISION_BY_ZERO,
                              warnings & GPUOFFLOAD_WARNING_CAST_OUT_OF_RANGE);
    return outcome ? 0 : -1;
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
