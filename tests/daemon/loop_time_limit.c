/* Users' budgets of the loop's time, on a clock that moves only when told to. */
#include "daemon/quota/loop_time_limit.h"

#include "tests/unit/unit.h"

#define ALICE 1000
#define BOB 1001

static uint64_t now_ns = NS_PER_SECOND;

struct waiter {
    struct call retry;
    uint64_t admitted_ns;
};

static size_t waiting;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = timespec_from_ns(now_ns);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool user_is_admitted(uid_t uid)
{
    struct call retry;
    call_init(&retry, NULL);
    bool is_admitted = loop_time_admit(uid, &retry);
    call_cancel(&retry);
    return is_admitted;
}

static int budgets_refill(void **state)
{
    (void)state;
    now_ns += 1000 * NS_PER_SECOND;
    return 0;
}

static void test_a_user_gets_a_burst_and_then_a_share(void **state)
{
    (void)state;
    uint64_t spent_ns = 0, started_ns = now_ns;
    for (; now_ns < started_ns + 10 * NS_PER_SECOND; now_ns += NS_PER_MS) {
        bool is_admitted = user_is_admitted(ALICE);
        assert_true(is_admitted || spent_ns >= LOOP_TIME_BURST_NS);
        assert_true(user_is_admitted(BOB));
        if (is_admitted) {
            loop_time_charge(ALICE, NS_PER_MS);
            spent_ns += NS_PER_MS;
        }
    }
    assert_in_range(spent_ns, 1050 * NS_PER_MS, 1051 * NS_PER_MS);
}

static void waiter_retry(struct call *call)
{
    assert_true(loop_time_admit(ALICE, call));
    container_of(call, struct waiter, retry)->admitted_ns = now_ns;
    loop_time_charge(ALICE, NS_PER_MS);
    waiting--;
}

static bool line_is_served(void)
{
    now_ns += NS_PER_MS;
    return waiting == 0;
}

static void test_the_line_is_served_in_order_and_paced(void **state)
{
    (void)state;
    struct waiter waiters[4] = {0};
    loop_time_charge(ALICE, LOOP_TIME_BURST_NS + NS_PER_MS);
    for (size_t i = 0; i < 4; i++) {
        call_init(&waiters[i].retry, waiter_retry);
        assert_false(loop_time_admit(ALICE, &waiters[i].retry));
    }
    call_cancel(&waiters[1].retry);
    waiting = 3;
    now_ns += LOOP_TIME_SHARE * NS_PER_MS;
    uint64_t due_ns = now_ns;
    assert_false(user_is_admitted(ALICE)); /* the limit allows one, but a newcomer is last */
    struct call turning;
    call_init(&turning, loop_later);
    loop_later(&turning);
    loop_run(line_is_served);
    call_cancel(&turning);
    assert_int_equal(waiters[1].admitted_ns, 0);
    assert_true(waiters[0].admitted_ns >= due_ns);
    assert_true(waiters[2].admitted_ns > waiters[0].admitted_ns);
    assert_true(waiters[3].admitted_ns > waiters[2].admitted_ns);
}

static void test_a_crowd_of_users_neither_clears_a_debt_nor_leaves_one(void **state)
{
    loop_time_charge(ALICE, 2 * LOOP_TIME_BURST_NS);
    for (uid_t uid = 0; uid < 3 * LOOP_TIME_ACCOUNTS; uid++) {
        loop_time_charge(uid, 2 * LOOP_TIME_BURST_NS);
        assert_false(user_is_admitted(uid));
    }
    assert_false(user_is_admitted(ALICE));
    budgets_refill(state);
    for (uid_t i = 0; i < LOOP_TIME_ACCOUNTS; i++) {
        uid_t uid = BOB + i * LOOP_TIME_ACCOUNTS;
        assert_true(user_is_admitted(uid));
        loop_time_charge(uid, 2 * LOOP_TIME_BURST_NS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_a_user_gets_a_burst_and_then_a_share, budgets_refill),
        cmocka_unit_test_setup(test_the_line_is_served_in_order_and_paced, budgets_refill),
        cmocka_unit_test_setup(test_a_crowd_of_users_neither_clears_a_debt_nor_leaves_one,
                               budgets_refill),
    };
    struct error error;
    if (loop_open(&error) < 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    loop_close();
    return failures;
}
