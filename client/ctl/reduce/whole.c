#include "client/ctl/reduce/whole.h"

#include <inttypes.h>
#include <string.h>

#include "client/ctl/reduce/expressions.h"
#include "client/ctl/reduce/first_zero.h"
#include "client/ctl/session/staging.h"
#include "client/ctl/terminal/report.h"

static int pass_wait(struct reduction *reduction, struct pass pass, const struct views *views,
                     struct gpuoffload_result *result)
{
    struct gpuoffload_reduce_options options = pass_options(reduction, pass, views);
    *result = (struct gpuoffload_result){.size = sizeof *result};
    return gpuoffload_reduce_wait(reduction->session.stream, views->of[ROLE_SOURCE], pass.ops,
                                  &options, result);
}

/* Returns the extrema that are zero. */
static uint32_t scalars_compute(struct reduction *reduction, uint32_t ops,
                                const struct views *views)
{
    if (!ops)
        return 0;
    struct gpuoffload_result result;
    check(pass_wait(reduction, (struct pass){ops, reduction->request.flags}, views, &result));
    results_take(&reduction->results, ops, &result);
    return zero_extrema(&result);
}

static void scalars_compute_from_copy(struct reduction *reduction, uint32_t ops)
{
    if (!ops)
        return;
    struct operand needed[ROLE_COUNT];
    memcpy(needed, reduction->operands, sizeof needed);
    needed[ROLE_SECOND].buffer = needed[ROLE_WEIGHTS].buffer = NULL;
    struct views views;
    views_collapse(&views, &reduction->session, needed, false, NO_AXIS);
    expressions_bind(reduction, &views);
    scalars_compute(reduction, ops, &views);
}

/* argmin and argmax count in C order, and a minimum or maximum of zero has the sign of the first
 * zero in C order. For those results we cannot reverse the axes in order to collapse them. */
static void everything_compute(struct reduction *reduction, const struct views *in_memory_order)
{
    struct operand *operands = reduction->operands;
    uint32_t ops = reduction->request.ops;
    struct views views;
    if (!(ops & (OPS_POSITIONS | OPS_EXTREMA)) ||
        !array_is_transposed(&operands[ROLE_SOURCE].array)) {
        scalars_compute(reduction, ops, in_memory_order);
    } else if (views_try_collapse(&views, operands, false, NO_AXIS)) {
        expressions_bind(reduction, &views);
        scalars_compute(reduction, ops, &views);
    } else {
        uint32_t zeros =
            scalars_compute(reduction, ops & ~(uint32_t)OPS_POSITIONS, in_memory_order);
        scalars_compute_from_copy(reduction, (ops & OPS_POSITIONS) | zeros);
    }
}

/* The library gives a line that the mask leaves empty a placeholder for each extremum. If one of
 * those would pass for a number, this returns the operation whose -1 reveals such lines, else 0. */
static uint32_t op_revealing_empty_lines(const struct request *request, const struct views *views)
{
    if (request->allow_empty || !request->paths[ROLE_MASK] ||
        !(request->flags & GPUOFFLOAD_ALONG_AXIS))
        return 0;
    if (request->ops & OPS_POSITIONS)
        return request->ops & GPUOFFLOAD_ARGMIN ?: GPUOFFLOAD_ARGMAX;
    if (!(request->ops & OPS_EXTREMA) ||
        gpuoffload_op_dtype(GPUOFFLOAD_MIN, views->of[ROLE_SOURCE].dtype) == GPUOFFLOAD_FLOAT64)
        return 0;
    return request->ops & GPUOFFLOAD_MIN ? GPUOFFLOAD_ARGMIN : GPUOFFLOAD_ARGMAX;
}

static void empty_lines_refuse(const int64_t *positions, uint64_t count)
{
    uint64_t empty = 0;
    for (uint64_t line = 0; line < count; line++)
        empty += positions[line] < 0;
    if (empty)
        fail("nothing is selected in %" PRIu64 " of the %" PRIu64 " lines, so there is no extremum "
             "there; --allow-empty gives placeholders",
             empty, count);
}

static void lines_compute(struct reduction *reduction, const struct views *views)
{
    const struct request *request = &reduction->request;
    struct results *results = &reduction->results;
    struct gpuoffload_output outputs[REQUEST_MAX_OPS];
    uint32_t revealing = op_revealing_empty_lines(request, views);
    struct pass pass = {request->ops | revealing, request->flags};
    struct gpuoffload_reduce_options options = pass_options(reduction, pass, views);
    options.segments = views->segments;
    options.outputs = outputs;
    for (uint32_t ops = pass.ops; ops; ops &= ops - 1) {
        uint32_t op = ops & -ops;
        struct column *column = &results->columns[__builtin_ctz(op)];
        column->dtype = gpuoffload_op_dtype(op, views->of[ROLE_SOURCE].dtype);
        struct gpuoffload_buffer *buffer = session_buffer(
            &reduction->session, GPUOFFLOAD_HOST,
            array_count(&results->lines) * gpuoffload_dtype_size(column->dtype), "the results");
        column->values = gpuoffload_buffer_data(buffer);
        outputs[options.output_count++] = (struct gpuoffload_output){
            op, gpuoffload_array(buffer, column->dtype, views->line_rank, views->line_shape)};
    }
    check(gpuoffload_reduce_wait(reduction->session.stream, views->of[ROLE_SOURCE], pass.ops,
                                 &options, NULL));
    if (revealing)
        empty_lines_refuse(results->columns[__builtin_ctz(revealing)].values,
                           array_count(&results->lines));
}

static void histogram_compute(struct reduction *reduction, const struct views *views)
{
    struct histogram *histogram = &reduction->results.histogram;
    if (histogram_needs_range(&reduction->request)) {
        struct gpuoffload_result range;
        int status = pass_wait(reduction, PASS_FOR_RANGE, views, &range);
        histogram_adopt_range(histogram, status, &range);
    }
    histogram_allocate(histogram, &reduction->session, array_count(&reduction->results.lines));
    operation_finish(
        histogram_start(histogram, &reduction->session, views, reduction->request.flags));
}

void reduce_whole(struct reduction *reduction)
{
    const struct request *request = &reduction->request;
    bool along_axis = request->flags & GPUOFFLOAD_ALONG_AXIS;
    reduction->results.lines = lines_describe(reduction);
    /* The axes of a Fortran-order source are reversed in its views, and so in its results too. */
    reduction->results.lines.fortran_order =
        array_is_transposed(&reduction->operands[ROLE_SOURCE].array);
    struct views views;
    views_collapse(&views, &reduction->session, reduction->operands,
                   reduction->results.lines.fortran_order, along_axis ? request->axis : NO_AXIS);
    expressions_bind(reduction, &views);
    if (request->histogram)
        histogram_compute(reduction, &views);
    if (!along_axis && !views.segments.buffer)
        everything_compute(reduction, &views);
    else if (request->ops)
        lines_compute(reduction, &views);
}
