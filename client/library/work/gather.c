/* Turns a selection by indices or by a mask into a request. */
#include "client/library/support/report.h"
#include "client/library/work/program.h"

int gpuoffload_take(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    struct gpuoffload_view source, struct gpuoffload_view indices,
                    const struct gpuoffload_submit *submit)
{
    struct submission submission;
    if (submission_begin(&submission, stream, submit) < 0)
        return submission.status;
    if (view_is_computed(&source))
        return report(-EINVAL, "indices need a source that lies in memory: copy the expression to "
                               "a buffer first");
    struct program_message program;
    program_message_init(&program);
    WireTake take = WIRE(TAKE__INIT);
    take.destination = submission_view(&submission, &destination, "destination");
    take.source = submission_view(&submission, &source, "source");
    take.indices = program_add_operand(&program, &submission, RESULT_SOURCE, &indices, "indices");
    take.program = program_finish(&program, &submission);
    submission.request.kind_case = WIRE(REQUEST__KIND_TAKE);
    submission.request.take = &take;
    return submission_send(&submission);
}

/*
 * One program computes a source and its mask at the same places, so the mask is repeated along the
 * source's other axes. Returns how many those are. Empty rows have no places, yet must be counted,
 * so a view of no memory stands in for such a source.
 */
static uint32_t mask_extend(struct gpuoffload_view *mask, struct gpuoffload_view *source,
                            struct gpuoffload_buffer *any_buffer)
{
    if (mask->rank >= source->rank || source->rank > GPUOFFLOAD_MAX_RANK)
        return 0;
    for (uint32_t axis = mask->rank; axis < source->rank; axis++) {
        if (source->shape[axis] == 0) {
            source->buffer = any_buffer;
            source->offset = 0;
            return 0;
        }
    }
    uint32_t added = source->rank - mask->rank;
    for (; mask->rank < source->rank; mask->rank++) {
        mask->shape[mask->rank] = source->shape[mask->rank];
        mask->strides[mask->rank] = 0;
    }
    return added;
}

/* Positions are wanted if `source` is NULL. */
static int compress_send(struct submission *submission, const struct gpuoffload_view *destination,
                         const struct gpuoffload_view *count, struct gpuoffload_view *source,
                         struct gpuoffload_view *mask)
{
    struct program_message program;
    program_message_init(&program);
    WireCompress compress = WIRE(COMPRESS__INIT);
    compress.destination = submission_view(submission, destination, "destination");
    compress.count = submission_optional_view(submission, count, "count");
    if (source && view_is_computed(source))
        compress.row_axes = mask_extend(mask, source, destination->buffer);
    if (source && view_is_computed(source))
        compress.source =
            program_add_operand(&program, submission, RESULT_SECOND, source, "source");
    else if (source)
        compress.source = submission_view(submission, source, "source");
    compress.mask = program_add_operand(&program, submission, RESULT_SOURCE, mask, "mask");
    compress.program = program_finish(&program, submission);
    submission->request.kind_case = WIRE(REQUEST__KIND_COMPRESS);
    submission->request.compress = &compress;
    int status = submission_send(submission);
    submission->request.compress = NULL;
    return status;
}

int gpuoffload_compress(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                        struct gpuoffload_view count, struct gpuoffload_view source,
                        struct gpuoffload_view mask, const struct gpuoffload_submit *submit)
{
    struct submission submission;
    submission_begin(&submission, stream, submit);
    return compress_send(&submission, &destination, &count, &source, &mask);
}

int gpuoffload_nonzero(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                       struct gpuoffload_view count, struct gpuoffload_view mask,
                       const struct gpuoffload_submit *submit)
{
    struct submission submission;
    submission_begin(&submission, stream, submit);
    return compress_send(&submission, &destination, &count, NULL, &mask);
}
