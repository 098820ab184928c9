#include "client/library/dispatch.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/library/connection/receive.h"
#include "client/library/work/submission.h"

static bool doorbell_should_ring(const struct gpuoffload *gpu)
{
    if (gpu->callback_count > 0)
        return true;
    if (gpu->failure.code)
        return !gpu->doorbell.told_of_loss;
    return gpu->doorbell.wants_room && submission_has_room(gpu);
}

/* An epoll always reports a hang-up, so a lost socket has to leave it. */
static int doorbell_watch_socket(struct gpuoffload *gpu)
{
    struct doorbell *doorbell = &gpu->doorbell;
    struct epoll_event event = {0};
    if (!gpu->failure.code)
        event.events = gpu->socket_is_full ? EPOLLIN | EPOLLOUT : EPOLLIN;
    if (event.events == doorbell->socket_events)
        return 0;
    int change = event.events == 0              ? EPOLL_CTL_DEL
                 : doorbell->socket_events == 0 ? EPOLL_CTL_ADD
                                                : EPOLL_CTL_MOD;
    if (epoll_ctl(doorbell->epoll, change, gpu->socket, &event) < 0)
        return -1;
    doorbell->socket_events = event.events;
    return 0;
}

void doorbell_update(struct gpuoffload *gpu)
{
    struct doorbell *doorbell = &gpu->doorbell;
    if (doorbell->epoll < 0)
        return;
    doorbell_watch_socket(gpu); /* only adding can fail, and doorbell_open() has done that */
    if (doorbell->is_ringing == doorbell_should_ring(gpu))
        return;
    eventfd_t count;
    if (doorbell->is_ringing)
        eventfd_read(doorbell->eventfd, &count);
    else
        eventfd_write(doorbell->eventfd, 1);
    doorbell->is_ringing = !doorbell->is_ringing;
}

void doorbell_close(struct doorbell *doorbell)
{
    if (doorbell->epoll >= 0)
        close(doorbell->epoll);
    if (doorbell->eventfd >= 0)
        close(doorbell->eventfd);
    doorbell->epoll = doorbell->eventfd = -1;
}

static int doorbell_open(struct gpuoffload *gpu)
{
    struct doorbell *doorbell = &gpu->doorbell;
    if (gpu->is_inherited)
        return report_error(&gpu->failure);
    if (!gpu->has_reader) /* which would do this as it left */
        link_leave_ring(gpu);
    struct epoll_event event = {.events = EPOLLIN};
    doorbell->eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (doorbell->eventfd >= 0)
        doorbell->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (doorbell->epoll >= 0 &&
        epoll_ctl(doorbell->epoll, EPOLL_CTL_ADD, doorbell->eventfd, &event) == 0 &&
        doorbell_watch_socket(gpu) == 0)
        return doorbell->epoll;
    int number = errno;
    doorbell_close(doorbell);
    return report(-number, "cannot make a descriptor to poll: %s", strerror(number));
}

int gpuoffload_fd(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    int fd = gpu->doorbell.epoll >= 0 ? gpu->doorbell.epoll : doorbell_open(gpu);
    connection_unlock(gpu);
    return fd;
}

/* Those that become due meanwhile are left for the next call, so that each call ends. */
static int callbacks_run(struct gpuoffload *gpu)
{
    int count = 0;
    for (size_t due = gpu->callback_count; due > 0 && !gpu->is_inherited; due--) {
        struct gpuoffload_operation *operation = operation_next_callback(gpu);
        if (!operation)
            break;
        connection_unlock(gpu);
        operation->callback(operation, operation->user_data);
        connection_lock(gpu);
        operation_drop(operation);
        count++;
    }
    return count;
}

/* If a callback disconnects, its operation's reference keeps `gpu` until the lock is ours again. */
int gpuoffload_dispatch(struct gpuoffload *gpu)
{
    if (!gpu)
        return report_null("the connection");
    connection_lock(gpu);
    link_catch_up(gpu);
    if (submission_has_room(gpu))
        gpu->doorbell.wants_room = false;
    int status = callbacks_run(gpu);
    if (gpu->failure.code && !gpu->is_disconnected &&
        (gpu->callback_count == 0 || gpu->is_inherited)) {
        gpu->doorbell.told_of_loss = true;
        status = report_error(&gpu->failure);
    }
    connection_unlock(gpu);
    return status;
}
