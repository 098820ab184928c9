/* NumPy's basic indexing: integers, slices, None and `...`. */
#ifndef CLIENT_PYTHON_EXTENSION_ARRAY_INDEXING_H
#define CLIENT_PYTHON_EXTENSION_ARRAY_INDEXING_H

#include "client/python/extension/array/layout.h"

/* Appends to `to` the axes that `key` leaves, and moves its offset to their first element. */
int layout_select(struct layout *to, const struct axis *axes, int rank, PyObject *key);

#endif
