#include "client/ctl/reduce/histogram.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

#define CELL_SIZE 8
#define EDGE_SIZE 8

const char *const histogram_extra_names[] = {"underflow", "overflow", "nan"};

bool histogram_needs_range(const struct request *request)
{
    return request->histogram && !request->axes[0].has_range && !request->axes[0].edges &&
           !request->paths[ROLE_EDGES];
}

static void edges_spread(struct histogram *histogram, struct gpuoffload_number low,
                         struct gpuoffload_number high, enum gpuoffload_dtype range_dtype)
{
    histogram->options.range[0] = low;
    histogram->options.range[1] = high;
    histogram->options.range_dtype = range_dtype;
    check(gpuoffload_histogram_edges(histogram->source_dtype, histogram->bins, &histogram->options,
                                     histogram->edges));
}

static uint32_t edges_count_bins(const struct operand *file)
{
    const struct array *array = &file->array;
    if (array->rank != 1 || array->shape[0] < 2 || array->shape[0] > REQUEST_MAX_BINS + 1)
        fail("--edges must be a list of 2 to %d numbers, but %s has shape %s", REQUEST_MAX_BINS + 1,
             file->label, array_shape_text(array).chars);
    return (uint32_t)array->shape[0] - 1;
}

/* The caller frees the list. */
static struct gpuoffload_number *edges_read(struct session *session, const struct operand *file)
{
    const void *elements = operand_elements(file, session);
    enum gpuoffload_dtype dtype = file->array.dtype;
    struct gpuoffload_number *edges = check_memory(calloc(file->array.shape[0], sizeof *edges));
    for (uint64_t i = 0; i < file->array.shape[0]; i++) {
        edges[i] =
            (struct gpuoffload_number){GPUOFFLOAD_FLOAT64, dtype_read_real(dtype, elements, i)};
        if (dtype == GPUOFFLOAD_INT64 || dtype == GPUOFFLOAD_UINT64) {
            edges[i].dtype = dtype;
            edges[i].unsigned_integer = ((const uint64_t *)elements)[i];
            edges[i].integer = (int64_t)edges[i].unsigned_integer;
        }
        if (i && (isunordered(edges[i].real, edges[i - 1].real) ||
                  number_is_less(&edges[i], &edges[i - 1])))
            fail("--edges must not decrease or be NaN, but in %s, %s follows %s", file->label,
                 number_text(&edges[i]).chars, number_text(&edges[i - 1]).chars);
    }
    return edges;
}

/* The edges are in order, so the outer ones have the greatest magnitudes. */
static bool edges_are_large_integers(const struct gpuoffload_number *edges, uint32_t bins)
{
    for (uint32_t i = 0; i <= bins; i++)
        if (edges[i].dtype == GPUOFFLOAD_FLOAT64)
            return false;
    return fmax(-edges[0].real, edges[bins].real) >= 0x1p53;
}

static enum gpuoffload_dtype edges_choose_dtype(const struct gpuoffload_number *edges,
                                                uint32_t bins)
{
    bool needs_sign = edges[0].real < 0, is_unsigned = edges[bins].dtype == GPUOFFLOAD_UINT64;
    if (!edges_are_large_integers(edges, bins) || (needs_sign && is_unsigned))
        return GPUOFFLOAD_FLOAT64;
    return is_unsigned ? GPUOFFLOAD_UINT64 : GPUOFFLOAD_INT64;
}

/* Every element searches the edges, so they belong in the device's own memory. */
struct gpuoffload_view histogram_edges_view(struct histogram *histogram, struct session *session)
{
    if (histogram->options.edges.buffer)
        return histogram->options.edges;
    size_t count = histogram->bins + 1, size = count * EDGE_SIZE;
    struct gpuoffload_buffer *buffer = session_buffer(session, session->device, size, "the edges");
    check(gpuoffload_upload(session->stream, buffer, 0, histogram->edges, size));
    return gpuoffload_vector(buffer, histogram->edges_dtype, count);
}

static void edges_upload(struct histogram *histogram, struct session *session,
                         const struct gpuoffload_number *edges)
{
    histogram->edges_dtype = edges_choose_dtype(edges, histogram->bins);
    for (size_t i = 0; i <= histogram->bins; i++) {
        const void *edge = histogram->edges_dtype == GPUOFFLOAD_FLOAT64
                               ? (const void *)&edges[i].real
                           : edges[i].dtype == GPUOFFLOAD_INT64 ? (const void *)&edges[i].integer
                                                                : &edges[i].unsigned_integer;
        memcpy((char *)histogram->edges + i * EDGE_SIZE, edge, EDGE_SIZE);
    }
    histogram->options.edges = histogram_edges_view(histogram, session);
}

