#include "client/library/connection/connection.h"

#include <stdlib.h>
#include <sys/epoll.h>

#include "base/clock.h"

/* fork() takes the lock of every connection in this list, so that the child finds each one in a
 * consistent state. `registry_lock` is always taken before any connection's lock. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list registry = {&registry, &registry};

static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static bool fork_is_handled;

static void connection_close_descriptors(struct gpuoffload *gpu)
{
    poll_descriptor_close(&gpu->poll_descriptor);
    link_close(&gpu->link);
}

static void fork_prepare(void)
{
    pthread_mutex_lock(&registry_lock);
    list_for_each(node, &registry) {
        struct gpuoffload *gpu = container_of(node, struct gpuoffload, registry_node);
        pthread_mutex_lock(&gpu->lock);
        if (!gpu->failure.code)
            fork_table_prepare(&gpu->forks, gpu->objects.last_handle);
    }
}

static void fork_resume(void)
{
    list_for_each(node, &registry)
        pthread_mutex_unlock(&container_of(node, struct gpuoffload, registry_node)->lock);
    pthread_mutex_unlock(&registry_lock);
}

/* A connection that this process itself inherited keeps its mapping, for the sake of its owner. */
static void fork_resume_in_parent(void)
{
    list_for_each(node, &registry) {
        struct gpuoffload *gpu = container_of(node, struct gpuoffload, registry_node);
        if (!gpu->is_inherited)
            fork_table_unmap(&gpu->forks);
    }
    fork_resume();
}

/* The parent shares the socket and the epoll, so the child closes them and does nothing else. */
static void fork_resume_in_child(void)
{
    static const struct error inherited = {
        -ECHILD, "this connection belongs to the parent process: connect again after fork()"};
    list_for_each(node, &registry) {
        struct gpuoffload *gpu = container_of(node, struct gpuoffload, registry_node);
        connection_close_descriptors(gpu);
        gpu->failure = inherited;
        gpu->is_inherited = true;
        followers_init(&gpu->followers);
        fork_table_end(&gpu->forks);
    }
    fork_resume();
}

static void fork_install_handlers(void)
{
    fork_is_handled =
        pthread_atfork(fork_prepare, fork_resume_in_parent, fork_resume_in_child) == 0;
}

struct gpuoffload *connection_new(bool may_poll)
{
    pthread_once(&fork_once, fork_install_handlers);
    struct gpuoffload *gpu = fork_is_handled ? calloc(1, sizeof *gpu) : NULL;
    if (!gpu)
        return NULL;
    pthread_mutex_init(&gpu->lock, NULL);
    gpu->reader.spinner.limit_ns = may_poll ? SPINNER_DEFAULT_US * NS_PER_US : 0;
    object_table_init(&gpu->objects);
    stream_table_init(&gpu->streams);
    arena_table_init(&gpu->arenas);
    fork_table_init(&gpu->forks);
    followers_init(&gpu->followers);
    poll_descriptor_init(&gpu->poll_descriptor);
    operation_table_init(&gpu->operations);
    link_init(&gpu->link);
    pthread_mutex_lock(&registry_lock);
    list_append(&registry, &gpu->registry_node);
    pthread_mutex_unlock(&registry_lock);
    return gpu;
}

static void connection_destroy(struct gpuoffload *gpu)
{
    pthread_mutex_lock(&registry_lock);
    list_remove(&gpu->registry_node);
    pthread_mutex_unlock(&registry_lock);
    fork_table_unmap(&gpu->forks);
    operation_table_destroy(&gpu->operations);
    device_list_destroy(&gpu->devices);
    link_destroy(&gpu->link);
    pthread_mutex_destroy(&gpu->lock);
    free(gpu);
}

static uint32_t connection_socket_events(const struct gpuoffload *gpu)
{
    if (gpu->failure.code)
        return 0;
    return gpu->link.is_full ? EPOLLIN | EPOLLOUT : EPOLLIN;
}

