/* The bytes on the socket and its rings, in both directions. Nothing here blocks. */
#ifndef CLIENT_LIBRARY_CONNECTION_RECEIVE_H
#define CLIENT_LIBRARY_CONNECTION_RECEIVE_H

#include "client/library/connection/connection.h"

/* Adds a request to the bytes to send, behind any notes. Reports its failure. */
int link_append(struct gpuoffload *gpu, const WireRequest *request);

/* Sends what it can. Afterwards see `socket_is_full` and `failure`. */
void link_flush(struct gpuoffload *gpu);

/* The same, unless an open batch is still gathering. */
void link_flush_if_due(struct gpuoffload *gpu);

/*
 * Reads once and handles the replies; false if nothing happened. Only for the reader, or while
 * there is none: it would sleep on for a reply that somebody else had taken.
 */
bool link_receive(struct gpuoffload *gpu);

/* The same, for a reader that polls. It opens the ring, and spares the socket if that is empty. */
bool link_poll(struct gpuoffload *gpu);

/* Closes the ring and handles what was in it; false if nothing was. Later replies will make the
 * socket readable. The same threads may call it. */
bool link_leave_ring(struct gpuoffload *gpu);

/* Handles what has arrived, unless there is a reader to do so, and sends what is then due. */
void link_catch_up(struct gpuoffload *gpu);

#endif
