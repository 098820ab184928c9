#include "client/library/resources/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/library/connection/call.h"
#include "client/library/connection/send.h"
#include "client/library/resources/device.h"
#include "client/library/support/flags.h"

struct host_allocation {
    struct gpuoffload_buffer *buffer;
    bool arena_is_new;
};

struct gpuoffload_buffer *buffer_new(struct gpuoffload *gpu, int device, uint64_t size)
{
    struct gpuoffload_buffer *buffer = object_new(&gpu->objects, gpu, sizeof *buffer);
    if (!buffer)
        return NULL;
    buffer->holders = 1;
    buffer->device = device;
    buffer->size = size;
    return buffer;
}

void buffer_release(struct gpuoffload_buffer *buffer)
{
    assert(buffer->holders > 0);
    if (--buffer->holders > 0)
        return;
    if (buffer->arena)
        arena_leave(&buffer->object.gpu->arenas, buffer->arena);
    free(buffer->named);
    object_release(&buffer->object);
}

bool staging_release(struct gpuoffload *gpu)
{
    bool had_any = false;
    for (struct gpuoffload_buffer *idle; (idle = staging_cache_take(&gpu->staging, 0));) {
        buffer_release(idle);
        had_any = true;
    }
    return had_any;
}

void inherited_buffers_release(struct gpuoffload *gpu)
{
    for (struct fork_hold *hold; (hold = fork_table_take_released(&gpu->forks));)
        buffer_release(container_of(hold, struct gpuoffload_buffer, fork_hold));
}

/* The daemon retires an arena whose only buffer is released before it is pinned. */
static int placement_discard(void *context, const WireReply *reply, struct error *error)
{
    (void)error;
    struct descriptor_queue *descriptors = &((struct gpuoffload *)context)->link.descriptors;
    bool has_arena =
        reply->kind_case == WIRE(REPLY__KIND_PLACEMENT) && reply->placement->arena_size;
    int fd = has_arena && descriptors->count > 0 ? descriptor_queue_take(descriptors) : -1;
    if (fd >= 0)
        close(fd);
    return 0;
}

static int placement_accept(void *context, const WireReply *reply, struct error *error)
{
    struct host_allocation *host = context;
    struct gpuoffload_buffer *buffer = host->buffer;
    if (reply->kind_case != WIRE(REPLY__KIND_PLACEMENT))
        return error_set(error, -EPROTO, "the daemon did not say where a host buffer lies");
    struct gpuoffload *gpu = buffer->object.gpu;
    int status = arena_enter(&gpu->arenas, &gpu->link.descriptors, reply->placement, buffer->size,
                             &buffer->arena, error);
    if (status < 0)
        return status;
    host->arena_is_new = status == 1;
    buffer->data = buffer->arena->base + reply->placement->offset;
    return 0;
}

/* `host` is NULL for device memory. */
static int buffer_allocate(struct gpuoffload_buffer *buffer, struct host_allocation *host)
{
    WireAllocate allocate = WIRE(ALLOCATE__INIT);
    allocate.handle = buffer->object.handle;
    allocate.size = buffer->size;
    allocate.host = host != NULL;
    allocate.alone = buffer->is_kept_staging;
    allocate.device = host ? 0 : (uint32_t)buffer->device;
    struct call call = call_of(WIRE(REQUEST__KIND_ALLOCATE));
    call.request.allocate = &allocate;
    call.creates = &buffer->object;
    call.accept = host ? placement_accept : NULL;
    call.discard = host ? placement_discard : NULL;
    call.context = host;
    return call_run(buffer->object.gpu, &call);
}

static int arena_fill_and_pin(struct gpuoffload *gpu, const struct arena *arena)
{
    connection_unlock(gpu);
    int status = 0;
    uint64_t next_check = interrupt_next_check(gpu);
    for (size_t done = 0; status == 0 && done < arena->size;)
        status = interrupt_check(gpu, &next_check) ? report_interrupt("host memory")
                                                   : arena_fill_more(arena, &done);
    connection_lock(gpu);
    WireHandle handle = WIRE(HANDLE__INIT);
    handle.handle = arena->id;
    struct call call = call_of(WIRE(REQUEST__KIND_PIN_ARENA));
    call.request.pin_arena = &handle;
    if (status == 0)
        status = call_run(gpu, &call);
    /* After an interrupt the daemon may still pin the arena and use it. If not, it will say so. */
    if ((status < 0 && status != -EINTR) || arena->is_single_use)
        arena_retire_by_id(&gpu->arenas, arena->id);
    return status;
}

