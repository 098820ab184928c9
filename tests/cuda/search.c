/*
 * Searches on the simulated driver: the seeded reference cases, then what the kernels read and how
 * the rounds go.
 *
 *     cuda_search [REPEATS]   multiplies the number of seeded cases
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "compute/search/pass.h"
#include "tests/backend/search_cases.h"
#include "tests/cuda/launches.h"
#include "tests/cuda/search_problem.h"

#define LARGE_SLICE_BYTES (1 << 30)

static unsigned repeats = 1;
static struct rig rig;

static int rig_open_large(void **state)
{
    (void)state;
    rig_open(&rig, &cuda_backend_ops, &(struct backend_options){.slice_bytes = LARGE_SLICE_BYTES});
    return 0;
}

static int rig_open_small(void **state)
{
    (void)state;
    rig_open(&rig, &cuda_backend_ops, &(struct backend_options){.slice_bytes = 32768});
    return 0;
}

static int rig_finish(void **state)
{
    (void)state;
    rig_close(&rig);
    return 0;
}

static void test_seeded_passes(void **state)
{
    (void)state;
    assert_true(search_cases_run(&rig, 3 * repeats, 300));
    assert_true(search_cases_run(&rig, repeats, 20000));
}

static void test_rows_of_many_tiles(void **state)
{
    (void)state;
    for (uint32_t metric = 0; metric < METRIC_END; metric++)
        search_problem_run(&rig, (struct search_problem){DTYPE_FLOAT32, 3,
                                                         SEARCH_MAX_COLUMNS - 2500 * metric, 1, 2,
                                                         metric});
}

static void test_the_greatest_k(void **state)
{
    (void)state;
    search_problem_run(&rig, (struct search_problem){DTYPE_INT8, 20, 4, 1, SEARCH_MAX_K});
}

/* The second round has more hits than there is room for, so it is taken again in two. */
static void test_a_round_with_too_many_hits_is_repeated(void **state)
{
    (void)state;
    long mark = search_problem_run(
        &rig, (struct search_problem){DTYPE_FLOAT32, 10300, 8, 1, 3, .improves_at = 2048});
    assert_int_equal(launches_since(mark, "search_merge").launches, 4);
}

static void test_excluded_rows_are_not_read(void **state)
{
    (void)state;
    static const char *const kernels[] = {"search_screen_1", "search_screen_16"};
    for (uint32_t i = 0; i < 2; i++) {
        struct search_problem problem = {DTYPE_FLOAT32, 400, 256, i + 1, 5, .selects_one_in = 20};
        uint64_t distinct = launches_since(search_problem_run(&rig, problem), kernels[i]).distinct;
        assert_in_range(distinct, 20 * 1024, 40 * 1024);
    }
}

static void test_the_screen_spares_most_rows_from_rescoring(void **state)
{
    (void)state;
    struct search_problem problem = {DTYPE_FLOAT32, 2000, 32, 1, 3, METRIC_L2};
    uint64_t usual = launches_since(search_problem_run(&rig, problem), "search_rescore").loaded;
    problem.has_equal_rows = true;
    uint64_t all = launches_since(search_problem_run(&rig, problem), "search_rescore").loaded;
    assert_in_range(usual, 1, all / 10);
}

/* Small slices have room for 16 candidates of each query. Later rounds are in flight by then. */
static void test_rounds_with_too_many_candidates_are_repeated(void **state)
{
    (void)state;
    struct search_problem problem = {DTYPE_FLOAT16, 700, 8, 3, 2};
    unsigned usual = launches_since(search_problem_run(&rig, problem), "search_merge").launches;
    problem.improves_at = 200;
    assert_true(launches_since(search_problem_run(&rig, problem), "search_merge").launches > usual);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest large[] = {
        cmocka_unit_test(test_seeded_passes),
        cmocka_unit_test(test_rows_of_many_tiles),
        cmocka_unit_test(test_the_greatest_k),
        cmocka_unit_test(test_a_round_with_too_many_hits_is_repeated),
        cmocka_unit_test(test_excluded_rows_are_not_read),
    };
    const struct CMUnitTest small[] = {
        cmocka_unit_test(test_seeded_passes),
        cmocka_unit_test(test_the_screen_spares_most_rows_from_rescoring),
        cmocka_unit_test(test_rounds_with_too_many_candidates_are_repeated),
    };
    if (argc > 1)
        repeats = strtoul(argv[1], NULL, 10);
    launches_start();
    int failures = cmocka_run_group_tests(large, rig_open_large, rig_finish);
    return failures + cmocka_run_group_tests(small, rig_open_small, rig_finish) != 0;
}
