/*
 * The commonest call from start to end: one reduction with no options, of a whole array or along
 * one axis. Python's general way has the same results, but costs several times a small one's time.
 */
#ifndef CLIENT_PYTHON_EXTENSION_WORK_SHORTCUT_H
#define CLIENT_PYTHON_EXTENSION_WORK_SHORTCUT_H

#include "client/python/extension/support/cpython.h"

int shortcut_register(PyObject *module);

#endif
