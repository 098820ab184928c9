#include "client/library/connection/rings.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/library/connection/receive.h"
#include "client/library/state/arena_table.h"
#include "client/library/state/operation_table.h"

/* By then, system calls have cost about as much as the setting up does. */
#define POLLS_BEFORE_RINGS 32

static WireEmpty empty = WIRE(EMPTY__INIT);

static int rings_accept(void *context, const WireReply *reply, struct error *error)
{
    (void)reply;
    struct gpuoffload *gpu = context;
    /* A relay between the sockets may have dropped the descriptor. */
    int fd = gpu->descriptors.count > 0 ? descriptor_queue_take(&gpu->descriptors) : -1;
    if (fd < 0)
        return 0;
    void *base;
    int status = sealed_file_map(fd, sizeof *gpu->rings, &base, error);
    close(fd);
    if (status < 0)
        return status;
    gpu->rings = memset(base, 0, sizeof *gpu->rings); /* the daemon takes only filled pages */
    gpu->reader.ring.ring = &gpu->rings->replies;
    ring_join(&gpu->writer.ring, &gpu->rings->requests);

    WireRequest start = WIRE(REQUEST__INIT);
    start.kind_case = WIRE(REQUEST__KIND_START_RINGS);
    start.start_rings = &empty;
    return frame_writer_append(&gpu->writer, &start.base);
}

static void rings_ask(struct gpuoffload *gpu)
{
    if (descriptor_queue_expect(&gpu->descriptors) < 0)
        return;
    WireRequest request = WIRE(REQUEST__INIT);
    request.kind_case = WIRE(REQUEST__KIND_NEW_RINGS);
    request.new_rings = &empty;
    struct gpuoffload_operation *operation = operation_start(gpu, &request);
    if (!operation) {
        gpu->descriptors.expected--;
        return;
    }
    operation->accept = rings_accept;
    operation->context = gpu;
    operation->expects_descriptor = true;
    link_flush(gpu);
}

void rings_consider(struct gpuoffload *gpu)
{
    if (gpu->has_asked_for_rings || gpu->polls < POLLS_BEFORE_RINGS ||
        frame_writer_pending(&gpu->writer) > 0 || gpu->awaited + 2 >= gpu->window)
        return;
    gpu->has_asked_for_rings = true;
    struct error before = *thread_error();
    rings_ask(gpu);
    *thread_error() = before;
}

void rings_unmap(struct gpuoffload *gpu)
{
    if (gpu->rings)
        munmap(gpu->rings, sizeof *gpu->rings);
    gpu->rings = NULL;
    gpu->reader.ring = (struct ring_receiver){0};
    gpu->writer.ring = (struct ring_sender){0};
}
