/*
 * Each device has its own range of addresses, above any that the processor can use. An address is
 * never handed out twice, has only the promised alignment, and has a gap on either side.
 */
#include "tests/sim/driver/memory.h"

#include <unistd.h>

#include "tests/sim/driver/mapping.h"
#include "tests/sim/driver/queue.h"

enum {
    POSITION_BITS = 48,
    GAP = 1 << 20,
    ALIGNMENT = 256
};

static struct list memories = {&memories, &memories};

uint64_t memory_address(const struct memory *memory, const struct device *device)
{
    if (memory->region.on_host && settings.host_addresses)
        return (uintptr_t)memory->region.bytes;
    return (uint64_t)(device->number + 2) << POSITION_BITS | memory->position;
}

bool memory_reachable(const struct memory *memory, const struct device *device, uint64_t address)
{
    return address - memory_address(memory, device) < memory->region.size &&
           (device == memory->object.device || memory->flags & CU_MEMHOSTREGISTER_PORTABLE);
}

struct memory *memory_at_device(uint64_t address, uint64_t clock)
{
    uint64_t position = address & (((uint64_t)1 << POSITION_BITS) - 1);
    list_for_each(node, &memories) {
        struct memory *memory = container_of(node, struct memory, node);
        bool holds = memory->region.on_host && settings.host_addresses
                         ? address - (uintptr_t)memory->region.bytes < memory->region.size
                         : address != position && position - memory->position < memory->region.size;
        if (holds)
            return !memory->released || clock < memory->released ? memory : NULL;
    }
    return NULL;
}

static struct memory *registration_overlapping(uintptr_t start, size_t size)
{
    list_for_each(node, &memories) {
        struct memory *memory = container_of(node, struct memory, node);
        uintptr_t base = (uintptr_t)memory->region.bytes;
        if (memory->region.on_host && start < base + memory->region.size && base < start + size)
            return memory;
    }
    return NULL;
}

struct memory *memory_at_host(uintptr_t address)
{
    struct memory *memory = registration_overlapping(address, 1);
    return memory && !memory->released ? memory : NULL;
}

static _Noreturn void unmapped_abort(const struct memory *memory)
{
    sim_abort("the memory at %p was unmapped while still registered", (void *)memory->region.bytes);
}

void memory_require_mapped(const struct memory *memory)
{
    if (memory->region.on_host &&
        !mapping_exists((uintptr_t)memory->region.bytes, memory->region.size))
        unmapped_abort(memory);
}

/* Slower, but also sees another file mapped in its place. */
static void registration_require_same(const struct memory *memory)
{
    memory_require_mapped(memory);
    if (mapping_describe((uintptr_t)memory->region.bytes, 1).inode != memory->inode)
        unmapped_abort(memory);
}

static struct memory *memory_create(void *host, size_t size)
{
    static uint64_t next_position = GAP;
    struct region region;
    if (!region_open(&region, host, size))
        return NULL;
    struct memory *memory =
        object_create(host ? OBJECT_REGISTRATION : OBJECT_MEMORY, device_current(), sizeof *memory);
    memory->region = region;
    memory->position = next_position + (host ? (uintptr_t)host % getpagesize() : ALIGNMENT);
    next_position += round_up(size, GAP) + 2 * GAP;
    list_append(&memories, &memory->node);
    return memory;
}

/* Waits for all work, as the real calls may, and aborts if any that used it was unobserved. */
static CUresult memory_release(struct memory *memory)
{
    memory->released = ++driver.clock;
    CUresult result = queue_drain(&memory->region);
    if (result)
        return result;
    if (!memory->region.on_host)
        memory->object.device->memory_used -= memory->region.size;
    list_remove(&memory->node);
    region_close(&memory->region);
    object_destroy(&memory->object);
    return CUDA_SUCCESS;
}

static size_t memory_available(void)
{
    return (settings.memory_mib << 20) - device_current()->memory_used;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    DRIVER_ENTER(NEED_CONTEXT);
    if (!address || !size)
        return CUDA_ERROR_INVALID_VALUE;
    if (trigger_fires(&settings.out_of_memory) || size > memory_available())
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct memory *memory = memory_create(NULL, size);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    device_current()->memory_used += size;
    *address = memory_address(memory, device_current());
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    DRIVER_ENTER(NEED_CONTEXT);
    struct memory *memory = memory_at_device(address, driver.clock);
    if (!memory || memory->region.on_host ||
        address != memory_address(memory, memory->object.device))
        return CUDA_ERROR_INVALID_VALUE;
    statistics_append("freed %zu\n", memory->region.size);
    return memory_release(memory);
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    DRIVER_ENTER(NEED_CONTEXT);
    if (!available || !total)
        return CUDA_ERROR_INVALID_VALUE;
    *available = memory_available();
    *total = settings.memory_mib << 20;
    return CUDA_SUCCESS;
}

static void release_await(void)
{
    while (access(settings.pin_release, F_OK))
        driver_pause(1000);
}

static CUresult pinning_attempt(void)
{
    bool held = trigger_fires(&settings.pin_hold), fails = trigger_fires(&settings.pin_fail);
    bool exhausted = trigger_fires(&settings.out_of_memory);
    driver_pause(settings.delay_us);
    if (held)
        release_await();
    if (fails && settings.pin_error_sticks)
        driver.sticky_error = (CUresult)settings.pin_error;
    if (driver.sticky_error)
        return driver.sticky_error;
    return exhausted ? CUDA_ERROR_OUT_OF_MEMORY
           : fails   ? (CUresult)settings.pin_error
                     : CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *host, size_t size, unsigned flags)
{
    DRIVER_ENTER(NEED_CONTEXT);
    uintptr_t start = (uintptr_t)host;
    if (flags & CU_MEMHOSTREGISTER_READ_ONLY)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP) || !size)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = pinning_attempt();
    if (result)
        return result;
    struct mapping mapping = mapping_describe(start, size);
    if (!mapping_exists(start, size) || !mapping.writable)
        return CUDA_ERROR_INVALID_VALUE;
    struct memory *memory = registration_overlapping(start, size);
    if (memory) {
        registration_require_same(memory);
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    memory = memory_create(host, size);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    statistics_append("pinned %zu\n", size);
    memory->flags = flags;
    memory->inode = mapping.inode;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *host)
{
    DRIVER_ENTER(NEED_CONTEXT);
    if (trigger_fires(&settings.unpin_hold))
        release_await();
    struct memory *memory = memory_at_host((uintptr_t)host);
    if (!memory || memory->region.bytes != host)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    registration_require_same(memory);
    return memory_release(memory);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags)
{
    DRIVER_ENTER(NEED_CONTEXT);
    const struct memory *memory = memory_at_host((uintptr_t)host);
    if (!address || flags || !memory || !(memory->flags & CU_MEMHOSTREGISTER_DEVICEMAP))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t base = memory_address(memory, device_current());
    if (!memory_reachable(memory, device_current(), base))
        return CUDA_ERROR_INVALID_VALUE;
    *address = base + ((uint8_t *)host - memory->region.bytes);
    return CUDA_SUCCESS;
}
