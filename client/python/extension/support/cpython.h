/* CPython's stable ABI, and the few helpers that its oldest supported version lacks. */
#ifndef CLIENT_PYTHON_EXTENSION_SUPPORT_CPYTHON_H
#define CLIENT_PYTHON_EXTENSION_SUPPORT_CPYTHON_H

#define Py_LIMITED_API 0x03090000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <gpuoffload.h>

static inline void reference_drop(PyObject **reference)
{
    Py_XDECREF(*reference);
}

/* Declares a variable that owns a reference until the end of its scope. */
#define OWNED __attribute__((cleanup(reference_drop))) PyObject

static inline void *reference_new(void *object)
{
    Py_INCREF((PyObject *)object);
    return object;
}

static inline PyObject *none_unless_failed(int status)
{
    return status < 0 ? NULL : reference_new(Py_None);
}

/* Makes a type and adds it to the module. The reference that `*type` gets is never dropped. */
int type_add(PyObject *module, PyType_Spec *spec, PyTypeObject **type);

/* The last step of every deallocator. */
void instance_free(void *instance);

/* A `__reduce__` that says how to share an array instead. */
PyObject *instance_refuse_pickling(PyObject *instance, PyObject *unused);

PyObject *attribute_import(const char *module, const char *name);

#endif
