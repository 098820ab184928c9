/* The equal bins of a histogram. */
#ifndef CLIENT_PYTHON_EXTENSION_WORK_BINS_H
#define CLIENT_PYTHON_EXTENSION_WORK_BINS_H

#include "client/python/extension/support/cpython.h"

int bins_register(PyObject *module);

/* An "O&" converter that sets the range in a struct gpuoffload_histogram_options, unless None. */
int range_convert(PyObject *range, void *result);

#endif
