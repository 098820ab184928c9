/*
 * Uploads and downloads ordinary memory, a chunk at a time. Each transfer borrows one pinned
 * staging buffer and cuts it into slots, so that this thread fills or empties one slot while the
 * daemon copies the others.
 */
#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "client/library/connection/call.h"
#include "client/library/connection/send.h"
#include "client/library/connection/wait.h"
#include "client/library/work/copy.h"

#define MIN_STAGING ((size_t)4 << 10)
#define MAX_STAGING ((size_t)8 << 20)

/* A buffer of this size gets an arena of its own, all of whose pages go back when it is idle. */
#define LEAST_UNSHARED_STAGING ((size_t)2 << 20)

/* For a smaller slot, the extra round trip costs more than the overlap saves. */
#define MIN_SLOT ((size_t)256 << 10)
#define MAX_SLOTS 4

struct transfer {
    struct gpuoffload_stream *stream;
    struct gpuoffload_buffer *buffer;
    uint64_t offset;
    uint8_t *data; /* only read by an upload */
    size_t size;
    bool is_upload;

    struct gpuoffload_buffer *staging;
    size_t slot_size, slot_count;
    struct gpuoffload_operation *copies[MAX_SLOTS];
};

/* Returns the power of two that a transfer would like. */
static size_t staging_wanted(size_t transfer_size)
{
    size_t size = LARGEST_KEPT_STAGING;
    while (size < transfer_size && size < MAX_STAGING)
        size *= 2;
    return size;
}

/* Under a tight quota it settles for a smaller buffer, which only makes the transfer slower. */
static int staging_allocate(struct gpuoffload *gpu, size_t size, struct gpuoffload_buffer **staging)
{
    struct error earlier = *thread_error();
    int status;
    while ((status = staging_new(gpu, size, staging)) < 0) {
        size /= 4;
        if ((status != -EDQUOT && status != -ENOMEM) || size < MIN_STAGING) {
            error_prefix(thread_error(), "staging");
            return status;
        }
        if ((*staging = staging_cache_take(&gpu->staging, size)))
            break;
    }
    *thread_error() = earlier;
    return 0;
}

static int staging_take(struct gpuoffload *gpu, size_t transfer_size,
                        struct gpuoffload_buffer **staging)
{
    size_t size = staging_wanted(transfer_size);
    if (size > MIN_SLOT && size < LEAST_UNSHARED_STAGING)
        size = LEAST_UNSHARED_STAGING;
    connection_lock(gpu);
    *staging = staging_cache_take(&gpu->staging, lesser(transfer_size, size));
    int status = *staging ? 0 : staging_allocate(gpu, size, staging);
    connection_unlock(gpu);
    return status;
}

/* A buffer that copies may still touch is released, and the daemon keeps it until they end. */
static void staging_return(struct gpuoffload *gpu, struct gpuoffload_buffer *staging, bool is_idle)
{
    connection_lock(gpu);
    if (is_idle && !gpu->failure.code && staging->is_kept_staging)
        staging = staging_cache_put(&gpu->staging, staging, staging->size);
    if (staging)
        buffer_release(staging);
    connection_unlock(gpu);
}

static size_t chunk_size(const struct transfer *transfer, size_t chunk)
{
    size_t left = transfer->size - chunk * transfer->slot_size;
    return left < transfer->slot_size ? left : transfer->slot_size;
}

static int chunk_start(struct transfer *transfer, size_t chunk)
{
    size_t slot = chunk % transfer->slot_count, size = chunk_size(transfer, chunk);
    size_t at = chunk * transfer->slot_size;
    struct gpuoffload_view remote = gpuoffload_bytes(transfer->buffer, transfer->offset + at, size);
    struct gpuoffload_view staged =
        gpuoffload_bytes(transfer->staging, slot * transfer->slot_size, size);
    if (transfer->is_upload && size > 0)
        memcpy(transfer->staging->data + staged.offset, transfer->data + at, size);
    struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &transfer->copies[slot]};
    struct submission submission;
    submission_begin(&submission, transfer->stream, &submit);
    submission.request.flags = WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING);
    return transfer->is_upload ? copy_send(&submission, &remote, &staged)
                               : copy_send(&submission, &staged, &remote);
}

static int chunk_finish(struct transfer *transfer, size_t chunk)
{
    size_t slot = chunk % transfer->slot_count, size = chunk_size(transfer, chunk);
    int status = gpuoffload_operation_wait(transfer->copies[slot], GPUOFFLOAD_FOREVER);
    if (status < 0)
        return status;
    gpuoffload_operation_free(transfer->copies[slot]);
    if (!transfer->is_upload && size > 0)
        memcpy(transfer->data + chunk * transfer->slot_size,
               transfer->staging->data + slot * transfer->slot_size, size);
    return 0;
}

static WireUnwritten unwritten_of(const struct gpuoffload_buffer *buffer, uint64_t offset,
                                  uint64_t size)
{
    WireUnwritten unwritten = WIRE(UNWRITTEN__INIT);
    unwritten.buffer = buffer->object.handle;
    unwritten.offset = offset;
    unwritten.size = size;
    return unwritten;
}

static int unwritten_send(struct gpuoffload_buffer *buffer, uint64_t offset, uint64_t size)
{
    WireUnwritten unwritten = unwritten_of(buffer, offset, size);
    WireRequest request = WIRE(REQUEST__INIT);
    request.kind_case = WIRE(REQUEST__KIND_UNWRITTEN);
    request.unwritten = &unwritten;
    return request_send_now(buffer->object.gpu, &request);
}

