#include "client/ctl/reduce/histogram.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

#define CELL_SIZE 8

const char *const histogram_extra_names[] = {"underflow", "overflow", "nan"};

bool histogram_needs_range(const struct request *request)
{
    return request->histogram && !request->has_range && !request->edges &&
           !request->paths[ROLE_EDGES];
}

/* The edges are rounded as numpy.linspace() rounds them, which is also how the daemon places them.
 */
static void edges_spread(struct histogram *histogram, double low, double high)
{
    if (low == high) {
        low -= 0.5;
        high += 0.5;
    }
    double step = (high - low) / histogram->bins;
    histogram->edges[0] = low + 0.0;
    for (uint32_t i = 1; i < histogram->bins; i++)
        histogram->edges[i] = i * step + low;
    histogram->edges[histogram->bins] = high;
}

static uint32_t edges_count_bins(const struct operand *file)
{
    const struct array *array = &file->array;
    if (array->rank != 1 || array->shape[0] < 2 || array->shape[0] > REQUEST_MAX_BINS + 1)
        fail("--edges must be a list of 2 to %d numbers, but %s has shape %s", REQUEST_MAX_BINS + 1,
             file->label, array_shape_text(array).chars);
    return (uint32_t)array->shape[0] - 1;
}

static void edges_read(struct histogram *histogram, struct session *session,
                       const struct operand *file)
{
    const void *elements = operand_elements(file, session);
    double *edges = histogram->edges;
    for (uint32_t i = 0; i <= histogram->bins; i++) {
        edges[i] = dtype_read_real(file->array.dtype, elements, i);
        if (i && !(edges[i - 1] <= edges[i]))
            fail("--edges must not decrease or be NaN, but in %s, %s follows %s", file->label,
                 number_real(edges[i]).chars, number_real(edges[i - 1]).chars);
    }
}

/* Every element searches the edges, so they belong in the device's own memory. */
static void edges_upload(struct histogram *histogram, struct session *session)
{
    size_t count = histogram->bins + 1, size = count * sizeof(double);
    struct gpuoffload_buffer *buffer = session_buffer(session, session->device, size, "the edges");
    check(gpuoffload_upload(session->stream, buffer, 0, histogram->edges, size));
    histogram->edges_view = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT64, count);
}

void histogram_init(struct histogram *histogram, const struct request *request,
                    struct session *session, const struct operand *edges)
{
    histogram->dtype = request->paths[ROLE_WEIGHTS] ? GPUOFFLOAD_FLOAT64 : GPUOFFLOAD_INT64;
    histogram->bins = edges->buffer ? edges_count_bins(edges) : request->bins;
    histogram->edges = check_memory(calloc(histogram->bins + 1, sizeof(double)));
    if (edges->buffer)
        edges_read(histogram, session, edges);
    else if (request->edges)
        memcpy(histogram->edges, request->edges, (histogram->bins + 1) * sizeof(double));
    else if (request->has_range)
        edges_spread(histogram, request->low, request->high);
    if (edges->buffer || request->edges)
        edges_upload(histogram, session);
}

void histogram_release(struct histogram *histogram)
{
    free(histogram->edges);
}

void histogram_adopt_range(struct histogram *histogram, int status,
                           const struct gpuoffload_result *result)
{
    if (status == -EDOM) {
        edges_spread(histogram, 0, 1);
        return;
    }
    check(status);
    double low = result->min.real, high = result->max.real;
    if (!isfinite(high - low))
        fail("the data's range, %s to %s, is not finite; give --range LO:HI or --edges",
             number_real(low).chars, number_real(high).chars);
    edges_spread(histogram, low, high);
}

void histogram_allocate(struct histogram *histogram, struct session *session, uint64_t lines)
{
    uint64_t size;
    if (__builtin_mul_overflow(lines, (histogram->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS) * CELL_SIZE,
                               &size))
        fail("histograms of %u bins for so many lines would be too large", histogram->bins);
    histogram->cells = session_buffer(session, GPUOFFLOAD_HOST, size, "the histogram");
    if (size)
        memset(gpuoffload_buffer_data(histogram->cells), 0, size);
}

struct gpuoffload_operation *histogram_start(const struct histogram *histogram,
                                             struct session *session, const struct views *views,
                                             uint32_t flags)
{
    struct gpuoffload_histogram_options options = {
        .size = sizeof options,
        .flags = flags & ~(uint32_t)GPUOFFLOAD_EXACT,
        .axis = views->axis,
        .edges = histogram->edges_view,
        .weights = views->of[ROLE_WEIGHTS],
        .mask = views->of[ROLE_MASK],
        .segments = views->segments,
    };
    if (!options.edges.buffer) {
        options.low = histogram->edges[0];
        options.high = histogram->edges[histogram->bins];
    }
    uint64_t shape[GPUOFFLOAD_MAX_RANK];
    memcpy(shape, views->line_shape, sizeof shape);
    shape[views->line_rank] = histogram->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS;
    struct gpuoffload_view cells =
        gpuoffload_array(histogram->cells, histogram->dtype, views->line_rank + 1, shape);

    struct gpuoffload_operation *operation;
    struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &operation};
    check(gpuoffload_histogram(session->stream, cells, views->of[ROLE_SOURCE], &options, &submit));
    return operation;
}

const void *histogram_line(const struct histogram *histogram, uint64_t position)
{
    return (const char *)gpuoffload_buffer_data(histogram->cells) +
           position * (histogram->bins + GPUOFFLOAD_HISTOGRAM_EXTRAS) * CELL_SIZE;
}
