#include "client/library/state/stream_table.h"

#include <string.h>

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
    if (stream->failure.code == 0)
        return true;
    if (is_cancelled != (stream->failure.code == -ECANCELED))
        return !is_cancelled;
    return operation->id < stream->failure_id;
}

static void orphan_add(struct stream_table *table, const struct gpuoffload_stream *stream)
{
    if (table->orphan_count < MAX_ORPHANED_FAILURES)
        table->orphans[table->orphan_count++] =
            (struct orphaned_failure){stream->object.handle, stream->failure_id, stream->failure};
}

static void orphan_remove(struct stream_table *table, size_t index)
{
    struct orphaned_failure *orphan = &table->orphans[index];
    memmove(orphan, orphan + 1, (--table->orphan_count - index) * sizeof *orphan);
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
    if (operation->request_flags & WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING) ||
        (operation->status == -ECANCELED && operation->is_excused))
        return;
    bool is_first = stream->failure.code == 0;
    if (is_first || operation->id < stream->failed_from_id)
        stream->failed_from_id = operation->id;
    if (!stream_would_keep(stream, operation))
        return;
    stream->failure = operation->error;
    stream->failure_id = operation->id;
    stream->failure_was_seen = false;
    if (is_first && stream->is_freed)
        orphan_add(table, stream);
    else if (is_first)
        list_append(&table->failed, &stream->failed_node);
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

bool stream_clear_failure(struct gpuoffload_stream *stream)
{
    if (stream->failure.code == 0)
        return false;
    stream->failure.code = 0;
    list_remove(&stream->failed_node);
    return true;
}

/*
 * A refusal arrives out of turn, and says nothing of the operations before it. If one of those then
 * fails, the refusal's acknowledgement may have come late enough to let later ones run.
 */
void stream_excuse_followers(struct gpuoffload_stream *stream, uint64_t last_id)
{
    bool is_sure = stream->failed_from_id > stream->acknowledged_id;
    stream->acknowledged_id = last_id;
    list_for_each(node, &stream->pending) {
        struct gpuoffload_operation *operation =
            container_of(node, struct gpuoffload_operation, stream_node);
        operation->is_excused |= is_sure && operation->id > stream->failed_from_id;
    }
}

void stream_forget_failure_from(struct stream_table *table, struct gpuoffload_stream *stream,
                                uint64_t first_id)
{
    if (stream->failed_from_id < first_id)
        return;
    stream_clear_failure(stream);
    for (size_t i = table->orphan_count; i-- > 0;)
        if (table->orphans[i].stream == stream->object.handle)
            orphan_remove(table, i);
}

void stream_orphan(struct stream_table *table, struct gpuoffload_stream *stream)
{
    stream->is_freed = true;
    list_remove(&stream->failed_node);
    if (stream->failure.code)
        orphan_add(table, stream);
}

/* An operation that was cancelled after a failure quotes that failure in its own message. */
static bool operation_tells_of(const struct gpuoffload_operation *operation, uint64_t stream,
                               uint64_t failure_id)
{
    return operation->stream_handle == stream &&
           (operation->id == failure_id ||
            (operation->id > failure_id && operation->status == -ECANCELED));
}

void stream_table_note_seen(struct stream_table *table,
                            const struct gpuoffload_operation *operation)
{
    list_for_each(node, &table->failed) {
        struct gpuoffload_stream *stream =
            container_of(node, struct gpuoffload_stream, failed_node);
        if (operation_tells_of(operation, stream->object.handle, stream->failure_id))
            stream->failure_was_seen = true;
    }
    for (size_t i = table->orphan_count; i-- > 0;)
        if (operation_tells_of(operation, table->orphans[i].stream, table->orphans[i].operation))
            orphan_remove(table, i);
}

struct gpuoffload_stream *stream_table_find_seen(struct stream_table *table)
{
    list_for_each(node, &table->failed) {
        struct gpuoffload_stream *stream =
            container_of(node, struct gpuoffload_stream, failed_node);
        if (stream->failure_was_seen)
            return stream;
    }
    return NULL;
}

int stream_table_report_failure(struct stream_table *table)
{
    struct gpuoffload_stream *chosen = NULL;
    list_for_each(node, &table->failed) {
        struct gpuoffload_stream *other = container_of(node, struct gpuoffload_stream, failed_node);
        if (!chosen || (chosen->failure.code == -ECANCELED && other->failure.code != -ECANCELED))
            chosen = other;
    }
    if (chosen) {
        chosen->failure_was_seen = true;
        return report_error(&chosen->failure);
    }
    if (table->orphan_count == 0)
        return 0;
    /* Nobody can acknowledge the failure of a freed stream, so it is reported only once. */
    int status = report_error(&table->orphans[0].error);
    orphan_remove(table, 0);
    return status;
}
