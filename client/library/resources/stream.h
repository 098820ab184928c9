/* A stream as the client sees it: what is pending on it, and its unacknowledged failure. */
#ifndef CLIENT_LIBRARY_RESOURCES_STREAM_H
#define CLIENT_LIBRARY_RESOURCES_STREAM_H

#include "client/library/state/operation_table.h"

struct gpuoffload_stream {
    struct object object;
    int device;
    bool is_borrowed; /* the connection or a plan owns it */
    bool is_freed;

    struct gpuoffload_plan *plan; /* if it records instead of running */
    uint32_t plan_index, step_count;

    struct list pending; /* oldest first */
    struct list failed;  /* in the connection's `failed_streams` while it has a failure */
    struct error failure;
    uint64_t failure_id;      /* the operation that it came from */
    uint64_t acknowledged_id; /* the latest request before the latest acknowledgement */
    struct note acknowledgement;
};

/* A borrowed stream that the daemon does not know yet. NULL if out of memory. */
struct gpuoffload_stream *stream_new(struct gpuoffload *gpu, int device);

void stream_release(struct gpuoffload_stream *stream);

/* As operation_start(), for an operation on this stream. */
struct gpuoffload_operation *stream_start(struct gpuoffload_stream *stream, WireRequest *request);

/* Takes a completed operation off its stream. */
void stream_complete(struct gpuoffload_stream *stream, struct gpuoffload_operation *operation);

/* Fails, reporting it, if `stream` is NULL or belongs to a plan. Needs no lock. */
int stream_check_runs(const struct gpuoffload_stream *stream, const char *action);

#endif
