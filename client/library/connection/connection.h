/*
 * A connection joins the parts in transport/ and state/ under one lock, which also covers every
 * object made from the connection. The lock is never held while sleeping, filling or unmapping
 * pages, or running a callback. The library's internal functions expect it to be held, unless their
 * comments say otherwise.
 *
 * A connection ends when it fails, is disconnected, or is inherited by a forked child. Its memory
 * is freed once it is disconnected and its last object and operation are gone.
 */
#ifndef CLIENT_LIBRARY_CONNECTION_CONNECTION_H
#define CLIENT_LIBRARY_CONNECTION_CONNECTION_H

#include <gpuoffload.h>
#include <pthread.h>

#include "base/list.h"
#include "base/spinner.h"
#include "client/library/state/arena_table.h"
#include "client/library/state/device_list.h"
#include "client/library/state/followers.h"
#include "client/library/state/fork_table.h"
#include "client/library/state/object_table.h"
#include "client/library/state/operation_table.h"
#include "client/library/state/staging_cache.h"
#include "client/library/state/stream_table.h"
#include "client/library/support/report.h"
#include "client/library/transport/link.h"
#include "client/library/transport/poll_descriptor.h"

/* The role of the one waiting thread that reads everyone's replies. Only wait.c changes it. */
struct reader_role {
    bool is_taken;
    unsigned
        sleepers; /* the threads that are asleep on the socket, which must stay open for them */
    struct spinner spinner;
    uint64_t polled_waits; /* the waits so far that began by polling */
};

struct gpuoffload {
    pthread_mutex_t lock;
    struct list registry_node; /* in the list of all connections, which fork() walks */
    bool is_disconnected;
    bool is_inherited;
    bool has_asked_for_rings;
    bool wants_room;          /* a submission got -EAGAIN, so the event loop must hear of room */
    bool loss_was_dispatched; /* gpuoffload_dispatch() has returned the connection's failure */
    struct error failure;     /* once this is set, nothing more is sent or received */

    /* These are the program's, and are fixed once connected. */
    bool (*is_interrupted)(void *user_data);
    void *user_data;

    struct device_list devices;
    struct object_table objects;
    struct stream_table streams;
    struct arena_table arenas;
    struct staging_cache staging;
    struct fork_table forks;
    struct reader_role reader;
    struct followers followers;
    struct poll_descriptor poll_descriptor;
    struct operation_table operations;
    struct link link;
};

/* Makes a connection that has no socket yet. Returns NULL if out of memory. It needs no lock. */
struct gpuoffload *connection_new(bool may_poll);

static inline void connection_lock(struct gpuoffload *gpu)
{
    pthread_mutex_lock(&gpu->lock);
}

/* Also calls connection_announce(), and frees the connection if nothing needs it any more. */
void connection_unlock(struct gpuoffload *gpu);

/* Wakes the threads and the event loop that now have something to do. */
void connection_announce(struct gpuoffload *gpu);

/* Returns 0, or reports and returns the connection's failure. */
static inline int connection_check(const struct gpuoffload *gpu)
{
    return gpu->failure.code ? report_error(&gpu->failure) : 0;
}

int connection_refuse_object(const struct object *object, const char *what);

/* Fails, and reports why, unless `object` was made from this connection. It needs no lock. */
static inline int connection_check_object(const struct gpuoffload *gpu, const struct object *object,
                                          const char *what)
{
    if (!object)
        return report_null(what);
    return object->gpu == gpu ? 0 : connection_refuse_object(object, what);
}

/*
 * Returns whether an operation could be submitted without waiting. The last place in the window is
 * kept free, so that the daemon goes on reading one-way requests and the library's own calls.
 */
static inline bool connection_has_room(const struct gpuoffload *gpu)
{
    uint32_t awaited = gpu->operations.awaited;
    return !gpu->link.is_full && (awaited == 0 || awaited + 1 < gpu->operations.window);
}

/* Ends an awaited operation. If `status` is a failure, its `error` must be filled in already. */
static inline void connection_complete(struct gpuoffload *gpu,
                                       struct gpuoffload_operation *operation, int status)
{
    operation->status = status;
    if (operation->expects_descriptor)
        descriptor_queue_stop_expecting(&gpu->link.descriptors);
    if (operation->stream)
        stream_remove_operation(&gpu->streams, operation, gpu->failure.code != 0);
    operation_finish(operation);
}

/* Fails everything that is pending, and all later calls. Only the first failure is kept. */
void connection_fail(struct gpuoffload *gpu, const struct error *error);

/* Fails everything with -ENOTCONN, drops the callbacks, and gives up the program's hold on it. */
void connection_disconnect(struct gpuoffload *gpu);

/* Opens the descriptor of gpuoffload_fd(). Returns 0 or an errno value. */
int connection_open_poll_descriptor(struct gpuoffload *gpu);

#endif
