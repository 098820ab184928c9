/* The daemon's devices, as its greeting lists them. The list never changes, so it needs no lock. */
#ifndef CLIENT_LIBRARY_STATE_DEVICE_LIST_H
#define CLIENT_LIBRARY_STATE_DEVICE_LIST_H

#include <gpuoffload.h>

#include "base/error.h"
#include "proto/wire.h"

struct device_list {
    struct gpuoffload_device *all;
    int count, default_index;
};

/* Fills in a zeroed list. Call device_list_destroy() even after a failure. */
int device_list_read(struct device_list *list, const WireWelcome *welcome, struct error *error);

void device_list_destroy(struct device_list *list);

#endif
