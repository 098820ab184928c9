/* The end of a connection, from either side, and what still works afterwards. */
#include <signal.h>

#include "tests/client/session.h"

static void submit_sum(struct session *session, const struct gpuoffload_submit *submit)
{
    assert_ok(gpuoffload_reduce(session->stream, session->ramp, GPUOFFLOAD_SUM, NULL, submit));
}

static void daemon_kill(struct session *session)
{
    assert_int_equal(kill(session->daemon.pid, SIGKILL), 0);
    assert_int_equal(test_daemon_wait(&session->daemon), 128 + SIGKILL);
}

static void a_killed_daemon_fails_everything_once(void **state)
{
    struct session *session = *state;
    int fd = assert_ok(gpuoffload_fd(session->gpu));
    struct tally tally = {0};
    struct gpuoffload_submit submit = tally_submit(&tally);
    session_freeze(session);
    submit_sum(session, &submit);
    submit_sum(session, &submit);
    daemon_kill(session);
    assert_true(fd_is_readable(fd, PATIENCE_MS));
    assert_fails(gpuoffload_dispatch(session->gpu), -ECONNRESET, "went away");
    assert_int_equal(tally.count, 2);
    assert_int_equal(tally.statuses[0], -ECONNRESET);
    assert_int_equal(tally.statuses[1], -ECONNRESET);
    assert_false(fd_is_readable(fd, 0));
    assert_fails(gpuoffload_stream_wait(session->stream, 0), -ECONNRESET, "went away");

    struct session next = {0};
    test_daemon_start(&next.daemon, NULL);
    assert_ok(session_connect(&next, next.daemon.socket));
    assert_ok(gpuoffload_upload(next.stream, next.ramp.buffer, 0,
                                (int32_t *)gpuoffload_buffer_data(session->ramp.buffer) + 10, 8));
    assert_int_equal(session_sum(&next, 2), 10 + 11);
    session_disconnect(&next);
    test_daemon_stop(&next.daemon);
}

static int sum_the_ramp(void *session)
{
    return (int)session_sum(session, RAMP_LENGTH);
}

static int wait_for_all(void *session)
{
    return gpuoffload_wait(((struct session *)session)->gpu, GPUOFFLOAD_FOREVER);
}

static int wait_for_a_name(void *session)
{
    struct gpuoffload_buffer *buffer;
    return gpuoffload_open(((struct session *)session)->gpu, "never", GPUOFFLOAD_FOREVER, &buffer);
}

static int wait_for_memory(void *session)
{
    struct gpuoffload_buffer *buffer;
    return gpuoffload_host_buffer_new(((struct session *)session)->gpu, 4 << 20, 0, &buffer);
}

static int wait_for_room(void *context)
{
    struct session *session = context;
    int status = 0;
    while (status == 0)
        status = gpuoffload_copy(session->stream, session->ramp, session->ramp, NULL);
    return status;
}

static void a_killed_daemon_ends_every_kind_of_wait(void **state)
{
    int (*const waits[])(void *) = {sum_the_ramp, wait_for_all, wait_for_a_name, wait_for_memory,
                                    wait_for_room};
    struct session *session = *state, other = {0};
    struct errand waiters[2][COUNT_OF(waits)];
    assert_ok(session_connect(&other, session->daemon.socket));
    session_freeze(session);
    for (size_t client = 0; client < COUNT_OF(waiters); client++) {
        struct session *own = client ? &other : session;
        submit_sum(own, NULL);
        for (size_t i = 0; i < COUNT_OF(waits); i++) {
            errand_start(&waiters[client][i], waits[i], own);
            errand_await_sleep(&waiters[client][i]);
        }
    }
    daemon_kill(session);
    for (size_t client = 0; client < COUNT_OF(waiters); client++)
        for (size_t i = 0; i < COUNT_OF(waits); i++)
            assert_int_equal(errand_finish(&waiters[client][i]), -ECONNRESET);
    session_disconnect(&other);
}

/* Such a wait sleeps in another system call, which must leave the reply and its descriptor. */
static void a_killed_daemon_ends_a_lone_wait_without_polling(void **state)
{
    struct session *session = *state, own = {0};
    struct gpuoffload_connect_options options = {.size = sizeof options,
                                                 .socket = session->daemon.socket,
                                                 .flags = GPUOFFLOAD_CONNECT_NO_POLLING};
    struct gpuoffload_buffer *buffer;
    struct errand waiter;
    assert_ok(gpuoffload_connect(&options, &own.gpu));
    assert_ok(gpuoffload_host_buffer_new(own.gpu, 1, 0, &buffer));
    gpuoffload_buffer_free(buffer);
    errand_start(&waiter, wait_for_a_name, &own);
    errand_await_sleep(&waiter);
    daemon_kill(session);
    assert_int_equal(errand_finish(&waiter), -ECONNRESET);
    session_disconnect(&own);
}

/* With its default action, SIGPIPE would end this test. */
static void sending_to_a_dead_daemon_raises_no_signal(void **state)
{
    struct session *session = *state;
    signal(SIGPIPE, SIG_DFL);
    daemon_kill(session);
    struct tally tally = {0};
    struct gpuoffload_submit submit = tally_submit(&tally);
    assert_fails(gpuoffload_copy(session->stream, session->ramp, session->ramp, &submit),
                 -ECONNRESET, "went away");
    assert_true(fd_is_readable(gpuoffload_fd(session->gpu), 0));
    assert_fails(gpuoffload_dispatch(session->gpu), -ECONNRESET, "went away");
    assert_int_equal(tally.count, 0);
}

