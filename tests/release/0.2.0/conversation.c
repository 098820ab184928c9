/*
 * A client that makes every kind of request, passes every struct that carries a size, and checks
 * its answers. It leaves host buffers alone while an operation is pending, so that a recording can
 * tell its writes from the daemon's.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum {
    ROWS = 3,
    COLUMNS = 4,
    COUNT = ROWS * COLUMNS
};

static const float values[COUNT] = {1.5f, 9, 3, 0, 4, -5, 6, 0.25f, -2, 7, 8, 0.5f};
static const uint64_t shape[] = {ROWS, COLUMNS};
static const struct gpuoffload_submit block = {.size = sizeof block, .flags = GPUOFFLOAD_BLOCK};

static struct gpuoffload *gpu;
static struct gpuoffload_stream *stream;
static struct gpuoffload_view table, flat; /* the values, on the device */

static struct gpuoffload_view host_vector(enum gpuoffload_dtype dtype, uint64_t count,
                                          const void *data)
{
    struct gpuoffload_buffer *buffer;
    size_t size = count * gpuoffload_dtype_size(dtype);
    CHECK(gpuoffload_host_buffer_new(gpu, size, GPUOFFLOAD_ZEROED, &buffer));
    if (data)
        memcpy(gpuoffload_buffer_data(buffer), data, size);
    return gpuoffload_vector(buffer, dtype, count);
}

/* Frees the buffer. */
static bool host_holds(struct gpuoffload_view view, const void *expected)
{
    bool same = memcmp(gpuoffload_buffer_data(view.buffer), expected,
                       gpuoffload_buffer_size(view.buffer)) == 0;
    gpuoffload_buffer_free(view.buffer);
    return same;
}

static void table_load(void)
{
    struct gpuoffload_buffer *buffer;
    int device = gpuoffload_device_least_loaded(gpu);
    EXPECT(device == 0 && gpuoffload_device_get(gpu, device)->memory_bytes > 0);
    CHECK(gpuoffload_stream_new(gpu, device, &stream));
    CHECK(gpuoffload_device_buffer_new(gpu, device, sizeof values, &buffer));
    CHECK(gpuoffload_upload(stream, buffer, 0, values, sizeof values));
    table = gpuoffload_array(buffer, GPUOFFLOAD_FLOAT32, 2, shape);
    flat = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT32, COUNT);
}

static void copy_and_fill(void)
{
    struct gpuoffload_view out = host_vector(GPUOFFLOAD_FLOAT32, 5, NULL);
    struct gpuoffload_view upwards = gpuoffload_slice(gpuoffload_index(table, 1, 1), 0, 2, 3, -1);
    gpuoffload_batch_begin(gpu);
    CHECK(gpuoffload_fill(stream, gpuoffload_slice(out, 0, 1, 3, 1), &(float){0.1f}, NULL));
    CHECK(gpuoffload_copy(stream, gpuoffload_slice(out, 0, 0, 3, 1), upwards, NULL));
    CHECK(gpuoffload_batch_end(gpu));
    CHECK(gpuoffload_stream_wait(stream, GPUOFFLOAD_FOREVER));
    EXPECT(host_holds(out, (float[]){7, -5, 9, 0.1f, 0}));
}

static void reduce_whole(void)
{
    struct gpuoffload_reduce_options options = {.size = sizeof options, .ddof = 1, .second = table};
    struct gpuoffload_result result = {.size = sizeof result};
    options.flags = GPUOFFLOAD_EXACT | GPUOFFLOAD_SKIP_NAN;
    options.mask = host_vector(GPUOFFLOAD_BOOL, COLUMNS, (bool[]){true, true, false, false});
    CHECK(gpuoffload_reduce_wait(stream, table, EVERY_OP, &options, &result));
    EXPECT(result.count == 6 && result.sum.real == 14.5 && result.dot == 177.25);
    EXPECT(result.min.real == -5 && result.argmin == 5 && result.norm1 == 28.5 && result.all);
    gpuoffload_buffer_free(options.mask.buffer);
}

static void reduce_every_type(void)
{
    struct gpuoffload_result result = {.size = sizeof result};
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_BOOL; dtype <= GPUOFFLOAD_FLOAT64; dtype++) {
        uint64_t count = sizeof values / gpuoffload_dtype_size(dtype);
        CHECK(gpuoffload_reduce_wait(stream, gpuoffload_vector(table.buffer, dtype, count),
                                     GPUOFFLOAD_MIN | GPUOFFLOAD_MEAN, NULL, &result));
        EXPECT(result.count == count);
    }
}

