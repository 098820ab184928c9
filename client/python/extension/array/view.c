#include "client/python/extension/array/view.h"

#include "client/python/extension/array/indexing.h"
#include "client/python/extension/support/error.h"
#include "client/python/extension/support/numpy.h"

PyTypeObject *view_type;

static PyObject *shape_refuse(int status, const char *format, const struct layout *layout)
{
    OWNED *shape = axes_shape(layout->axes, layout->rank);
    if (shape)
        error_raise(status, format, shape);
    return NULL;
}

PyObject *view_new(struct buffer *buffer, enum gpuoffload_dtype dtype, const struct layout *layout)
{
    int64_t size = axes_size(layout->axes, layout->rank);
    if (size < 0)
        return shape_refuse(-EINVAL, "shape %R has too many elements", layout);
    struct view *view = (struct view *)PyType_GenericAlloc(view_type, layout->rank);
    if (!view)
        return NULL;
    view->buffer = reference_new(buffer);
    view->dtype = dtype;
    view->rank = layout->rank;
    view->offset = layout->offset;
    view->size = size;
    memcpy(view->axes, layout->axes, (size_t)layout->rank * sizeof *view->axes);
    return (PyObject *)view;
}

static void view_free(struct view *view)
{
    Py_DECREF(view->buffer);
    instance_free(view);
}

int operand_convert(PyObject *object, void *result)
{
    struct operand *operand = result;
    *operand = (struct operand){NULL};
    if (object == Py_None)
        return 1;
    struct view *view = (struct view *)object;
    if (Py_TYPE(object) != view_type || view->rank > GPUOFFLOAD_MAX_RANK) {
        PyErr_Format(PyExc_TypeError, "%R is not a View of at most %d axes", object,
                     GPUOFFLOAD_MAX_RANK);
        return 0;
    }
    operand->view = view;
    operand->sent.buffer = view->buffer->handle;
    operand->sent.offset = view->size > 0 ? (uint64_t)view->offset : 0;
    operand->sent.dtype = view->dtype;
    operand->sent.rank = (uint32_t)view->rank;
    for (int i = 0; i < view->rank; i++) {
        operand->sent.shape[i] = (uint64_t)view->axes[i].length;
        operand->sent.strides[i] = view->axes[i].stride;
    }
    return 1;
}

static PyObject *view_construct(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                                PyObject *Py_UNUSED(keywords))
{
    struct buffer *buffer;
    long long offset;
    enum gpuoffload_dtype dtype;
    struct layout layout;
    PyObject *strides;
    if (!PyArg_ParseTuple(arguments, "O!LO&O&O", buffer_type, &buffer, &offset, dtype_convert,
                          &dtype, shape_convert, &layout, &strides) ||
        layout_read_strides(&layout, strides) < 0)
        return NULL;
    layout.offset = offset;
    return view_new(buffer, dtype, &layout);
}

static PyObject *view_packed(PyObject *Py_UNUSED(unused), PyObject *arguments)
{
    struct buffer *buffer;
    enum gpuoffload_dtype dtype;
    struct layout layout;
    int is_fortran = false;
    if (!PyArg_ParseTuple(arguments, "O!O&O&|p", buffer_type, &buffer, dtype_convert, &dtype,
                          shape_convert, &layout, &is_fortran))
        return NULL;
    layout_pack(&layout, gpuoffload_dtype_size(dtype), is_fortran);
    return view_new(buffer, dtype, &layout);
}

static PyObject *view_allocate(PyObject *Py_UNUSED(unused), PyObject *arguments)
{
    struct link *link;
    enum gpuoffload_dtype dtype;
    struct layout layout;
    int device, is_fortran = false;
    uint32_t flags = 0;
    if (!PyArg_ParseTuple(arguments, "O!iO&O&|pI", link_type, &link, &device, dtype_convert, &dtype,
                          shape_convert, &layout, &is_fortran, &flags))
        return NULL;
    int64_t size = axes_size(layout.axes, layout.rank);
    if (size < 0 || __builtin_mul_overflow(size, gpuoffload_dtype_size(dtype), &size))
        return shape_refuse(-ENOMEM, "cannot allocate an array of shape %R", &layout);
    layout_pack(&layout, gpuoffload_dtype_size(dtype), is_fortran);
    OWNED *buffer = (PyObject *)buffer_allocate(link, device, (uint64_t)size, flags);
    return buffer ? view_new((struct buffer *)buffer, dtype, &layout) : NULL;
}

/* The offset of `layout` counts from that of `view`. */
static PyObject *view_derive(const struct view *view, struct layout *layout)
{
    layout->offset = offset_advance(view->offset, 1, layout->offset);
    return view_new(view->buffer, view->dtype, layout);
}

static PyObject *view_select(struct view *view, PyObject *key)
{
    struct layout layout;
    layout.offset = layout.rank = 0;
    if (layout_select(&layout, view->axes, view->rank, key) < 0)
        return NULL;
    return view_derive(view, &layout);
}

static PyObject *view_restride(struct view *view, PyObject *arguments)
{
    struct layout layout;
    PyObject *strides;
    if (!PyArg_ParseTuple(arguments, "O&O", shape_convert, &layout, &strides) ||
        layout_read_strides(&layout, strides) < 0)
        return NULL;
    return view_derive(view, &layout);
}

static PyObject *view_transpose(struct view *view, PyObject *order)
{
    struct layout layout;
    if (!shape_convert(order, &layout))
        return NULL;
    for (int i = 0; i < layout.rank; i++) {
        if (layout.axes[i].length >= view->rank)
            return PyErr_Format(PyExc_IndexError, "axes %R are out of range", order);
        layout.axes[i] = view->axes[layout.axes[i].length];
    }
    return view_derive(view, &layout);
}

