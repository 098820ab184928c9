/*
 * The file descriptors that the daemon has passed to us, for new arenas and for the rings. Each
 * arrives ahead of the reply that explains it, and waits here until that reply is read.
 */
#ifndef CLIENT_LIBRARY_TRANSPORT_DESCRIPTOR_QUEUE_H
#define CLIENT_LIBRARY_TRANSPORT_DESCRIPTOR_QUEUE_H

#include "proto/frame_reader.h"

struct descriptor_queue {
    int *fds; /* oldest first; -1 stands for one that the kernel had to drop */
    size_t count;
    size_t expected; /* the requests that may still bring one; `fds` has room for that many */
};

/* Makes room for the descriptor that a request may bring. A failure is reported. */
int descriptor_queue_expect(struct descriptor_queue *queue);

/* Undoes one descriptor_queue_expect(), once its request has been answered or has failed. */
void descriptor_queue_stop_expecting(struct descriptor_queue *queue);

/* Takes over the descriptors that have arrived. A failure must end the connection. */
int descriptor_queue_add(struct descriptor_queue *queue, const struct frame_descriptors *arrived,
                         struct error *error);

/* Removes the oldest descriptor, which the caller then owns. The queue must not be empty. */
int descriptor_queue_take(struct descriptor_queue *queue);

/* Closes every descriptor that is waiting. */
void descriptor_queue_close(struct descriptor_queue *queue);

void descriptor_queue_destroy(struct descriptor_queue *queue);

#endif
