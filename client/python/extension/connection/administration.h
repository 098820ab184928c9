/* The daemon's status, evicting a client, and tuning. */
#ifndef CLIENT_PYTHON_EXTENSION_CONNECTION_ADMINISTRATION_H
#define CLIENT_PYTHON_EXTENSION_CONNECTION_ADMINISTRATION_H

#include "client/python/extension/support/cpython.h"

int administration_register(PyObject *module);

#endif
