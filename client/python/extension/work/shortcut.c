#include "client/python/extension/work/shortcut.h"

#include "client/python/extension/array/view.h"
#include "client/python/extension/connection/call.h"
#include "client/python/extension/support/error.h"
#include "client/python/extension/support/numpy.h"
#include "client/python/extension/work/queue.h"

/*
 * A device reads a pinned vector once for each row. Beyond this many elements in all, uploading the
 * vector first is cheaper.
 */
#define MAX_PINNED_READS (1 << 16)

#define STAGING_ALIGNMENT 64

struct shortcut {
    struct queue *queue;
    struct operand source, second;
    enum gpuoffload_op op;
    int axis;           /* -1 for the whole array */
    PyObject *ordinary; /* the second operand, if it is an ndarray */
    struct numpy_vector vector;
};

static bool is_low_rank_view(PyObject *object)
{
    return Py_TYPE(object) == view_type && ((struct view *)object)->rank <= GPUOFFLOAD_MAX_RANK;
}

static bool axis_read(struct shortcut *shortcut, PyObject *given)
{
    int overflow = 0, rank = shortcut->source.view->rank;
    long axis = PyLong_CheckExact(given) ? PyLong_AsLongAndOverflow(given, &overflow) : rank;
    shortcut->axis = -1;
    if (overflow || axis < -rank || axis >= rank)
        return given == Py_None;
    if (rank > 1)
        shortcut->axis = (int)(axis < 0 ? axis + rank : axis);
    return true;
}

/* Returns 1 if `given` is a vector as long as the source's last axis, and -1 on failure. */
static int vector_read(struct shortcut *shortcut, PyObject *given)
{
    const struct view *source = shortcut->source.view;
    int64_t length = source->rank > 0 ? source->axes[source->rank - 1].length : -1;
    if (is_low_rank_view(given)) {
        operand_convert(given, &shortcut->second);
        return shortcut->second.view->rank == 1 && shortcut->second.view->axes[0].length == length;
    }
    shortcut->ordinary = given;
    int status = numpy_describe_vector(given, &shortcut->vector);
    return status <= 0 ? status
                       : shortcut->vector.length == length && source->size > 0 &&
                             source->size <= MAX_PINNED_READS;
}

static void vector_copy(char *to, const struct numpy_vector *vector)
{
    int64_t size = (int64_t)gpuoffload_dtype_size(vector->dtype);
    if (vector->stride == size)
        memcpy(to, vector->data, (size_t)(vector->length * size));
    else
        for (int64_t i = 0; i < vector->length; i++)
            memcpy(to + i * size, vector->data + i * vector->stride, (size_t)size);
}

/* The array is described anew, since another thread may have resized it during the allocation. */
static int vector_stage(struct shortcut *shortcut, struct buffer *staging)
{
    struct numpy_vector now;
    int status = numpy_describe_vector(shortcut->ordinary, &now);
    if (status < 0)
        return status;
    if (status == 0 || now.dtype != shortcut->vector.dtype || now.length != shortcut->vector.length)
        return error_raise(-EINVAL, "the vector changed its shape or type during the call");
    vector_copy(gpuoffload_buffer_data(staging->handle), &now);
    shortcut->second.sent = gpuoffload_vector(staging->handle, now.dtype, (uint64_t)now.length);
    return 0;
}

/* Either `output` or `result` receives the answer. */
static int shortcut_run(struct shortcut *shortcut, const struct gpuoffload_output *output,
                        struct gpuoffload_result *result)
{
    struct queue *queue = shortcut->queue;
    struct gpuoffload_reduce_options options = {
        .size = sizeof options,
        .flags = output ? GPUOFFLOAD_ALONG_AXIS : 0,
        .axis = output ? shortcut->axis : 0,
        .second = shortcut->second.sent,
        .outputs = output,
        .output_count = output != NULL,
    };
    struct call call;
    if (call_begin(&call, queue->link) < 0)
        return -1;
    int status = call_end(&call, gpuoffload_reduce_wait(queue->stream, shortcut->source.sent,
                                                        shortcut->op, &options, result));
    return queue_settle(queue, status, NULL);
}

static PyObject *shortcut_run_whole(struct shortcut *shortcut)
{
    struct gpuoffload_result result = {.size = sizeof result};
    if (shortcut_run(shortcut, NULL, &result) < 0)
        return NULL;
    return numpy_scalar(gpuoffload_result_get(&result, shortcut->op));
}

/* One pinned buffer holds the vector and then the results, because each allocation is a round trip.
 */
static PyObject *shortcut_run_staged(struct shortcut *shortcut)
{
    const struct view *source = shortcut->source.view;
    struct axis kept[GPUOFFLOAD_MAX_RANK];
    uint64_t shape[GPUOFFLOAD_MAX_RANK];
    int rank = 0;
    for (int i = 0; i < source->rank && shortcut->axis >= 0; i++) {
        kept[rank] = source->axes[i];
        shape[rank] = (uint64_t)source->axes[i].length;
        rank += i != shortcut->axis;
    }
    enum gpuoffload_dtype dtype = gpuoffload_op_dtype(shortcut->op, source->dtype);
    int64_t count = axes_size(kept, rank);
    if (count < 0 || count > INT64_MAX / 16)
        return reference_new(Py_None);
    size_t size = (size_t)count * gpuoffload_dtype_size(dtype);
    size_t start = (size_t)shortcut->vector.length * gpuoffload_dtype_size(shortcut->vector.dtype);
    start += -start % STAGING_ALIGNMENT;
    OWNED *made =
        (PyObject *)buffer_allocate(shortcut->queue->link, GPUOFFLOAD_HOST, start + size, 0);
    struct buffer *staging = (struct buffer *)made;
    if (!staging && !PyErr_ExceptionMatches(PyExc_Exception))
        queue_cancel(shortcut->queue);
    if (!staging || (shortcut->ordinary && vector_stage(shortcut, staging) < 0))
        return NULL;
    if (shortcut->axis < 0)
        return shortcut_run_whole(shortcut);
    struct gpuoffload_output output = {
        shortcut->op, gpuoffload_array(staging->handle, dtype, (uint32_t)rank, shape)};
    output.view.offset = count > 0 ? start : 0;
    OWNED *lengths = shortcut_run(shortcut, &output, NULL) < 0 ? NULL : axes_shape(kept, rank);
    const char *data = gpuoffload_buffer_data(staging->handle);
    return lengths ? numpy_array(lengths, dtype, data + start, size) : NULL;
}

static PyObject *reduce_directly(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct shortcut shortcut = {NULL};
    PyObject *source, *axis, *vector = NULL;
    if (!PyArg_ParseTuple(arguments, "O!OIO|O", queue_type, &shortcut.queue, &source, &shortcut.op,
                          &axis, &vector))
        return NULL;
    int applies = is_low_rank_view(source) && operand_convert(source, &shortcut.source) &&
                  axis_read(&shortcut, axis);
    if (applies && vector)
        applies = vector_read(&shortcut, vector);
    if (applies <= 0)
        return none_unless_failed(applies);
    return shortcut.axis < 0 && !shortcut.ordinary ? shortcut_run_whole(&shortcut)
                                                   : shortcut_run_staged(&shortcut);
}

static PyMethodDef functions[] = {{"reduce_directly", reduce_directly, METH_VARARGS}, {NULL}};

int shortcut_register(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
