/*
 * Streams as the client sees them: which operations are pending on each, and which failure each
 * has that the program has not yet acknowledged.
 */
#ifndef CLIENT_LIBRARY_STATE_STREAM_TABLE_H
#define CLIENT_LIBRARY_STATE_STREAM_TABLE_H

#include "client/library/state/object_table.h"
#include "client/library/state/operation_table.h"

#define MAX_ORPHANED_FAILURES 8

/* The failure of a freed stream, which the program has not seen. */
struct orphaned_failure {
    uint64_t stream, operation;
    struct error error;
};

struct stream_table {
    struct gpuoffload_stream *default_stream; /* fixed once connected, and read without the lock */
    struct error default_refusal; /* why the daemon would not create the default stream */
    struct list pending;          /* the operations of all streams, oldest first */
    struct list failed;           /* the streams that have a failure */
    size_t orphan_count;
    struct orphaned_failure orphans[MAX_ORPHANED_FAILURES]; /* oldest first */
};

struct gpuoffload_stream {
    struct object object;
    int device;
    bool is_borrowed; /* the connection or a plan owns it, so the program cannot free it */
    bool is_freed;

    struct gpuoffload_plan *plan; /* the plan that it records into; NULL for a stream that runs */
    uint32_t plan_index, step_count;

    struct list pending;     /* its operations, oldest first */
    struct list failed_node; /* in the table's `failed` while it has a failure */
    uint32_t warnings;       /* of the operations that have ended since they were last taken */
    struct error failure;
    bool failure_was_seen;    /* some call has returned it */
    uint64_t failure_id;      /* the operation that the failure came from */
    uint64_t failed_from_id;  /* the earliest that has failed, which may only have been cancelled */
    uint64_t acknowledged_id; /* the last request made before the latest acknowledgement */
    uint64_t abandoned_id;    /* the last request made before the stream was last cancelled */
    struct one_way_request acknowledgement;
};

void stream_table_init(struct stream_table *table);

static inline void stream_add_operation(struct stream_table *table,
                                        struct gpuoffload_stream *stream,
                                        struct gpuoffload_operation *operation)
{
    operation->stream = stream;
    operation->stream_handle = stream->object.handle;
    stream->object.references++;
    list_append(&stream->pending, &operation->stream_node);
    list_append(&table->pending, &operation->node);
}

/* Takes an operation off its stream once its `status` is set, and keeps its failure if it has one.
 */
void stream_remove_operation(struct stream_table *table, struct gpuoffload_operation *operation,
                             bool connection_has_failed);

/* Returns the oldest operation that is pending on `stream`, or on any stream if that is NULL.
 * Returns NULL if there is none. */
static inline struct gpuoffload_operation *
stream_oldest_operation(const struct stream_table *table, const struct gpuoffload_stream *stream)
{
    const struct list *pending = stream ? &stream->pending : &table->pending;
    if (list_is_empty(pending))
        return NULL;
    return stream ? container_of(pending->next, struct gpuoffload_operation, stream_node)
                  : container_of(pending->next, struct gpuoffload_operation, node);
}

/* Forgets the stream's failure, and returns false if it had none. */
bool stream_clear_failure(struct gpuoffload_stream *stream);

/* Follows an acknowledgement. The cancellations that the failure is sure to cause will be no new
 * failure. `last_id` is that of the connection's latest request. */
void stream_excuse_followers(struct gpuoffload_stream *stream, uint64_t last_id);

/* Forgets the stream's failure if all of that came from the operation `first_id` or a later one. */
void stream_forget_failure_from(struct stream_table *table, struct gpuoffload_stream *stream,
                                uint64_t first_id);

/* Marks the stream as freed, and keeps its failure for stream_table_report_failure(). */
void stream_orphan(struct stream_table *table, struct gpuoffload_stream *stream);

/* Notes that a call is returning the failure of this operation, which may be its stream's. */
void stream_table_note_seen(struct stream_table *table,
                            const struct gpuoffload_operation *operation);

/* Reports the failure of one of the streams and returns its code, or returns 0 if none has one. */
int stream_table_report_failure(struct stream_table *table);

/* Returns a stream whose failure has been returned but not acknowledged, or NULL. */
struct gpuoffload_stream *stream_table_find_seen(struct stream_table *table);

#endif
