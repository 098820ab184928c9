#include "client/python/extension/array/indexing.h"

#include "client/python/extension/support/numpy.h"

static int axis_slice(struct layout *to, struct axis axis, PyObject *slice)
{
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0)
        return -1;
    axis.length = PySlice_AdjustIndices(axis.length, &start, &stop, step);
    if (axis.length > 0)
        to->offset = offset_advance(to->offset, start, axis.stride);
    if (axis.length > 1)
        axis.stride = offset_advance(0, step, axis.stride);
    return layout_append(to, axis);
}

static int index_refuse(PyObject *item)
{
    OWNED *name = PyObject_GetAttrString((PyObject *)Py_TYPE(item), "__name__");
    if (name)
        PyErr_Format(PyExc_IndexError,
                     "an index is an integer, a slice, None, ... or an array, not %S", name);
    return -1;
}

static int axis_index(struct layout *to, struct axis axis, PyObject *item)
{
    if (PyBool_Check(item) || numpy_is_bool(item))
        return index_refuse(item);
    Py_ssize_t index = PyNumber_AsSsize_t(item, NULL);
    if (index == -1 && PyErr_Occurred()) {
        if (!PyErr_ExceptionMatches(PyExc_TypeError))
            return -1;
        PyErr_Clear();
        return index_refuse(item);
    }
    if (index < -axis.length || index >= axis.length) {
        PyErr_Format(PyExc_IndexError, "index %S is out of range for an axis of length %lld", item,
                     (long long)axis.length);
        return -1;
    }
    to->offset = offset_advance(to->offset, index < 0 ? index + axis.length : index, axis.stride);
    return 0;
}

static int axes_keep(struct layout *to, const struct axis *first, const struct axis *end)
{
    for (const struct axis *axis = first; axis < end; axis++)
        if (layout_append(to, *axis) < 0)
            return -1;
    return 0;
}

int layout_select(struct layout *to, const struct axis *axes, int rank, PyObject *key)
{
    OWNED *items = PyTuple_Check(key) ? reference_new(key) : PyTuple_Pack(1, key);
    if (!items)
        return -1;
    Py_ssize_t count = PyTuple_Size(items), used = 0, ellipses = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        ellipses += item == Py_Ellipsis;
        used += item != Py_Ellipsis && item != Py_None;
    }
    if (used > rank || ellipses > 1) {
        PyErr_Format(PyExc_IndexError, "too many indices for an array of rank %d: %R", rank, key);
        return -1;
    }
    const struct axis *next = axes;
    int status = 0;
    for (Py_ssize_t i = 0; status == 0 && i < count; i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        if (item == Py_None) {
            status = layout_append(to, (struct axis){1, 0});
        } else if (item == Py_Ellipsis) {
            status = axes_keep(to, next, next + (rank - used));
            next += rank - used;
        } else {
            status = (PySlice_Check(item) ? axis_slice : axis_index)(to, *next++, item);
        }
    }
    return status < 0 ? status : axes_keep(to, next, axes + rank);
}
