#include "client/library/work/equal_bins.h"

#include <errno.h>
#include <float.h>

#include "client/library/support/float_environment.h"
#include "client/library/support/report.h"
#include "client/library/support/sized_struct.h"
#include "compute/histogram.h"

static bool number_is_integer(const struct gpuoffload_number *number)
{
    return number->dtype == GPUOFFLOAD_INT64 || number->dtype == GPUOFFLOAD_UINT64;
}

static uint64_t number_bits(const struct gpuoffload_number *number)
{
    return number->dtype == GPUOFFLOAD_INT64 ? (uint64_t)number->integer : number->unsigned_integer;
}

static double range_end(const struct gpuoffload_number *number, double otherwise)
{
    if (number_is_integer(number))
        return dtype_to_double(number->dtype, number_bits(number));
    return number->dtype ? number->real : otherwise;
}

/* The narrowest float type that holds every value of `dtype`, or none if they all do. */
static uint32_t float_type_holding(uint32_t dtype)
{
    if (!dtype_is_valid(dtype) || dtype_size(dtype) == 1)
        return DTYPE_NONE;
    return dtype_is_float(dtype) ? dtype : dtype_size(dtype) == 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

/* NumPy's result_type() of the source and the two ends, or float64 if that is an integer. */
static uint32_t edge_dtype_choose(uint32_t source_dtype,
                                  const struct gpuoffload_histogram_options *options)
{
    uint32_t source = float_type_holding(source_dtype);
    uint32_t ends = float_type_holding(options->range_dtype);
    if (!(source && dtype_is_float(source_dtype)) && !dtype_is_float(options->range_dtype))
        return DTYPE_FLOAT64;
    if (source && ends && source != ends && source < DTYPE_FLOAT32 && ends < DTYPE_FLOAT32)
        return DTYPE_FLOAT32;
    /* With ml_dtypes, a bfloat16 array and a Python float come to float32. */
    if (source == DTYPE_BFLOAT16 && !options->range_dtype &&
        !(number_is_integer(&options->range[0]) && number_is_integer(&options->range[1])))
        return DTYPE_FLOAT32;
    return source > ends ? source : ends;
}

static bool float_type_holds(uint32_t dtype, double x)
{
    double greatest = dtype == DTYPE_FLOAT16 ? 65504 : dtype == DTYPE_FLOAT64 ? DBL_MAX : FLT_MAX;
    return fabs(float_type_round(dtype, x)) <= greatest;
}

/* Sets the request's range, and returns whether the edges of these types are finite and rise. */
static bool range_try(WireHistogram *request, uint32_t bins, double low, double high,
                      uint32_t edge_dtype, uint32_t step_dtype)
{
    request->low = low;
    request->high = high;
    request->edge_dtype = edge_dtype;
    request->step_dtype = step_dtype;
    struct binning binning = binning_equal(bins, low, high, edge_dtype, step_dtype);
    if (!(binning.first < binning.last) || !float_type_holds(edge_dtype, low) ||
        !float_type_holds(edge_dtype, high) ||
        !float_type_holds(step_dtype, binning.last - binning.first) ||
        bins - 1 > 2 / float_type_epsilon(step_dtype))
        return false;
    /* Edges that drift too little to lose their scale cannot meet. */
    for (uint32_t bin = 0; binning.scale == 0 && bin < bins; bin++)
        if (!(binning_edge(&binning, bin) < binning_edge(&binning, bin + 1)))
            return false;
    return true;
}

/* Where NumPy gives up because a narrower type cannot hold the edges, float64 has a turn. */
__attribute__((noinline)) static int
range_choose(WireHistogram *request, uint32_t source_dtype, uint32_t bins,
             const struct gpuoffload_histogram_options *options)
{
    const struct gpuoffload_number *ends = options->range;
    uint32_t range_dtype = options->range_dtype;
    if (range_dtype && !dtype_is_valid(range_dtype))
        return report(-EINVAL, "the range's type %u is unknown", range_dtype);
    double low = range_end(&ends[0], options->low), high = range_end(&ends[1], options->high);
    uint32_t edge_dtype = edge_dtype_choose(source_dtype, options);
    request->low_integer = number_bits(&ends[0]);
    request->high_integer = number_bits(&ends[1]);
    /* Below 2^53, an end is the only integer that rounds to it. */
    request->integer_ends =
        (number_is_integer(&ends[0]) && fabs(low) >= 0x1p53 ? BINNING_LOW : 0) |
        (number_is_integer(&ends[1]) && fabs(high) >= 0x1p53 ? BINNING_HIGH : 0);
    bool widens = low == high && ends[0].dtype && ends[1].dtype;
    if (widens) {
        low -= 0.5;
        high += 0.5;
        request->integer_ends = 0;
        /* The ends are floats from here on: plain ones, or float64 if they were typed integers. */
        struct gpuoffload_histogram_options widened = {.range_dtype = options->range_dtype};
        if (range_dtype && !dtype_is_float(range_dtype))
            widened.range_dtype = GPUOFFLOAD_FLOAT64;
        edge_dtype = edge_dtype_choose(source_dtype, &widened);
    }
    if (!(low < high || widens) || !isfinite(high - low))
        return report(-EINVAL, "the range %.17g to %.17g must rise, and have a finite width", low,
                      high);
    uint32_t step_dtype = dtype_is_float(range_dtype) ? range_dtype : DTYPE_FLOAT64;
    if (range_try(request, bins, low, high, edge_dtype, step_dtype) ||
        range_try(request, bins, low, high, DTYPE_FLOAT64, DTYPE_FLOAT64))
        return 0;
    return report(-EINVAL, "the range %.17g to %.17g is too narrow for %u bins", low, high, bins);
}

int equal_bins_describe(WireHistogram *request, uint32_t source_dtype,
                        const struct gpuoffload_view *destination,
                        const struct gpuoffload_histogram_options *options)
{
    uint32_t rank = destination->rank;
    uint64_t bins = rank >= 1 && rank <= GPUOFFLOAD_MAX_RANK
                        ? destination->shape[rank - 1] - HISTOGRAM_EXTRAS
                        : 0;
    if (bins < 1 || bins > HISTOGRAM_MAX_BINS)
        return 0;
    fenv_t callers = float_environment_reset();
    int status = range_choose(request, source_dtype, (uint32_t)bins, options);
    fesetenv(&callers);
    return status;
}

__attribute__((noinline)) static void edges_write(const WireHistogram *request, uint32_t bins,
                                                  double *edges)
{
    struct binning binning =
        binning_equal(bins, request->low, request->high, request->edge_dtype, request->step_dtype);
    for (uint32_t index = 0; index <= bins; index++)
        edges[index] = binning_edge(&binning, index);
}

int gpuoffload_histogram_edges(enum gpuoffload_dtype source_dtype, uint32_t bins,
                               const struct gpuoffload_histogram_options *options, double *edges)
{
    struct gpuoffload_histogram_options settings;
    int status = sized_read(&settings, options, SIZED(gpuoffload_histogram_options, segments));
    if (status != 0)
        return status;
    if (!edges)
        return report_null("the place for the edges");
    if (!dtype_is_valid(source_dtype))
        return report(-EINVAL, "the source's type %u is unknown", (unsigned)source_dtype);
    if (bins < 1 || bins > HISTOGRAM_MAX_BINS)
        return report(-EINVAL, "bins must be from 1 to %u, not %u", HISTOGRAM_MAX_BINS, bins);
    WireHistogram request = WIRE(HISTOGRAM__INIT);
    fenv_t callers = float_environment_reset();
    status = range_choose(&request, source_dtype, bins, &settings);
    if (status == 0)
        edges_write(&request, bins, edges);
    fesetenv(&callers);
    return status ?: (int)request.edge_dtype;
}
