#include "client/library/connection/wait.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "client/library/connection/receive.h"
#include "client/library/connection/send.h"

/* A signal can go to another thread, or come just before a sleep, so sleeps are kept this short. */
#define INTERRUPT_CHECK_MS 50

uint64_t deadline_in(int timeout_ms)
{
    return timeout_ms < 0 ? DEADLINE_NEVER : clock_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
}

uint64_t interrupt_next_check(const struct gpuoffload *gpu)
{
    return gpu->is_interrupted ? deadline_in(INTERRUPT_CHECK_MS) : DEADLINE_NEVER;
}

bool interrupt_check(const struct gpuoffload *gpu, uint64_t *next_check)
{
    if (!gpu->is_interrupted || clock_now_ns() < *next_check)
        return false;
    struct error before = *thread_error();
    bool is_interrupted = gpu->is_interrupted(gpu->user_data);
    *thread_error() = before;
    *next_check = interrupt_next_check(gpu);
    return is_interrupted;
}

/*
 * Returns whether a signal ended the sleep.
 *
 * Unlike poll(), a blocked recv() also stirs when the daemon reads our request. If that is the only
 * request and was sent just now, our core then wakes up while the daemon works, not afterwards.
 */
static bool socket_sleep(struct gpuoffload *gpu, uint64_t deadline)
{
    bool is_full = gpu->link.is_full;
    struct pollfd watch = {gpu->link.socket, is_full ? POLLIN | POLLOUT : POLLIN};
    bool wakes_early =
        gpu->reader.spinner.limit_ns == 0 && gpu->operations.awaited == 1 && !is_full;
    gpu->reader.sleepers++;
    connection_unlock(gpu);
    int status = 0;
    if (deadline == DEADLINE_NEVER) {
        if (!wakes_early || recv(watch.fd, &(char){0}, 1, MSG_PEEK) < 0)
            status = poll(&watch, 1, -1);
    } else {
        uint64_t now = clock_now_ns();
        struct timespec left = timespec_from_ns(deadline > now ? deadline - now : 0);
        status = ppoll(&watch, 1, &left, NULL);
    }
    connection_lock(gpu);
    gpu->reader.sleepers--;
    return status < 0;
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
static bool wait_as_reader(struct gpuoffload *gpu, uint64_t deadline)
{
    bool was_signalled = false;
    gpu->reader.is_taken = true;
    bool has_news = reader_spin(gpu);
    if (!has_news || gpu->reader.sleepers > 0 || poll_descriptor_is_open(&gpu->poll_descriptor))
        has_news |= connection_leave_ring(gpu);
    if (!has_news && !gpu->failure.code) {
        was_signalled = socket_sleep(gpu, deadline);
        connection_receive(gpu);
    }
    gpu->reader.is_taken = false;
    /* Handling a reply may have added a request. */
    connection_flush_if_due(gpu);
    return was_signalled;
}

/*
 * The reader may have gone to sleep before the socket filled, so a thread with bytes to send
 * watches for room itself. It watches for replies too, in case the reader leaves meanwhile. Those
 * stay readable until the reader has run, so this thread yields to let it.
 */
static bool wait_as_sender(struct gpuoffload *gpu, uint64_t deadline)
{
    bool was_signalled = socket_sleep(gpu, deadline);
    connection_unlock(gpu);
    sched_yield();
    connection_lock(gpu);
    return was_signalled;
}

static void wait_as_follower(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                             uint64_t deadline)
{
    /* The sleep releases the lock without connection_unlock(), which would have done this. */
    connection_announce(gpu);
    follower_sleep(&gpu->followers, &gpu->lock, is_met, subject, deadline);
}

/* This thread has no role here, so the program's function may itself wait on the connection. */
static bool wait_is_interrupted(struct gpuoffload *gpu, uint64_t *next_check)
{
    connection_unlock(gpu);
    bool is_interrupted = interrupt_check(gpu, next_check);
    connection_lock(gpu);
    return is_interrupted;
}

int wait_until_met(struct gpuoffload *gpu, wait_condition *is_met, const void *subject,
                   uint64_t deadline)
{
    uint64_t next_check = interrupt_next_check(gpu);
    for (;;) {
        connection_flush(gpu);
        if (is_met(gpu, subject))
            return 0;
        if (gpu->failure.code)
            return gpu->failure.code;
        if (deadline != DEADLINE_NEVER && clock_now_ns() >= deadline) {
            connection_catch_up(gpu);
            return is_met(gpu, subject) ? 0 : -ETIMEDOUT;
        }
        uint64_t until = lesser(deadline, next_check);
        bool was_signalled = false;
        if (!gpu->reader.is_taken)
            was_signalled = wait_as_reader(gpu, until);
        else if (gpu->link.is_full)
            was_signalled = wait_as_sender(gpu, until);
        else
            wait_as_follower(gpu, is_met, subject, until);
        if (is_met(gpu, subject))
            return 0;
        if (!gpu->is_interrupted)
            continue;
        if (was_signalled)
            next_check = 0;
        if (wait_is_interrupted(gpu, &next_check))
            return -EINTR;
    }
}

int wait_for(struct gpuoffload *gpu, wait_condition *is_met, const void *subject, uint64_t deadline,
             const char *what)
{
    int status = wait_quietly(gpu, is_met, subject, deadline);
    if (status == 0)
        return 0;
    if (status == -EINTR)
        return report_interrupt(what);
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
    if (operation->status == 0)
        return 0;
    stream_table_note_seen(&gpu->streams, operation);
    return report_error(&operation->error);
}