static PyObject *view_reversed(struct view *view, PyObject *Py_UNUSED(unused))
{
    struct layout layout;
    layout.offset = 0;
    layout.rank = view->rank;
    for (int i = 0; i < view->rank; i++)
        layout.axes[i] = view->axes[view->rank - 1 - i];
    return view_derive(view, &layout);
}

static bool view_has_shape(const struct view *view, const struct layout *layout)
{
    for (int i = 0; i < view->rank && i < layout->rank; i++)
        if (view->axes[i].length != layout->axes[i].length)
            return false;
    return view->rank == layout->rank;
}

static PyObject *view_broadcast(struct view *view, PyObject *arguments)
{
    struct layout layout;
    PyObject *role;
    if (!PyArg_ParseTuple(arguments, "O&U", shape_convert, &layout, &role))
        return NULL;
    if (view_has_shape(view, &layout))
        return reference_new(view);
    if (layout_broadcast(&layout, view->axes, view->rank))
        return view_derive(view, &layout);
    OWNED *own = axes_shape(view->axes, view->rank);
    OWNED *wanted = own ? axes_shape(layout.axes, layout.rank) : NULL;
    if (wanted)
        error_raise(-EINVAL, "%U has shape %R, and cannot broadcast to %R", role, own, wanted);
    return NULL;
}

/* An expression cannot join axes that its arrays do not have adjacent. The library knows which. */
static bool view_can_be_sent(PyObject *view)
{
    struct operand operand;
    struct gpuoffload_expression *same = NULL;
    if (!((struct view *)view)->buffer->inputs)
        return true;
    if (((struct view *)view)->rank > GPUOFFLOAD_MAX_RANK || !operand_convert(view, &operand))
        return false;
    int status =
        gpuoffload_expression_new("a", &(struct gpuoffload_variable){"a", operand.sent}, 1, &same);
    gpuoffload_expression_free(same);
    return status == 0;
}

static PyObject *view_reshape(struct view *view, PyObject *shape)
{
    struct layout layout;
    if (!shape_convert(shape, &layout))
        return NULL;
    if (view_has_shape(view, &layout))
        return reference_new(view);
    if (axes_size(layout.axes, layout.rank) != view->size)
        return shape_refuse(-EINVAL, "shape %R has another number of elements", &layout);
    if (!layout_reshape(&layout, view->axes, view->rank, gpuoffload_dtype_size(view->dtype)))
        return reference_new(Py_None);
    OWNED *reshaped = view_derive(view, &layout);
    return reshaped ? reference_new(view_can_be_sent(reshaped) ? reshaped : Py_None) : NULL;
}

static bool view_is_packed(const struct view *view, bool is_fortran)
{
    return axes_are_packed(view->axes, view->rank, gpuoffload_dtype_size(view->dtype), is_fortran);
}

bool view_is_fortran(const struct view *view)
{
    return !view_is_packed(view, false) && view_is_packed(view, true);
}

static PyObject *view_get_is_packed(struct view *view, void *Py_UNUSED(unused))
{
    return PyBool_FromLong(view_is_packed(view, false));
}

static PyObject *view_get_is_fortran(struct view *view, void *Py_UNUSED(unused))
{
    return PyBool_FromLong(view_is_fortran(view));
}

static PyObject *view_get_dtype(struct view *view, void *Py_UNUSED(unused))
{
    return reference_new(numpy_dtype(view->dtype));
}

static PyObject *view_get_shape(struct view *view, void *Py_UNUSED(unused))
{
    return axes_shape(view->axes, view->rank);
}

static PyObject *view_get_strides(struct view *view, void *Py_UNUSED(unused))
{
    return axes_strides(view->axes, view->rank);
}

static PyMethodDef view_methods[] = {
    {"packed", view_packed, METH_VARARGS | METH_STATIC},
    {"allocate", view_allocate, METH_VARARGS | METH_STATIC},
    {"select", (PyCFunction)view_select, METH_O},
    {"restride", (PyCFunction)view_restride, METH_VARARGS},
    {"transpose", (PyCFunction)view_transpose, METH_O},
    {"reversed", (PyCFunction)view_reversed, METH_NOARGS},
    {"broadcast", (PyCFunction)view_broadcast, METH_VARARGS},
    {"reshape", (PyCFunction)view_reshape, METH_O},
    {"__reduce__", instance_refuse_pickling, METH_NOARGS},
    {NULL},
};

static PyMemberDef view_members[] = {
    {"buffer", T_OBJECT, offsetof(struct view, buffer), READONLY},
    {"offset", T_LONGLONG, offsetof(struct view, offset), READONLY},
    {"rank", T_INT, offsetof(struct view, rank), READONLY},
    {"size", T_LONGLONG, offsetof(struct view, size), READONLY},
    {NULL},
};

static PyGetSetDef view_properties[] = {
    {"dtype", (getter)view_get_dtype},           {"shape", (getter)view_get_shape},
    {"strides", (getter)view_get_strides},       {"is_packed", (getter)view_get_is_packed},
    {"is_fortran", (getter)view_get_is_fortran}, {NULL},
};

int view_register(PyObject *module)
{
    PyType_Slot slots[] = {
        {Py_tp_new, view_construct},     {Py_tp_dealloc, view_free},
        {Py_tp_methods, view_methods},   {Py_tp_members, view_members},
        {Py_tp_getset, view_properties}, {0},
    };
    PyType_Spec spec = {"gpuoffload._c.View", sizeof(struct view), sizeof(struct axis), 0, slots};
    return type_add(module, &spec, &view_type);
}
