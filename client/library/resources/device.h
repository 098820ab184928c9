/* The daemon's devices, as its greeting lists them. */
#ifndef CLIENT_LIBRARY_RESOURCES_DEVICE_H
#define CLIENT_LIBRARY_RESOURCES_DEVICE_H

#include "client/library/connection/connection.h"

int devices_accept(struct gpuoffload *gpu, const WireWelcome *welcome, struct error *error);
void devices_free(struct gpuoffload *gpu);

/* The number that a caller's `device` stands for, or a reported failure. Needs no lock. */
int device_resolve(const struct gpuoffload *gpu, int device);

#endif
