#include "client/library/connection/receive.h"

#include <inttypes.h>
#include <string.h>

/* This is far more reads than a full socket needs. A peer that never stops cannot hold us here. */
#define MAX_READS 64

#define ALL_WARNINGS (GPUOFFLOAD_WARNING_DIVISION_BY_ZERO | GPUOFFLOAD_WARNING_CAST_OUT_OF_RANGE)

/* Returns 0, or the failure that the reply carries. */
static int reply_status(const WireReply *reply, struct error *error)
{
    int status = wire_code_to_errno(reply->code);
    if (status == 0)
        return 0;
    if (*reply->message)
        return error_set(error, status, "%s%s", reply->message,
                         status == -EOPNOTSUPP
                             ? "; if the daemon is older than this library, upgrade and restart it"
                             : "");
    return error_set(error, status, "the daemon answered with code %u: %s", (unsigned)reply->code,
                     strerror(-status));
}

/* Copies into an operation on a stream whatever its reply was expected to carry. */
static int operation_take_content(struct gpuoffload_operation *operation, const WireReply *reply)
{
    operation->warnings = reply->warnings & ALL_WARNINGS;
    if (operation->stream)
        operation->stream->warnings |= operation->warnings;
    if (reply->timing) {
        operation->queued_ns = reply->timing->queued_ns;
        operation->device_ns = reply->timing->device_ns;
        operation->finished_ns = reply->timing->finished_ns;
    }
    switch (operation->expected.content) {
    case REPLY_HAS_RESULTS: {
        size_t count = (size_t)__builtin_popcount(operation->expected.ops);
        if (reply->kind_case != WIRE(REPLY__KIND_RESULTS) || reply->results->n_values != count)
            return error_set(&operation->error, -EPROTO,
                             "the daemon's reply lacks the %zu results of a reduction", count);
        operation->results.count = reply->results->count;
        for (size_t i = 0; i < count; i++)
            operation->results.values[i] = reply->results->values[i];
        return 0;
    }
    case REPLY_HAS_PARTIAL:
        if (reply->kind_case != WIRE(REPLY__KIND_PARTIAL) ||
            reply->partial.len != sizeof operation->partial.bytes)
            return error_set(&operation->error, -EPROTO,
                             "the daemon's reply lacks a partial result of %zu bytes",
                             sizeof operation->partial.bytes);
        memcpy(operation->partial.bytes, reply->partial.data, reply->partial.len);
        return 0;
    case REPLY_HAS_FINISH_TIME:
        if (!reply->timing)
            return error_set(&operation->error, -EPROTO,
                             "the daemon's reply lacks an event's time");
        return 0;
    default:
        return 0;
    }
}

/* Completes the operation that `reply` answers. A failure of this function ends the connection. */
static int reply_accept(struct gpuoffload *gpu, const WireReply *reply, struct error *error)
{
    struct gpuoffload_operation *operation = operation_find(&gpu->operations, reply->id);
    if (!operation)
        return error_set(error, -EPROTO,
                         "the daemon answered request %" PRIu64 ", which is not pending",
                         reply->id);
    int status = reply_status(reply, &operation->error);
    if (operation->creates)
        operation->creates->is_known_to_daemon = status == 0;
    if (operation->refusal && status < 0)
        *operation->refusal = operation->error;
    if (status == 0) {
        status = operation->accept ? operation->accept(operation->context, reply, &operation->error)
                                   : operation_take_content(operation, reply);
        if (status == -EPROTO) {
            *error = operation->error;
            return status;
        }
    }
    connection_complete(gpu, operation, status);
    return 0;
}

/* A notice is a reply to no request. One with a failure says why the daemon is dropping us. */
static int notice_accept(struct gpuoffload *gpu, const WireReply *notice, struct error *error)
{
    if (notice->kind_case == WIRE(REPLY__KIND_ARENA_RETIRED))
        arena_retire_by_id(&gpu->arenas, notice->arena_retired);
    return reply_status(notice, error);
}

/* Returns a failure that ends the connection, or 0 once every whole reply has been handled. */
static int replies_accept(struct gpuoffload *gpu, struct error *error)
{
    for (;;) {
        const WireReply *reply;
        int status = link_next_reply(&gpu->link, &reply, error);
        if (status <= 0)
            return status;
        status = reply->id ? reply_accept(gpu, reply, error) : notice_accept(gpu, reply, error);
        if (status < 0)
            return status;
    }
}

void connection_lose(struct gpuoffload *gpu, int status)
{
    struct error error;
    link_explain_loss(&gpu->link, status, &error);
    connection_fail(gpu, &error);
}

bool connection_receive(struct gpuoffload *gpu)
{
    if (gpu->failure.code)
        return true;
    struct link *link = &gpu->link;
    struct frame_descriptors descriptors;
    ssize_t size = frame_reader_receive(&link->reader, link->socket, &descriptors);
    if (size == -EAGAIN)
        return false;
    struct error error;
    if (descriptor_queue_add(&link->descriptors, &descriptors, &error) < 0 ||
        replies_accept(gpu, &error) < 0)
        connection_fail(gpu, &error);
    else if (size <= 0)
        connection_lose(gpu, (int)size);
    return true;
}

void connection_drain(struct gpuoffload *gpu)
{
    for (int reads = 0; reads < MAX_READS && !gpu->failure.code && connection_receive(gpu); reads++)
        ;
}

bool connection_poll(struct gpuoffload *gpu)
{
    if (gpu->failure.code)
        return true;
    struct ring_receiver *ring = &gpu->link.reader.ring;
    bool has_news = !ring_is_silent(ring) && connection_receive(gpu);
    if (!gpu->failure.code)
        ring_open(ring);
    return has_news;
}

bool connection_leave_ring(struct gpuoffload *gpu)
{
    struct ring_receiver *ring = &gpu->link.reader.ring;
    bool had_input = false;
    ring_close(ring);
    while (!gpu->failure.code && ring_has_input(ring))
        had_input = connection_receive(gpu);
    return had_input;
}
