#include "client/library/transport/descriptor_queue.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/library/support/report.h"

int descriptor_queue_expect(struct descriptor_queue *queue)
{
    size_t room = (queue->count > queue->expected ? queue->count : queue->expected) + 1;
    int *fds = realloc(queue->fds, room * sizeof *fds);
    if (!fds)
        return report_no_memory("a host buffer");
    queue->fds = fds;
    queue->expected++;
    return 0;
}

void descriptor_queue_stop_expecting(struct descriptor_queue *queue)
{
    assert(queue->expected > 0);
    queue->expected--;
}

int descriptor_queue_add(struct descriptor_queue *queue, const struct frame_descriptors *arrived,
                         struct error *error)
{
    size_t count = arrived->count + arrived->truncated;
    if (count > 0 && queue->count + count > queue->expected) {
        for (size_t i = 0; i < arrived->count; i++)
            close(arrived->fds[i]);
        return error_set(error, -EPROTO, "the daemon sent a descriptor that was not asked for");
    }
    for (size_t i = 0; i < count; i++)
        queue->fds[queue->count++] = i < arrived->count ? arrived->fds[i] : -1;
    return 0;
}

int descriptor_queue_take(struct descriptor_queue *queue)
{
    assert(queue->count > 0);
    int fd = queue->fds[0];
    memmove(queue->fds, queue->fds + 1, --queue->count * sizeof fd);
    return fd;
}

void descriptor_queue_close(struct descriptor_queue *queue)
{
    while (queue->count > 0) {
        int fd = descriptor_queue_take(queue);
        if (fd >= 0)
            close(fd);
    }
}

void descriptor_queue_destroy(struct descriptor_queue *queue)
{
    assert(queue->count == 0);
    free(queue->fds);
}
