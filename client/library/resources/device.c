#include "client/library/resources/device.h"

#include "client/library/connection/call.h"

int device_resolve(const struct gpuoffload *gpu, int device)
{
    if (!gpu)
        return report_null("the connection");
    if (device == GPUOFFLOAD_DEFAULT_DEVICE)
        return gpu->devices.default_index;
    if (device < 0 || device >= gpu->devices.count)
        return report(-ENODEV, "there is no device %d: the daemon has %d, numbered from 0", device,
                      gpu->devices.count);
    return device;
}

int gpuoffload_device_count(const struct gpuoffload *gpu)
{
    return gpu ? gpu->devices.count : report_null("the connection");
}

int gpuoffload_device_default(const struct gpuoffload *gpu)
{
    return device_resolve(gpu, GPUOFFLOAD_DEFAULT_DEVICE);
}

const struct gpuoffload_device *gpuoffload_device_get(const struct gpuoffload *gpu, int device)
{
    device = device_resolve(gpu, device);
    return device < 0 ? NULL : &gpu->devices.all[device];
}

int gpuoffload_device_least_loaded(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    WireEmpty empty = WIRE(EMPTY__INIT);
    struct call call = call_of(WIRE(REQUEST__KIND_LEAST_LOADED));
    call.request.least_loaded = &empty;
    return call_for_number(gpu, &call, gpu->devices.count);
}
