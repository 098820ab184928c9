/* Plan, the library's plan and the buffers that replaying it writes. */
#ifndef CLIENT_PYTHON_EXTENSION_WORK_PLAN_H
#define CLIENT_PYTHON_EXTENSION_WORK_PLAN_H

#include "client/python/extension/connection/link.h"

struct plan {
    PyObject ob_base;
    struct link *link;
    struct gpuoffload_plan *handle;
    PyObject *written; /* a set of Buffers */
};

extern PyTypeObject *plan_type;

int plan_register(PyObject *module);

#endif