static void reduce_rows(void)
{
    struct gpuoffload_output output = {GPUOFFLOAD_SUM, host_vector(GPUOFFLOAD_FLOAT64, ROWS, NULL)};
    struct gpuoffload_reduce_options options = {sizeof options, GPUOFFLOAD_ALONG_AXIS, -1,
                                                .outputs = &output, .output_count = 1};
    CHECK(gpuoffload_reduce(stream, table, output.op, &options, &block));
    EXPECT(host_holds(output.view, (double[]){13.5, 5.25, 13.5}));

    output = (struct gpuoffload_output){GPUOFFLOAD_MAX, host_vector(GPUOFFLOAD_FLOAT64, 2, NULL)};
    options.flags = options.axis = 0;
    options.segments = host_vector(GPUOFFLOAD_INT32, 3, (int32_t[]){0, 5, COUNT});
    CHECK(gpuoffload_reduce(stream, flat, output.op, &options, &block));
    EXPECT(host_holds(output.view, (double[]){9, 8}));
    gpuoffload_buffer_free(options.segments.buffer);
}

static void on_partial(struct gpuoffload_operation *operation, void *result)
{
    struct gpuoffload_partial partial;
    CHECK(gpuoffload_operation_timing(operation, NULL, NULL));
    CHECK(gpuoffload_operation_partial(operation, &partial));
    CHECK(gpuoffload_partial_finish(&partial, result));
}

static void reduce_partially(void)
{
    struct gpuoffload_result result = {.size = sizeof result};
    struct gpuoffload_reduce_options options = {sizeof options, GPUOFFLOAD_PARTIAL};
    struct gpuoffload_submit submit = {sizeof submit, on_partial, &result,
                                       .flags = GPUOFFLOAD_TIMED};
    CHECK(gpuoffload_reduce(stream, flat, GPUOFFLOAD_SUM, &options, &submit));
    CHECK(gpuoffload_wait(gpu, GPUOFFLOAD_FOREVER));
    EXPECT(gpuoffload_dispatch(gpu) == 1 && result.sum.real == 32.25);
}

static void histograms(void)
{
    struct gpuoffload_view counts = host_vector(GPUOFFLOAD_INT64, 5, (int64_t[5]){100});
    struct gpuoffload_histogram_options equal = {sizeof equal, GPUOFFLOAD_ACCUMULATE, .low = -4,
                                                 .high = 8};
    CHECK(gpuoffload_histogram(stream, counts, table, &equal, &block));
    EXPECT(host_holds(counts, (int64_t[]){105, 5, 1, 1, 0}));

    struct gpuoffload_view sums = host_vector(GPUOFFLOAD_FLOAT64, 5, NULL);
    struct gpuoffload_histogram_options edged = {sizeof edged, .weights = table};
    edged.edges = host_vector(GPUOFFLOAD_FLOAT64, 3, (double[]){-INFINITY, 0, 5});
    edged.mask = host_vector(GPUOFFLOAD_UINT8, COLUMNS, (uint8_t[]){1, 1, 1, 0});
    CHECK(gpuoffload_histogram(stream, sums, table, &edged, &block));
    EXPECT(host_holds(sums, (double[]){-7, 8.5, 0, 30, 0}));
    gpuoffload_buffer_free(edged.edges.buffer);
    gpuoffload_buffer_free(edged.mask.buffer);
}

static void failures(void)
{
    struct gpuoffload_buffer *buffer;
    struct gpuoffload_view none = gpuoffload_slice(flat, 0, 0, 0, 1), beyond = flat;
    beyond.offset = sizeof values;
    EXPECT(gpuoffload_reduce(stream, none, GPUOFFLOAD_MIN, NULL, &block) == -EDOM);
    EXPECT(gpuoffload_open(gpu, "absent", 1, &buffer) == -ENOENT);
    CHECK(gpuoffload_reduce(stream, beyond, GPUOFFLOAD_SUM, NULL, NULL));
    EXPECT(gpuoffload_reduce(stream, flat, GPUOFFLOAD_SUM, NULL, &block) == -ECANCELED);
    EXPECT(gpuoffload_stream_wait(stream, GPUOFFLOAD_FOREVER) == -EINVAL);
    CHECK(gpuoffload_stream_acknowledge(stream));
    CHECK(gpuoffload_reduce(stream, flat, GPUOFFLOAD_SUM, NULL, &block));
}

static void events(void)
{
    struct gpuoffload_event *start, *end;
    int64_t elapsed_ns;
    CHECK(gpuoffload_event_new(gpu, &start));
    CHECK(gpuoffload_event_new(gpu, &end));
    CHECK(gpuoffload_event_record(stream, start, NULL));
    CHECK(gpuoffload_event_await(gpuoffload_default_stream(gpu), start, NULL));
    CHECK(gpuoffload_event_record(gpuoffload_default_stream(gpu), end, NULL));
    CHECK(gpuoffload_event_elapsed(start, end, GPUOFFLOAD_FOREVER, &elapsed_ns));
    EXPECT(elapsed_ns >= 0);
    gpuoffload_event_free(start);
    gpuoffload_event_free(end);
}

