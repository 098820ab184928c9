/* Publishing an array under a name, and opening one. */
#ifndef CLIENT_PYTHON_EXTENSION_ARRAY_NAME_H
#define CLIENT_PYTHON_EXTENSION_ARRAY_NAME_H

#include "client/python/extension/support/cpython.h"

int name_register(PyObject *module);

#endif
