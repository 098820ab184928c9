/* Merges lists of the best values and their positions. */
#ifndef CLIENT_PYTHON_EXTENSION_WORK_BEST_H
#define CLIENT_PYTHON_EXTENSION_WORK_BEST_H

#include "client/python/extension/support/cpython.h"

int best_register(PyObject *module);

#endif
