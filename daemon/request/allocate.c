#include "daemon/request/allocate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/buffer/arena.h"
#include "daemon/job_kinds/fill.h"
#include "daemon/run/run.h"
#include "daemon/session/client.h"

struct allocation {
    struct pending pending;
    struct buffer *buffer;
    struct slab_request memory;
    struct work clearing;
    struct run run;
    struct error error;
};

static void allocation_finish(struct allocation *allocation)
{
    struct buffer *buffer = allocation->buffer;
    buffer->is_ready = allocation->error.code == 0;
    if (!buffer->is_ready)
        object_release(&buffer->object);
    object_put(&buffer->object);
    pending_finish(&allocation->pending, &allocation->error, NULL);
    free(allocation);
}

static void allocation_on_cleared(struct run *run)
{
    allocation_finish(container_of(run, struct allocation, run));
}

static void allocation_on_memory(struct slab_request *request, int status)
{
    struct allocation *allocation = container_of(request, struct allocation, memory);
    allocation->error.code = status;
    if (status == 0) {
        fill_prepare_clearing(&allocation->clearing, allocation->buffer);
        if (!run_start(&allocation->run, &allocation->clearing))
            return;
    }
    allocation_finish(allocation);
}

static void allocation_cancel(struct pending *pending)
{
    run_cancel(&container_of(pending, struct allocation, pending)->run);
}

static int allocation_start(struct buffer *buffer, const WireRequest *request, struct error *error)
{
    struct client *client = buffer->object.client;
    struct device *device = device_find(client->clients->devices, request->allocate->device, error);
    if (!device)
        return error->code;
    struct allocation *allocation = calloc(1, sizeof *allocation);
    if (!allocation)
        return error_no_memory(error);
    if (pending_start(&allocation->pending, client, request->id, 1, error) < 0) {
        free(allocation);
        return error->code;
    }
    allocation->pending.cancel = allocation_cancel;
    allocation->run =
        (struct run){.client = client, .error = &allocation->error, .done = allocation_on_cleared};
    allocation->buffer = buffer;
    object_hold(&buffer->object);
    allocation->memory = (struct slab_request){
        .size = buffer->size, .error = &allocation->error, .done = allocation_on_memory};
    struct hold *hold;
    int status = block_new(device, client->user, &allocation->memory, &hold);
    if (hold)
        buffer_attach(buffer, hold);
    if (status <= 0)
        allocation_on_memory(&allocation->memory, status);
    return 0;
}

int allocation_handle(struct client *client, const WireRequest *request, struct error *error)
{
    const WireAllocate *wanted = request->allocate;
    if (wanted->size > POOL_LARGEST_PORTION)
        return error_set(error, -ENOMEM, "%" PRIu64 " bytes is more than any machine has",
                         wanted->size);
    struct buffer *buffer = buffer_new(client, wanted->handle, error);
    if (!buffer)
        return error->code;
    buffer->size = wanted->size;
    int status = wanted->host ? arena_place(buffer, wanted->alone, request->id, error)
                              : allocation_start(buffer, request, error);
    if (status < 0)
        object_release(&buffer->object);
    return status;
}
