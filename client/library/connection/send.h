/* Encodes requests in the order in which they were made, and sends them. Nothing here blocks. */
#ifndef CLIENT_LIBRARY_CONNECTION_SEND_H
#define CLIENT_LIBRARY_CONNECTION_SEND_H

#include "client/library/connection/connection.h"

/*
 * Gives `request` an id and adds it to the bytes to send. Returns its operation, or NULL after a
 * reported failure. The operation's one reference belongs to the connection, so a caller that needs
 * it after a flush or a wait must take another.
 */
struct gpuoffload_operation *request_start(struct gpuoffload *gpu, WireRequest *request);

/* Does the same for a request whose reply may bring a descriptor. */
struct gpuoffload_operation *request_start_for_descriptor(struct gpuoffload *gpu,
                                                          WireRequest *request);

/* Sends a request that gets no reply, at once even in a batch. A failure is reported. */
int request_send_now(struct gpuoffload *gpu, const WireRequest *request);

/* Asks the daemon to cancel a request, or with a `stream` all of its operations from that one on.
 */
int cancellation_send(struct gpuoffload *gpu, uint64_t request, uint64_t stream);

/* Cancels the request of a call that is giving up, and keeps that call's error message. */
void operation_withdraw(struct gpuoffload_operation *operation);

/* Sends a one-way request as soon as it can. This cannot fail. */
void one_way_send(struct one_way_request *request);

/* Gives the object's handle back to the daemon, and drops its owner's reference. */
void object_release(struct object *object);

/* Sends as much as it can. Afterwards the link may be full, or the connection may have failed. */
void connection_flush(struct gpuoffload *gpu);

/* Does the same, unless an open batch is still gathering requests. */
static inline void connection_flush_if_due(struct gpuoffload *gpu)
{
    if (link_flush_is_due(&gpu->link))
        connection_flush(gpu);
}

/* Handles the replies that have arrived, unless a reader will do so, and sends what is then due. */
void connection_catch_up(struct gpuoffload *gpu);

#endif
