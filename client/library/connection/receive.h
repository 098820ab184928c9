/*
 * Reads the daemon's replies and completes the operations that they answer. Nothing here blocks.
 *
 * Only the reader may call these functions, or any thread while there is no reader. Otherwise the
 * reader would go on sleeping for a reply that another thread had already taken.
 */
#ifndef CLIENT_LIBRARY_CONNECTION_RECEIVE_H
#define CLIENT_LIBRARY_CONNECTION_RECEIVE_H

#include "client/library/connection/connection.h"

/* Reads once and handles the replies. Returns false if nothing happened. */
bool connection_receive(struct gpuoffload *gpu);

/* Reads until nothing more has arrived. */
void connection_drain(struct gpuoffload *gpu);

/* Like connection_receive(), for a reader that polls. It leaves the ring open, and makes no system
 * call if the ring says that the socket is empty. */
bool connection_poll(struct gpuoffload *gpu);

/* Closes the ring, so that later replies make the socket readable, and handles those that were in
 * it. Returns false if there were none. */
bool connection_leave_ring(struct gpuoffload *gpu);

/* Fails the connection because a read or a write gave `status`, which is 0 for the end of input. */
void connection_lose(struct gpuoffload *gpu, int status);

#endif