/* An end beyond the data's type may make all the edges float64. If that would round integers, the
 * end of that type takes its place, which gives the same bins. */
static void edges_bound(struct gpuoffload_number *edges, uint32_t bins, enum gpuoffload_dtype dtype)
{
    static const struct gpuoffload_number limits[][2] = {
        {{GPUOFFLOAD_INT64, -0x1p63, INT64_MIN}, {GPUOFFLOAD_INT64, 0x1p63, INT64_MAX}},
        {{GPUOFFLOAD_INT64}, {GPUOFFLOAD_UINT64, 0x1p64, .unsigned_integer = UINT64_MAX}},
    };
    if ((dtype != GPUOFFLOAD_INT64 && dtype != GPUOFFLOAD_UINT64) ||
        edges_choose_dtype(edges, bins) != GPUOFFLOAD_FLOAT64)
        return;
    const struct gpuoffload_number *ends = limits[dtype == GPUOFFLOAD_UINT64];
    uint32_t first = !number_is_less(&ends[0], &edges[0]);
    uint32_t last = bins - !number_is_less(&edges[bins], &ends[1]);
    uint32_t low = first, high = last;
    while (low < high && edges[low].dtype == GPUOFFLOAD_FLOAT64 && edges[low].real <= ends[0].real)
        low++;
    while (low < high && edges[high].dtype == GPUOFFLOAD_FLOAT64 &&
           edges[high].real >= ends[1].real)
        high--;
    if (low > high || !edges_are_large_integers(edges + low, high - low))
        return;
    if (first > 0)
        edges[0] = number_is_less(&edges[first], &ends[0]) ? edges[first] : ends[0];
    if (last < bins)
        edges[bins] = number_is_less(&ends[1], &edges[last]) ? edges[last] : ends[1];
    if (edges_choose_dtype(edges, bins) == GPUOFFLOAD_FLOAT64)
        fail("--edges cannot be compared exactly, because no 64-bit type holds both %s and %s; "
             "leave out the bins that no value can reach",
             number_text(&edges[0]).chars, number_text(&edges[bins]).chars);
}

void histogram_init(struct histogram *histogram, const struct request *request, uint32_t axis,
                    struct session *session, enum gpuoffload_dtype source_dtype,
                    const struct operand *edges)
{
    const struct axis_request *asked = &request->axes[axis];
    histogram->dtype = request->paths[ROLE_WEIGHTS] ? GPUOFFLOAD_FLOAT64 : GPUOFFLOAD_INT64;
    histogram->bins = edges->buffer ? edges_count_bins(edges) : asked->bins;
    histogram->edges = check_memory(calloc(histogram->bins + 1, EDGE_SIZE));
    histogram->edges_dtype = GPUOFFLOAD_FLOAT64;
    histogram->options.size = sizeof histogram->options;
    histogram->source_dtype = source_dtype;
    if (edges->buffer) {
        struct gpuoffload_number *list = edges_read(session, edges);
        edges_upload(histogram, session, list);
        free(list);
    } else if (asked->edges) {
        edges_bound(asked->edges, histogram->bins, source_dtype);
        edges_upload(histogram, session, asked->edges);
    } else if (asked->has_range) {
        /* As in NumPy, the data's type rounds the edges only where there is one axis. */
        edges_spread(histogram, asked->range[0], asked->range[1],
                     request->paths[ROLE_Y] ? GPUOFFLOAD_FLOAT64 : 0);
    }
}

void histogram_release(struct histogram *histogram)
{
    free(histogram->edges);
}

void histogram_adopt_range(struct histogram *histogram, int status,
                           const struct gpuoffload_result *result)
{
    if (status == -EDOM || (status == 0 && result->count == 0)) {
        edges_spread(histogram, (struct gpuoffload_number){GPUOFFLOAD_INT64},
                     (struct gpuoffload_number){GPUOFFLOAD_INT64, .integer = 1}, 0);
        return;
    }
    check(status);
    double low = result->min.real, high = result->max.real;
    if (!isfinite(high - low))
        fail("the data's range, %s to %s, is not finite; give --range LO:HI or --edges",
             number_real(low).chars, number_real(high).chars);
    edges_spread(histogram, result->min, result->max, histogram->source_dtype);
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
    struct gpuoffload_histogram_options options = histogram->options;
    options.flags = flags & ~(uint32_t)GPUOFFLOAD_EXACT;
    options.axis = views->axis;
    options.weights = views->of[ROLE_WEIGHTS];
    options.mask = views->of[ROLE_MASK];
    options.segments = views->segments;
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
