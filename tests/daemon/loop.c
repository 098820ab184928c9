/* Input that no descriptor tells of is never slept on. */
#include "daemon/runtime/loop.h"

#include "base/clock.h"
#include "tests/unit/unit.h"

static struct call input;
static bool is_served, has_slept;

static void input_serve(struct call *call)
{
    (void)call;
    is_served = true;
}

static bool input_arrive_last(bool is_last)
{
    if (is_last)
        loop_soon(&input);
    return is_last;
}

static void alarm_ring(struct call *call)
{
    (void)call;
    has_slept = true;
}

static bool is_over(void)
{
    return is_served || has_slept;
}

static void what_the_last_look_finds_is_served_at_once(void **state)
{
    (void)state;
    struct error error;
    struct watch alarm;
    assert_int_equal(loop_open(&error), 0);
    call_init(&input, input_serve);
    loop_set_poll_hook(input_arrive_last);
    watch_init(&alarm, -1, 0, alarm_ring);
    watch_start_timer(&alarm, NS_PER_SECOND);
    loop_run(is_over);
    assert_true(is_served && !has_slept);
    watch_stop(&alarm);
    loop_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_last_look_finds_is_served_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
