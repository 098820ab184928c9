/*
 * The library's use of the heap: none in a steady state, bounded under a flood, and no harm done
 * when any one allocation fails.
 */
#include "tests/client/fake.h"
#include "tests/exhaustion/injector.h"
#include "tests/exhaustion/tour.h"

#define EVENT_COUNT 400

/* Enough waits for the library to have set up its rings. */
#define BUSY_ROUNDS 50

static void small_operations(struct session *session, int rounds)
{
    struct tally tally = {0};
    struct gpuoffload_submit submit = tally_submit(&tally);
    for (int round = 0; round < rounds; round++) {
        require(session_sum(session, RAMP_LENGTH) == RAMP_SUM);
        gpuoffload_batch_begin(session->gpu);
        for (int i = 0; i < 16; i++)
            require(gpuoffload_reduce(session->stream, session->ramp, GPUOFFLOAD_SUM, NULL,
                                      &submit) == 0);
        require(gpuoffload_batch_end(session->gpu) == 0);
        require(gpuoffload_wait(session->gpu, PATIENCE_MS) == 0);
        require(gpuoffload_dispatch(session->gpu) == 16);
    }
}

static void a_steady_state_allocates_nothing(void **state)
{
    int64_t cold = allocations->calls;
    small_operations(*state, BUSY_ROUNDS);
    int64_t warm = allocations->calls;
    assert_true(warm > cold);
    small_operations(*state, 500);
    assert_int_equal(allocations->calls, warm);
}

static void a_million_operations_stay_bounded(void **state)
{
    struct session *session = *state;
    struct gpuoffload_view few = gpuoffload_slice(session->ramp, 0, 0, 4, 1);
    int64_t before = allocations->live;
    allocations->peak = before;
    for (int i = 0; i < 1000000; i++) {
        if (i == 100000) /* the rest in a batch that never ends */
            gpuoffload_batch_begin(session->gpu);
        require(gpuoffload_reduce(session->stream, few, GPUOFFLOAD_SUM, NULL, NULL) == 0);
    }
    assert_in_range(allocations->peak - before, 1, 20000);
    assert_ok(gpuoffload_wait(session->gpu, PATIENCE_MS));
}

/* Running out while a reply is read ends the connection, and the error then stays the same. */
static void session_check_after_shortage(const struct session *session)
{
    if (!session->ramp.buffer)
        return;
    int status = gpuoffload_stream_acknowledge(session->stream);
    int64_t sum = status < 0 ? status : session_sum(session, RAMP_LENGTH);
    if (sum != RAMP_SUM)
        assert_fails((int)sum, -ENOMEM, "memory");
}

/* Returns how many tours failed. */
static int tours_sweep(const char *socket, int64_t count)
{
    int failures = 0;
    for (int64_t victim = 0;; victim++) {
        struct tour tour = {0};
        int64_t live = allocations->live, refused = allocations->failures;
        allocations_fail(victim, count);
        int status = tour_run(&tour, socket);
        if (status < 0) {
            allocations_fail(0, 0);
            assert_fails(status, -ENOMEM, "memory");
            assert_true(allocations->failures > refused);
            session_check_after_shortage(&tour.session);
            failures++;
        }
        tour_end(&tour);
        allocations_fail(0, 0);
        assert_int_equal(allocations->live, live);
        if (allocations->failures == refused)
            return failures;
    }
}

static void any_allocation_may_fail_alone_or_with_all_that_follow(void **state)
{
    struct session *session = *state;
    int descriptors = descriptors_count();
    assert_true(tours_sweep(session->daemon.socket, 1) >= 40);
    assert_true(tours_sweep(session->daemon.socket, INT32_MAX) >= 40);
    assert_int_equal(descriptors_count(), descriptors);
}

/* Once one sum has been made, only asking for rings allocates, and the sum that goes with it. */
static void asking_for_rings_survives_a_lack_of_memory(void **state)
{
    const struct session *session = *state;
    for (int64_t victim = 0;; victim++) {
        struct session own = {0};
        assert_ok(session_connect(&own, session->daemon.socket));
        assert_int_equal(session_sum(&own, RAMP_LENGTH), RAMP_SUM);
        int64_t refused = allocations->failures;
        int right = 0;
        allocations_fail(victim, 1);
        for (int round = 0; round < BUSY_ROUNDS; round++) {
            int64_t sum = session_sum(&own, RAMP_LENGTH);
            require(sum == RAMP_SUM || sum == -ENOMEM);
            right += sum == RAMP_SUM;
        }
        allocations_fail(0, 0);
        assert_in_range(right, BUSY_ROUNDS - (victim > 0), BUSY_ROUNDS);
        session_disconnect(&own);
        if (allocations->failures == refused) {
            assert_true(victim > 0);
            return;
        }
    }
}

static void releases_survive_a_lack_of_memory(void **state)
{
    struct fake *fake = *state;
    struct gpuoffload_event *events[EVENT_COUNT]; /* more releases than the writer has room for */
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        fake_play_one(fake, reply_of(0, ""));
        assert_ok(gpuoffload_event_new(fake->gpu, &events[i]));
        fake_finish(fake);
    }
    gpuoffload_batch_begin(fake->gpu);
    allocations_fail(0, 1000000);
    for (size_t i = 0; i < EVENT_COUNT; i++)
        gpuoffload_event_free(events[i]);
    int status = fake_fill(fake, NULL);
    allocations_fail(0, 0);
    assert_fails(status, -ENOMEM, "memory");
    assert_ok(fake_fill(fake, NULL));
    assert_ok(gpuoffload_batch_end(fake->gpu));
    uint64_t previous = 0;
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        uint64_t handle = fake_take(fake, WIRE(REQUEST__KIND_RELEASE))->release->handle;
        assert_true(handle > previous);
        previous = handle;
    }
    fake_take(fake, WIRE(REQUEST__KIND_FILL));
    assert_true(fake_is_idle(fake));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(a_steady_state_allocates_nothing),
        session_test(a_million_operations_stay_bounded),
        session_test(any_allocation_may_fail_alone_or_with_all_that_follow),
        session_test(asking_for_rings_survives_a_lack_of_memory),
        fake_test(releases_survive_a_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