static void plan_with_every_step(void)
{
    struct gpuoffload_plan *plan;
    struct gpuoffload_stream *first, *second;
    struct gpuoffload_event *written;
    struct gpuoffload_view work = host_vector(GPUOFFLOAD_FLOAT32, 5, NULL);
    struct gpuoffload_view counts = host_vector(GPUOFFLOAD_INT64, 4, NULL);
    struct gpuoffload_output sum = {GPUOFFLOAD_SUM, host_vector(GPUOFFLOAD_FLOAT64, 1, NULL)};
    struct gpuoffload_reduce_options summing = {sizeof summing, .outputs = &sum, .output_count = 1};
    struct gpuoffload_histogram_options counting = {sizeof counting, .low = 1, .high = 5};
    CHECK(gpuoffload_event_new(gpu, &written));
    CHECK(gpuoffload_plan_new(gpu, &plan));
    CHECK(gpuoffload_plan_stream(plan, 0, &first));
    CHECK(gpuoffload_plan_stream(plan, 0, &second));
    CHECK(gpuoffload_fill(first, work, &(float){2}, NULL));
    CHECK(gpuoffload_copy(first, work, gpuoffload_index(table, 0, 0), NULL));
    CHECK(gpuoffload_event_record(first, written, NULL));
    CHECK(gpuoffload_event_await(second, written, NULL));
    CHECK(gpuoffload_reduce(second, work, sum.op, &summing, NULL));
    CHECK(gpuoffload_histogram(first, counts, work, &counting, NULL));
    CHECK(gpuoffload_plan_finish(plan));
    CHECK(gpuoffload_plan_run(stream, plan, &block));
    gpuoffload_plan_free(plan);
    gpuoffload_event_free(written);
    gpuoffload_buffer_free(work.buffer);
    EXPECT(host_holds(sum.view, &(double){15.5}) && host_holds(counts, (int64_t[]){3, 1, 1, 0}));
}

/* Reads the status too, while there is a name in it. Returns the id of the newest client. */
static uint64_t names(struct gpuoffload *reader)
{
    struct gpuoffload_layout layout = {sizeof layout, GPUOFFLOAD_FLOAT32, 2, true, shape};
    struct gpuoffload_publish_options options = {sizeof options, GPUOFFLOAD_ACCESS_GROUP, 61001};
    struct gpuoffload_buffer *opened;
    float copy[COUNT];
    CHECK(gpuoffload_publish(table.buffer, "table", &layout, &options));
    CHECK(gpuoffload_open(reader, "table", 0, &opened));
    EXPECT(gpuoffload_buffer_layout(opened)->fortran_order);
    CHECK(gpuoffload_download(gpuoffload_default_stream(reader), opened, 0, copy, sizeof copy));
    EXPECT(copy[1] == values[1] && copy[COUNT - 1] == values[COUNT - 1]);
    EXPECT(gpuoffload_fill(stream, flat, &(float){1}, &block) == -EACCES);

    char *json;
    uint64_t newest = 0;
    CHECK(gpuoffload_status(gpu, GPUOFFLOAD_FOREVER, &json));
    for (const char *at = json; (at = strstr(at + 1, "\"id\""));) {
        uint64_t id = strtoull(strchr(at, ':') + 1, NULL, 10);
        newest = id > newest ? id : newest;
    }
    free(json);

    EXPECT(gpuoffload_buffer_is_current(opened) == 1);
    CHECK(gpuoffload_unpublish(gpu, "table"));
    EXPECT(gpuoffload_buffer_is_current(opened) == 0);
    gpuoffload_buffer_free(opened);
    return newest;
}

static void share_then_evict(void)
{
    struct gpuoffload_connect_options options = {sizeof options, .command = "reader"};
    struct gpuoffload *reader;
    CHECK(gpuoffload_connect(&options, &reader));
    uint64_t id = names(reader);
    EXPECT(gpuoffload_device_least_loaded(reader) == 0);
    CHECK(gpuoffload_evict(gpu, id));
    EXPECT(gpuoffload_device_least_loaded(reader) == -ESHUTDOWN);
    gpuoffload_disconnect(reader);
}

static void on_progress(int percent, void *latest)
{
    *(int *)latest = percent;
}

static void tune(void)
{
    int percent = 0;
    char *json;
    struct gpuoffload_tune_options options = {sizeof options, GPUOFFLOAD_TUNE_NONE, on_progress,
                                              &percent};
    CHECK(gpuoffload_tune(gpu, 0, &options, &json));
    EXPECT(percent == 100 && strstr(json, "\"none\""));
    free(json);
}

int main(void)
{
    CHECK(gpuoffload_connect(NULL, &gpu));
    table_load();
    copy_and_fill();
    reduce_whole();
    reduce_every_type();
    reduce_rows();
    reduce_partially();
    histograms();
    failures();
    events();
    plan_with_every_step();
    share_then_evict();
    tune();
    gpuoffload_buffer_free(table.buffer);
    gpuoffload_stream_free(stream);
    gpuoffload_disconnect(gpu);
}
