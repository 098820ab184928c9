#include "client/python/extension/work/submit.h"

#include "client/python/extension/connection/call.h"
#include "client/python/extension/support/error.h"
#include "client/python/extension/work/bins.h"
#include "client/python/extension/work/event.h"

#define MAX_OUTPUTS 32

struct submission {
    struct call call;
    struct work *work;
    struct gpuoffload_stream *stream;
    const struct gpuoffload_submit *submit; /* NULL for a plan's step */
    struct gpuoffload_submit options;
    struct gpuoffload_operation *operation;
};

/* Only awaitable work outlives its call. It holds no reference, which would keep the memory. */
static int write_begin(struct work *work, struct buffer *buffer)
{
    if (buffer_prepare_write(buffer, (PyObject *)work->queue) < 0)
        return -1;
    if (!work->is_awaitable)
        return 0;
    if (!work->written)
        work->written = PySet_New(NULL);
    OWNED *identity = work->written ? PyLong_FromVoidPtr(buffer) : NULL;
    return identity ? PySet_Add(work->written, identity) : -1;
}

static int plan_writes_begin(struct work *work, const struct plan *plan)
{
    OWNED *buffers = PySequence_Tuple(plan->written);
    for (Py_ssize_t i = 0; buffers && i < PyTuple_Size(buffers); i++)
        if (write_begin(work, (struct buffer *)PyTuple_GetItem(buffers, i)) < 0)
            return -1;
    return buffers ? 0 : -1;
}

/* A plan's step writes nothing now, but does at each replay. */
static int write_announce(struct work *work, const struct operand *destination)
{
    if (!destination->view)
        return error_raise(-EINVAL, "the destination is None");
    struct buffer *buffer = destination->view->buffer;
    struct plan *plan = work->queue->plan;
    return plan ? PySet_Add(plan->written, (PyObject *)buffer) : write_begin(work, buffer);
}

static int write_announce_if_given(struct work *work, const struct operand *destination)
{
    return destination->view ? write_announce(work, destination) : 0;
}

static int work_make_room(struct work *work)
{
    if (work->submitted < work->capacity)
        return 0;
    Py_ssize_t capacity = 2 * work->capacity + 4;
    void *grown = PyMem_Realloc(work->operations, (size_t)capacity * sizeof(void *));
    if (!grown) {
        PyErr_NoMemory();
        return -1;
    }
    work->operations = grown;
    work->capacity = capacity;
    return 0;
}

static int submission_begin(struct submission *submission, struct work *work)
{
    static uintptr_t last_token;
    struct queue *queue = work->queue;
    *submission = (struct submission){
        .work = work,
        .stream = queue->stream,
        .submit = queue->plan ? NULL : &submission->options,
        .options = {.size = sizeof submission->options,
                    .callback = work->is_awaitable ? link_note_completion : NULL,
                    .user_data = (void *)++last_token,
                    .operation = &submission->operation,
                    .flags = queue->submit_flags},
    };
    return work_make_room(work) ?: call_begin(&submission->call, queue->link);
}

static PyObject *submission_end(struct submission *submission, int status)
{
    struct work *work = submission->work;
    status = call_end(&submission->call, status);
    if (submission->operation) {
        work->operations[work->submitted++] = submission->operation;
        work->token = (Py_ssize_t)submission->options.user_data;
    }
    if (status == -EINTR)
        queue_cancel(work->queue);
    return none_unless_failed(status);
}

PyObject *submit_copy(struct work *work, PyObject *arguments)
{
    struct operand destination, source;
    struct submission s;
    if (!PyArg_ParseTuple(arguments, "O&O&", operand_convert, &destination, operand_convert,
                          &source) ||
        write_announce(work, &destination) < 0 || submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_copy(s.stream, destination.sent, source.sent, s.submit));
}

PyObject *submit_fill(struct work *work, PyObject *arguments)
{
    struct operand destination;
    const char *bits;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O&y#", operand_convert, &destination, &bits, &size))
        return NULL;
    if ((size_t)size != gpuoffload_dtype_size(destination.sent.dtype))
        return none_unless_failed(error_raise(-EINVAL, "%zd bytes are not one element", size));
    struct submission s;
    if (write_announce(work, &destination) < 0 || submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_fill(s.stream, destination.sent, bits, s.submit));
}

/* Reads a tuple of (op, View) tuples. */
static int outputs_read(struct work *work, PyObject *pairs, struct gpuoffload_output *outputs)
{
    if (PyTuple_Size(pairs) > MAX_OUTPUTS)
        return error_raise(-EINVAL, "a reduction has at most %d outputs", MAX_OUTPUTS);
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++) {
        struct operand output;
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "IO&", &outputs[i].op, operand_convert,
                              &output) ||
            write_announce(work, &output) < 0)
            return -1;
        outputs[i].view = output.sent;
    }
    return 0;
}

