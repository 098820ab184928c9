/* A forked child: what it inherits, and that it cannot disturb its parent's connection. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/client/session.h"

#define SMALL_QUOTA "[quota]\npinned_bytes=5M\n"

struct estate {
    struct session *session;
    struct gpuoffload_operation *operation;
    struct gpuoffload_event *event;
    struct gpuoffload_plan *plan;
    struct tally tally;
    int fd, descriptors;
};

static void use_the_inheritance(void *context)
{
    struct estate *estate = context;
    struct session *session = estate->session, own = {0};
    require(fcntl(estate->fd, F_GETFD) < 0);
    require(descriptors_count() == estate->descriptors - 3); /* a socket, an epoll, an eventfd */
    struct gpuoffload_buffer *buffer;
    require(session_sum(session, 1) == -ECHILD && strstr(gpuoffload_error(), "fork"));
    require(gpuoffload_host_buffer_new(session->gpu, 1, 0, &buffer) == -ECHILD);
    require(gpuoffload_upload(session->stream, session->ramp.buffer, 0, "x", 1) == -ECHILD);
    require(gpuoffload_operation_wait(estate->operation, GPUOFFLOAD_FOREVER) == -ECHILD);
    require(gpuoffload_stream_wait(session->stream, GPUOFFLOAD_FOREVER) == -ECHILD);
    require(gpuoffload_event_record(session->stream, estate->event, NULL) == -ECHILD);
    require(gpuoffload_event_elapsed(estate->event, estate->event, 0, &(int64_t){0}) == -ECHILD);
    require(gpuoffload_wait(session->gpu, GPUOFFLOAD_FOREVER) == -ECHILD);
    require(gpuoffload_plan_finish(estate->plan) == -ECHILD);
    require(gpuoffload_fd(session->gpu) == -ECHILD);
    require(gpuoffload_dispatch(session->gpu) == -ECHILD && estate->tally.count == 0);

    require(kill(session->daemon.pid, SIGCONT) == 0);
    require(session_connect(&own, session->daemon.socket) == 0);
    require(gpuoffload_copy(own.stream, own.ramp, session->ramp, NULL) == -ECHILD);
    gpuoffload_disconnect(session->gpu);
    const int32_t *ramp = gpuoffload_buffer_data(session->ramp.buffer);
    require(ramp[RAMP_LENGTH - 1] == RAMP_LENGTH - 1);
    gpuoffload_operation_free(estate->operation);
    gpuoffload_event_free(estate->event);
    gpuoffload_plan_free(estate->plan);
    gpuoffload_stream_free(session->stream);
    gpuoffload_buffer_free(session->ramp.buffer);
    require(!address_is_mapped(ramp));
    require(session_sum(&own, RAMP_LENGTH) == RAMP_SUM);
}

/* At the fork, one callback is due and another operation is pending. */
static void a_child_gets_clear_errors_and_its_own_connection(void **state)
{
    struct session *session = *state;
    struct estate estate = {session, .fd = assert_ok(gpuoffload_fd(session->gpu))};
    assert_ok(gpuoffload_event_new(session->gpu, &estate.event));
    assert_ok(gpuoffload_plan_new(session->gpu, &estate.plan));
    struct gpuoffload_submit submit = tally_submit(&estate.tally);
    assert_ok(gpuoffload_event_record(session->stream, estate.event, &submit));
    assert_ok(gpuoffload_wait(session->gpu, PATIENCE_MS));
    session_freeze(session);
    submit.operation = &estate.operation;
    assert_ok(gpuoffload_reduce(session->stream, session->ramp, GPUOFFLOAD_SUM, NULL, &submit));
    estate.descriptors = descriptors_count();
    child_run(use_the_inheritance, &estate);

    assert_ok(gpuoffload_operation_wait(estate.operation, PATIENCE_MS));
    assert_true(fd_is_readable(estate.fd, 0));
    assert_int_equal(gpuoffload_dispatch(session->gpu), 2);
    assert_int_equal(session_sum(session, RAMP_LENGTH), RAMP_SUM);
    gpuoffload_operation_free(estate.operation);
    gpuoffload_event_free(estate.event);
    gpuoffload_plan_free(estate.plan);
}

struct bustle {
    struct session *session;
    atomic_bool should_stop;
};

static int keep_busy(void *context)
{
    struct bustle *bustle = context;
    while (!bustle->should_stop)
        require(session_sum(bustle->session, RAMP_LENGTH) == RAMP_SUM);
    return 0;
}

static void let_go(void *context)
{
    struct session *session = context;
    require(session_sum(session, 1) == -ECHILD);
    session_disconnect(session);
}

