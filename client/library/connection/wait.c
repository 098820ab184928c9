#include "client/library/connection/wait.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "client/library/connection/receive.h"
#include "client/library/connection/send.h"

uint64_t deadline_in(int timeout_ms)
{
    return timeout_ms < 0 ? DEADLINE_NEVER : clock_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
}

/*
 * Unlike poll(), a blocked recv() also stirs when the daemon reads our request. If that is the only
 * request and was sent just now, our core then wakes up while the daemon works, not afterwards.
 */
static void socket_sleep(struct gpuoffload *gpu, uint64_t deadline)
{
    bool is_full = gpu->link.is_full;
    struct pollfd watch = {gpu->link.socket, is_full ? POLLIN | POLLOUT : POLLIN};
    bool wakes_early =
        gpu->reader.spinner.limit_ns == 0 && gpu->operations.awaited == 1 && !is_full;
    gpu->reader.sleepers++;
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
    gpu->reader.sleepers--;
}

/* Polls for as long as that is cheaper than sleeping. Returns whether something arrived. */
static bool reader_spin(struct gpuoffload *gpu)
{
    struct spinner *spinner = &gpu->reader.spinner;
    if (spinner->limit_ns == 0 || gpu->link.is_full)
        return false;
    gpu->reader.polled_waits++;
    spinner_start(spinner);
    while (!connection_poll(gpu)) {
        connection_unlock(gpu);
        bool is_worth_it = spinner_continue(spinner);
        connection_lock(gpu);
        if (!is_worth_it)
            return false;
    }
    spinner_succeed(spinner);
    return true;
}

/* The ring stays open for the next wait, unless a thread or an event loop watches only the socket.
 */
static void wait_as_reader(struct gpuoffload *gpu, uint64_t deadline)
{
    gpu->reader.is_taken = true;
    bool has_news = reader_spin(gpu);
    if (!has_news || gpu->reader.sleepers > 0 || poll_descriptor_is_open(&gpu->poll_descriptor))
        has_news |= connection_leave_ring(gpu);
    if (!has_news && !gpu->failure.code) {
        socket_sleep(gpu, deadline);
        connection_receive(gpu);
    }
    gpu->reader.is_taken = false;
    /* Handling a reply may have added a request. */
    connection_flush_if_due(gpu);
}

/*
 * The reader may have gone to sleep before the socket filled, so a thread with bytes to send
 * watches for room itself. It watches for replies too, in case the reader leaves meanwhile. Those
 * stay readable until the reader has run, so this thread yields to let it.
 */
static void wait_as_sender(struct gpuoffload *gpu, uint64_t deadline)
{
    socket_sleep(gpu, deadline);
    connection_unlock(gpu);
    sched_yield();
    connection_lock(gpu);
}

static void wait_as_follower(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                             uint64_t deadline)
{
    /* The sleep releases the lock without connection_unlock(), which would have done this. */
    connection_announce(gpu);
    follower_sleep(&gpu->followers, &gpu->lock, is_met, subject, deadline);
}

bool wait_until_met(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                    uint64_t deadline)
{
    while (!is_met(gpu, subject)) {
        connection_flush(gpu);
        if (is_met(gpu, subject))
            break;
        if (gpu->failure.code)
            return false;
        if (deadline != DEADLINE_NEVER && clock_now_ns() >= deadline) {
            connection_catch_up(gpu);
            return is_met(gpu, subject);
        }
        if (!gpu->reader.is_taken)
            wait_as_reader(gpu, deadline);
        else if (gpu->link.is_full)
            wait_as_sender(gpu, deadline);
        else
            wait_as_follower(gpu, is_met, subject, deadline);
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

static bool operation_is_done(const struct gpuoffload *gpu, const void *subject)
{
    (void)gpu;
    return ((const struct gpuoffload_operation *)subject)->is_done;
}

int operation_wait(struct gpuoffload_operation *operation, uint64_t deadline)
{
    struct gpuoffload *gpu = operation->gpu;
    if (gpu->is_inherited)
        return report_error(&gpu->failure);
    const char *what = operation->stream ? "an operation" : "the daemon's answer";
    int status =
        operation->is_done ? 0 : wait_for(gpu, operation_is_done, operation, deadline, what);
    if (status < 0)
        return status;
    return operation->status < 0 ? report_error(&operation->error) : 0;
}
