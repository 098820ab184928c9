/*
 * Sets up a connection's pair of rings (proto/ring.h) once it has proved busy. No call waits for
 * that, or fails with it: the socket alone does the same job, only more slowly.
 */
#ifndef CLIENT_RINGS_H
#define CLIENT_RINGS_H

#include "client/connection.h"

/* The reader is about to poll. This may send a request. */
void rings_consider(struct gpuoffload *gpu);

/* Leaves the shared memory as it is, since a parent process may still be using it. */
void rings_unmap(struct gpuoffload *gpu);

#endif
