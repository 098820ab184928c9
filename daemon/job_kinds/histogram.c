/*
 * The histogram: it counts the elements of each row of a source, or adds up their weights, in bins.
 */
#include "daemon/job_kinds/kind.h"

#include <inttypes.h>

#include "daemon/check/rows.h"

#define FLAG(name) WIRE(REDUCE_FLAG__REDUCE_FLAG_##name)

/* Returns the number of bins, or an error. */
static int destination_check(const struct rows *rows, const struct view *destination,
                             struct error *error)
{
    bool weighted = rows->second.buffer;
    uint32_t dtype = weighted ? DTYPE_FLOAT64 : DTYPE_INT64;
    uint32_t most = weighted ? HISTOGRAM_MAX_WEIGHTED_BINS : HISTOGRAM_MAX_BINS;
    if (destination->dtype != dtype)
        return error_set(error, -EINVAL, "the destination of a histogram %s weights is %s, not %s",
                         weighted ? "with" : "without", dtype_name(dtype),
                         dtype_name(destination->dtype));
    if (destination->rank != rows->rank + 1 ||
        memcmp(destination->shape, rows->shape, rows->rank * sizeof *rows->shape) != 0)
        return error_set(error, -EINVAL,
                         "the destination has shape %s; it needs %s and then an axis of bins + 3",
                         shape_describe(destination->shape, destination->rank).text,
                         shape_describe(rows->shape, rows->rank).text);
    uint64_t cells = destination->shape[rows->rank];
    if (cells <= HISTOGRAM_EXTRAS)
        return error_set(error, -EINVAL,
                         "the destination's last axis has %" PRIu64 " elements; it needs 3 more "
                         "than the bins, which number from 1 to %u",
                         cells, most);
    if (cells - HISTOGRAM_EXTRAS > most)
        return error_set(error, -EINVAL, "%" PRIu64 " bins%s are over the limit of %u",
                         cells - HISTOGRAM_EXTRAS, weighted ? " with weights" : "", most);
    return rows_check_apart(rows, destination, error) < 0 ? error->code
                                                          : (int)(cells - HISTOGRAM_EXTRAS);
}

/* The library has also checked that the edges differ. Bins whose edges do not are merely empty. */
static int binning_take_range(struct binning *binning, const WireHistogram *histogram,
                              uint32_t source_dtype, struct error *error)
{
    uint32_t edge_dtype = histogram->edge_dtype ? histogram->edge_dtype : DTYPE_FLOAT64;
    uint32_t step_dtype = histogram->step_dtype ? histogram->step_dtype : DTYPE_FLOAT64;
    if (!dtype_is_valid(edge_dtype) || !dtype_is_float(edge_dtype) || !dtype_is_valid(step_dtype) ||
        !dtype_is_float(step_dtype))
        return error_set(error, -EINVAL, "equal bins need float types, not %u and %u", edge_dtype,
                         step_dtype);
    *binning =
        binning_equal(binning->bins, histogram->low, histogram->high, edge_dtype, step_dtype);
    if (!(binning->first < binning->last) || !isfinite(binning->last - binning->first) ||
        !isfinite(binning->step))
        return error_set(error, -EINVAL,
                         "the range %.17g to %.17g must rise, and have a finite width",
                         histogram->low, histogram->high);
    if (source_dtype == DTYPE_INT64 || source_dtype == DTYPE_UINT64) {
        binning->integer_ends = histogram->integer_ends;
        binning->low_integer = histogram->low_integer;
        binning->high_integer = histogram->high_integer;
    }
    return 0;
}

static int binning_take_edges(struct work *work, const struct view *edges, struct error *error)
{
    struct binning *binning = &work->job.histogram.binning;
    if (edges->rank != 1 || edges->count != binning->bins + 1 || !view_is_contiguous(edges))
        return error_set(error, -EINVAL,
                         "the destination holds %u bins and 3 more cells, so it needs %u adjacent "
                         "edges, not %s%s of shape %s",
                         binning->bins, binning->bins + 1,
                         view_is_contiguous(edges) ? "" : "strided ", dtype_name(edges->dtype),
                         shape_describe(edges->shape, edges->rank).text);
    binning->edges = buffer_address(edges->buffer, work->device) + edges->offset;
    binning->edge_dtype = edges->dtype;
    return 0;
}

static int histogram_prepare(struct work *work, const ProtobufCMessage *message,
                             struct error *error)
{
    const WireHistogram *histogram = (const WireHistogram *)message;
    struct job *job = &work->job;
    struct view destination, edges;
    struct rows rows;
    struct rows_request request = {histogram->source,   histogram->weights, histogram->mask,
                                   histogram->segments, "weights",          histogram->flags,
                                   histogram->axis,     histogram->program};
    uint32_t unknown = histogram->flags & ~(FLAG(SKIP_NAN) | FLAG(ALONG_AXIS) | FLAG(ACCUMULATE));
    if (work_add_destination(work, &destination, histogram->destination, "destination", error) < 0)
        return error->code;
    if (unknown & (FLAG(EXACT) | FLAG(PARTIAL)))
        return error_set(error, -EINVAL, "the %s option applies only to reductions",
                         unknown & FLAG(EXACT) ? "exact" : "partial");
    if (unknown)
        return error_set(error, -EOPNOTSUPP, "flags %#x are unsupported in a histogram", unknown);
    if (rows_check(&rows, work, &request, error) < 0 ||
        work_add_source(work, &edges, histogram->edges, "edges", error) < 0 ||
        work_check_apart(&destination, &edges, error) < 0)
        return error->code;
    int bins = destination_check(&rows, &destination, error);
    if (bins < 0)
        return bins;
    job->histogram = (struct histogram_job){.binning.bins = (uint32_t)bins};
    int status = edges.buffer ? binning_take_edges(work, &edges, error)
                              : binning_take_range(&job->histogram.binning, histogram,
                                                   rows.source.dtype, error);
    if (status < 0)
        return status;

    job->flags |= histogram->flags & FLAG(ACCUMULATE) ? JOB_ACCUMULATE : 0;
    work_bind(work, &job->destination, &destination);
    job->destination.strides[0] = destination.strides[rows.rank];
    rows_lay_out(&rows, work,
                 &(struct stride_map){destination.strides, job->destination.row_strides}, 1);
    return 0;
}

static void histogram_read_outcome(const struct work *work, const struct outcome *outcome,
                                   struct job_values *values, struct error *error)
{
    (void)work;
    (void)values;
    if (outcome->code == OUTCOME_BAD_EDGES)
        error_format(error, -EINVAL, "the edges of bin %" PRIu64 " decrease or are NaN",
                     outcome->index);
}

const struct job_kind_handlers histogram_handlers = {
    .prepare = histogram_prepare,
    .read_outcome = histogram_read_outcome,
};
