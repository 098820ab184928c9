/*
 * Sets up a connection's pair of rings (proto/ring.h) once it has proved busy. No call waits for
 * that, or fails with it: the socket alone does the same job, only more slowly.
 */
#ifndef CLIENT_LIBRARY_CONNECTION_RINGS_H
#define CLIENT_LIBRARY_CONNECTION_RINGS_H

#include "client/library/connection/connection.h"

/* A request is about to be made, and there is room for it. This may send another first, so whoever
 * waits for that one also finishes the setting up. */
void rings_consider(struct gpuoffload *gpu);

/* Leaves the shared memory as it is, since a parent process may still be using it. */
void rings_unmap(struct gpuoffload *gpu);

#endif
