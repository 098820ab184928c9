/* Our side of each row: the public API, through the daemon. */
#include <gpuoffload.h>
#include <stdlib.h>

#include "base/clock.h"
#include "bench/gpu/client.h"
#include "bench/gpu/fatal.h"
#include "bench/gpu/side.h"

static const struct problem *problem;
static struct gpuoffload *gpu;
static struct gpuoffload_stream *stream;
static struct gpuoffload_view source, destination, boundaries; /* the last is offsets or edges */
static struct gpuoffload_result result = {.size = sizeof result};

int offloaded_connect(void)
{
    gpu = client_connect();
    stream = gpuoffload_default_stream(gpu);
    return gpuoffload_device_default(gpu);
}

/* Zeros, unless there is `data`. */
static struct gpuoffload_view vector_new(int place, enum gpuoffload_dtype dtype, uint64_t count,
                                         const void *data)
{
    struct gpuoffload_buffer *buffer;
    uint64_t size = count * gpuoffload_dtype_size(dtype);
    if (place == GPUOFFLOAD_HOST)
        client_check(gpuoffload_host_buffer_new(gpu, size, GPUOFFLOAD_ZEROED, &buffer));
    else
        client_check(gpuoffload_device_buffer_new(gpu, place, size, &buffer));
    if (data)
        client_check(gpuoffload_upload(stream, buffer, 0, data, size));
    return gpuoffload_vector(buffer, dtype, count);
}

static void offloaded_open(const struct problem *given, int device)
{
    problem = given;
    const struct row *row = &problem->row;
    enum work work = row->work;
    source = vector_new(work == WORK_UPLOAD ? GPUOFFLOAD_HOST : device, GPUOFFLOAD_FLOAT32,
                        row->count, problem->values);
    if (work == WORK_UPLOAD || work == WORK_DOWNLOAD)
        destination = vector_new(work == WORK_UPLOAD ? device : GPUOFFLOAD_HOST, GPUOFFLOAD_FLOAT32,
                                 row->count, NULL);
    if (work == WORK_AXIS || work == WORK_SEGMENTS)
        destination = vector_new(device, GPUOFFLOAD_FLOAT64, problem->answer_count, NULL);
    if (work == WORK_EQUAL_BINS || work == WORK_EDGES)
        destination = vector_new(device, GPUOFFLOAD_INT64,
                                 HISTOGRAM_BINS + GPUOFFLOAD_HISTOGRAM_EXTRAS, NULL);
    if (work == WORK_AXIS)
        source = gpuoffload_array(source.buffer, GPUOFFLOAD_FLOAT32, 2,
                                  (uint64_t[]){problem->answer_count, row->length});
    if (work == WORK_SEGMENTS)
        boundaries =
            vector_new(device, GPUOFFLOAD_INT32, problem->answer_count + 1, problem->offsets);
    if (work == WORK_EDGES)
        boundaries = vector_new(device, GPUOFFLOAD_FLOAT64, HISTOGRAM_BINS + 1, problem->edges);
}

/* 0 unless the work is a whole-array reduction. */
static uint32_t whole_ops(enum work work)
{
    switch (work) {
    case WORK_SUM:
        return GPUOFFLOAD_SUM;
    case WORK_MIN:
        return GPUOFFLOAD_MIN;
    case WORK_ARGMAX:
        return GPUOFFLOAD_ARGMAX;
    case WORK_MOMENTS:
        return GPUOFFLOAD_MEAN | GPUOFFLOAD_VAR | GPUOFFLOAD_MIN | GPUOFFLOAD_MAX;
    default:
        return 0;
    }
}

static int work_submit(enum work work)
{
    if (work == WORK_UPLOAD || work == WORK_DOWNLOAD)
        return gpuoffload_copy(stream, destination, source, NULL);
    if (work == WORK_EQUAL_BINS || work == WORK_EDGES) {
        struct gpuoffload_histogram_options options = {
            .size = sizeof options, .high = work == WORK_EQUAL_BINS, .edges = boundaries};
        return gpuoffload_histogram(stream, destination, source, &options, NULL);
    }
    if (work == WORK_AXIS || work == WORK_SEGMENTS) {
        struct gpuoffload_output output = {GPUOFFLOAD_SUM, destination};
        struct gpuoffload_reduce_options options = {
            .size = sizeof options,
            .flags = work == WORK_AXIS ? GPUOFFLOAD_ALONG_AXIS : 0,
            .axis = work == WORK_AXIS,
            .segments = boundaries,
            .outputs = &output,
            .output_count = 1,
        };
        return gpuoffload_reduce(stream, source, GPUOFFLOAD_SUM, &options, NULL);
    }
    return gpuoffload_reduce(stream, source, whole_ops(work), NULL, NULL);
}

static uint64_t offloaded_run(unsigned queued)
{
    enum work work = problem->row.work;
    uint32_t ops = whole_ops(work);
    uint64_t start = clock_now_ns();
    for (unsigned i = 1; i < queued; i++)
        client_check(work_submit(work));
    if (ops) {
        client_check(gpuoffload_reduce_wait(stream, source, ops, NULL, &result));
    } else {
        client_check(work_submit(work));
        client_check(gpuoffload_stream_wait(stream, GPUOFFLOAD_FOREVER));
    }
    return clock_now_ns() - start;
}

static void destination_read(double *answers)
{
    size_t size = gpuoffload_dtype_size(destination.dtype);
    void *elements = allocate(problem->answer_count, size);
    client_check(
        gpuoffload_download(stream, destination.buffer, 0, elements, problem->answer_count * size));
    for (uint64_t i = 0; i < problem->answer_count; i++) {
        if (destination.dtype == GPUOFFLOAD_FLOAT32)
            answers[i] = ((float *)elements)[i];
        else if (destination.dtype == GPUOFFLOAD_INT64)
            answers[i] = (double)((int64_t *)elements)[i];
        else
            answers[i] = ((double *)elements)[i];
    }
    free(elements);
}

static void offloaded_answer(double *answers)
{
    uint32_t ops = whole_ops(problem->row.work);
    if (problem->row.work == WORK_MOMENTS) {
        answers[MOMENT_MEAN] = result.mean;
        answers[MOMENT_VAR] = result.var;
        answers[MOMENT_MIN] = result.min.real;
        answers[MOMENT_MAX] = result.max.real;
    } else if (ops) {
        answers[0] = gpuoffload_result_get(&result, ops).real;
    } else {
        destination_read(answers);
    }
}

const struct side offloaded_side = {"gpuoffload", 0, offloaded_open, offloaded_run,
                                    offloaded_answer};
