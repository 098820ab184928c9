/* Turns the caller's options for a reduction or a histogram into a request, and gives its results.
 */
#include "client/library/support/flags.h"
#include "client/library/support/sized_struct.h"
#include "client/library/work/equal_bins.h"
#include "client/library/work/operation.h"
#include "client/library/work/program.h"
#include "client/library/work/result.h"

/* Unknown operations and flags are refused here, because we could not read the reply to them. */
static int reduce_options_read(struct gpuoffload_reduce_options *copy,
                               const struct gpuoffload_reduce_options *given, uint32_t ops)
{
    int status = sized_read(copy, given, SIZED(gpuoffload_reduce_options, output_count));
    if (status == 0)
        status = flags_check(ops, OPS_ALL, "operations");
    if (status == 0)
        status = flags_check(copy->flags, REDUCE_FLAGS, "reduce flags");
    if (status < 0)
        return status;
    if (copy->output_count > OP_END)
        return report(-EINVAL, "there are %zu outputs, but only %d operations exist",
                      copy->output_count, OP_END);
    return copy->output_count > 0 && !copy->outputs ? report_null("the array of outputs") : 0;
}

static enum reply_content reduce_reply_content(const struct gpuoffload_reduce_options *options)
{
    if (options->flags & GPUOFFLOAD_ALONG_AXIS || options->segments.buffer)
        return REPLY_HAS_NOTHING;
    return options->flags & GPUOFFLOAD_PARTIAL ? REPLY_HAS_PARTIAL : REPLY_HAS_RESULTS;
}

int gpuoffload_reduce(struct gpuoffload_stream *stream, struct gpuoffload_view source, uint32_t ops,
                      const struct gpuoffload_reduce_options *options,
                      const struct gpuoffload_submit *submit)
{
    struct submission submission;
    struct gpuoffload_reduce_options settings;
    int status = submission_begin(&submission, stream, submit);
    if (status == 0)
        status = reduce_options_read(&settings, options, ops);
    if (status != 0)
        return status;
    struct program_message program;
    program_message_init(&program);
    WireReduce reduce = WIRE(REDUCE__INIT);
    reduce.source = program_add_operand(&program, &submission, RESULT_SOURCE, &source, "source");
    reduce.ops = ops;
    reduce.flags = settings.flags >> REDUCE_FLAGS_SHIFT;
    reduce.axis = settings.axis;
    reduce.axes = settings.axes;
    reduce.ddof = settings.ddof;
    reduce.correction = settings.correction;
    reduce.second = program_add_operand(&program, &submission, RESULT_SECOND, &settings.second,
                                        "second operand");
    reduce.mask = program_add_operand(&program, &submission, RESULT_MASK, &settings.mask, "mask");
    reduce.segments = submission_optional_view(&submission, &settings.segments, "segments");
    reduce.program = program_finish(&program, &submission);
    struct outputs_message outputs;
    reduce.outputs =
        submission_outputs(&submission, &outputs, settings.outputs, settings.output_count);
    reduce.n_outputs = settings.output_count;
    submission.request.kind_case = WIRE(REQUEST__KIND_REDUCE);
    submission.request.reduce = &reduce;
    submission.expected =
        (struct expected_reply){reduce_reply_content(&settings), ops, source.dtype};
    return submission_send(&submission);
}

static void operation_write_result(const struct gpuoffload_operation *operation,
                                   struct gpuoffload_result *result)
{
    const struct expected_reply *expected = &operation->expected;
    if (expected->content == REPLY_HAS_RESULTS)
        result_write(result, expected->ops, expected->dtype, &operation->results);
    else
        result_write(result, 0, expected->dtype, &(struct result_bits){0});
}

int gpuoffload_operation_result(struct gpuoffload_operation *operation,
                                struct gpuoffload_result *result)
{
    int status = result_check(result);
    if (status == 0)
        status = operation_wait_for_content(operation, REPLY_HAS_RESULTS,
                                            "a whole-array reduction without GPUOFFLOAD_PARTIAL");
    if (status == 0)
        operation_write_result(operation, result);
    return status;
}

static int reduce_wait_check(const struct gpuoffload_stream *stream, uint32_t ops,
                             const struct gpuoffload_reduce_options *options,
                             const struct gpuoffload_result *result)
{
    struct gpuoffload_reduce_options settings;
    int status = stream_check_runs(stream, "wait for a reduction on");
    if (status == 0)
        status = reduce_options_read(&settings, options, ops);
    if (status != 0)
        return status;
    if (reduce_reply_content(&settings) == REPLY_HAS_PARTIAL)
        return report(-EINVAL, "a partial result comes from gpuoffload_operation_partial(), not "
                               "gpuoffload_reduce_wait()");
    bool needs_result =
        reduce_reply_content(&settings) == REPLY_HAS_RESULTS && settings.output_count == 0;
    return result || needs_result ? result_check(result) : 0;
}

int gpuoffload_reduce_wait(struct gpuoffload_stream *stream, struct gpuoffload_view source,
                           uint32_t ops, const struct gpuoffload_reduce_options *options,
                           struct gpuoffload_result *result)
{
    int status = reduce_wait_check(stream, ops, options, result);
    if (status < 0)
        return status;
    struct gpuoffload_operation *operation = NULL;
    struct gpuoffload_submit submit = {
        .size = sizeof submit, .operation = &operation, .flags = GPUOFFLOAD_BLOCK};
    status = gpuoffload_reduce(stream, source, ops, options, &submit);
    if (status == 0 && result)
        operation_write_result(operation, result);
    gpuoffload_operation_free(operation);
    return status;
}

int gpuoffload_histogram(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                         struct gpuoffload_view source,
                         const struct gpuoffload_histogram_options *options,
                         const struct gpuoffload_submit *submit)
{
    struct submission submission;
    struct gpuoffload_histogram_options settings;
    int status = submission_begin(&submission, stream, submit);
    if (status == 0)
        status = sized_read(&settings, options, SIZED(gpuoffload_histogram_options, segments));
    if (status == 0)
        status = flags_check(settings.flags, REDUCE_FLAGS, "histogram flags");
    WireHistogram histogram = WIRE(HISTOGRAM__INIT);
    if (status == 0 && !settings.edges.buffer)
        status = equal_bins_describe(&histogram, source.dtype, &destination, &settings);
    if (status != 0)
        return status;
    struct program_message program;
    program_message_init(&program);
    histogram.source = program_add_operand(&program, &submission, RESULT_SOURCE, &source, "source");
    histogram.destination = submission_view(&submission, &destination, "destination");
    histogram.variances = submission_optional_view(&submission, &settings.variances, "variances");
    histogram.flags = settings.flags >> REDUCE_FLAGS_SHIFT;
    histogram.axis = settings.axis;
    histogram.edges = submission_optional_view(&submission, &settings.edges, "edges");
    histogram.weights =
        program_add_operand(&program, &submission, RESULT_SECOND, &settings.weights, "weights");
    histogram.mask =
        program_add_operand(&program, &submission, RESULT_MASK, &settings.mask, "mask");
    histogram.segments = submission_optional_view(&submission, &settings.segments, "segments");
    histogram.program = program_finish(&program, &submission);
    submission.request.kind_case = WIRE(REQUEST__KIND_HISTOGRAM);
    submission.request.histogram = &histogram;
    return submission_send(&submission);
}