/* Returns whether gpuoffload_dispatch() has something to do besides reading the socket. */
static bool connection_needs_dispatch(const struct gpuoffload *gpu)
{
    if (gpu->operations.callback_count > 0)
        return true;
    if (gpu->failure.code)
        return !gpu->loss_was_dispatched;
    return gpu->wants_room && connection_has_room(gpu);
}

int connection_open_poll_descriptor(struct gpuoffload *gpu)
{
    return poll_descriptor_open(&gpu->poll_descriptor, gpu->link.socket,
                                connection_socket_events(gpu));
}

void connection_announce(struct gpuoffload *gpu)
{
    if (followers_exist(&gpu->followers))
        followers_wake(&gpu->followers, gpu, gpu->failure.code != 0, gpu->reader.is_taken);
    if (poll_descriptor_is_open(&gpu->poll_descriptor))
        poll_descriptor_update(&gpu->poll_descriptor, gpu->link.socket,
                               connection_socket_events(gpu), connection_needs_dispatch(gpu));
}

/* This is kept out of line, so that the usual unlock needs no stack frame. */
__attribute__((noinline)) static void connection_unlock_and_tidy(struct gpuoffload *gpu)
{
    if (gpu->is_disconnected && gpu->reader.sleepers == 0)
        connection_close_descriptors(gpu);
    connection_announce(gpu);
    struct list unused;
    arena_table_take_unused(&gpu->arenas, &unused);
    bool is_unneeded =
        gpu->is_disconnected && gpu->objects.live_count == 0 && gpu->operations.live_count == 0;
    pthread_mutex_unlock(&gpu->lock);
    arenas_unmap(&unused);
    if (is_unneeded)
        connection_destroy(gpu);
}

void connection_unlock(struct gpuoffload *gpu)
{
    if (gpu->is_disconnected || poll_descriptor_is_open(&gpu->poll_descriptor) ||
        followers_exist(&gpu->followers) || arena_table_has_unused(&gpu->arenas))
        connection_unlock_and_tidy(gpu);
    else
        pthread_mutex_unlock(&gpu->lock);
}

int connection_refuse_object(const struct object *object, const char *what)
{
    if (!object->gpu)
        return report(-EINVAL, "%s must be memory, not an expression or a scalar", what);
    /* This flag changes only while the process has a single thread, so it needs no lock. */
    if (object->gpu->is_inherited)
        return report(-ECHILD, "%s belongs to the parent process's connection", what);
    return report(-EINVAL, "%s belongs to another connection", what);
}

/* Operations on streams fail first and oldest first, because their callbacks run in that order. */
static struct gpuoffload_operation *connection_next_to_fail(struct gpuoffload *gpu)
{
    return stream_oldest_operation(&gpu->streams, NULL)
               ?: operation_table_any_awaited(&gpu->operations);
}

/* The socket is shut down but not closed, because only that wakes the threads that sleep on it. */
static void connection_abandon(struct gpuoffload *gpu)
{
    assert(gpu->failure.code < 0);
    link_shut_down(&gpu->link);
    for (struct gpuoffload_operation *operation; (operation = connection_next_to_fail(gpu));) {
        operation->error = gpu->failure;
        connection_complete(gpu, operation, gpu->failure.code);
    }
    object_table_discard_posted(&gpu->objects);
    arena_table_retire_all(&gpu->arenas);
    fork_table_end(&gpu->forks);
}

void connection_fail(struct gpuoffload *gpu, const struct error *error)
{
    if (gpu->failure.code)
        return;
    gpu->failure = *error;
    connection_abandon(gpu);
}

void connection_disconnect(struct gpuoffload *gpu)
{
    if (!gpu->is_inherited)
        error_format(&gpu->failure, -ENOTCONN,
                     "the connection was ended by gpuoffload_disconnect()");
    gpu->is_disconnected = true;
    connection_abandon(gpu);
    struct gpuoffload_operation *operation;
    while ((operation = operation_table_next_callback(&gpu->operations)))
        operation_drop(operation);
}
