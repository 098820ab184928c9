#include "client/python/extension/support/cpython.h"

int type_add(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    PyObject *made = PyType_FromSpec(spec);
    *type = (PyTypeObject *)made;
    return made ? PyObject_SetAttrString(module, strrchr(spec->name, '.') + 1, made) : -1;
}

void instance_free(void *instance)
{
    PyTypeObject *type = Py_TYPE((PyObject *)instance);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(instance);
    Py_DECREF(type);
}

PyObject *instance_refuse_pickling(PyObject *Py_UNUSED(instance), PyObject *Py_UNUSED(unused))
{
    return PyErr_Format(PyExc_TypeError,
                        "a gpuoffload object cannot be pickled or copied: to share an array "
                        "between processes, publish() it and open() it");
}

PyObject *attribute_import(const char *module, const char *name)
{
    OWNED *imported = PyImport_ImportModule(module);
    return imported ? PyObject_GetAttrString(imported, name) : NULL;
}
