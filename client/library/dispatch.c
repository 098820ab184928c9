/* Lets the program's own event loop drive a connection: a descriptor to poll, and the callbacks. */
#include <string.h>

#include "client/library/connection/receive.h"
#include "client/library/connection/send.h"

static int poll_descriptor_provide(struct gpuoffload *gpu)
{
    if (gpu->is_inherited)
        return report_error(&gpu->failure);
    /* An event loop cannot watch the ring. If there is a reader, it closes the ring as it leaves.
     */
    if (!gpu->reader.is_taken)
        connection_leave_ring(gpu);
    int cause = connection_open_poll_descriptor(gpu);
    return cause ? report(-cause, "cannot make a descriptor to poll: %s", strerror(cause)) : 0;
}

int gpuoffload_fd(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    int status = poll_descriptor_is_open(&gpu->poll_descriptor) ? 0 : poll_descriptor_provide(gpu);
    int fd = gpu->poll_descriptor.epoll;
    connection_unlock(gpu);
    return status < 0 ? status : fd;
}

/* Callbacks that become due meanwhile are left for the next call, so that every call ends. */
static int callbacks_run(struct gpuoffload *gpu)
{
    int count = 0;
    for (size_t due = gpu->operations.callback_count; due > 0 && !gpu->is_inherited; due--) {
        struct gpuoffload_operation *operation = operation_table_next_callback(&gpu->operations);
        if (!operation)
            break;
        /* If the callback disconnects, our reference to its operation keeps `gpu` alive. */
        connection_unlock(gpu);
        operation->callback(operation, operation->user_data);
        connection_lock(gpu);
        operation_drop(operation);
        count++;
    }
    return count;
}

int gpuoffload_dispatch(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    connection_catch_up(gpu);
    if (connection_has_room(gpu))
        gpu->wants_room = false;
    int status = callbacks_run(gpu);
    if (gpu->failure.code && !gpu->is_disconnected &&
        (gpu->operations.callback_count == 0 || gpu->is_inherited)) {
        gpu->loss_was_dispatched = true;
        status = report_error(&gpu->failure);
    }
    connection_unlock(gpu);
    return status;
}
