/*
 * The connection in somebody else's event loop. The socket makes the descriptor readable for
 * replies that nobody has read; the eventfd does for all else that gpuoffload_dispatch() has to do.
 */
#ifndef CLIENT_LIBRARY_DISPATCH_H
#define CLIENT_LIBRARY_DISPATCH_H

#include "client/library/connection/connection.h"

/* Brings the descriptor in line with the connection. Makes no system call if it already is. */
void doorbell_update(struct gpuoffload *gpu);

void doorbell_close(struct doorbell *doorbell);

#endif
