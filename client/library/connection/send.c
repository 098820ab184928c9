#include "client/library/connection/send.h"

#include "client/library/connection/receive.h"

/* Returns false if some one-way requests are still not encoded, for lack of memory. */
static bool posted_write(struct gpuoffload *gpu)
{
    return !object_table_has_posted(&gpu->objects) ||
           object_table_write_posted(&gpu->objects, &gpu->link);
}

static int request_append(struct gpuoffload *gpu, const WireRequest *request)
{
    int status = posted_write(gpu) ? link_append(&gpu->link, request) : -ENOMEM;
    if (status == -EMSGSIZE)
        return report(-EINVAL, "the request takes %zu bytes, and the limit is %u",
                      protobuf_c_message_get_packed_size(&request->base), WIRE_MAX_REQUEST_FRAME);
    return status < 0 ? report_no_memory("a request") : 0;
}

struct gpuoffload_operation *request_start(struct gpuoffload *gpu, WireRequest *request)
{
    if (connection_check(gpu) < 0)
        return NULL;
    struct gpuoffload_operation *operation = operation_new(&gpu->operations, gpu);
    if (!operation) {
        report_no_memory("an operation");
        return NULL;
    }
    request->id = operation->id;
    operation->request_flags = request->flags;
    if (request_append(gpu, request) < 0) {
        operation_drop(operation);
        return NULL;
    }
    operation_await_reply(operation);
    return operation;
}

struct gpuoffload_operation *request_start_for_descriptor(struct gpuoffload *gpu,
                                                          WireRequest *request)
{
    if (connection_check(gpu) < 0 || descriptor_queue_expect(&gpu->link.descriptors) < 0)
        return NULL;
    struct gpuoffload_operation *operation = request_start(gpu, request);
    if (operation)
        operation->expects_descriptor = true;
    else
        descriptor_queue_stop_expecting(&gpu->link.descriptors);
    return operation;
}

/* The daemon stops reading from a client that leaves many replies unread, so this takes them. */
int request_send_now(struct gpuoffload *gpu, const WireRequest *request)
{
    int status = connection_check(gpu);
    if (status == 0)
        status = request_append(gpu, request);
    if (status < 0)
        return status;
    connection_flush(gpu);
    connection_catch_up(gpu);
    return 0;
}

int cancellation_send(struct gpuoffload *gpu, uint64_t request, uint64_t stream)
{
    WireCancel cancel = WIRE(CANCEL__INIT);
    cancel.request = request;
    cancel.stream = stream;
    WireRequest message = WIRE(REQUEST__INIT);
    message.kind_case = WIRE(REQUEST__KIND_CANCEL);
    message.cancel = &cancel;
    return request_send_now(gpu, &message);
}

void operation_withdraw(struct gpuoffload_operation *operation)
{
    if (operation->is_done)
        return;
    struct error reason = *thread_error();
    cancellation_send(operation->gpu, operation->id, 0);
    *thread_error() = reason;
}

void one_way_send(struct one_way_request *request)
{
    struct gpuoffload *gpu = request->object->gpu;
    if (gpu->failure.code || !one_way_post(request))
        return;
    posted_write(gpu);
    connection_flush_if_due(gpu);
}

void object_release(struct object *object)
{
    one_way_send(&object->release);
    object_drop(object);
}

void connection_flush(struct gpuoffload *gpu)
{
    if (gpu->failure.code)
        return;
    posted_write(gpu);
    int status = link_flush(&gpu->link);
    if (status == 0)
        return;
    /* The daemon may have said why it closed the socket. We may read that even if there is a
     * reader, because the failure that follows wakes it. */
    connection_drain(gpu);
    connection_lose(gpu, status);
}

void connection_catch_up(struct gpuoffload *gpu)
{
    if (!gpu->reader.is_taken)
        connection_drain(gpu);
    connection_flush_if_due(gpu);
}
