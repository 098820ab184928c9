#include "client/library/transport/poll_descriptor.h"

#include <assert.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

void poll_descriptor_init(struct poll_descriptor *descriptor)
{
    *descriptor = (struct poll_descriptor){.epoll = -1, .eventfd = -1};
}

/* An epoll always reports a hang-up, so a socket that is watched for nothing is removed from it. */
static int socket_watch(struct poll_descriptor *descriptor, int socket, uint32_t events)
{
    if (events == descriptor->socket_events)
        return 0;
    int change = events == 0                      ? EPOLL_CTL_DEL
                 : descriptor->socket_events == 0 ? EPOLL_CTL_ADD
                                                  : EPOLL_CTL_MOD;
    if (epoll_ctl(descriptor->epoll, change, socket, &(struct epoll_event){.events = events}) < 0)
        return -1;
    descriptor->socket_events = events;
    return 0;
}

int poll_descriptor_open(struct poll_descriptor *descriptor, int socket, uint32_t socket_events)
{
    assert(!poll_descriptor_is_open(descriptor));
    struct epoll_event event = {.events = EPOLLIN};
    descriptor->eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor->eventfd >= 0)
        descriptor->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (descriptor->epoll >= 0 &&
        epoll_ctl(descriptor->epoll, EPOLL_CTL_ADD, descriptor->eventfd, &event) == 0 &&
        socket_watch(descriptor, socket, socket_events) == 0)
        return 0;
    int cause = errno;
    poll_descriptor_close(descriptor);
    return cause;
}

void poll_descriptor_update(struct poll_descriptor *descriptor, int socket, uint32_t socket_events,
                            bool is_signalled)
{
    /* Only adding the socket can fail, and that was done when the descriptor was opened. */
    socket_watch(descriptor, socket, socket_events);
    if (descriptor->is_signalled == is_signalled)
        return;
    eventfd_t count;
    if (is_signalled)
        eventfd_write(descriptor->eventfd, 1);
    else
        eventfd_read(descriptor->eventfd, &count);
    descriptor->is_signalled = is_signalled;
}

void poll_descriptor_close(struct poll_descriptor *descriptor)
{
    if (descriptor->epoll >= 0)
        close(descriptor->epoll);
    if (descriptor->eventfd >= 0)
        close(descriptor->eventfd);
    poll_descriptor_init(descriptor);
}
