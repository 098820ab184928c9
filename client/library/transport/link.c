#include "client/library/transport/link.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/standard_descriptors.h"
#include "client/library/transport/sealed_file.h"

void link_init(struct link *link)
{
    link->socket = -1;
    link->writer.max_frame = WIRE_MAX_REQUEST_FRAME;
    link->reader.max_frame = WIRE_MAX_REPLY_FRAME;
}

int link_open(struct link *link)
{
    assert(link->socket < 0);
    /* What the program prints must reach neither the socket nor the memory that comes through it.
     */
    standard_descriptors_fill();
    link->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return link->socket < 0 ? errno : 0;
}

int link_connect(struct link *link, const struct sockaddr_un *address)
{
    if (connect(link->socket, (const struct sockaddr *)address, sizeof *address) < 0)
        return errno;
    /* A waiting thread may sleep in recv(). Every other use of the socket passes MSG_DONTWAIT. */
    fcntl(link->socket, F_SETFL, 0);
    return 0;
}

void link_shut_down(struct link *link)
{
    if (link->socket >= 0)
        shutdown(link->socket, SHUT_RDWR);
    link->is_full = false;
    descriptor_queue_close(&link->descriptors);
}

void link_close(struct link *link)
{
    descriptor_queue_close(&link->descriptors);
    if (link->rings)
        munmap(link->rings, sizeof *link->rings);
    link->rings = NULL;
    link->reader.ring = (struct ring_receiver){0};
    link->writer.ring = (struct ring_sender){0};
    if (link->socket >= 0)
        close(link->socket);
    link->socket = -1;
}

void link_destroy(struct link *link)
{
    frame_writer_destroy(&link->writer);
    frame_reader_destroy(&link->reader);
    frame_scratch_clear(&link->scratch);
    descriptor_queue_destroy(&link->descriptors);
}

void link_begin_batch(struct link *link)
{
    if (link->batch_depth++ == 0)
        link->batch_must_not_wait = false;
}

bool link_end_batch(struct link *link)
{
    assert(link->batch_depth > 0);
    return --link->batch_depth == 0;
}

void link_forbid_batch_wait(struct link *link)
{
    if (link->batch_depth > 0)
        link->batch_must_not_wait = true;
}

void link_explain_loss(const struct link *link, int status, struct error *error)
{
    if (status == 0 || status == -EPIPE || status == -ECONNRESET)
        error_format(error, -ECONNRESET, "the daemon went away: it closed the socket unannounced");
    else if (status == -EPROTO)
        frame_reader_explain(&link->reader, error);
    else
        error_format(error, status, "cannot use the daemon's socket: %s", strerror(-status));
}

int link_adopt_rings(struct link *link, int fd, struct error *error)
{
    assert(!link->rings);
    void *base;
    int status = sealed_file_map(fd, sizeof *link->rings, &base, error);
    if (status < 0)
        return status;
    /* Writing gives the file its pages. The daemon refuses rings that still lack some. */
    link->rings = memset(base, 0, sizeof *link->rings);
    link->reader.ring.ring = &link->rings->replies;
    ring_join(&link->writer.ring, &link->rings->requests);
    return 0;
}
