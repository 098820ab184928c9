/* The search, on imagined devices whose times and results are known. */
#include "daemon/tuning/search.h"

#include <stdlib.h>

#include "tests/unit/unit.h"

static const struct device_info info = {
    .knob_count = 3,
    .knobs = {{"a", 8, 1, 64}, {"b", 8, 1, 64}, {"fixed", 5, 1, 64, .is_fixed = true}},
};

static const struct search_limits thorough = {256, 15, 3};

struct imagined {
    uint64_t fastest;    /* of knob a; the others make no difference */
    uint64_t step_ns;    /* lost, of 1000, for each doubling away from that */
    uint64_t noise_ns;   /* at most */
    uint64_t unsound;    /* a value of knob a that changes the results */
    uint32_t lucky_duel; /* in this one, counted from 1, the rival seems fast */
};

static struct knob_search search_run(const struct imagined *device,
                                     const struct search_limits *limits, uint64_t present)
{
    struct knob_search search;
    struct random random = {1};
    struct knob_values values;
    uint32_t knob, percent = 0;
    search_start(&search, &info, &(struct knob_values){{present}}, limits);
    while (search_next(&search, &knob, &values)) {
        assert_in_range(values.of[knob], 1, 64);
        assert_int_equal(values.of[2], 5);
        assert_in_range(search_percent(&search), percent, 99);
        percent = search_percent(&search);
        int steps = abs(__builtin_ctzll(values.of[0]) - __builtin_ctzll(device->fastest));
        uint64_t ns = 1000 + steps * device->step_ns + random_between(&random, 0, device->noise_ns);
        if (search.duel + 1 == device->lucky_duel && values.of[knob] != search.best.of[knob])
            ns /= 2;
        search_record(&search, ns, values.of[0] == device->unsound);
    }
    assert_int_equal(search_percent(&search), 100);
    return search;
}

static void test_the_fastest_is_found_and_its_gain_measured(void **state)
{
    (void)state;
    struct knob_search search = search_run(&(struct imagined){32, 250, 20}, &thorough, 0);
    assert_int_equal(search.best.of[0], 32);
    assert_int_equal(search.best.of[1], 8);
    assert_int_equal(search.findings[0].candidates, 6);
    assert_in_range(100 * search.findings[0].speedup, 147, 152);
    assert_true(search.findings[1].speedup == 0);
}

static void test_a_short_search_stays_near_the_present_value(void **state)
{
    (void)state;
    struct knob_search search =
        search_run(&(struct imagined){64, 250}, &(struct search_limits){2, 7, 1}, 2);
    assert_int_equal(search.findings[0].before, 2);
    assert_int_equal(search.findings[0].candidates, 2);
    assert_int_equal(search.best.of[0], 4);
}

static void test_noise_luck_and_slight_gains_move_nothing(void **state)
{
    (void)state;
    const struct imagined devices[] = {{32, 10, 1000}, {32, 5}, {32, .lucky_duel = 2}};
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
        struct knob_search search = search_run(&devices[i], &thorough, 0);
        assert_int_equal(search.best.of[0], 8);
        assert_true(search.findings[0].speedup == 0);
    }
}

static void test_other_bits_are_refused_however_fast(void **state)
{
    (void)state;
    struct knob_search search =
        search_run(&(struct imagined){64, 250, .unsound = 64}, &thorough, 0);
    assert_int_equal(search.best.of[0], 32);
    assert_int_equal(search.findings[0].wrong, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_fastest_is_found_and_its_gain_measured),
        cmocka_unit_test(test_a_short_search_stays_near_the_present_value),
        cmocka_unit_test(test_noise_luck_and_slight_gains_move_nothing),
        cmocka_unit_test(test_other_bits_are_refused_however_fast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
