#include "client/library/resources/device.h"

#include <stdlib.h>
#include <string.h>

#include "client/library/connection/call.h"

#define MAX_DEVICES 4096

static bool device_copy(struct gpuoffload_device *device, const WireDevice *wire)
{
    *device = (struct gpuoffload_device){.size = sizeof *device,
                                         .backend = strdup(wire->backend),
                                         .name = strdup(wire->name),
                                         .uuid = strdup(wire->uuid),
                                         .problem = *wire->problem ? strdup(wire->problem) : NULL,
                                         .memory_bytes = wire->memory_bytes};
    return device->backend && device->name && device->uuid && (device->problem || !*wire->problem);
}

int devices_accept(struct gpuoffload *gpu, const WireWelcome *welcome, struct error *error)
{
    if (welcome->n_devices > MAX_DEVICES || welcome->default_device >= welcome->n_devices)
        return error_set(error, -EPROTO, "the daemon lists %zu devices, and %u as the default",
                         welcome->n_devices, welcome->default_device);
    gpu->default_device = (int)welcome->default_device;
    gpu->devices = calloc(welcome->n_devices, sizeof *gpu->devices);
    bool copied = gpu->devices;
    for (size_t i = 0; copied && i < welcome->n_devices; i++)
        copied = device_copy(&gpu->devices[gpu->device_count++], welcome->devices[i]);
    return copied ? 0 : error_set(error, -ENOMEM, "out of memory for the list of devices");
}

void devices_free(struct gpuoffload *gpu)
{
    for (int i = 0; i < gpu->device_count; i++) {
        free((char *)gpu->devices[i].backend);
        free((char *)gpu->devices[i].name);
        free((char *)gpu->devices[i].uuid);
        free((char *)gpu->devices[i].problem);
    }
    free(gpu->devices);
}

int device_resolve(const struct gpuoffload *gpu, int device)
{
    if (!gpu)
        return report_null("the connection");
    if (device == GPUOFFLOAD_DEFAULT_DEVICE)
        return gpu->default_device;
    if (device < 0 || device >= gpu->device_count)
        return report(-ENODEV, "there is no device %d: the daemon has %d, numbered from 0", device,
                      gpu->device_count);
    return device;
}

int gpuoffload_device_count(const struct gpuoffload *gpu)
{
    return gpu ? gpu->device_count : report_null("the connection");
}

int gpuoffload_device_default(const struct gpuoffload *gpu)
{
    return device_resolve(gpu, GPUOFFLOAD_DEFAULT_DEVICE);
}

const struct gpuoffload_device *gpuoffload_device_get(const struct gpuoffload *gpu, int device)
{
    device = device_resolve(gpu, device);
    return device < 0 ? NULL : &gpu->devices[device];
}

int gpuoffload_device_least_loaded(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    WireEmpty empty = WIRE(EMPTY__INIT);
    struct call call = call_of(WIRE(REQUEST__KIND_LEAST_LOADED));
    call.request.least_loaded = &empty;
    return call_for_number(gpu, &call, gpu->device_count);
}
