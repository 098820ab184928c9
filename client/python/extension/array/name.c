#include "client/python/extension/array/name.h"

#include "client/python/extension/array/view.h"
#include "client/python/extension/connection/call.h"
#include "client/python/extension/support/error.h"

static PyObject *name_publish(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct view *view;
    const char *name;
    struct gpuoffload_publish_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O!yII", view_type, &view, &name, &options.access,
                          &options.group))
        return NULL;
    uint64_t shape[LAYOUT_MAX_RANK];
    for (int i = 0; i < view->rank; i++)
        shape[i] = (uint64_t)view->axes[i].length;
    struct gpuoffload_layout layout = {sizeof layout, view->dtype, (uint32_t)view->rank,
                                       view_is_fortran(view), shape};
    struct call call;
    if (call_begin(&call, view->buffer->link) < 0)
        return NULL;
    return none_unless_failed(
        call_end(&call, gpuoffload_publish(view->buffer->handle, name, &layout, &options)));
}

static PyObject *published_view(struct buffer *buffer)
{
    const struct gpuoffload_layout *published = gpuoffload_buffer_layout(buffer->handle);
    struct layout layout = {0};
    for (uint32_t i = 0; i < published->rank; i++) {
        if (published->shape[i] > INT64_MAX)
            return none_unless_failed(error_raise(-EINVAL, "axis %u is too long for NumPy", i));
        if (layout_append(&layout, (struct axis){(int64_t)published->shape[i]}) < 0)
            return NULL;
    }
    layout_pack(&layout, gpuoffload_dtype_size(published->dtype), published->fortran_order);
    return view_new(buffer, published->dtype, &layout);
}

static PyObject *name_open(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct link *link;
    const char *name;
    int milliseconds;
    if (!PyArg_ParseTuple(arguments, "O!yO&", link_type, &link, &name, timeout_convert,
                          &milliseconds))
        return NULL;
    OWNED *made = (PyObject *)buffer_new(link);
    struct buffer *buffer = (struct buffer *)made;
    struct call call;
    if (!buffer || call_begin(&call, link) < 0 ||
        call_end(&call, gpuoffload_open(link->gpu, name, milliseconds, &buffer->handle)) < 0)
        return NULL;
    return published_view(buffer);
}

static PyObject *name_unpublish(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct link *link;
    const char *name;
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O!y", link_type, &link, &name) || call_begin(&call, link) < 0)
        return NULL;
    return none_unless_failed(call_end(&call, gpuoffload_unpublish(link->gpu, name)));
}

static PyObject *name_is_current(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct buffer *buffer;
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O!", buffer_type, &buffer) ||
        call_begin(&call, buffer->link) < 0)
        return NULL;
    int status = call_end(&call, gpuoffload_buffer_is_current(buffer->handle));
    return status < 0 ? NULL : PyBool_FromLong(status);
}

static PyObject *name_check_written(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct buffer *buffer;
    unsigned long long offset, size;
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O!KK", buffer_type, &buffer, &offset, &size) ||
        call_begin(&call, buffer->link) < 0)
        return NULL;
    return none_unless_failed(
        call_end(&call, gpuoffload_buffer_check_written(buffer->handle, offset, size)));
}

static PyMethodDef functions[] = {
    {"publish", name_publish, METH_VARARGS},
    {"open", name_open, METH_VARARGS},
    {"unpublish", name_unpublish, METH_VARARGS},
    {"is_current", name_is_current, METH_VARARGS},
    {"check_written", name_check_written, METH_VARARGS},
    {NULL},
};

int name_register(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
