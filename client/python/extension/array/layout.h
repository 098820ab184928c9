/* Where an array's elements lie in a buffer, and NumPy's rules for deriving one such from another.
 */
#ifndef CLIENT_PYTHON_EXTENSION_ARRAY_LAYOUT_H
#define CLIENT_PYTHON_EXTENSION_ARRAY_LAYOUT_H

#include "client/python/extension/support/cpython.h"

#define LAYOUT_MAX_RANK GPUOFFLOAD_MAX_NAMED_RANK

struct axis {
    int64_t length, stride;
};

/* Only the first `rank` axes are set. */
struct layout {
    int64_t offset;
    int rank;
    struct axis axes[LAYOUT_MAX_RANK];
};

/*
 * Returns `start + count * stride`, wrapped. That can overflow only for an empty array, or for one
 * that does not fit its buffer, which the daemon refuses.
 */
static inline int64_t offset_advance(int64_t start, int64_t count, int64_t stride)
{
    return (int64_t)((uint64_t)start + (uint64_t)count * (uint64_t)stride);
}

/* An "O&" converter from a sequence of lengths to a layout whose offset and strides are 0. */
int shape_convert(PyObject *shape, void *result);

int layout_read_strides(struct layout *layout, PyObject *strides);

/* Raises if the layout is full. */
int layout_append(struct layout *layout, struct axis axis);

PyObject *axes_shape(const struct axis *axes, int rank);
PyObject *axes_strides(const struct axis *axes, int rank);

/* Returns the number of elements, or -1 if there are 2^63 or more. */
int64_t axes_size(const struct axis *axes, int rank);

/* Sets the strides of a contiguous array. */
void layout_pack(struct layout *layout, size_t element_size, bool is_fortran);

bool axes_are_packed(const struct axis *axes, int rank, size_t element_size, bool is_fortran);

/* The next two set the strides of `to`, given its lengths. They return false if none will do. */
bool layout_broadcast(struct layout *to, const struct axis *axes, int rank);
bool layout_reshape(struct layout *to, const struct axis *axes, int rank, size_t element_size);

#endif
