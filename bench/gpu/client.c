#include "bench/gpu/client.h"

#include <string.h>

#include "bench/gpu/fatal.h"

void client_check(int status)
{
    if (status < 0)
        fatal("gpuoffload: %s", gpuoffload_error());
}

struct gpuoffload *client_connect(void)
{
    struct gpuoffload *gpu;
    client_check(gpuoffload_connect(NULL, &gpu));
    const struct gpuoffload_device *device = gpuoffload_device_get(gpu, GPUOFFLOAD_DEFAULT_DEVICE);
    if (strcmp(device->backend, "cuda") != 0)
        fatal("the daemon's default device is no GPU, but %s", device->name);
    return gpu;
}

bool client_gpu_is_simulated(const struct gpuoffload *gpu)
{
    const char *name = gpuoffload_device_get(gpu, GPUOFFLOAD_DEFAULT_DEVICE)->name;
    return strstr(name, "Simulated") == name;
}
