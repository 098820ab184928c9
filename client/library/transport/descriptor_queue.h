/* The descriptors of new arenas and rings, which arrive ahead of their replies. */
#ifndef CLIENT_LIBRARY_TRANSPORT_DESCRIPTOR_QUEUE_H
#define CLIENT_LIBRARY_TRANSPORT_DESCRIPTOR_QUEUE_H

#include "proto/frame_reader.h"

struct descriptor_queue {
    int *fds;        /* -1 stands for one that the kernel had to drop */
    size_t count;    /* at most `expected` */
    size_t expected; /* requests that may bring one; `fds` has room for that many */
};

/* Makes room for the descriptor that a request may bring, until `expected` is lowered. */
int descriptor_queue_expect(struct descriptor_queue *queue);

/* Takes over what has arrived. A failure ends the connection. */
int descriptor_queue_add(struct descriptor_queue *queue, const struct frame_descriptors *arrived,
                         struct error *error);

/* The oldest, which the caller then owns. The queue is not empty. */
int descriptor_queue_take(struct descriptor_queue *queue);

void descriptor_queue_close(struct descriptor_queue *queue);

#endif
