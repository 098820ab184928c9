#include "client/library/state/device_list.h"

#include <stdlib.h>
#include <string.h>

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

int device_list_read(struct device_list *list, const WireWelcome *welcome, struct error *error)
{
    if (welcome->n_devices > MAX_DEVICES || welcome->default_device >= welcome->n_devices)
        return error_set(error, -EPROTO, "the daemon lists %zu devices, and %u as the default",
                         welcome->n_devices, welcome->default_device);
    list->default_index = (int)welcome->default_device;
    list->all = calloc(welcome->n_devices, sizeof *list->all);
    bool copied = list->all;
    for (size_t i = 0; copied && i < welcome->n_devices; i++)
        copied = device_copy(&list->all[list->count++], welcome->devices[i]);
    return copied ? 0 : error_set(error, -ENOMEM, "out of memory for the list of devices");
}

void device_list_destroy(struct device_list *list)
{
    for (int i = 0; i < list->count; i++) {
        free((char *)list->all[i].backend);
        free((char *)list->all[i].name);
        free((char *)list->all[i].uuid);
        free((char *)list->all[i].problem);
    }
    free(list->all);
}
