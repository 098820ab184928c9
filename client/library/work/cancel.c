/* Cancels operations: one alone, or all of a stream from some point on. */
#include "client/library/connection/send.h"
#include "client/library/resources/stream.h"

#define SELF_ACKNOWLEDGING WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING)

static int operation_cancel(struct gpuoffload_operation *operation)
{
    return cancellation_send(operation->gpu, operation->id, 0);
}

/* Sending may read replies, and so end operations and free a stream that only they kept alive. */
static int stream_abandon_from(struct gpuoffload_stream *stream, uint64_t first_id)
{
    struct gpuoffload *gpu = stream->object.gpu;
    stream->object.references++;
    int status = cancellation_send(gpu, first_id, stream->object.handle);
    if (status == 0) {
        list_for_each(node, &stream->pending) {
            struct gpuoffload_operation *operation =
                container_of(node, struct gpuoffload_operation, stream_node);
            if (operation->id >= first_id)
                operation->request_flags |= SELF_ACKNOWLEDGING;
        }
        stream_forget_failure_from(&gpu->streams, stream, first_id);
        if (first_id == 0)
            stream->abandoned_id = gpu->operations.last_id;
    }
    object_drop(&stream->object);
    return status;
}

static int operation_abandon(struct gpuoffload_operation *operation)
{
    return stream_abandon_from(operation->stream, operation->id);
}

static int operation_stop(struct gpuoffload_operation *operation,
                          int (*stop)(struct gpuoffload_operation *operation))
{
    if (!operation)
        return report_null("the operation");
    struct gpuoffload *gpu = operation->gpu;
    connection_lock(gpu);
    int status = 0;
    if (gpu->is_inherited)
        status = report_error(&gpu->failure);
    else if (!operation->is_done)
        status = stop(operation);
    connection_unlock(gpu);
    return status;
}

int gpuoffload_operation_cancel(struct gpuoffload_operation *operation)
{
    return operation_stop(operation, operation_cancel);
}

int gpuoffload_operation_abandon(struct gpuoffload_operation *operation)
{
    return operation_stop(operation, operation_abandon);
}

int gpuoffload_stream_cancel(struct gpuoffload_stream *stream)
{
    int status = stream_check_runs(stream, "cancel");
    if (status < 0)
        return status;
    struct gpuoffload *gpu = stream->object.gpu;
    connection_lock(gpu);
    status = stream_abandon_from(stream, 0);
    connection_unlock(gpu);
    return status;
}

/* Returns a stream that has a failure, or operations that have not been abandoned, or NULL. */
static struct gpuoffload_stream *stream_next_to_cancel(const struct stream_table *streams)
{
    list_for_each(node, &streams->pending) {
        const struct gpuoffload_operation *operation =
            container_of(node, struct gpuoffload_operation, node);
        if (operation->id > operation->stream->abandoned_id)
            return operation->stream;
    }
    if (list_is_empty(&streams->failed))
        return NULL;
    return container_of(streams->failed.next, struct gpuoffload_stream, failed_node);
}

int gpuoffload_cancel(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    int status = connection_check(gpu);
    for (struct gpuoffload_stream *stream;
         status == 0 && (stream = stream_next_to_cancel(&gpu->streams));)
        status = stream_abandon_from(stream, 0);
    if (status == 0)
        gpu->streams.orphan_count = 0;
    connection_unlock(gpu);
    return status;
}
