#include "client/library/state/operation_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/library/connection/receive.h"
#include "client/library/connection/rings.h"
#include "client/library/connection/wait.h"
#include "client/library/resources/stream.h"

static struct gpuoffload_operation *operation_new(struct gpuoffload *gpu)
{
    struct list *spare = list_pop(&gpu->spares);
    struct gpuoffload_operation *operation =
        spare ? container_of(spare, struct gpuoffload_operation, node) : malloc(sizeof *operation);
    if (!operation)
        return NULL;
    if (spare)
        gpu->spare_count--;
    memset(operation, 0, offsetof(struct gpuoffload_operation, error));
    operation->gpu = gpu;
    operation->references = 1;
    list_init(&operation->node);
    list_init(&operation->stream_node);
    gpu->references++;
    return operation;
}

void operation_drop(struct gpuoffload_operation *operation)
{
    if (--operation->references > 0)
        return;
    struct gpuoffload *gpu = operation->gpu;
    gpu->references--;
    if (gpu->spare_count > gpu->window) {
        free(operation);
        return;
    }
    list_append(gpu->spares.next, &operation->node); /* in front: the warmest is reused first */
    gpu->spare_count++;
}

void operations_free_spares(struct gpuoffload *gpu)
{
    list_for_each_safe(node, &gpu->spares)
        free(container_of(node, struct gpuoffload_operation, node));
}

struct gpuoffload_operation *operation_start(struct gpuoffload *gpu, WireRequest *request)
{
    rings_consider(gpu);
    if (connection_check(gpu) < 0)
        return NULL;
    struct gpuoffload_operation *operation = operation_new(gpu);
    if (!operation) {
        report_no_memory("an operation");
        return NULL;
    }
    operation->id = request->id = ++gpu->last_id;
    operation->request_flags = request->flags;
    if (link_append(gpu, request) < 0) {
        operation_drop(operation);
        return NULL;
    }
    list_append(&gpu->buckets[operation->id % REPLY_BUCKETS], &operation->bucket);
    gpu->awaited++;
    return operation;
}

/* After a failure, `error` is already filled in. */
static void operation_complete(struct gpuoffload_operation *operation, int status)
{
    struct gpuoffload *gpu = operation->gpu;
    operation->is_done = true;
    operation->status = status;
    list_remove(&operation->bucket);
    gpu->awaited--;
    gpu->descriptors.expected -= operation->expects_descriptor;
    if (operation->stream)
        stream_complete(operation->stream, operation);
    if (!operation->callback) {
        operation_drop(operation);
        return;
    }
    list_append(&gpu->callbacks, &operation->node);
    gpu->callback_count++;
}

struct gpuoffload_operation *operation_next_callback(struct gpuoffload *gpu)
{
    struct list *node = list_pop(&gpu->callbacks);
    if (!node)
        return NULL;
    gpu->callback_count--;
    return container_of(node, struct gpuoffload_operation, node);
}

static void operation_fail(struct gpuoffload_operation *operation)
{
    operation->error = operation->gpu->failure;
    operation_complete(operation, operation->error.code);
}

/* Those on streams go first and oldest first, which is the order of their callbacks. */
void operations_fail(struct gpuoffload *gpu)
{
    list_for_each_safe(node, &gpu->pending)
        operation_fail(container_of(node, struct gpuoffload_operation, node));
    for (size_t i = 0; i < REPLY_BUCKETS; i++)
        list_for_each_safe(node, &gpu->buckets[i])
            operation_fail(container_of(node, struct gpuoffload_operation, bucket));
}

int reply_status(const WireReply *reply, struct error *error)
{
    int status = wire_code_to_errno(reply->code);
    if (status == 0)
        return 0;
    if (*reply->message)
        return error_set(error, status, "%s", reply->message);
    return error_set(error, status, "the daemon answered with code %u: %s", (unsigned)reply->code,
                     strerror(-status));
}

