#include "daemon/quota/async_close.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/runtime/spare_descriptor.h"

struct closing {
    struct worker_task task;
    struct charge charge;
    size_t count;
    int fds[];
};

static void descriptors_close(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
}

static void closing_work(struct worker_task *task)
{
    struct closing *closing = container_of(task, struct closing, task);
    descriptors_close(closing->fds, closing->count);
}

static void closing_finish(struct worker_task *task)
{
    struct closing *closing = container_of(task, struct closing, task);
    charge_release(&closing->charge);
    free(closing);
    spare_descriptors_keep(); /* A refused client may have taken the place of a spare. */
}

void async_close(const int *fds, size_t count, struct user *user)
{
    struct closing *closing = calloc(1, sizeof *closing + count * sizeof *fds);
    if (!closing) {
        descriptors_close(fds, count);
        return;
    }
    closing->count = count;
    memcpy(closing->fds, fds, count * sizeof *fds);
    if (user) {
        charge_open(&closing->charge, user, QUOTA_CONNECTIONS);
        charge_resize(&closing->charge, count);
    }
    worker_run(WORKER_CLOSE, &closing->task, closing_work, closing_finish);
}

bool socket_has_input(int fd)
{
    int bytes;
    return ioctl(fd, FIONREAD, &bytes) < 0 || bytes > 0;
}

/* Peeking stops at descriptors, and reports them as cut off. */
static bool socket_may_hold_descriptors(int fd)
{
    char data[1024];
    int bytes;
    if (ioctl(fd, FIONREAD, &bytes) < 0 || bytes > (int)sizeof data)
        return true;
    struct msghdr header = {.msg_iov = &(struct iovec){data, sizeof data}, .msg_iovlen = 1};
    return bytes > 0 && (recvmsg(fd, &header, MSG_PEEK | MSG_DONTWAIT) != bytes ||
                         header.msg_flags & MSG_CTRUNC);
}

void socket_discard(int fd, struct user *user)
{
    shutdown(fd, SHUT_RDWR);
    if (socket_may_hold_descriptors(fd))
        async_close(&fd, 1, user);
    else
        close(fd);
}
