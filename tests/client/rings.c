/* A busy connection takes to shared memory, and nothing else about it changes. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/client/fake.h"
#include "tests/client/session.h"

#define EXPORTED __attribute__((visibility("default")))
#define POLLING "[daemon]\npoll_microseconds = 100000\n"

/* Several times what it takes for the library to ask. */
#define MANY_WAITS 200

static atomic_ulong socket_calls;

EXPORTED ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    socket_calls++;
    return syscall(SYS_sendmsg, fd, message, flags);
}

EXPORTED ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    socket_calls++;
    return syscall(SYS_recvmsg, fd, message, flags);
}

/* Of this process. Every arena is larger. */
static struct ring_pair *rings_find(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    require(maps);
    uintptr_t found = 0;
    for (char line[512], *rest; fgets(line, sizeof line, maps);) {
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        if (strstr(line, "/memfd:") && end - start == sizeof(struct ring_pair))
            found = start;
    }
    require(fclose(maps) == 0);
    return (struct ring_pair *)found;
}

static uint64_t patience_end(void)
{
    return clock_now_ns() + PATIENCE_MS * NS_PER_MS;
}

static void sums_repeat(const struct session *session)
{
    for (int i = 0; i < MANY_WAITS; i++)
        assert_int_equal(session_sum(session, RAMP_LENGTH), RAMP_SUM);
}

/* Returns once the reply has been sent, and before the library has looked for it. */
static void sum_submit(const struct session *session, const struct ring *replies,
                       const struct gpuoffload_submit *submit)
{
    uint64_t before = replies->end + replies->sent, deadline = patience_end();
    assert_ok(gpuoffload_reduce(session->stream, session->ramp, GPUOFFLOAD_SUM, NULL, submit));
    while (replies->end + replies->sent == before) {
        assert_true(clock_now_ns() < deadline);
        sched_yield();
    }
}

/* Returns after a sum that used the rings alone, and left that of replies open. */
static struct ring_pair *rings_warm(const struct session *session)
{
    uint64_t deadline = patience_end();
    struct ring_pair *rings;
    while (!(rings = rings_find()) || rings->replies.sent == 0) {
        assert_true(clock_now_ns() < deadline);
        assert_int_equal(session_sum(session, RAMP_LENGTH), RAMP_SUM);
    }
    for (unsigned long before = socket_calls - 1;
         before != socket_calls || rings->replies.end % 2 == 0;) {
        assert_true(clock_now_ns() < deadline);
        before = socket_calls;
        sum_submit(session, &rings->replies, NULL);
        assert_ok(gpuoffload_wait(session->gpu, PATIENCE_MS));
    }
    return rings;
}

static void only_a_busy_connection_has_rings(void **state)
{
    struct session *session = *state;
    assert_null(rings_find());
    assert_fails(gpuoffload_batch_end(session->gpu), -EINVAL, "no batch");
    rings_warm(session);
    assert_non_null(strstr(gpuoffload_error(), "no batch"));
    session_disconnect(session);
    assert_null(rings_find());
}

static void a_connection_that_never_polls_has_none(void **state)
{
    struct session *session = *state;
    struct gpuoffload *gpu;
    struct gpuoffload_connect_options options = {.size = sizeof options,
                                                 .socket = session->daemon.socket,
                                                 .flags = GPUOFFLOAD_CONNECT_NO_POLLING};
    assert_ok(gpuoffload_connect(&options, &gpu));
    for (int i = 0; i < MANY_WAITS; i++)
        assert_ok(gpuoffload_device_least_loaded(gpu));
    assert_null(rings_find());
    gpuoffload_disconnect(gpu);
}

static void callback_await(const struct session *session, int fd, struct tally *tally)
{
    for (int before = tally->count; tally->count == before;) {
        assert_true(fd_is_readable(fd, PATIENCE_MS));
        assert_ok(gpuoffload_dispatch(session->gpu));
    }
}

