#include "client/library/resources/stream.h"

#include "client/library/connection/call.h"
#include "client/library/resources/device.h"

/* The operations that a wait covers. */
struct horizon {
    const struct gpuoffload_stream *stream; /* NULL for all streams */
    uint64_t last_id;
};

struct gpuoffload_stream *stream_new(struct gpuoffload *gpu, int device)
{
    struct gpuoffload_stream *stream = object_new(gpu, sizeof *stream);
    if (!stream)
        return NULL;
    stream->device = device;
    stream->is_borrowed = true;
    list_init(&stream->pending);
    list_init(&stream->failed);
    note_init(&stream->acknowledgement, &stream->object);
    return stream;
}

static struct call stream_creation(struct gpuoffload_stream *stream, WireNewStream *message)
{
    *message = (WireNewStream)WIRE(NEW_STREAM__INIT);
    message->handle = stream->object.handle;
    message->device = (uint32_t)stream->device;
    struct call call = call_of(WIRE(REQUEST__KIND_NEW_STREAM));
    call.request.new_stream = message;
    call.creates = &stream->object;
    return call;
}

int gpuoffload_stream_new(struct gpuoffload *gpu, int device, struct gpuoffload_stream **stream)
{
    if (!stream)
        return report_null("the place for the stream");
    *stream = NULL;
    device = device_resolve(gpu, device);
    if (device < 0)
        return device;
    connection_lock(gpu);
    struct gpuoffload_stream *made = stream_new(gpu, device);
    int status = made ? 0 : report_no_memory("a stream");
    if (made) {
        made->is_borrowed = false;
        WireNewStream message;
        struct call call = stream_creation(made, &message);
        status = call_run(gpu, &call);
        if (status < 0)
            stream_release(made);
        else
            *stream = made;
    }
    connection_unlock(gpu);
    return status;
}

static void stream_acknowledge(struct gpuoffload_stream *stream)
{
    if (stream->failure.code == 0)
        return;
    stream->failure.code = 0;
    stream->acknowledged_id = stream->object.gpu->last_id;
    list_remove(&stream->failed);
    note_post(&stream->acknowledgement);
}

void stream_release(struct gpuoffload_stream *stream)
{
    stream_acknowledge(stream);
    stream->is_freed = true;
    object_release(&stream->object);
}

void gpuoffload_stream_free(struct gpuoffload_stream *stream)
{
    if (!stream || stream->is_borrowed)
        return;
    struct gpuoffload *gpu = stream->object.gpu;
    connection_lock(gpu);
    stream_release(stream);
    connection_unlock(gpu);
}

struct gpuoffload_stream *gpuoffload_default_stream(struct gpuoffload *gpu)
{
    return gpu ? gpu->default_stream : NULL;
}

int gpuoffload_stream_device(const struct gpuoffload_stream *stream)
{
    return stream ? stream->device : report_null("the stream");
}

/*
 * The default stream is created just ahead of its first operation, with no wait. So a client that
 * never uses it holds nothing on the default device, and can connect when that is unusable.
 */
static bool default_stream_create(struct gpuoffload_stream *stream)
{
    struct gpuoffload *gpu = stream->object.gpu;
    WireNewStream message;
    struct call call = stream_creation(stream, &message);
    struct gpuoffload_operation *creation = operation_start(gpu, &call.request);
    if (!creation)
        return false;
    creation->creates = call.creates;
    creation->refusal = &gpu->default_refusal;
    stream->object.is_known = true;
    return true;
}

struct gpuoffload_operation *stream_start(struct gpuoffload_stream *stream, WireRequest *request)
{
    struct gpuoffload *gpu = stream->object.gpu;
    if (!stream->object.is_known && !default_stream_create(stream))
        return NULL;
    request->stream = stream->object.handle;
    struct gpuoffload_operation *operation = operation_start(gpu, request);
    if (!operation)
        return NULL;
    operation->stream = stream;
    stream->object.references++;
    list_append(&stream->pending, &operation->stream_node);
    list_append(&gpu->pending, &operation->node);
    return operation;
}