static void a_stopped_daemon_says_so(void **state)
{
    struct session *session = *state;
    assert_int_equal(kill(session->daemon.pid, SIGTERM), 0);
    assert_int_equal(test_daemon_wait(&session->daemon), 0);
    assert_int_equal(session_sum(session, 1), -ESHUTDOWN);
}

static void objects_outlive_their_connection(void **state)
{
    struct session *session = *state;
    struct gpuoffload_operation *done, *pending;
    struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &done};
    submit_sum(session, &submit);
    assert_ok(gpuoffload_wait(session->gpu, PATIENCE_MS));
    session_freeze(session);
    submit.operation = &pending;
    submit_sum(session, &submit);
    int descriptors = descriptors_count();
    gpuoffload_disconnect(session->gpu);
    session->gpu = NULL;
    assert_int_equal(kill(session->daemon.pid, SIGCONT), 0);
    assert_int_equal(descriptors_count(), descriptors - 1);

    struct gpuoffload_result result = {.size = sizeof result};
    assert_ok(gpuoffload_operation_result(done, &result));
    assert_int_equal(result.sum.integer, RAMP_SUM);
    assert_fails(gpuoffload_operation_result(pending, &result), -ENOTCONN, "disconnect");
    assert_int_equal(session_sum(session, 1), -ENOTCONN);
    const int32_t *ramp = gpuoffload_buffer_data(session->ramp.buffer);
    assert_int_equal(ramp[7], 7);
    session_disconnect(session);
    assert_false(address_is_mapped(ramp));
    gpuoffload_operation_free(done);
    gpuoffload_operation_free(pending);
}

static void ignore(int number)
{
    (void)number;
}

static void signals_do_not_end_a_wait(void **state)
{
    struct session *session = *state;
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL), 0);
    session_freeze(session);
    struct errand waiter;
    errand_start(&waiter, sum_the_ramp, session);
    for (int i = 0; i < 10; i++) {
        errand_await_sleep(&waiter);
        assert_int_equal(pthread_kill(waiter.thread, SIGUSR1), 0);
    }
    assert_int_equal(kill(session->daemon.pid, SIGCONT), 0);
    assert_int_equal(errand_finish(&waiter), RAMP_SUM);
}

static int version_reopen(struct gpuoffload **gpu, const char *socket, const char *name)
{
    struct gpuoffload_connect_options options = {.size = sizeof options, .socket = socket};
    struct gpuoffload_snapshot *snapshot;
    int status = gpuoffload_reopen(gpu, &options, name, 20, &snapshot);
    int version = (int)gpuoffload_snapshot_version(snapshot);
    gpuoffload_snapshot_free(snapshot);
    return status < 0 ? status : version;
}

static void byte_publish(struct gpuoffload *gpu, int times)
{
    struct gpuoffload_layout layout = {.size = sizeof layout, .dtype = GPUOFFLOAD_INT8};
    for (struct gpuoffload_buffer *buffer; times-- > 0; gpuoffload_buffer_free(buffer)) {
        assert_ok(gpuoffload_device_buffer_new(gpu, GPUOFFLOAD_DEFAULT_DEVICE, 1, &buffer));
        assert_ok(gpuoffload_publish(buffer, "byte", &layout, NULL));
    }
}

static void reopening_replaces_only_a_lost_connection(void **state)
{
    struct session *session = *state;
    struct gpuoffload *gpu = NULL, *stranded = NULL;
    byte_publish(session->gpu, 1);
    assert_int_equal(version_reopen(&stranded, session->daemon.socket, "byte"), 1);
    assert_int_equal(version_reopen(&gpu, session->daemon.socket, "byte"), 1);
    assert_fails(version_reopen(&gpu, "", "absent"), -ENOENT, "absent");
    daemon_kill(session);
    assert_fails(version_reopen(&stranded, session->daemon.socket, "byte"), -ECONNREFUSED,
                 session->daemon.socket);
    assert_null(stranded);

    struct test_daemon next;
    test_daemon_start(&next, NULL);
    struct gpuoffload *publisher = test_daemon_connect(&next);
    byte_publish(publisher, 2);
    assert_int_equal(version_reopen(&gpu, next.socket, "byte"), 2);
    gpuoffload_disconnect(publisher);
    gpuoffload_disconnect(gpu);
    test_daemon_stop(&next);
}

static void printing_to_a_closed_descriptor_loses_no_connection(void **state)
{
    struct session *session = *state, second = {0};
    int saved = dup(STDOUT_FILENO);
    close(STDOUT_FILENO);
    int status = session_connect(&second, session->daemon.socket);
    ssize_t written = write(STDOUT_FILENO, "hello world", 11);
    int64_t sum = status < 0 ? status : session_sum(&second, RAMP_LENGTH);
    session_disconnect(&second);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    assert_int_equal(written, -1);
    assert_int_equal(sum, RAMP_SUM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(a_killed_daemon_fails_everything_once),
        session_test(a_killed_daemon_ends_every_kind_of_wait),
        session_test(a_killed_daemon_ends_a_lone_wait_without_polling),
        session_test(sending_to_a_dead_daemon_raises_no_signal),
        session_test(a_stopped_daemon_says_so),
        session_test(objects_outlive_their_connection),
        session_test(reopening_replaces_only_a_lost_connection),
        session_test(signals_do_not_end_a_wait),
        session_test(printing_to_a_closed_descriptor_loses_no_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
