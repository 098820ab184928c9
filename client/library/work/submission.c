#include "client/library/work/submission.h"

#include "client/library/connection/send.h"
#include "client/library/connection/wait.h"
#include "client/library/resources/plan.h"
#include "client/library/support/flags.h"
#include "client/library/support/sized_struct.h"

static int submission_read_options(struct submission *submission,
                                   const struct gpuoffload_submit *submit)
{
    struct gpuoffload_submit *options = &submission->options;
    int status = sized_read(options, submit, SIZED(gpuoffload_submit, reserved));
    if (submit && status != -EINVAL && submit->operation)
        *submit->operation = NULL;
    if (status == 0)
        status = flags_check(options->flags, SUBMIT_FLAGS, "submit flags");
    if (status == 0)
        status = flags_check(options->reserved, 0, "reserved bits");
    if (status < 0)
        return status;
    if (!submission->stream)
        return report_null("the stream");
    if (submit && submission->stream->plan)
        return report(-EINVAL,
                      "a plan's step takes a NULL `submit`: give it to gpuoffload_plan_run()");
    if (options->flags & GPUOFFLOAD_TIMED)
        submission->request.flags |= WIRE(REQUEST_FLAG__REQUEST_FLAG_TIMED);
    if (options->flags & GPUOFFLOAD_BLOCK)
        submission->request.flags |= WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING);
    return 0;
}

int submission_begin(struct submission *submission, struct gpuoffload_stream *stream,
                     const struct gpuoffload_submit *submit)
{
    submission->stream = stream;
    submission->request = (WireRequest)WIRE(REQUEST__INIT);
    submission->expected = (struct expected_reply){REPLY_HAS_NOTHING};
    submission->latest = NULL;
    submission->view_count = 0;
    submission->status = submission_read_options(submission, submit);
    return submission->status;
}

WireView *submission_view(struct submission *submission, const struct gpuoffload_view *view,
                          const char *role)
{
    assert(submission->view_count < MAX_REQUEST_VIEWS);
    struct view_message *message = &submission->views[submission->view_count++];
    if (submission->status == 0)
        submission->status = view_message_init(message, view, submission->stream->object.gpu, role);
    return &message->wire;
}

static bool room_is_free(const struct gpuoffload *gpu, const void *subject)
{
    (void)subject;
    return connection_has_room(gpu);
}

static int room_wait(struct gpuoffload *gpu, bool may_wait)
{
    if (may_wait)
        return wait_for(gpu, room_is_free, NULL, DEADLINE_NEVER, "room to submit an operation");
    if (wait_quietly(gpu, room_is_free, NULL, 0) == 0)
        return 0;
    if (gpu->failure.code)
        return report_error(&gpu->failure);
    gpu->wants_room = true;
    if (gpu->link.is_full)
        return report(-EAGAIN, "the socket is full: try again after gpuoffload_dispatch()");
    return report(-EAGAIN, "%u requests are pending: try again after gpuoffload_dispatch()",
                  gpu->operations.awaited);
}

static bool bytes_are_sent(const struct gpuoffload *gpu, const void *subject)
{
    (void)subject;
    return !gpu->link.is_full;
}

/* From here on the operation counts as submitted, and any failure is its status. */
static int submission_commit(struct submission *submission, struct gpuoffload_operation *operation)
{
    const struct gpuoffload_submit *options = &submission->options;
    struct gpuoffload *gpu = operation->gpu;
    operation->callback = options->callback;
    operation->user_data = options->user_data;
    if (options->operation) {
        operation->references++;
        *options->operation = operation;
    }
    if (submission->latest) {
        operation->references++;
        if (*submission->latest)
            operation_drop(*submission->latest);
        *submission->latest = operation;
    }
    if (options->flags & GPUOFFLOAD_BLOCK) {
        int status = operation_wait(operation, DEADLINE_NEVER);
        if (status == -EINTR)
            operation_withdraw(operation);
        return status;
    }
    if (!(options->flags & GPUOFFLOAD_NO_WAIT))
        wait_quietly(gpu, bytes_are_sent, NULL, DEADLINE_NEVER);
    else
        link_forbid_batch_wait(&gpu->link);
    return 0;
}

static int submission_run(struct submission *submission, struct gpuoffload *gpu)
{
    int status = room_wait(gpu, !(submission->options.flags & GPUOFFLOAD_NO_WAIT));
    if (status < 0)
        return status;
    struct gpuoffload_operation *operation = stream_start(submission->stream, &submission->request);
    if (!operation)
        return thread_error()->code;
    operation->references++;
    operation->expected = submission->expected;
    /* The operation cannot succeed before it is committed, because a flush keeps the lock and reads
     * replies only when it fails. */
    connection_flush_if_due(gpu);
    status =
        gpu->failure.code ? report_error(&gpu->failure) : submission_commit(submission, operation);
    operation_drop(operation);
    return status;
}

int submission_send(struct submission *submission)
{
    if (submission->status < 0)
        return submission->status;
    struct gpuoffload *gpu = submission->stream->object.gpu;
    connection_lock(gpu);
    int status = submission->stream->plan ? plan_record(submission->stream, &submission->request,
                                                        submission->views, submission->view_count)
                                          : submission_run(submission, gpu);
    connection_unlock(gpu);
    return status;
}

void gpuoffload_batch_begin(struct gpuoffload *gpu)
{
    if (!gpu)
        return;
    connection_lock(gpu);
    link_begin_batch(&gpu->link);
    connection_unlock(gpu);
}

static int batch_end(struct gpuoffload *gpu)
{
    if (gpu->link.batch_depth == 0)
        return report(-EINVAL, "no batch is open: gpuoffload_batch_begin() was not called");
    if (link_end_batch(&gpu->link)) {
        connection_flush(gpu);
        if (!gpu->link.batch_must_not_wait)
            wait_quietly(gpu, bytes_are_sent, NULL, DEADLINE_NEVER);
    }
    return connection_check(gpu);
}

int gpuoffload_batch_end(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    int status = batch_end(gpu);
    connection_unlock(gpu);
    return status;
}
