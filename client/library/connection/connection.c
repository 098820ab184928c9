/*
 * The life of a connection: it ends by failing, by being disconnected or by being inherited, and
 * its memory goes with the last object made from it. fork() takes every connection's lock, so the
 * child finds each in a consistent state.
 */
#include "client/library/connection/connection.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/library/connection/rings.h"
#include "client/library/connection/wait.h"
#include "client/library/dispatch.h"
#include "client/library/resources/buffer.h"
#include "client/library/resources/device.h"
#include "client/library/resources/stream.h"
#include "client/library/state/arena_table.h"
#include "client/library/state/operation_table.h"

/* Taken before any connection's lock. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list registry = {&registry, &registry};

static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static bool fork_is_handled;

static void connection_close_descriptors(struct gpuoffload *gpu)
{
    doorbell_close(&gpu->doorbell);
    descriptor_queue_close(&gpu->descriptors);
    rings_unmap(gpu);
    if (gpu->socket >= 0)
        close(gpu->socket);
    gpu->socket = -1;
}

static void fork_prepare(void)
{
    pthread_mutex_lock(&registry_lock);
    list_for_each(node, &registry)
        pthread_mutex_lock(&container_of(node, struct gpuoffload, registry)->lock);
}

static void fork_resume(void)
{
    list_for_each(node, &registry)
        pthread_mutex_unlock(&container_of(node, struct gpuoffload, registry)->lock);
    pthread_mutex_unlock(&registry_lock);
}

/* The parent shares the socket and the epoll, so they are closed and never otherwise touched. */
static void fork_resume_in_child(void)
{
    static const struct error inherited = {
        -ECHILD, "this connection belongs to the parent process: connect again after fork()"};
    list_for_each(node, &registry) {
        struct gpuoffload *gpu = container_of(node, struct gpuoffload, registry);
        connection_close_descriptors(gpu);
        gpu->failure = inherited;
        gpu->is_inherited = true;
        list_init(&gpu->waiters); /* their threads do not exist here */
    }
    fork_resume();
}

static void fork_handle(void)
{
    fork_is_handled = pthread_atfork(fork_prepare, fork_resume, fork_resume_in_child) == 0;
}

struct gpuoffload *connection_new(void)
{
    pthread_once(&fork_once, fork_handle);
    struct gpuoffload *gpu = fork_is_handled ? calloc(1, sizeof *gpu) : NULL;
    if (!gpu)
        return NULL;
    pthread_mutex_init(&gpu->lock, NULL);
    gpu->references = 1;
    gpu->window = 1;
    gpu->socket = gpu->doorbell.epoll = gpu->doorbell.eventfd = -1;
    gpu->writer.max_frame = WIRE_MAX_REQUEST_FRAME;
    gpu->reader.max_frame = WIRE_MAX_REPLY_FRAME;
    struct list *const lists[] = {&gpu->waiters,   &gpu->notes,        &gpu->pending,
                                  &gpu->callbacks, &gpu->spares,       &gpu->failed_streams,
                                  &gpu->arenas,    &gpu->unused_arenas};
    for (size_t i = 0; i < sizeof lists / sizeof(struct list *); i++)
        list_init(lists[i]);
    for (size_t i = 0; i < REPLY_BUCKETS; i++)
        list_init(&gpu->buckets[i]);
    pthread_mutex_lock(&registry_lock);
    list_append(&registry, &gpu->registry);
    pthread_mutex_unlock(&registry_lock);
    return gpu;
}

static void connection_destroy(struct gpuoffload *gpu)
{
    pthread_mutex_lock(&registry_lock);
    list_remove(&gpu->registry);
    pthread_mutex_unlock(&registry_lock);
    operations_free_spares(gpu);
    devices_free(gpu);
    frame_writer_destroy(&gpu->writer);
    frame_reader_destroy(&gpu->reader);
    frame_scratch_clear(&gpu->scratch);
    free(gpu->descriptors.fds);
    pthread_mutex_destroy(&gpu->lock);
    free(gpu);
}

void connection_lock(struct gpuoffload *gpu)
{
    pthread_mutex_lock(&gpu->lock);
}

void connection_announce(struct gpuoffload *gpu)
{
    waiters_wake(gpu);
    doorbell_update(gpu);
}

/* Out of line, so that the usual unlock needs no frame. */
__attribute__((noinline)) static void connection_unlock_and_tidy(struct gpuoffload *gpu)
{
    if (gpu->is_disconnected && gpu->sleepers == 0)
        connection_close_descriptors(gpu);
    connection_announce(gpu);
    struct list unused;
    list_init(&unused);
    list_splice(&unused, &gpu->unused_arenas);
    bool is_last = gpu->references == 0;
    pthread_mutex_unlock(&gpu->lock);
    arenas_unmap(&unused);
    if (is_last)
        connection_destroy(gpu);
}

void connection_unlock(struct gpuoffload *gpu)
{
    if (gpu->is_disconnected || gpu->references == 0 || gpu->doorbell.epoll >= 0 ||
        !list_is_empty(&gpu->waiters) || !list_is_empty(&gpu->unused_arenas))
        connection_unlock_and_tidy(gpu);
    else
        pthread_mutex_unlock(&gpu->lock);
}

/* Shutting the socket down wakes whoever sleeps on it; closing it under them would not. */
static void connection_abandon(struct gpuoffload *gpu)
{
    if (gpu->socket >= 0)
        shutdown(gpu->socket, SHUT_RDWR);
    gpu->socket_is_full = false;
    operations_fail(gpu);
    notes_discard(gpu);
    arenas_retire(gpu);
    descriptor_queue_close(&gpu->descriptors);
}

void connection_fail(struct gpuoffload *gpu, const struct error *error)
{
    if (gpu->failure.code)
        return;
    gpu->failure = *error;
    connection_abandon(gpu);
}

void gpuoffload_disconnect(struct gpuoffload *gpu)
{
    if (!gpu)
        return;
    connection_lock(gpu);
    if (!gpu->is_inherited)
        error_format(&gpu->failure, -ENOTCONN,
                     "the connection was ended by gpuoffload_disconnect()");
    gpu->is_disconnected = true;
    connection_abandon(gpu);
    for (struct gpuoffload_operation *operation; (operation = operation_next_callback(gpu));)
        operation_drop(operation);
    staging_release(gpu);
    if (gpu->default_stream)
        stream_release(gpu->default_stream);
    gpu->references--;
    connection_unlock(gpu);
}
