/*
 * The bytes that pass between us and the daemon: the socket, the optional rings in shared memory,
 * and the buffers for both directions. A link does not know what its messages mean. Nothing here
 * blocks, and the caller decides what a failure does to the connection.
 */
#ifndef CLIENT_LIBRARY_TRANSPORT_LINK_H
#define CLIENT_LIBRARY_TRANSPORT_LINK_H

#include <sys/un.h>

#include "client/library/transport/descriptor_queue.h"
#include "proto/frame_reader.h"
#include "proto/frame_writer.h"
#include "proto/wire.h"

/* A batch is sent in parts of this size, so that the writer can keep its buffer between them. */
#define LINK_MAX_GATHERED (24u << 10)

struct link {
    int socket;   /* -1 before it is opened and after it is closed */
    bool is_full; /* the socket would not take all the bytes that were due */
    struct frame_writer writer;
    struct frame_reader reader;
    struct ring_pair *rings; /* NULL until they are set up */
    struct descriptor_queue descriptors;
    unsigned batch_depth;     /* the number of open gpuoffload_batch_begin() calls */
    bool batch_must_not_wait; /* the batch holds a GPUOFFLOAD_NO_WAIT operation */
    struct frame_scratch scratch;
};

/* `link` must be zeroed. */
void link_init(struct link *link);

/* Makes a socket that is not yet connected. Returns 0 or an errno value. */
int link_open(struct link *link);

/* Returns 0 or an errno value. After a failure it may be called again, with any address. */
int link_connect(struct link *link, const struct sockaddr_un *address);

/* Ends the conversation and wakes every thread that sleeps on the socket, which stays open. */
void link_shut_down(struct link *link);

/* Closes our descriptors and unmaps the rings. A parent process that shares them is not affected.
 */
void link_close(struct link *link);

/* Frees the buffers of a link that has been closed. */
void link_destroy(struct link *link);

/* Adds a request to the bytes to send. Returns 0, -ENOMEM or -EMSGSIZE. */
static inline int link_append(struct link *link, const WireRequest *request)
{
    return frame_writer_append(&link->writer, &request->base);
}

static inline size_t link_unsent_bytes(const struct link *link)
{
    return frame_writer_pending(&link->writer);
}

/* Returns false while an open batch is still gathering requests. */
static inline bool link_flush_is_due(const struct link *link)
{
    return link->batch_depth == 0 || link->is_full || link_unsent_bytes(link) >= LINK_MAX_GATHERED;
}

/* Sends as much as it can. A full socket is not a failure: it only sets `is_full`. */
static inline int link_flush(struct link *link)
{
    int status = frame_writer_flush(&link->writer, link->socket);
    link->is_full = status == -EAGAIN;
    return link->is_full ? 0 : status;
}

void link_begin_batch(struct link *link);

/* A batch must be open. Returns true if it was the outermost one. */
bool link_end_batch(struct link *link);

/* Records that ending the open batch, if there is one, must not wait for room in the socket. */
void link_forbid_batch_wait(struct link *link);

/* Gives the next reply among the bytes read, valid until the next call, and returns 1. Returns 0 if
 * more bytes are needed, and a negative value if the conversation cannot go on. */
static inline int link_next_reply(struct link *link, const WireReply **reply, struct error *error)
{
    ProtobufCMessage *message = NULL;
    int status;
    /* The protocol lets a newer daemon add fields to a frame, and those are skipped. */
    do
        status = frame_reader_next(&link->reader, &gpuoffload__wire__reply__descriptor,
                                   &link->scratch, &message, error);
    while (status == -EOPNOTSUPP);
    *reply = (const WireReply *)message;
    return status;
}

/* Describes the failure of a read or a write. `status` is 0 for the end of the input. */
void link_explain_loss(const struct link *link, int status, struct error *error);

/* Maps the rings in the sealed file `fd`, which the caller still owns, and starts to use them. */
int link_adopt_rings(struct link *link, int fd, struct error *error);

#endif
