#include "client/library/work/copy.h"

#include <string.h>

#include "client/library/work/program.h"

int copy_send(struct submission *submission, const struct gpuoffload_view *destination,
              const struct gpuoffload_view *source)
{
    WireCopy copy = WIRE(COPY__INIT);
    copy.destination = submission_view(submission, destination, "destination");
    copy.source = submission_view(submission, source, "source");
    submission->request.kind_case = WIRE(REQUEST__KIND_COPY);
    submission->request.copy = &copy;
    int status = submission_send(submission);
    submission->request.copy = NULL;
    return status;
}

static int store_send(struct submission *submission, const struct gpuoffload_view *destination,
                      const struct gpuoffload_view *source)
{
    struct program_message program;
    program_message_init(&program);
    WireStore store = WIRE(STORE__INIT);
    store.destination = submission_view(submission, destination, "destination");
    store.source = program_add_operand(&program, submission, RESULT_SOURCE, source, "source");
    store.program = program_finish(&program, submission);
    submission->request.kind_case = WIRE(REQUEST__KIND_STORE);
    submission->request.store = &store;
    int status = submission_send(submission);
    submission->request.store = NULL;
    return status;
}

int gpuoffload_copy(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    struct gpuoffload_view source, const struct gpuoffload_submit *submit)
{
    struct submission submission;
    submission_begin(&submission, stream, submit);
    if (view_is_computed(&source))
        return store_send(&submission, &destination, &source);
    return copy_send(&submission, &destination, &source);
}

/* `value` need not be aligned. */
static uint64_t element_bits(const void *value, uint32_t size)
{
    uint64_t bits = 0;
    size_t skipped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0;
    memcpy((uint8_t *)&bits + skipped, value, size);
    return bits;
}

int gpuoffload_fill(struct gpuoffload_stream *stream, struct gpuoffload_view destination,
                    const void *value, const struct gpuoffload_submit *submit)
{
    struct submission submission;
    submission_begin(&submission, stream, submit);
    WireFill fill = WIRE(FILL__INIT);
    fill.destination = submission_view(&submission, &destination, "destination");
    if (submission.status < 0)
        return submission.status;
    if (!value)
        return report_null("the value to fill with");
    fill.value = element_bits(value, dtype_size(destination.dtype));
    submission.request.kind_case = WIRE(REQUEST__KIND_FILL);
    submission.request.fill = &fill;
    return submission_send(&submission);
}
