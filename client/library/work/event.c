/*
 * Events order one stream after another. The daemon does the ordering. The library only keeps the
 * operation that last recorded each event, to know when it finished.
 */
#include "client/library/connection/call.h"
#include "client/library/connection/send.h"
#include "client/library/work/submission.h"

struct gpuoffload_event {
    struct object object;
    struct gpuoffload_operation *latest; /* NULL until it is recorded outside a plan */
};

static int event_create(struct gpuoffload *gpu, struct gpuoffload_event **event)
{
    struct gpuoffload_event *made = object_new(&gpu->objects, gpu, sizeof *made);
    if (!made)
        return report_no_memory("an event");
    WireHandle handle = WIRE(HANDLE__INIT);
    handle.handle = made->object.handle;
    struct call call = call_of(WIRE(REQUEST__KIND_NEW_EVENT));
    call.request.new_event = &handle;
    call.creates = &made->object;
    int status = call_run(gpu, &call);
    if (status < 0)
        object_release(&made->object);
    else
        *event = made;
    return status;
}

int gpuoffload_event_new(struct gpuoffload *gpu, struct gpuoffload_event **event)
{
    if (!event)
        return report_null("the place for the event");
    *event = NULL;
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    int status = event_create(gpu, event);
    connection_unlock(gpu);
    return status;
}

void gpuoffload_event_free(struct gpuoffload_event *event)
{
    if (!event)
        return;
    struct gpuoffload *gpu = event->object.gpu;
    connection_lock(gpu);
    if (event->latest)
        operation_drop(event->latest);
    object_release(&event->object);
    connection_unlock(gpu);
}

static int event_submit(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                        const struct gpuoffload_submit *submit, bool is_record)
{
    struct submission submission;
    int status = submission_begin(&submission, stream, submit);
    if (status == 0)
        status =
            connection_check_object(stream->object.gpu, (const struct object *)event, "the event");
    if (status < 0)
        return status;
    WireHandle handle = WIRE(HANDLE__INIT);
    handle.handle = event->object.handle;
    if (is_record) {
        submission.request.kind_case = WIRE(REQUEST__KIND_RECORD_EVENT);
        submission.request.record_event = &handle;
        submission.expected.content = REPLY_HAS_FINISH_TIME;
        submission.latest = &event->latest;
    } else {
        submission.request.kind_case = WIRE(REQUEST__KIND_AWAIT_EVENT);
        submission.request.await_event = &handle;
    }
    return submission_send(&submission);
}

int gpuoffload_event_record(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                            const struct gpuoffload_submit *submit)
{
    return event_submit(stream, event, submit, true);
}

int gpuoffload_event_await(struct gpuoffload_stream *stream, struct gpuoffload_event *event,
                           const struct gpuoffload_submit *submit)
{
    return event_submit(stream, event, submit, false);
}

/* It references both operations, because another thread may record the events again meanwhile. */
static int records_measure(struct gpuoffload_operation *start, struct gpuoffload_operation *end,
                           uint64_t deadline, int64_t *elapsed_ns)
{
    if (!start || !end)
        return report(-EINVAL, "the %s event was never recorded", start ? "end" : "start");
    start->references++;
    end->references++;
    int status = operation_wait(start, deadline);
    if (status == 0)
        status = operation_wait(end, deadline);
    if (status == 0)
        *elapsed_ns = (int64_t)(end->finished_ns - start->finished_ns);
    operation_drop(start);
    operation_drop(end);
    return status;
}

int gpuoffload_event_elapsed(struct gpuoffload_event *start, struct gpuoffload_event *end,
                             int timeout_ms, int64_t *elapsed_ns)
{
    if (!start || !elapsed_ns)
        return report_null(start ? "the place for the time" : "the start event");
    struct gpuoffload *gpu = start->object.gpu;
    int status = connection_check_object(gpu, (const struct object *)end, "the end event");
    if (status < 0)
        return status;
    connection_lock(gpu);
    status = gpu->is_inherited
                 ? report_error(&gpu->failure)
                 : records_measure(start->latest, end->latest, deadline_in(timeout_ms), elapsed_ns);
    connection_unlock(gpu);
    return status;
}