/* The first reply is in the ring already when the descriptor is made. */
static void the_descriptor_tells_of_every_completion(void **state)
{
    struct session *session = *state;
    struct tally tally = {0};
    struct gpuoffload_submit submit = tally_submit(&tally);
    sum_submit(session, &rings_warm(session)->replies, &submit);
    int fd = assert_ok(gpuoffload_fd(session->gpu));
    callback_await(session, fd, &tally);
    for (int i = 0; i < MANY_WAITS; i++) {
        assert_int_equal(session_sum(session, RAMP_LENGTH), RAMP_SUM);
        assert_ok(gpuoffload_reduce(session->stream, session->ramp, GPUOFFLOAD_SUM, NULL, &submit));
        callback_await(session, fd, &tally);
    }
}

/* More than a ring holds goes each way, and an arena's descriptor comes in the midst of it. */
static void long_batches_and_descriptors_keep_their_order(void **state)
{
    struct session *session = *state;
    static struct gpuoffload_operation *operations[RAMP_LENGTH];
    for (size_t length = 1; length <= RAMP_LENGTH; length *= 10) {
        struct gpuoffload_buffer *buffer;
        rings_warm(session);
        gpuoffload_batch_begin(session->gpu);
        for (size_t i = 0; i < length; i++) {
            struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &operations[i]};
            assert_ok(gpuoffload_reduce(session->stream,
                                        gpuoffload_slice(session->ramp, 0, 0, i, 1), GPUOFFLOAD_SUM,
                                        NULL, &submit));
        }
        assert_ok(gpuoffload_host_buffer_new(session->gpu, (4 << 20) + (length << 12), 0, &buffer));
        assert_ok(gpuoffload_batch_end(session->gpu));
        for (size_t i = 0; i < length; i++) {
            struct gpuoffload_result result = {.size = sizeof result};
            assert_ok(gpuoffload_operation_result(operations[i], &result));
            assert_int_equal(result.sum.integer, i * (i - 1) / 2);
            gpuoffload_operation_free(operations[i]);
        }
        gpuoffload_buffer_free(buffer);
    }
}

static void leave_the_rings_alone(void *context)
{
    require(!rings_find());
    require(session_sum(context, 1) == -ECHILD);
    session_disconnect(context);
}

static void a_child_does_not_have_them(void **state)
{
    struct session *session = *state;
    rings_warm(session);
    child_run(leave_the_rings_alone, session);
    assert_true(rings_find()->replies.end % 2 == 1);
    rings_warm(session);
}

static void a_request_in_a_dead_daemon_s_ring_fails(void **state)
{
    struct session *session = *state;
    struct ring *requests = &rings_warm(session)->requests;
    for (session_freeze(session); requests->end % 2 == 0; session_freeze(session)) {
        assert_int_equal(kill(session->daemon.pid, SIGCONT), 0);
        rings_warm(session);
    }
    assert_int_equal(kill(session->daemon.pid, SIGKILL), 0);
    assert_int_equal(test_daemon_wait(&session->daemon), 128 + SIGKILL);
    assert_fails((int)session_sum(session, 1), -ECONNRESET, "went away");
}

static void without_a_spare_descriptor_it_carries_on(void **state)
{
    struct session *session = *state;
    struct gpuoffload_buffer *buffer;
    struct rlimit limit = descriptors_exhaust(0);
    sums_repeat(session);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_null(rings_find());
    assert_ok(gpuoffload_host_buffer_new(session->gpu, 4 << 20, 0, &buffer));
    gpuoffload_buffer_free(buffer);
}

/* Returns its id, and gives that of the fill behind it. */
static uint64_t fake_take_request_for_rings(struct fake *fake, uint64_t *fill)
{
    fake->knows_rings = true;
    uint64_t id = fake_fill_and_take(fake, NULL);
    for (int i = 0; i < MANY_WAITS; i++)
        assert_int_equal(gpuoffload_wait(fake->gpu, 1), -ETIMEDOUT);
    fake_answer(fake, id, 0, "");
    assert_ok(fake_fill(fake, NULL));
    id = fake_take(fake, WIRE(REQUEST__KIND_NEW_RINGS))->id;
    *fill = fake_take(fake, WIRE(REQUEST__KIND_FILL))->id;
    return id;
}