/* Returns 1 if the memory is new, and so holds zeros. */
static int host_buffer_allocate(struct gpuoffload_buffer *buffer)
{
    struct gpuoffload *gpu = buffer->object.gpu;
    struct host_allocation host = {buffer};
    int status = buffer_allocate(buffer, &host);
    if (status == 0 && host.arena_is_new)
        status = arena_fill_and_pin(gpu, buffer->arena);
    return status < 0 ? status : host.arena_is_new;
}

static int buffer_create(struct gpuoffload *gpu, int device, uint64_t size, bool is_kept_staging,
                         struct gpuoffload_buffer **buffer)
{
    struct gpuoffload_buffer *made = buffer_new(gpu, device, size);
    if (!made)
        return report_no_memory("a buffer");
    made->is_kept_staging = is_kept_staging;
    int status =
        device == GPUOFFLOAD_HOST ? host_buffer_allocate(made) : buffer_allocate(made, NULL);
    if (status < 0)
        buffer_release(made);
    else
        *buffer = made;
    return status;
}

int gpuoffload_device_buffer_new(struct gpuoffload *gpu, int device, uint64_t size,
                                 struct gpuoffload_buffer **buffer)
{
    if (!buffer)
        return report_null("the place for the buffer");
    *buffer = NULL;
    device = device_resolve(gpu, device);
    if (device < 0)
        return device;
    connection_lock(gpu);
    int status = buffer_create(gpu, device, size, false, buffer);
    connection_unlock(gpu);
    return status;
}

/* Idle staging buffers must never be the reason for a refusal, so it frees them and tries again. */
static int host_buffer_create(struct gpuoffload *gpu, uint64_t size,
                              struct gpuoffload_buffer **buffer)
{
    fork_table_refresh(&gpu->forks);
    inherited_buffers_release(gpu);
    struct error earlier = *thread_error();
    int status = buffer_create(gpu, GPUOFFLOAD_HOST, size, false, buffer);
    if ((status != -EDQUOT && status != -ENOMEM) || !staging_release(gpu))
        return status;
    *thread_error() = earlier;
    return buffer_create(gpu, GPUOFFLOAD_HOST, size, false, buffer);
}

int staging_new(struct gpuoffload *gpu, uint64_t size, struct gpuoffload_buffer **staging)
{
    int status = size <= LARGEST_KEPT_STAGING
                     ? buffer_create(gpu, GPUOFFLOAD_HOST, size, true, staging)
                     : host_buffer_create(gpu, size, staging);
    return status < 0 ? status : 0;
}

int gpuoffload_host_buffer_new(struct gpuoffload *gpu, uint64_t size, uint32_t flags,
                               struct gpuoffload_buffer **buffer)
{
    if (!buffer)
        return report_null("the place for the buffer");
    *buffer = NULL;
    if (!gpu)
        return report_null("the connection");
    int status = flags_check(flags, GPUOFFLOAD_ZEROED, "buffer flags");
    if (status < 0)
        return status;
    connection_lock(gpu);
    status = host_buffer_create(gpu, size, buffer);
    if (status >= 0)
        fork_table_add_buffer(&gpu->forks);
    connection_unlock(gpu);
    if (status == 0 && flags & GPUOFFLOAD_ZEROED)
        memset((*buffer)->data, 0, (size_t)size);
    return status < 0 ? status : 0;
}

void gpuoffload_buffer_free(struct gpuoffload_buffer *buffer)
{
    if (!buffer || buffer->kind != BUFFER_MEMORY)
        return;
    struct gpuoffload *gpu = buffer->object.gpu;
    connection_lock(gpu);
    if (buffer->arena)
        fork_table_hold(&gpu->forks, &buffer->fork_hold, buffer->object.handle);
    else
        buffer_release(buffer);
    inherited_buffers_release(gpu);
    connection_unlock(gpu);
}

void *gpuoffload_buffer_data(const struct gpuoffload_buffer *buffer)
{
    return buffer ? buffer->data : NULL;
}

uint64_t gpuoffload_buffer_size(const struct gpuoffload_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}

int gpuoffload_buffer_device(const struct gpuoffload_buffer *buffer)
{
    return buffer ? buffer->device : report_null("the buffer");
}
