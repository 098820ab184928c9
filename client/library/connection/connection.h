/*
 * A connection's state, and the one lock over it and over everything made from it. The lock is
 * never held while sleeping, filling or unmapping pages, or running a callback. Unless their
 * comments say otherwise, the library's internal functions expect it to be held.
 */
#ifndef CLIENT_LIBRARY_CONNECTION_CONNECTION_H
#define CLIENT_LIBRARY_CONNECTION_CONNECTION_H

#include <gpuoffload.h>
#include <pthread.h>

#include "base/list.h"
#include "base/spinner.h"
#include "client/library/support/report.h"
#include "client/library/transport/descriptor_queue.h"
#include "proto/frame_reader.h"
#include "proto/frame_writer.h"
#include "proto/wire.h"

#define REPLY_BUCKETS 128
#define MAX_IDLE_STAGING 4

/* What gpuoffload_fd() gives: an epoll of the socket and an eventfd. */
struct doorbell {
    int epoll, eventfd;     /* -1 until first asked for */
    uint32_t socket_events; /* that the epoll is watching */
    bool is_ringing;
    bool wants_room;   /* somebody was given -EAGAIN */
    bool told_of_loss; /* gpuoffload_dispatch() has returned the connection's failure */
};

struct gpuoffload {
    pthread_mutex_t lock;
    size_t references;    /* the caller's, and one for each object and operation */
    struct list registry; /* of all connections, for fork() */
    struct error failure; /* once set, nothing more is sent or received */
    bool is_disconnected;
    bool is_inherited;

    /* Fixed by the greeting, and then read without the lock. */
    struct gpuoffload_device *devices;
    int device_count, default_device;
    uint32_t window;
    struct gpuoffload_stream *default_stream;

    /* link.c */
    int socket;
    bool socket_is_full; /* bytes that are due could not be sent */
    struct frame_writer writer;
    struct frame_reader reader;
    unsigned batch_depth;
    bool batch_must_not_wait;

    /* rings.c */
    struct ring_pair *rings; /* or NULL */
    bool has_asked_for_rings;

    /* wait.c */
    bool has_reader;
    unsigned sleepers; /* threads in poll() on the socket */
    struct list waiters;
    struct spinner spinner; /* the reader's */
    uint64_t polls;         /* waits in which it has been used */

    /* object.c */
    uint64_t last_handle;
    struct list notes;

    /* operation.c */
    uint64_t last_id;
    uint32_t awaited; /* requests that have had no reply */
    struct list buckets[REPLY_BUCKETS];
    struct list pending; /* operations on streams, oldest first */
    struct list callbacks;
    size_t callback_count;
    struct list spares;
    uint32_t spare_count;

    /* stream.c */
    struct list failed_streams;
    struct error orphan_failure;  /* arrived after its stream was freed */
    struct error default_refusal; /* why the daemon would not create the default stream */

    /* arena.c */
    struct list arenas, unused_arenas;
    struct descriptor_queue descriptors;

    struct gpuoffload_buffer *staging[MAX_IDLE_STAGING]; /* transfer.c */
    struct doorbell doorbell;                            /* dispatch.c */
    struct frame_scratch scratch;
};

/* With one reference and no socket. NULL if out of memory. Needs no lock. */
struct gpuoffload *connection_new(void);

void connection_lock(struct gpuoffload *gpu);

/* Also tells others what has changed, and frees the connection if no reference is left. */
void connection_unlock(struct gpuoffload *gpu);

/* Wakes the threads and event loop that have something to do, before the lock is let go. */
void connection_announce(struct gpuoffload *gpu);

/* 0, or the connection's failure, reported. */
static inline int connection_check(const struct gpuoffload *gpu)
{
    return gpu->failure.code ? report_error(&gpu->failure) : 0;
}

/* Fails all that is pending, and all later calls. The first failure stands. */
void connection_fail(struct gpuoffload *gpu, const struct error *error);

#endif
