/* Batch, the context manager that Connection.batch() gives. */
#ifndef CLIENT_PYTHON_EXTENSION_CONNECTION_BATCH_H
#define CLIENT_PYTHON_EXTENSION_CONNECTION_BATCH_H

#include "client/python/extension/support/cpython.h"

int batch_register(PyObject *module);

#endif
