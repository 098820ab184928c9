#include "client/library/resources/stream.h"

#include "client/library/connection/call.h"
#include "client/library/connection/rings.h"
#include "client/library/connection/send.h"
#include "client/library/resources/device.h"

/* A wait covers the operations that were submitted before it began, and no later ones. */
struct wait_scope {
    const struct gpuoffload_stream *stream; /* NULL for all streams */
    uint64_t last_id;
};

struct gpuoffload_stream *stream_new(struct gpuoffload *gpu, int device)
{
    struct gpuoffload_stream *stream = object_new(&gpu->objects, gpu, sizeof *stream);
    if (!stream)
        return NULL;
    stream->device = device;
    stream->is_borrowed = true;
    list_init(&stream->pending);
    list_init(&stream->failed_node);
    one_way_init(&stream->acknowledgement, &stream->object);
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
    if (!stream_clear_failure(stream))
        return;
    stream_excuse_followers(stream, stream->object.gpu->operations.last_id);
    one_way_send(&stream->acknowledgement);
}

void stream_release(struct gpuoffload_stream *stream)
{
    if (stream->failure_was_seen)
        stream_acknowledge(stream);
    stream_orphan(&stream->object.gpu->streams, stream);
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
    return gpu ? gpu->streams.default_stream : NULL;
}

int gpuoffload_stream_device(const struct gpuoffload_stream *stream)
{
    return stream ? stream->device : report_null("the stream");
}

/*
 * The default stream is created just ahead of its first operation, without waiting for the reply.
 * So a client that never uses it holds nothing on the default device, and can connect even when
 * that device is unusable.
 */
static bool default_stream_create(struct gpuoffload_stream *stream)
{
    struct gpuoffload *gpu = stream->object.gpu;
    WireNewStream message;
    struct call call = stream_creation(stream, &message);
    struct gpuoffload_operation *creation = request_start(gpu, &call.request);
    if (!creation)
        return false;
    creation->creates = call.creates;
    creation->refusal = &gpu->streams.default_refusal;
    stream->object.is_known_to_daemon = true;
    return true;
}

struct gpuoffload_operation *stream_start(struct gpuoffload_stream *stream, WireRequest *request)
{
    struct gpuoffload *gpu = stream->object.gpu;
    rings_consider(gpu);
    if (!stream->object.is_known_to_daemon && !default_stream_create(stream))
        return NULL;
    request->stream = stream->object.handle;
    struct gpuoffload_operation *operation = request_start(gpu, request);
    if (operation)
        stream_add_operation(&gpu->streams, stream, operation);
    return operation;
}

int stream_check_runs(const struct gpuoffload_stream *stream, const char *action)
{
    if (!stream)
        return report_null("the stream");
    if (stream->plan)
        return report(-EINVAL, "cannot %s a plan's stream, which only records", action);
    return 0;
}

static bool scope_is_done(const struct gpuoffload *gpu, const void *subject)
{
    const struct wait_scope *scope = subject;
    const struct gpuoffload_operation *oldest =
        stream_oldest_operation(&gpu->streams, scope->stream);
    return !oldest || oldest->id > scope->last_id;
}

static int submitted_wait(struct gpuoffload *gpu, const struct gpuoffload_stream *stream,
                          int timeout_ms)
{
    int status = connection_check(gpu);
    if (status < 0)
        return status;
    struct wait_scope scope = {stream, gpu->operations.last_id};
    return wait_for(gpu, scope_is_done, &scope, deadline_in(timeout_ms),
                    stream ? "a stream's operations" : "the connection's operations");
}

int gpuoffload_stream_wait(struct gpuoffload_stream *stream, int timeout_ms)
{
    int status = stream_check_runs(stream, "wait for");
    if (status < 0)
        return status;
    struct gpuoffload *gpu = stream->object.gpu;
    connection_lock(gpu);
    status = submitted_wait(gpu, stream, timeout_ms);
    if (status == 0 && stream->failure.code) {
        stream->failure_was_seen = true;
        status = report_error(&stream->failure);
    }
    connection_unlock(gpu);
    return status;
}

int gpuoffload_wait(struct gpuoffload *gpu, int timeout_ms)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    int status = submitted_wait(gpu, NULL, timeout_ms);
    if (status == 0)
        status = stream_table_report_failure(&gpu->streams);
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

int gpuoffload_acknowledge(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    for (struct gpuoffload_stream *stream; (stream = stream_table_find_seen(&gpu->streams));)
        stream_acknowledge(stream);
    int status = connection_check(gpu);
    connection_unlock(gpu);
    return status;
}

int gpuoffload_stream_take_warnings(struct gpuoffload_stream *stream)
{
    if (!stream)
        return report_null("the stream");
    connection_lock(stream->object.gpu);
    uint32_t warnings = stream->warnings;
    stream->warnings = 0;
    connection_unlock(stream->object.gpu);
    return (int)warnings;
}
