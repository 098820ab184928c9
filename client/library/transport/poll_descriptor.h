/*
 * The descriptor that gpuoffload_fd() gives to the program's event loop. It is an epoll that
 * watches the daemon's socket and an eventfd. The socket makes it readable when replies are
 * waiting, and the eventfd does so for everything else that gpuoffload_dispatch() has to do.
 */
#ifndef CLIENT_LIBRARY_TRANSPORT_POLL_DESCRIPTOR_H
#define CLIENT_LIBRARY_TRANSPORT_POLL_DESCRIPTOR_H

#include <stdbool.h>
#include <stdint.h>

struct poll_descriptor {
    int epoll, eventfd;     /* both -1 until the program asks for the descriptor */
    uint32_t socket_events; /* the events that the epoll is watching the socket for */
    bool is_signalled;      /* the eventfd is readable */
};

void poll_descriptor_init(struct poll_descriptor *descriptor);

static inline bool poll_descriptor_is_open(const struct poll_descriptor *descriptor)
{
    return descriptor->epoll >= 0;
}

/* `socket_events` is a set of epoll events, and may be empty. Returns 0 or an errno value. */
int poll_descriptor_open(struct poll_descriptor *descriptor, int socket, uint32_t socket_events);

/* Changes what an open descriptor watches and signals. It makes no system call if nothing changed.
 */
void poll_descriptor_update(struct poll_descriptor *descriptor, int socket, uint32_t socket_events,
                            bool is_signalled);

void poll_descriptor_close(struct poll_descriptor *descriptor);

#endif