static int operation_take_yield(struct gpuoffload_operation *operation, const WireReply *reply)
{
    if (reply->timing) {
        operation->queued_ns = reply->timing->queued_ns;
        operation->device_ns = reply->timing->device_ns;
        operation->finished_ns = reply->timing->finished_ns;
    }
    switch (operation->expectation.yield) {
    case YIELD_RESULTS: {
        size_t count = (size_t)__builtin_popcount(operation->expectation.ops);
        if (reply->kind_case != WIRE(REPLY__KIND_RESULTS) || reply->results->n_values != count)
            return error_set(&operation->error, -EPROTO,
                             "the daemon's reply lacks the %zu results of a reduction", count);
        operation->totals.count = reply->results->count;
        for (size_t i = 0; i < count; i++)
            operation->totals.values[i] = reply->results->values[i];
        return 0;
    }
    case YIELD_PARTIAL:
        if (reply->kind_case != WIRE(REPLY__KIND_PARTIAL) ||
            reply->partial.len != sizeof operation->partial.bytes)
            return error_set(&operation->error, -EPROTO,
                             "the daemon's reply lacks a partial result of %zu bytes",
                             sizeof operation->partial.bytes);
        memcpy(operation->partial.bytes, reply->partial.data, reply->partial.len);
        return 0;
    case YIELD_FINISH_TIME:
        if (!reply->timing)
            return error_set(&operation->error, -EPROTO,
                             "the daemon's reply lacks an event's time");
        return 0;
    default:
        return 0;
    }
}

static struct gpuoffload_operation *operation_find(struct gpuoffload *gpu, uint64_t id)
{
    list_for_each(node, &gpu->buckets[id % REPLY_BUCKETS]) {
        struct gpuoffload_operation *operation =
            container_of(node, struct gpuoffload_operation, bucket);
        if (operation->id == id)
            return operation;
    }
    return NULL;
}

int operation_accept(struct gpuoffload *gpu, const WireReply *reply, struct error *error)
{
    struct gpuoffload_operation *operation = operation_find(gpu, reply->id);
    if (!operation)
        return error_set(error, -EPROTO,
                         "the daemon answered request %" PRIu64 ", which is not pending",
                         reply->id);
    int status = reply_status(reply, &operation->error);
    if (operation->creates)
        operation->creates->is_known = status == 0;
    if (operation->refusal && status < 0)
        *operation->refusal = operation->error;
    if (status == 0) {
        status = operation->accept ? operation->accept(operation->context, reply, &operation->error)
                                   : operation_take_yield(operation, reply);
        if (status == -EPROTO) {
            *error = operation->error;
            return status;
        }
    }
    operation_complete(operation, status);
    return 0;
}

static bool operation_is_done(const struct gpuoffload *gpu, const void *subject)
{
    (void)gpu;
    return ((const struct gpuoffload_operation *)subject)->is_done;
}

int operation_wait(struct gpuoffload_operation *operation, uint64_t deadline)
{
    struct gpuoffload *gpu = operation->gpu;
    if (gpu->is_inherited)
        return report_error(&gpu->failure);
    const char *what = operation->stream ? "an operation" : "the daemon's answer";
    int status =
        operation->is_done ? 0 : wait_for(gpu, operation_is_done, operation, deadline, what);
    if (status < 0)
        return status;
    return operation->status < 0 ? report_error(&operation->error) : 0;
}

int gpuoffload_operation_wait(struct gpuoffload_operation *operation, int timeout_ms)
{
    if (!operation)
        return report_null("the operation");
    uint64_t deadline = deadline_in(timeout_ms);
    connection_lock(operation->gpu);
    int status = operation_wait(operation, deadline);
    connection_unlock(operation->gpu);
    return status;
}

int operation_wait_for_yield(struct gpuoffload_operation *operation, enum yield yield,
                             const char *kind)
{
    int status = gpuoffload_operation_wait(operation, GPUOFFLOAD_FOREVER);
    if (status == 0 && operation->expectation.yield != yield)
        return report(-EINVAL, "the operation is not %s", kind);
    return status;
}

int gpuoffload_operation_timing(struct gpuoffload_operation *operation, uint64_t *queued_ns,
                                uint64_t *device_ns)
{
    if (operation && !(operation->request_flags & WIRE(REQUEST_FLAG__REQUEST_FLAG_TIMED)))
        return report(-EINVAL, "the operation was not submitted with GPUOFFLOAD_TIMED");
    int status = gpuoffload_operation_wait(operation, 0);
    if (status < 0)
        return status;
    if (queued_ns)
        *queued_ns = operation->queued_ns;
    if (device_ns)
        *device_ns = operation->device_ns;
    return 0;
}

void gpuoffload_operation_free(struct gpuoffload_operation *operation)
{
    if (!operation)
        return;
    struct gpuoffload *gpu = operation->gpu;
    connection_lock(gpu);
    operation_drop(operation);
    connection_unlock(gpu);
}