static void fake_check_in_service(struct fake *fake)
{
    fake_answer(fake, fake_fill_and_take(fake, NULL), 0, "");
    assert_ok(gpuoffload_wait(fake->gpu, PATIENCE_MS));
}

/* The second is a daemon behind a relay that drops descriptors. */
static void an_old_daemon_or_a_lost_descriptor_changes_nothing(void **state)
{
    struct fake *fake = *state;
    const int answers[] = {-EOPNOTSUPP, 0};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        fake_connect(fake, FAKE_WINDOW);
        uint64_t fill;
        fake_answer(fake, fake_take_request_for_rings(fake, &fill), answers[i], "");
        fake_answer(fake, fill, 0, "");
        for (int k = 0; k < MANY_WAITS; k++)
            fake_check_in_service(fake);
        assert_null(rings_find());
        WireReply reply = reply_of(0, "");
        reply.id = fake_fill_and_take(fake, NULL);
        fake_send(fake, &reply, dup(STDERR_FILENO));
        assert_fails(gpuoffload_wait(fake->gpu, PATIENCE_MS), -EPROTO, "not asked for");
    }
}

/* The wait that reads the offer also takes it up, or an idle client would hold the daemon's
 * descriptor. Returns the ring of replies, open, which the daemon has not joined. */
static struct ring *fake_start_rings(struct fake *fake)
{
    int fd = memfd_create("rings", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(fd, sizeof(struct ring_pair)), 0);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    WireReply replies[] = {reply_of(0, ""), reply_of(0, "")};
    replies[0].id = fake_take_request_for_rings(fake, &replies[1].id);
    assert_ok(frame_writer_append(&fake->writer, &replies[0].base));
    fake_send(fake, &replies[1], fd);
    assert_ok(gpuoffload_wait(fake->gpu, PATIENCE_MS));
    assert_true(fd_is_readable(fake->socket, 0));
    fake_take(fake, WIRE(REQUEST__KIND_START_RINGS));
    fake_check_in_service(fake);
    struct ring *ring = &rings_find()->replies;
    assert_true(ring->end % 2 == 1);
    return ring;
}

/* They are more than the library takes at once, and only the last has a callback. */
static void making_the_descriptor_empties_the_ring(void **state)
{
    struct fake *fake = *state;
    struct ring *replies = fake_start_rings(fake);
    struct tally tally = {0};
    struct gpuoffload_submit submit = tally_submit(&tally);
    ring_join(&fake->writer.ring, replies);
    while (replies->end / 2 - replies->taken < RING_CAPACITY - 100)
        fake_answer(fake, fake_fill_and_take(fake, NULL), 0, "");
    fake_answer(fake, fake_fill_and_take(fake, &submit), 0, "");
    assert_true(fd_is_readable(assert_ok(gpuoffload_fd(fake->gpu)), 0));
    assert_int_equal(gpuoffload_dispatch(fake->gpu), 1);
}

static void a_ring_that_claims_too_much_ends_the_connection(void **state)
{
    struct fake *fake = *state;
    struct ring *replies = fake_start_rings(fake);
    replies->end += 2 * (RING_CAPACITY + 1);
    fake_fill_and_take(fake, NULL);
    assert_fails(gpuoffload_wait(fake->gpu, PATIENCE_MS), -EPROTO, "ring claims 7937 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        configured_test(only_a_busy_connection_has_rings, POLLING),
        session_test(a_connection_that_never_polls_has_none),
        configured_test(the_descriptor_tells_of_every_completion, POLLING),
        configured_test(long_batches_and_descriptors_keep_their_order, POLLING),
        configured_test(a_child_does_not_have_them, POLLING),
        configured_test(a_request_in_a_dead_daemon_s_ring_fails, POLLING),
        session_test(without_a_spare_descriptor_it_carries_on),
        listening_test(an_old_daemon_or_a_lost_descriptor_changes_nothing),
        fake_test(making_the_descriptor_empties_the_ring),
        fake_test(a_ring_that_claims_too_much_ends_the_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
