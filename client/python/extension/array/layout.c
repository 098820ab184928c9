#include "client/python/extension/array/layout.h"

#include "client/python/extension/support/error.h"

int layout_append(struct layout *layout, struct axis axis)
{
    if (layout->rank == LAYOUT_MAX_RANK)
        return error_raise(-EINVAL, "an array has at most %d axes", LAYOUT_MAX_RANK);
    layout->axes[layout->rank++] = axis;
    return 0;
}

int shape_convert(PyObject *shape, void *result)
{
    struct layout *layout = result;
    layout->offset = layout->rank = 0;
    OWNED *lengths = PySequence_Tuple(shape);
    for (Py_ssize_t i = 0; lengths && i < PyTuple_Size(lengths); i++) {
        int overflow;
        int64_t length = PyLong_AsLongLongAndOverflow(PyTuple_GetItem(lengths, i), &overflow);
        if (length < 0 && !PyErr_Occurred())
            error_raise(-EINVAL, "shape %R has a length that is negative or too large", lengths);
        if (length < 0 || layout_append(layout, (struct axis){length}) < 0)
            return 0;
    }
    return lengths != NULL;
}

int layout_read_strides(struct layout *layout, PyObject *strides)
{
    OWNED *steps = PySequence_Tuple(strides);
    if (!steps)
        return -1;
    if (PyTuple_Size(steps) != layout->rank)
        return error_raise(-EINVAL, "strides %R do not match %d axes", steps, layout->rank);
    for (int i = 0; i < layout->rank; i++) {
        layout->axes[i].stride = PyLong_AsLongLong(PyTuple_GetItem(steps, i));
        if (layout->axes[i].stride == -1 && PyErr_Occurred())
            return -1;
    }
    return 0;
}

static PyObject *axes_tuple(const struct axis *axes, int rank, bool of_strides)
{
    OWNED *tuple = PyTuple_New(rank);
    for (int i = 0; tuple && i < rank; i++) {
        PyObject *number = PyLong_FromLongLong(of_strides ? axes[i].stride : axes[i].length);
        if (!number || PyTuple_SetItem(tuple, i, number) < 0)
            return NULL;
    }
    return tuple ? reference_new(tuple) : NULL;
}

PyObject *axes_shape(const struct axis *axes, int rank)
{
    return axes_tuple(axes, rank, false);
}

PyObject *axes_strides(const struct axis *axes, int rank)
{
    return axes_tuple(axes, rank, true);
}

int64_t axes_size(const struct axis *axes, int rank)
{
    int64_t size = 1;
    bool has_overflowed = false;
    for (int i = 0; i < rank; i++) {
        if (axes[i].length == 0)
            return 0;
        has_overflowed |= __builtin_mul_overflow(size, axes[i].length, &size);
    }
    return has_overflowed ? -1 : size;
}

void layout_pack(struct layout *layout, size_t element_size, bool is_fortran)
{
    int64_t stride = (int64_t)element_size;
    for (int i = 0; i < layout->rank; i++) {
        struct axis *axis = &layout->axes[is_fortran ? i : layout->rank - 1 - i];
        axis->stride = stride;
        stride = offset_advance(0, axis->length ?: 1, stride);
    }
}

bool axes_are_packed(const struct axis *axes, int rank, size_t element_size, bool is_fortran)
{
    int64_t stride = (int64_t)element_size;
    for (int i = 0; i < rank; i++) {
        struct axis axis = axes[is_fortran ? i : rank - 1 - i];
        if (axis.length != 1 && axis.stride != stride)
            return axes_size(axes, rank) == 0;
        stride = offset_advance(0, axis.length, stride);
    }
    return true;
}

bool layout_broadcast(struct layout *to, const struct axis *axes, int rank)
{
    if (to->rank < rank)
        return false;
    for (int i = 0; i < rank; i++) {
        struct axis *axis = &to->axes[to->rank - rank + i];
        if (axes[i].length != 1 && axes[i].length != axis->length)
            return false;
        axis->stride = axes[i].length == 1 ? 0 : axes[i].stride;
    }
    return true;
}

/* Takes from the back as many axes as read as one. There must be one that is longer than 1. */
static struct axis run_take(const struct axis *axes, int *rank)
{
    struct axis run = {1};
    for (; *rank > 0; --*rank) {
        struct axis axis = axes[*rank - 1];
        if (run.length == 1)
            run = axis;
        else if (axis.length == 1 || axis.stride == offset_advance(0, run.length, run.stride))
            run.length *= axis.length;
        else
            break;
    }
    return run;
}

bool layout_reshape(struct layout *to, const struct axis *axes, int rank, size_t element_size)
{
    if (axes_size(axes, rank) == 0) {
        layout_pack(to, element_size, false);
        return true;
    }
    struct axis run = {1, (int64_t)element_size};
    for (int i = to->rank - 1; i >= 0; i--) {
        int64_t length = to->axes[i].length;
        if (run.length == 1 && length > 1)
            run = run_take(axes, &rank);
        if (run.length % length != 0)
            return false;
        to->axes[i].stride = run.stride;
        run = (struct axis){run.length / length, offset_advance(0, length, run.stride)};
    }
    return true;
}
