/*
 * Sets up the pair of rings in shared memory (proto/ring.h) once a connection has proved busy. No
 * call waits for that or fails because of it, since the socket alone does the same job more slowly.
 */
#ifndef CLIENT_LIBRARY_CONNECTION_RINGS_H
#define CLIENT_LIBRARY_CONNECTION_RINGS_H

#include "client/library/connection/connection.h"

void rings_ask_if_worthwhile(struct gpuoffload *gpu);

/* Call this just before making a request that there is room for. It may send the request for the
 * rings first, so that whoever waits for the caller's request also finishes setting them up. */
static inline void rings_consider(struct gpuoffload *gpu)
{
    if (!gpu->has_asked_for_rings)
        rings_ask_if_worthwhile(gpu);
}

#endif
