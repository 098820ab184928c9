#include "client/python/extension/array/expression.h"

#include "client/python/extension/array/view.h"
#include "client/python/extension/support/error.h"

static const char *const names[] = {"a", "b", "c", "d", "e", "f"};

#define MAX_OPERANDS (Py_ssize_t)(sizeof names / sizeof *names)

static bool views_are_equal(const struct view *a, const struct view *b)
{
    return a->buffer == b->buffer && a->offset == b->offset && a->dtype == b->dtype &&
           a->rank == b->rank && memcmp(a->axes, b->axes, (size_t)a->rank * sizeof *a->axes) == 0;
}

/* Lists a view of memory, unless it is there already. The expression goes on its device. */
static int input_add(struct buffer *expression, PyObject *input)
{
    const struct view *view = (const struct view *)input;
    int device = buffer_device(view->buffer);
    for (Py_ssize_t i = 0; i < PyList_Size(expression->inputs); i++)
        if (views_are_equal((const struct view *)PyList_GetItem(expression->inputs, i), view))
            return 0;
    if (view->buffer->link != expression->link)
        return error_raise(-EINVAL, "the operands belong to different connections");
    if (device != GPUOFFLOAD_HOST && expression->device != GPUOFFLOAD_HOST &&
        device != expression->device)
        return error_raise(-EXDEV, "the operands are on devices %d and %d", expression->device,
                           device);
    if (device != GPUOFFLOAD_HOST)
        expression->device = device;
    return PyList_Append(expression->inputs, input);
}

static int variable_read(struct buffer *expression, PyObject *given, struct gpuoffload_view *view)
{
    if (PyLong_Check(given) || PyFloat_Check(given)) {
        *view = PyFloat_Check(given) ? gpuoffload_real(PyFloat_AsDouble(given))
                                     : gpuoffload_integer(PyLong_AsLongLong(given));
        return PyErr_Occurred() ? -1 : 0;
    }
    struct operand operand;
    if (!operand_convert(given, &operand))
        return -1;
    if (!operand.view)
        return error_raise(-EINVAL, "an operand is None");
    *view = operand.sent;
    PyObject *inputs = operand.view->buffer->inputs;
    for (Py_ssize_t i = 0; inputs && i < PyList_Size(inputs); i++)
        if (input_add(expression, PyList_GetItem(inputs, i)) < 0)
            return -1;
    return inputs ? 0 : input_add(expression, given);
}

static PyObject *expression_view(struct buffer *expression)
{
    struct gpuoffload_view whole = gpuoffload_expression_view(expression->expression);
    struct layout layout;
    layout.offset = 0;
    layout.rank = (int)whole.rank;
    for (int i = 0; i < layout.rank; i++)
        layout.axes[i] = (struct axis){(int64_t)whole.shape[i], whole.strides[i]};
    expression->handle = whole.buffer;
    return view_new(expression, whole.dtype, &layout);
}

static PyObject *expression_make(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct link *link;
    const char *text;
    PyObject *operands;
    if (!PyArg_ParseTuple(arguments, "O!sO!", link_type, &link, &text, &PyList_Type, &operands) ||
        link_check(link) < 0)
        return NULL;
    Py_ssize_t count = PyList_Size(operands);
    if (count > MAX_OPERANDS)
        return none_unless_failed(error_raise(-EINVAL, "%zd operands are too many", count));
    OWNED *made = (PyObject *)buffer_new(link);
    struct buffer *expression = (struct buffer *)made;
    if (!made || !(expression->inputs = PyList_New(0)))
        return NULL;
    expression->device = GPUOFFLOAD_HOST;
    struct gpuoffload_variable variables[MAX_OPERANDS];
    for (Py_ssize_t i = 0; i < count; i++) {
        variables[i].name = names[i];
        if (variable_read(expression, PyList_GetItem(operands, i), &variables[i].view) < 0)
            return NULL;
    }
    int status = gpuoffload_expression_new(text, variables, (size_t)count, &expression->expression);
    return error_check(status) < 0 ? NULL : expression_view(expression);
}

static PyObject *expression_whole(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct view *view;
    if (!PyArg_ParseTuple(arguments, "O!", view_type, &view))
        return NULL;
    return view->buffer->inputs ? expression_view(view->buffer) : reference_new(Py_None);
}

static PyObject *inputs_add_reader(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct view *view;
    PyObject *reader;
    if (!PyArg_ParseTuple(arguments, "O!O", view_type, &view, &reader))
        return NULL;
    PyObject *inputs = view->buffer->inputs;
    bool has_writers = false;
    for (Py_ssize_t i = 0; inputs && i < PyList_Size(inputs); i++) {
        struct buffer *input = ((struct view *)PyList_GetItem(inputs, i))->buffer;
        if (buffer_add_reader(input, reader) < 0)
            return NULL;
        has_writers |= input->writers > 0;
    }
    return PyBool_FromLong(has_writers);
}

static PyMethodDef functions[] = {
    {"expression", expression_make, METH_VARARGS},
    {"whole_expression", expression_whole, METH_VARARGS},
    {"add_reader", inputs_add_reader, METH_VARARGS},
    {NULL},
};

int expression_register(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
