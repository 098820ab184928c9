#include "client/library/connection/receive.h"

#include <string.h>

#include "client/library/state/arena_table.h"
#include "client/library/state/operation_table.h"

/* A batch goes out in parts of this size, which keeps the writer's buffer small enough to stay. */
#define MAX_GATHERED (24u << 10)

/* Far more than a full socket takes. A peer that never stops talking cannot hold us. */
#define MAX_READS 64

int link_append(struct gpuoffload *gpu, const WireRequest *request)
{
    int status = notes_write(gpu) ? frame_writer_append(&gpu->writer, &request->base) : -ENOMEM;
    if (status == -EMSGSIZE)
        return report(-EINVAL, "the request takes %zu bytes, and the limit is %u",
                      protobuf_c_message_get_packed_size(&request->base), WIRE_MAX_REQUEST_FRAME);
    return status < 0 ? report_no_memory("a request") : 0;
}

static void link_lose(struct gpuoffload *gpu, int status)
{
    struct error error;
    if (status == 0 || status == -EPIPE || status == -ECONNRESET)
        error_format(&error, -ECONNRESET, "the daemon went away: it closed the socket unannounced");
    else if (status == -EPROTO)
        frame_reader_explain(&gpu->reader, &error);
    else
        error_format(&error, status, "cannot use the daemon's socket: %s", strerror(-status));
    connection_fail(gpu, &error);
}

static void link_drain(struct gpuoffload *gpu)
{
    for (int reads = 0; reads < MAX_READS && !gpu->failure.code && link_receive(gpu); reads++)
        ;
}

void link_flush(struct gpuoffload *gpu)
{
    if (gpu->failure.code)
        return;
    notes_write(gpu);
    int status = frame_writer_flush(&gpu->writer, gpu->socket);
    gpu->socket_is_full = status == -EAGAIN;
    if (status == 0 || status == -EAGAIN)
        return;
    /* The daemon's last words may be waiting. Failing wakes the reader, so we may take them. */
    link_drain(gpu);
    link_lose(gpu, status);
}

void link_flush_if_due(struct gpuoffload *gpu)
{
    if (gpu->batch_depth == 0 || gpu->socket_is_full ||
        frame_writer_pending(&gpu->writer) >= MAX_GATHERED)
        link_flush(gpu);
}

static int notice_accept(struct gpuoffload *gpu, const WireReply *notice, struct error *error)
{
    if (notice->kind_case == WIRE(REPLY__KIND_ARENA_RETIRED))
        arena_retire_by_id(gpu, notice->arena_retired);
    return reply_status(notice, error);
}

/* Returns a failure that ends the connection, or 0 once every whole reply has been handled. */
static int replies_accept(struct gpuoffload *gpu, struct error *error)
{
    for (;;) {
        ProtobufCMessage *message;
        int status = frame_reader_next(&gpu->reader, &gpuoffload__wire__reply__descriptor,
                                       &gpu->scratch, &message, error);
        if (status == -EOPNOTSUPP)
            continue; /* a later daemon's addition to the batch */
        if (status <= 0)
            return status;
        const WireReply *reply = (const WireReply *)message;
        status = reply->id ? operation_accept(gpu, reply, error) : notice_accept(gpu, reply, error);
        if (status < 0)
            return status;
    }
}

bool link_receive(struct gpuoffload *gpu)
{
    if (gpu->failure.code)
        return true;
    struct frame_descriptors descriptors;
    ssize_t size = frame_reader_receive(&gpu->reader, gpu->socket, &descriptors);
    if (size == -EAGAIN)
        return false;
    struct error error;
    if (descriptor_queue_add(&gpu->descriptors, &descriptors, &error) < 0 ||
        replies_accept(gpu, &error) < 0)
        connection_fail(gpu, &error);
    else if (size <= 0)
        link_lose(gpu, (int)size);
    return true;
}

bool link_poll(struct gpuoffload *gpu)
{
    if (gpu->failure.code)
        return true;
    bool has_news = !ring_is_silent(&gpu->reader.ring) && link_receive(gpu);
    if (!gpu->failure.code)
        ring_open(&gpu->reader.ring);
    return has_news;
}

bool link_leave_ring(struct gpuoffload *gpu)
{
    bool had_input = false;
    ring_close(&gpu->reader.ring);
    while (!gpu->failure.code && ring_has_input(&gpu->reader.ring))
        had_input = link_receive(gpu);
    return had_input;
}

void link_catch_up(struct gpuoffload *gpu)
{
    if (!gpu->has_reader)
        link_drain(gpu);
    link_flush_if_due(gpu);
}