/* A real failure outranks a cancellation, and then the earlier operation outranks the later. */
static bool stream_would_keep(const struct gpuoffload_stream *stream,
                              const struct gpuoffload_operation *operation)
{
    bool is_cancelled = operation->status == -ECANCELED;
    if (operation->request_flags & WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING) ||
        (is_cancelled && operation->id <= stream->acknowledged_id))
        return false;
    if (stream->failure.code == 0)
        return true;
    if (is_cancelled != (stream->failure.code == -ECANCELED))
        return !is_cancelled;
    return operation->id < stream->failure_id;
}

static void stream_fail(struct gpuoffload_stream *stream, struct gpuoffload_operation *operation)
{
    struct gpuoffload *gpu = stream->object.gpu;
    if (!stream->object.is_known && !gpu->failure.code) {
        operation->error = gpu->default_refusal; /* the cause of "no such stream" */
        operation->status = operation->error.code;
    }
    if (!stream_would_keep(stream, operation))
        return;
    if (!stream->is_freed && stream->failure.code == 0)
        list_append(&gpu->failed_streams, &stream->failed);
    if (stream->is_freed && stream->failure.code == 0 && gpu->orphan_failure.code == 0)
        gpu->orphan_failure = operation->error;
    stream->failure = operation->error;
    stream->failure_id = operation->id;
}

void stream_complete(struct gpuoffload_stream *stream, struct gpuoffload_operation *operation)
{
    list_remove(&operation->stream_node);
    list_remove(&operation->node);
    if (operation->status < 0)
        stream_fail(stream, operation);
    operation->stream = NULL;
    object_drop(&stream->object);
}

int stream_check_runs(const struct gpuoffload_stream *stream, const char *action)
{
    if (!stream)
        return report_null("the stream");
    if (stream->plan)
        return report(-EINVAL, "cannot %s a plan's stream, which only records", action);
    return 0;
}

static bool horizon_is_passed(const struct gpuoffload *gpu, const void *subject)
{
    const struct horizon *horizon = subject;
    const struct list *pending = horizon->stream ? &horizon->stream->pending : &gpu->pending;
    if (list_is_empty(pending))
        return true;
    const struct gpuoffload_operation *oldest =
        horizon->stream ? container_of(pending->next, struct gpuoffload_operation, stream_node)
                        : container_of(pending->next, struct gpuoffload_operation, node);
    return oldest->id > horizon->last_id;
}

static int horizon_wait(struct gpuoffload *gpu, const struct gpuoffload_stream *stream,
                        int timeout_ms)
{
    int status = connection_check(gpu);
    if (status < 0)
        return status;
    struct horizon horizon = {stream, gpu->last_id};
    return wait_for(gpu, horizon_is_passed, &horizon, deadline_in(timeout_ms),
                    stream ? "a stream's operations" : "the connection's operations");
}

int gpuoffload_stream_wait(struct gpuoffload_stream *stream, int timeout_ms)
{
    int status = stream_check_runs(stream, "wait for");
    if (status < 0)
        return status;
    struct gpuoffload *gpu = stream->object.gpu;
    connection_lock(gpu);
    status = horizon_wait(gpu, stream, timeout_ms);
    if (status == 0 && stream->failure.code)
        status = report_error(&stream->failure);
    connection_unlock(gpu);
    return status;
}

/* Nobody can acknowledge the failure of a freed stream, so it is reported once. */
static int streams_report_failure(struct gpuoffload *gpu)
{
    const struct error *failure = NULL;
    list_for_each(node, &gpu->failed_streams) {
        const struct error *other = &container_of(node, struct gpuoffload_stream, failed)->failure;
        if (!failure || (failure->code == -ECANCELED && other->code != -ECANCELED))
            failure = other;
    }
    if (failure)
        return report_error(failure);
    int status = gpu->orphan_failure.code ? report_error(&gpu->orphan_failure) : 0;
    gpu->orphan_failure.code = 0;
    return status;
}

int gpuoffload_wait(struct gpuoffload *gpu, int timeout_ms)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    int status = horizon_wait(gpu, NULL, timeout_ms);
    if (status == 0)
        status = streams_report_failure(gpu);
    connection_unlock(gpu);
    return status;
}

int gpuoffload_stream_acknowledge(struct gpuoffload_stream *stream)
{
    int status = stream_check_runs(stream, "acknowledge");
    if (status < 0)
        return status;
    struct gpuoffload *gpu = stream->object.gpu;
    connection_lock(gpu);
    stream_acknowledge(stream);
    status = connection_check(gpu);
    connection_unlock(gpu);
    return status;
}
