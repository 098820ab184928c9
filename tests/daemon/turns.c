/* The order in which users' calls are made, on a clock that moves only when a call says so. */
#include "daemon/runtime/turns.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#define CROWD 2000

static uint64_t now_ns = NS_PER_SECOND, thread_ns;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    *now = timespec_from_ns(clock == CLOCK_THREAD_CPUTIME_ID ? thread_ns : now_ns);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* A connection that always has another request. */
static struct busy {
    struct call call;
    struct line *line;
    uint64_t cost_ns, preempted_ns, served;
} crowd[CROWD], modest;

static struct line greedy_line, modest_line;

static void busy_serve(struct call *call)
{
    struct busy *busy = container_of(call, struct busy, call);
    busy->served++;
    thread_ns += busy->cost_ns;
    now_ns += busy->cost_ns + busy->preempted_ns;
    line_join(busy->line, call);
}

static void busy_start(struct busy *busy, struct line *line, uint64_t cost_ns)
{
    *busy = (struct busy){.line = line, .cost_ns = cost_ns};
    call_init(&busy->call, busy_serve);
    line_join(line, &busy->call);
}

static void turns_take(int count)
{
    for (int turn = 0; turn < count; turn++)
        lines_take_turns();
}

static int lines_open(void **state)
{
    (void)state;
    struct error error;
    now_ns += 10 * NS_PER_SECOND;
    int status = loop_open(&error);
    line_init(&greedy_line);
    line_init(&modest_line);
    return status;
}

static int lines_close(void **state)
{
    (void)state;
    while (list_pop(&greedy_line.calls) || list_pop(&modest_line.calls))
        ;
    line_destroy(&greedy_line);
    line_destroy(&modest_line);
    loop_close();
    return 0;
}

static void test_a_crowd_gets_one_share_and_its_members_take_turns(void **state)
{
    (void)state;
    for (int i = 0; i < CROWD; i++)
        busy_start(&crowd[i], &greedy_line, LINE_TURN_NS / 4 + 1);
    busy_start(&modest, &modest_line, NS_PER_US);
    turns_take(CROWD);
    assert_int_equal(modest.served, CROWD);
    for (int i = 0; i < CROWD; i++)
        assert_int_equal(crowd[i].served, 4);
}

static void test_calls_that_take_no_time_are_counted(void **state)
{
    (void)state;
    for (int i = 0; i < CROWD; i++)
        busy_start(&crowd[i], &greedy_line, 0);
    turns_take(1);
    assert_int_equal(crowd[LINE_TURN_CALLS - 1].served, 1);
    assert_int_equal(crowd[LINE_TURN_CALLS].served, 0);
}

static void test_long_calls_lead_to_a_rest_only_beside_others(void **state)
{
    (void)state;
    busy_start(&crowd[0], &greedy_line, 10 * NS_PER_MS);
    turns_take(20);
    assert_int_equal(crowd[0].served, 20);
    busy_start(&modest, &modest_line, NS_PER_US);
    turns_take(20);
    assert_int_equal(modest.served, 20);
    assert_int_equal(crowd[0].served, 22);
    assert_true(watch_is_started(&greedy_line.rest));
}

static void test_being_preempted_leads_to_no_rest(void **state)
{
    (void)state;
    busy_start(&crowd[0], &greedy_line, NS_PER_US);
    crowd[0].preempted_ns = 10 * NS_PER_MS;
    busy_start(&modest, &modest_line, NS_PER_US);
    turns_take(20);
    assert_int_equal(crowd[0].served, 20);
}

static struct watch ready;
static int ready_calls, turns_unwatched;

static void ready_serve(struct call *call)
{
    (void)call;
    ready_calls++;
}

static bool ready_was_served_twice(void)
{
    turns_unwatched += !event_pending(&ready.event, EV_READ, NULL);
    return ready_calls == 2 || crowd[0].served > 3;
}

static void test_a_ready_descriptor_is_not_polled_while_it_waits_in_line(void **state)
{
    (void)state;
    int fd = eventfd(1, 0);
    for (int i = 0; i < 50; i++)
        busy_start(&crowd[i], &greedy_line, LINE_TURN_NS + 1);
    watch_init_in_line(&ready, &greedy_line, fd, EV_READ, ready_serve);
    assert_true(watch_start(&ready));
    loop_run(ready_was_served_twice);
    assert_int_equal(ready_calls, 2);
    assert_in_range(turns_unwatched, 90, 100);
    watch_stop(&ready);
    close(fd);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, lines_open, lines_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_crowd_gets_one_share_and_its_members_take_turns),
        TEST(test_calls_that_take_no_time_are_counted),
        TEST(test_long_calls_lead_to_a_rest_only_beside_others),
        TEST(test_being_preempted_leads_to_no_rest),
        TEST(test_a_ready_descriptor_is_not_polled_while_it_waits_in_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
