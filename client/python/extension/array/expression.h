/*
 * Expressions. One is a Buffer that has no memory, with the layout of an array in C order, so Views
 * of it are sliced and submitted as any others are.
 */
#ifndef CLIENT_PYTHON_EXTENSION_ARRAY_EXPRESSION_H
#define CLIENT_PYTHON_EXTENSION_ARRAY_EXPRESSION_H

#include "client/python/extension/support/cpython.h"

int expression_register(PyObject *module);

#endif
