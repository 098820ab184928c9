/* View, which is a buffer, a type and a layout. It never changes, and has fewer than 2^63 elements.
 */
#ifndef CLIENT_PYTHON_EXTENSION_ARRAY_VIEW_H
#define CLIENT_PYTHON_EXTENSION_ARRAY_VIEW_H

#include "client/python/extension/array/buffer.h"
#include "client/python/extension/array/layout.h"

struct view {
    PyVarObject ob_base;
    struct buffer *buffer;
    enum gpuoffload_dtype dtype;
    int rank;
    int64_t offset, size;
    struct axis axes[];
};

/* A View as the library takes it. Both are empty for an optional operand that is left out. */
struct operand {
    struct view *view; /* borrowed */
    struct gpuoffload_view sent;
};

extern PyTypeObject *view_type;

int view_register(PyObject *module);

PyObject *view_new(struct buffer *buffer, enum gpuoffload_dtype dtype, const struct layout *layout);

/* Whether it is contiguous in Fortran order and not in C order. */
bool view_is_fortran(const struct view *view);

/* An "O&" converter to a struct operand, from None or a View of a rank that the library takes. */
int operand_convert(PyObject *object, void *result);

#endif