PyObject *submit_reduce(struct work *work, PyObject *arguments)
{
    struct gpuoffload_output outputs[MAX_OUTPUTS];
    struct gpuoffload_reduce_options options = {.size = sizeof options, .outputs = outputs};
    struct operand source, second, mask, segments;
    uint32_t ops;
    int last_axes;
    PyObject *pairs;
    if (!PyArg_ParseTuple(arguments, "O&IIidO&O&O&O!", operand_convert, &source, &ops,
                          &options.flags, &last_axes, &options.correction, operand_convert, &second,
                          operand_convert, &mask, operand_convert, &segments, &PyTuple_Type,
                          &pairs) ||
        outputs_read(work, pairs, outputs) < 0)
        return NULL;
    int rank = (int)source.sent.rank;
    if (last_axes > 1 && last_axes <= rank)
        options.axes = (1u << rank) - (1u << (rank - last_axes));
    else if (last_axes > 0)
        options.axis = rank - last_axes;
    options.flags |= last_axes > 0 ? GPUOFFLOAD_ALONG_AXIS : 0;
    options.second = second.sent;
    options.mask = mask.sent;
    options.segments = segments.sent;
    options.output_count = (size_t)PyTuple_Size(pairs);
    struct submission s;
    if (submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_reduce(s.stream, source.sent, ops, &options, s.submit));
}

PyObject *submit_topk(struct work *work, PyObject *arguments)
{
    struct gpuoffload_topk_options options = {.size = sizeof options};
    struct operand values, positions, source, mask, segments;
    int smallest;
    unsigned long long first_position;
    if (!PyArg_ParseTuple(arguments, "O&O&O&IipKO&O&", operand_convert, &values, operand_convert,
                          &positions, operand_convert, &source, &options.flags, &options.axis,
                          &smallest, &first_position, operand_convert, &mask, operand_convert,
                          &segments))
        return NULL;
    options.smallest = smallest;
    options.first_position = first_position;
    options.mask = mask.sent;
    options.segments = segments.sent;
    struct submission s;
    if (write_announce(work, &values) < 0 || write_announce(work, &positions) < 0 ||
        submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_topk(s.stream, values.sent, positions.sent, source.sent,
                                              &options, s.submit));
}

PyObject *submit_quantile(struct work *work, PyObject *arguments)
{
    struct gpuoffload_quantile_options options = {.size = sizeof options};
    struct operand destination, source, mask;
    double fractions[GPUOFFLOAD_MAX_QUANTILES];
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O&O&y#IiIO&", operand_convert, &destination, operand_convert,
                          &source, &bytes, &size, &options.flags, &options.axis, &options.method,
                          operand_convert, &mask))
        return NULL;
    /* The library refuses too many before it reads any. */
    memcpy(fractions, bytes, Py_MIN((size_t)size, sizeof fractions));
    options.mask = mask.sent;
    struct submission s;
    if (write_announce(work, &destination) < 0 || submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_quantile(s.stream, destination.sent, source.sent,
                                                  fractions, (size_t)size / sizeof *fractions,
                                                  &options, s.submit));
}

PyObject *submit_histogram(struct work *work, PyObject *arguments)
{
    struct gpuoffload_histogram_options options = {.size = sizeof options};
    struct operand cells, source, edges, weights, mask, segments, variances;
    if (!PyArg_ParseTuple(arguments, "O&O&IiO&O&O&O&O&O&", operand_convert, &cells, operand_convert,
                          &source, &options.flags, &options.axis, range_convert, &options,
                          operand_convert, &edges, operand_convert, &weights, operand_convert,
                          &mask, operand_convert, &segments, operand_convert, &variances))
        return NULL;
    options.variances = variances.sent;
    options.edges = edges.sent;
    options.weights = weights.sent;
    options.mask = mask.sent;
    options.segments = segments.sent;
    struct submission s;
    if (write_announce(work, &cells) < 0 || write_announce_if_given(work, &variances) < 0 ||
        submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(
        &s, gpuoffload_histogram(s.stream, cells.sent, source.sent, &options, s.submit));
}

PyObject *submit_histogramdd(struct work *work, PyObject *arguments)
{
    struct gpuoffload_histogramdd_options options = {.size = sizeof options};
    struct gpuoffload_axis axes[GPUOFFLOAD_MAX_AXES] = {0};
    struct operand weights, mask, cells, variances, totals;
    PyObject *given;
    if (!PyArg_ParseTuple(arguments, "O!IO&O&O&O&O&", &PyTuple_Type, &given, &options.flags,
                          operand_convert, &weights, operand_convert, &mask, operand_convert,
                          &cells, operand_convert, &variances, operand_convert, &totals))
        return NULL;
    Py_ssize_t count = PyTuple_Size(given);
    for (Py_ssize_t i = 0; i < count && i < GPUOFFLOAD_MAX_AXES; i++) {
        struct operand coordinates, edges;
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, i), "O&IddO&", operand_convert, &coordinates,
                              &axes[i].bins, &axes[i].low, &axes[i].high, operand_convert, &edges))
            return NULL;
        axes[i].coordinates = coordinates.sent;
        axes[i].edges = edges.sent;
    }
    options.weights = weights.sent;
    options.mask = mask.sent;
    options.variances = variances.sent;
    options.totals = totals.sent;
    struct submission s;
    if (write_announce_if_given(work, &cells) < 0 ||
        write_announce_if_given(work, &variances) < 0 ||
        write_announce_if_given(work, &totals) < 0 || submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(
        &s, gpuoffload_histogramdd(s.stream, cells.sent, axes, (size_t)count, &options, s.submit));
}

