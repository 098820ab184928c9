#include "client/library/connection/rings.h"

#include <unistd.h>

#include "client/library/connection/send.h"

/* After this many waits, system calls have cost about as much as setting up the rings does. */
#define WAITS_BEFORE_RINGS 32

static int rings_accept(void *context, const WireReply *reply, struct error *error)
{
    (void)reply;
    struct link *link = context;
    /* A relay between the sockets may have dropped the descriptor. */
    int fd = link->descriptors.count > 0 ? descriptor_queue_take(&link->descriptors) : -1;
    if (fd < 0)
        return 0;
    int status = link_adopt_rings(link, fd, error);
    close(fd);
    if (status < 0)
        return status;
    WireEmpty empty = WIRE(EMPTY__INIT);
    WireRequest start = WIRE(REQUEST__INIT);
    start.kind_case = WIRE(REQUEST__KIND_START_RINGS);
    start.start_rings = &empty;
    return link_append(link, &start);
}

static void rings_ask(struct gpuoffload *gpu)
{
    WireEmpty empty = WIRE(EMPTY__INIT);
    WireRequest request = WIRE(REQUEST__INIT);
    request.kind_case = WIRE(REQUEST__KIND_NEW_RINGS);
    request.new_rings = &empty;
    struct gpuoffload_operation *operation = request_start_for_descriptor(gpu, &request);
    if (!operation)
        return;
    operation->accept = rings_accept;
    operation->context = &gpu->link;
    connection_flush(gpu);
}

void rings_ask_if_worthwhile(struct gpuoffload *gpu)
{
    if (gpu->reader.polled_waits < WAITS_BEFORE_RINGS || link_unsent_bytes(&gpu->link) > 0 ||
        gpu->operations.awaited + 2 >= gpu->operations.window)
        return;
    gpu->has_asked_for_rings = true;
    struct error before = *thread_error();
    rings_ask(gpu);
    *thread_error() = before;
}
