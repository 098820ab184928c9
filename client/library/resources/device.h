/* The public questions about the daemon's devices. */
#ifndef CLIENT_LIBRARY_RESOURCES_DEVICE_H
#define CLIENT_LIBRARY_RESOURCES_DEVICE_H

#include "client/library/connection/connection.h"

/* Returns the index that a caller's `device` stands for, or reports a failure. It needs no lock. */
int device_resolve(const struct gpuoffload *gpu, int device);

#endif
