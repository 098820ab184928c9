/* Creates and frees streams, starts operations on them, and waits for those operations. */
#ifndef CLIENT_LIBRARY_RESOURCES_STREAM_H
#define CLIENT_LIBRARY_RESOURCES_STREAM_H

#include "client/library/connection/connection.h"

/* Makes a borrowed stream that the daemon does not know yet. Returns NULL if out of memory. */
struct gpuoffload_stream *stream_new(struct gpuoffload *gpu, int device);

void stream_release(struct gpuoffload_stream *stream);

/* Like request_start(), for an operation on this stream. */
struct gpuoffload_operation *stream_start(struct gpuoffload_stream *stream, WireRequest *request);

/* Fails, and reports why, if `stream` is NULL or only records for a plan. It needs no lock. */
int stream_check_runs(const struct gpuoffload_stream *stream, const char *action);

#endif
