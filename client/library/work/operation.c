#include "client/library/work/operation.h"

#include "client/library/connection/wait.h"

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

static bool has_ended(const struct gpuoffload *gpu, const void *subject)
{
    return gpu->is_inherited || ((const struct gpuoffload_operation *)subject)->is_done;
}

int gpuoffload_operation_is_done(struct gpuoffload_operation *operation)
{
    if (!operation)
        return report_null("the operation");
    connection_lock(operation->gpu);
    wait_quietly(operation->gpu, has_ended, operation, 0);
    bool is_done = has_ended(operation->gpu, operation);
    connection_unlock(operation->gpu);
    return is_done;
}

int operation_wait_for_content(struct gpuoffload_operation *operation, enum reply_content content,
                               const char *kind)
{
    int status = gpuoffload_operation_wait(operation, GPUOFFLOAD_FOREVER);
    if (status == 0 && operation->expected.content != content)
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

int gpuoffload_operation_warnings(struct gpuoffload_operation *operation)
{
    int status = gpuoffload_operation_wait(operation, 0);
    return status < 0 ? status : (int)operation->warnings;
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
