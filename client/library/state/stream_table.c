#include "client/library/state/stream_table.h"

#include "client/library/support/report.h"

void stream_table_init(struct stream_table *table)
{
    *table = (struct stream_table){0};
    list_init(&table->pending);
    list_init(&table->failed);
}

/* A real failure outranks a cancellation. Otherwise the earlier operation outranks the later. */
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

static void stream_fail(struct stream_table *table, struct gpuoffload_operation *operation,
                        bool connection_has_failed)
{
    struct gpuoffload_stream *stream = operation->stream;
    /* The daemon said "no such stream". Its refusal to create the stream is the real cause. */
    if (!stream->object.is_known_to_daemon && !connection_has_failed) {
        operation->error = table->default_refusal;
        operation->status = operation->error.code;
    }
    if (!stream_would_keep(stream, operation))
        return;
    if (!stream->is_freed && stream->failure.code == 0)
        list_append(&table->failed, &stream->failed_node);
    if (stream->is_freed && stream->failure.code == 0 && table->orphan_failure.code == 0)
        table->orphan_failure = operation->error;
    stream->failure = operation->error;
    stream->failure_id = operation->id;
}

void stream_remove_operation(struct stream_table *table, struct gpuoffload_operation *operation,
                             bool connection_has_failed)
{
    struct gpuoffload_stream *stream = operation->stream;
    list_remove(&operation->stream_node);
    list_remove(&operation->node);
    if (operation->status < 0)
        stream_fail(table, operation, connection_has_failed);
    operation->stream = NULL;
    object_drop(&stream->object);
}

bool stream_clear_failure(struct gpuoffload_stream *stream, uint64_t last_id)
{
    if (stream->failure.code == 0)
        return false;
    stream->failure.code = 0;
    stream->acknowledged_id = last_id;
    list_remove(&stream->failed_node);
    return true;
}

int stream_table_report_failure(struct stream_table *table)
{
    const struct error *failure = NULL;
    list_for_each(node, &table->failed) {
        const struct error *other =
            &container_of(node, struct gpuoffload_stream, failed_node)->failure;
        if (!failure || (failure->code == -ECANCELED && other->code != -ECANCELED))
            failure = other;
    }
    if (failure)
        return report_error(failure);
    /* Nobody can acknowledge the failure of a freed stream, so it is reported only once. */
    int status = table->orphan_failure.code ? report_error(&table->orphan_failure) : 0;
    table->orphan_failure.code = 0;
    return status;
}
