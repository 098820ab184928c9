#include "client/library/connection/wait.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "client/library/connection/receive.h"

struct waiter {
    struct list node;
    wait_condition *is_met;
    const void *subject;
    pthread_cond_t wake;
};

uint64_t deadline_in(int timeout_ms)
{
    return timeout_ms < 0 ? DEADLINE_NEVER : clock_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
}

/*
 * Unlike poll(), a blocked recv() is also roused when the daemon reads the request. For a lone one
 * that was sent just now, the core then wakes while the daemon works, rather than afterwards.
 */
static void socket_sleep(struct gpuoffload *gpu, uint64_t deadline)
{
    struct pollfd watch = {gpu->socket, gpu->socket_is_full ? POLLIN | POLLOUT : POLLIN};
    bool wakes_early = gpu->spinner.limit_ns == 0 && gpu->awaited == 1 && !gpu->socket_is_full;
    gpu->sleepers++;
    connection_unlock(gpu);
    if (deadline == DEADLINE_NEVER) {
        if (!wakes_early || recv(watch.fd, &(char){0}, 1, MSG_PEEK) < 0)
            poll(&watch, 1, -1);
    } else {
        uint64_t now = clock_now_ns();
        struct timespec left = timespec_from_ns(deadline > now ? deadline - now : 0);
        ppoll(&watch, 1, &left, NULL);
    }
    connection_lock(gpu);
    gpu->sleepers--;
}

/* Whether something arrived while polling was worth it. */
static bool reader_spin(struct gpuoffload *gpu)
{
    if (gpu->spinner.limit_ns == 0 || gpu->socket_is_full)
        return false;
    gpu->polls++;
    spinner_start(&gpu->spinner);
    while (!link_poll(gpu)) {
        connection_unlock(gpu);
        bool is_worth_it = spinner_continue(&gpu->spinner);
        connection_lock(gpu);
        if (!is_worth_it)
            return false;
    }
    spinner_succeed(&gpu->spinner);
    return true;
}

/* The ring stays open for the next wait, unless somebody will be watching the socket alone. */
static void wait_as_reader(struct gpuoffload *gpu, uint64_t deadline)
{
    gpu->has_reader = true;
    bool has_news = reader_spin(gpu);
    if (!has_news || gpu->sleepers > 0 || gpu->doorbell.epoll >= 0)
        has_news |= link_leave_ring(gpu);
    if (!has_news && !gpu->failure.code) {
        socket_sleep(gpu, deadline);
        link_receive(gpu);
    }
    gpu->has_reader = false;
    link_flush_if_due(gpu); /* a reply may have led to a request */
}

/*
 * The reader may have gone to sleep before the socket filled, so a thread with bytes to send
 * watches for room itself. It watches for replies too, in case the reader leaves meanwhile, and
 * yields because those stay readable until the reader has run.
 */
static void wait_as_sender(struct gpuoffload *gpu, uint64_t deadline)
{
    socket_sleep(gpu, deadline);
    connection_unlock(gpu);
    sched_yield();
    connection_lock(gpu);
}

static void wait_as_follower(struct gpuoffload *gpu, struct waiter *waiter, uint64_t deadline)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&waiter->wake, &attributes);
    pthread_condattr_destroy(&attributes);
    connection_announce(gpu);
    list_append(&gpu->waiters, &waiter->node);
    struct timespec until = timespec_from_ns(deadline);
    if (deadline == DEADLINE_NEVER)
        pthread_cond_wait(&waiter->wake, &gpu->lock);
    else
        pthread_cond_timedwait(&waiter->wake, &gpu->lock, &until);
    list_remove(&waiter->node);
    pthread_cond_destroy(&waiter->wake);
}

void waiters_wake(struct gpuoffload *gpu)
{
    bool needs_reader = !gpu->has_reader;
    list_for_each(node, &gpu->waiters) {
        struct waiter *waiter = container_of(node, struct waiter, node);
        bool is_over = gpu->failure.code || waiter->is_met(gpu, waiter->subject);
        if (is_over || needs_reader)
            pthread_cond_signal(&waiter->wake);
        if (!is_over)
            needs_reader = false;
    }
}

bool wait_until_met(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                    uint64_t deadline)
{
    while (!is_met(gpu, subject)) {
        link_flush(gpu);
        if (is_met(gpu, subject))
            break;
        if (gpu->failure.code)
            return false;
        if (deadline != DEADLINE_NEVER && clock_now_ns() >= deadline) {
            link_catch_up(gpu);
            return is_met(gpu, subject);
        }
        if (!gpu->has_reader)
            wait_as_reader(gpu, deadline);
        else if (gpu->socket_is_full)
            wait_as_sender(gpu, deadline);
        else
            wait_as_follower(gpu, &(struct waiter){.is_met = is_met, .subject = subject}, deadline);
    }
    return true;
}

int wait_for(struct gpuoffload *gpu, wait_condition *is_met, const void *subject, uint64_t deadline,
             const char *what)
{
    if (wait_quietly(gpu, is_met, subject, deadline))
        return 0;
    if (gpu->failure.code)
        return report_error(&gpu->failure);
    return report(-ETIMEDOUT, "timed out waiting for %s", what);
}