/* Cancels the chunks from `first` up to `end`, and waits for them unless it was interrupted. If any
 * chunk may have been copied, the daemon learns that an upload's buffer is half written. */
static void chunks_withdraw(struct transfer *transfer, size_t first, size_t end)
{
    struct gpuoffload *gpu = transfer->stream->object.gpu;
    struct error reason = *thread_error();
    /* Any other failure of the first chunk is shared by the rest. */
    bool was_refused = reason.code == -EDQUOT || reason.code == -ENOMEM;
    bool may_have_written =
        first > 0 || (reason.code == -EINTR && end > 0) || (was_refused && end > 1);
    connection_lock(gpu);
    for (size_t chunk = end; chunk-- > first;)
        operation_withdraw(transfer->copies[chunk % transfer->slot_count]);
    for (size_t chunk = first; chunk < end; chunk++) {
        if (reason.code != -EINTR)
            operation_wait(transfer->copies[chunk % transfer->slot_count], DEADLINE_NEVER);
        operation_drop(transfer->copies[chunk % transfer->slot_count]);
    }
    if (transfer->is_upload && may_have_written)
        unwritten_send(transfer->buffer, transfer->offset + first * transfer->slot_size,
                       transfer->size - first * transfer->slot_size);
    connection_unlock(gpu);
    report_error(&reason);
}

/* An empty transfer is one empty chunk, so that it too keeps its place in the stream. */
static int chunks_run(struct transfer *transfer)
{
    size_t count = transfer->size ? (transfer->size - 1) / transfer->slot_size + 1 : 1;
    size_t started = 0, finished = 0;
    const struct gpuoffload *gpu = transfer->stream->object.gpu;
    uint64_t next_check = interrupt_next_check(gpu);
    int status = 0;
    while (status == 0 && finished < count) {
        if (interrupt_check(gpu, &next_check)) {
            status = report_interrupt(transfer->is_upload ? "an upload" : "a download");
        } else if (started < count && started - finished < transfer->slot_count) {
            status = chunk_start(transfer, started);
            started += status == 0;
        } else {
            status = chunk_finish(transfer, finished);
            finished += status == 0;
        }
    }
    if (status < 0)
        chunks_withdraw(transfer, finished, started);
    return status;
}

static int range_check(const struct gpuoffload_buffer *buffer, uint64_t offset, uint64_t size)
{
    if (offset > buffer->size || size > buffer->size - offset)
        return report(-EINVAL,
                      "%" PRIu64 " bytes at offset %" PRIu64 " do not fit a buffer of %" PRIu64
                      " bytes",
                      size, offset, buffer->size);
    return 0;
}

static int transfer_check(const struct transfer *transfer)
{
    int status =
        stream_check_runs(transfer->stream, transfer->is_upload ? "upload on" : "download on");
    if (status == 0)
        status = connection_check_object(transfer->stream->object.gpu,
                                         (const struct object *)transfer->buffer, "the buffer");
    if (status < 0)
        return status;
    if (!transfer->data && transfer->size > 0)
        return report_null("the data");
    return range_check(transfer->buffer, transfer->offset, transfer->size);
}

static int transfer_run(struct transfer *transfer)
{
    int status = transfer_check(transfer);
    if (status < 0)
        return status;
    struct gpuoffload *gpu = transfer->stream->object.gpu;
    /* A child shares its parent's staging, and must not write to it. */
    if (gpu->is_inherited)
        return report_error(&gpu->failure);
    status = staging_take(gpu, transfer->size, &transfer->staging);
    if (status < 0)
        return status;
    size_t room = lesser(transfer->staging->size, staging_wanted(transfer->size));
    transfer->slot_count = 1;
    while (transfer->slot_count < MAX_SLOTS && room / transfer->slot_count > MIN_SLOT)
        transfer->slot_count *= 2;
    transfer->slot_size = room / transfer->slot_count;
    status = chunks_run(transfer);
    staging_return(gpu, transfer->staging, status == 0);
    return status;
}

int gpuoffload_upload(struct gpuoffload_stream *stream, struct gpuoffload_buffer *buffer,
                      uint64_t offset, const void *data, size_t size)
{
    return transfer_run(&(struct transfer){stream, buffer, offset, (uint8_t *)data, size, true});
}

int gpuoffload_download(struct gpuoffload_stream *stream, struct gpuoffload_buffer *buffer,
                        uint64_t offset, void *data, size_t size)
{
    return transfer_run(&(struct transfer){stream, buffer, offset, data, size, false});
}

int gpuoffload_buffer_mark_unwritten(struct gpuoffload_buffer *buffer, uint64_t offset,
                                     uint64_t size)
{
    if (!buffer)
        return report_null("the buffer");
    struct gpuoffload *gpu = buffer->object.gpu;
    if (!gpu)
        return report(-EINVAL, "an expression or a scalar has no memory to write");
    int status = range_check(buffer, offset, size);
    if (status < 0)
        return status;
    connection_lock(gpu);
    status = unwritten_send(buffer, offset, size);
    connection_unlock(gpu);
    return status;
}

int gpuoffload_buffer_check_written(struct gpuoffload_buffer *buffer, uint64_t offset,
                                    uint64_t size)
{
    if (buffer_check_is_memory(buffer, "the buffer") < 0)
        return -EINVAL;
    WireUnwritten unwritten = unwritten_of(buffer, offset, size);
    unwritten.is_question = true;
    struct call call = call_of(WIRE(REQUEST__KIND_UNWRITTEN));
    call.request.unwritten = &unwritten;
    return call_lock_and_run(buffer->object.gpu, &call);
}