PyObject *submit_group(struct work *work, PyObject *arguments)
{
    struct gpuoffload_output outputs[MAX_OUTPUTS];
    struct gpuoffload_group_options options = {.size = sizeof options, .outputs = outputs};
    struct operand values, keys, mask, totals;
    uint32_t groups, ops;
    PyObject *pairs;
    if (!PyArg_ParseTuple(arguments, "O&O&IIIdO&O!O&", operand_convert, &values, operand_convert,
                          &keys, &groups, &ops, &options.flags, &options.correction,
                          operand_convert, &mask, &PyTuple_Type, &pairs, operand_convert,
                          &totals) ||
        outputs_read(work, pairs, outputs) < 0 || write_announce_if_given(work, &totals) < 0)
        return NULL;
    options.mask = mask.sent;
    options.totals = totals.sent;
    options.output_count = (size_t)PyTuple_Size(pairs);
    struct submission s;
    if (submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_reduce_groups(s.stream, values.sent, keys.sent, groups,
                                                       ops, &options, s.submit));
}

PyObject *submit_search(struct work *work, PyObject *arguments)
{
    struct gpuoffload_search_options options = {.size = sizeof options};
    struct operand scores, rows, matrix, queries, filter;
    unsigned long long first_row;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&IO&K", operand_convert, &scores, operand_convert,
                          &rows, operand_convert, &matrix, operand_convert, &queries,
                          &options.metric, operand_convert, &filter, &first_row))
        return NULL;
    options.filter = filter.sent;
    options.first_row = first_row;
    struct submission s;
    if (write_announce(work, &scores) < 0 || write_announce(work, &rows) < 0 ||
        submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_search(s.stream, scores.sent, rows.sent, matrix.sent,
                                                queries.sent, &options, s.submit));
}

PyObject *submit_take(struct work *work, PyObject *arguments)
{
    struct operand destination, source, indices;
    struct submission s;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", operand_convert, &destination, operand_convert,
                          &source, operand_convert, &indices) ||
        write_announce(work, &destination) < 0 || submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(
        &s, gpuoffload_take(s.stream, destination.sent, source.sent, indices.sent, s.submit));
}

PyObject *submit_compress(struct work *work, PyObject *arguments)
{
    struct operand to, count, source, mask;
    struct submission s;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", operand_convert, &to, operand_convert, &count,
                          operand_convert, &source, operand_convert, &mask) ||
        write_announce(work, &to) < 0 || write_announce_if_given(work, &count) < 0 ||
        submission_begin(&s, work) < 0)
        return NULL;
    if (!source.view)
        return submission_end(
            &s, gpuoffload_nonzero(s.stream, to.sent, count.sent, mask.sent, s.submit));
    return submission_end(
        &s, gpuoffload_compress(s.stream, to.sent, count.sent, source.sent, mask.sent, s.submit));
}

PyObject *submit_record(struct work *work, PyObject *arguments)
{
    struct event *event;
    struct submission s;
    if (!PyArg_ParseTuple(arguments, "O!", event_type, &event) || submission_begin(&s, work) < 0)
        return NULL;
    PyObject *outcome =
        submission_end(&s, gpuoffload_event_record(s.stream, event->handle, s.submit));
    if (s.operation)
        event_set_recorder(event, work->queue);
    return outcome;
}

PyObject *submit_wait_event(struct work *work, PyObject *arguments)
{
    struct event *event;
    struct submission s;
    if (!PyArg_ParseTuple(arguments, "O!", event_type, &event) || submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_event_await(s.stream, event->handle, s.submit));
}

PyObject *submit_run(struct work *work, PyObject *arguments)
{
    struct plan *plan;
    struct submission s;
    if (!PyArg_ParseTuple(arguments, "O!", plan_type, &plan) || plan_writes_begin(work, plan) < 0 ||
        submission_begin(&s, work) < 0)
        return NULL;
    return submission_end(&s, gpuoffload_plan_run(s.stream, plan->handle, s.submit));
}