/* These threads allocate nothing once warm, since a sanitizer's allocator may not survive fork. */
static void forking_beside_busy_threads_never_deadlocks(void **state)
{
    struct bustle bustle = {*state};
    struct errand errands[3];
    for (size_t i = 0; i < COUNT_OF(errands); i++)
        errand_start(&errands[i], keep_busy, &bustle);
    for (int i = 0; i < 200; i++)
        assert_int_equal(session_sum(bustle.session, 3), 3);
    for (int i = 0; i < 100; i++)
        child_run(let_go, bustle.session);
    bustle.should_stop = true;
    for (size_t i = 0; i < COUNT_OF(errands); i++)
        errand_finish(&errands[i]);
}

static struct gpuoffload_buffer *marked_buffer(struct session *session, size_t size, int mark)
{
    struct gpuoffload_buffer *buffer;
    assert_ok(gpuoffload_host_buffer_new(session->gpu, size, 0, &buffer));
    memset(gpuoffload_buffer_data(buffer), mark, size);
    return buffer;
}

/* It closes every descriptor, as a daemon would, and with an odd mark leaves the reading to its own
 * child. SIGUSR1 is blocked, and tells it to read. */
static _Noreturn void read_later(const uint8_t *bytes, int mark, const sigset_t *signals)
{
    alarm(PATIENCE_MS / 1000);
    closefrom(3);
    if (mark % 2 && fork() > 0)
        _exit(0);
    require(sigwait(signals, &(int){0}) == 0);
    _exit(bytes[0] == mark ? 0 : 1);
}

static void memory_that_a_child_may_read_is_not_handed_out_again(void **state)
{
    struct session *session = *state;
    pid_t children[6];
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    assert_int_equal(pthread_sigmask(SIG_BLOCK, &signals, NULL), 0);
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    for (int i = 0; i < 6; i++) {
        struct gpuoffload_buffer *buffer = marked_buffer(session, 8000, i);
        if ((children[i] = fork()) == 0 && setpgid(0, 0) == 0)
            read_later(gpuoffload_buffer_data(buffer), i, &signals);
        setpgid(children[i], children[i]);
        if (i % 2)
            assert_int_equal(waitpid(children[i], NULL, 0), children[i]);
        gpuoffload_buffer_free(buffer);
    }
    gpuoffload_buffer_free(marked_buffer(session, 8000, 99));
    int failures = 0;
    for (int i = 0, status; i < 6; i++) {
        assert_int_equal(kill(-children[i], SIGUSR1), 0);
        assert_true(waitpid(-children[i], &status, 0) > 0);
        failures += status != 0;
    }
    assert_int_equal(failures, 0);
}

/* The quota has room for only a few of the buffers. Each is freed while its child lives, and one
 * child that has none of them lives throughout. */
static void a_parent_that_forks_often_gets_its_memory_back(void **state)
{
    struct session *session = *state;
    int descriptors = descriptors_count();
    pid_t children[20];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        struct gpuoffload_buffer *buffer = i > 0 ? marked_buffer(session, 1 << 20, 1) : NULL;
        if ((children[i] = fork()) == 0)
            _exit((int)sleep(PATIENCE_MS / 1000));
        gpuoffload_buffer_free(buffer);
        if (i > 0 && kill(children[i], SIGKILL) == 0)
            assert_int_equal(waitpid(children[i], NULL, 0), children[i]);
    }
    assert_int_equal(kill(children[0], SIGKILL), 0);
    assert_int_equal(waitpid(children[0], NULL, 0), children[0]);
    assert_in_range(descriptors_count(), descriptors, descriptors + 2);
}

static void a_child_that_has_called_exec_holds_nothing(void **state)
{
    struct session *session = *state;
    int ends[2];
    struct gpuoffload_buffer *buffer = marked_buffer(session, 3 << 20, 1);
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0 && dup2(ends[1], STDOUT_FILENO) >= 0)
        _exit(execlp("sh", "sh", "-c", "echo; exec sleep 120", NULL));
    assert_int_equal(read(ends[0], &(char){0}, 1), 1);
    gpuoffload_buffer_free(buffer);
    int status = gpuoffload_host_buffer_new(session->gpu, 3 << 20, 0, &buffer);
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_ok(status);
    gpuoffload_buffer_free(buffer);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(a_child_gets_clear_errors_and_its_own_connection),
        session_test(forking_beside_busy_threads_never_deadlocks),
        session_test(memory_that_a_child_may_read_is_not_handed_out_again),
        configured_test(a_parent_that_forks_often_gets_its_memory_back, SMALL_QUOTA),
        configured_test(a_child_that_has_called_exec_holds_nothing, SMALL_QUOTA),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
