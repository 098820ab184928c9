/* Turns the caller's options for a top k into a request. */
#include "client/library/support/flags.h"
#include "client/library/support/sized_struct.h"
#include "client/library/work/program.h"

int gpuoffload_topk(struct gpuoffload_stream *stream, struct gpuoffload_view values,
                    struct gpuoffload_view positions, struct gpuoffload_view source,
                    const struct gpuoffload_topk_options *options,
                    const struct gpuoffload_submit *submit)
{
    struct submission submission;
    struct gpuoffload_topk_options settings;
    int status = submission_begin(&submission, stream, submit);
    if (status == 0)
        status = sized_read(&settings, options, SIZED(gpuoffload_topk_options, first_position));
    if (status == 0)
        status = flags_check(settings.flags, REDUCE_FLAGS, "top k flags");
    if (status != 0)
        return status;
    if (settings.flags & ~(uint32_t)(GPUOFFLOAD_SKIP_NAN | GPUOFFLOAD_ALONG_AXIS))
        return report(-EINVAL,
                      "a top k takes only GPUOFFLOAD_SKIP_NAN and GPUOFFLOAD_ALONG_AXIS, not %#x",
                      settings.flags);
    struct program_message program;
    program_message_init(&program);
    WireTopk topk = WIRE(TOPK__INIT);
    topk.source = program_add_operand(&program, &submission, RESULT_SOURCE, &source, "source");
    topk.values = submission_view(&submission, &values, "values");
    topk.positions = submission_view(&submission, &positions, "positions");
    topk.flags = settings.flags >> REDUCE_FLAGS_SHIFT;
    topk.axis = settings.axis;
    topk.smallest = settings.smallest;
    topk.first_position = settings.first_position;
    topk.mask = program_add_operand(&program, &submission, RESULT_MASK, &settings.mask, "mask");
    topk.segments = submission_optional_view(&submission, &settings.segments, "segments");
    topk.program = program_finish(&program, &submission);
    submission.request.kind_case = WIRE(REQUEST__KIND_TOPK);
    submission.request.topk = &topk;
    return submission_send(&submission);
}
