/* Takes each way through the kernel group_add, and compares the bits with the CPU back end's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "cuda/group/plan.h"
#include "tests/cuda/group_problem.h"
#include "tests/cuda/launches.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define SUMS (1u << OP_COUNT | 1u << OP_SUM)
#define WEIGHTS (1u << OP_SUM | 1u << OP_VAR)
#define MOMENTS (1u << OP_COUNT | 1u << OP_MEAN | 1u << OP_VAR)

#define RUN_PLACES (GROUP_TILE_PLACES / (GROUP_THREADS / WARP_THREADS)) /* that a warp takes */
#define BEYOND_THE_SAMPLE 17000

static struct rig cpu, gpu;

static void assert_same(struct group_problem problem)
{
    assert_int_equal(group_problem_compare(&cpu, &gpu, &problem), OUTCOME_DONE);
}

/* Draws what every problem can vary. */
static struct group_problem problem_draw(struct random *random)
{
    return (struct group_problem){random_bits(random) >> 40,
                                  random_between(random, 300, 1500),
                                  .is_masked = random_one_in(random, 3),
                                  .skips_nans = random_one_in(random, 3),
                                  .is_strided = random_one_in(random, 5),
                                  .gives_totals = random_one_in(random, 2)};
}

/* With more groups than places, the slots are claimed and many cells have none. */
static void assert_every_value_by_key(uint32_t groups)
{
    struct random random = {groups};
    for (uint32_t dtype = DTYPE_BOOL; dtype < DTYPE_END; dtype++) {
        for (enum flavour flavour = 0; flavour < FLAVOUR_END; flavour++) {
            if (dtype < DTYPE_FLOAT32 && flavour != FLAVOUR_PLAIN && flavour != FLAVOUR_SPREAD &&
                flavour != FLAVOUR_SPECIAL)
                continue;
            struct group_problem problem = problem_draw(&random);
            problem.key_dtype = (uint32_t)random_between(&random, DTYPE_INT8, DTYPE_UINT64);
            problem.groups = groups;
            problem.value_dtype = dtype;
            problem.flavour = flavour;
            problem.ops = MOMENTS | 1u << OP_MIN | 1u << OP_MAX;
            assert_same(problem);
        }
    }
}

static void test_every_value_in_slots(void **state)
{
    (void)state;
    assert_every_value_by_key(9);
}

static void test_every_value_in_claimed_slots_and_the_table(void **state)
{
    (void)state;
    assert_every_value_by_key(1600);
}

static void test_each_operation_alone(void **state)
{
    (void)state;
    struct random random = {1};
    for (uint32_t op = 0; op < OP_END; op++) {
        for (uint32_t i = 0; i < 4 && OPS_OF_GROUPS >> op & 1; i++) {
            struct group_problem problem = problem_draw(&random);
            problem.key_dtype = DTYPE_INT32;
            problem.groups = i % 2 ? 1600 : 40;
            problem.ops = 1u << op;
            problem.value_dtype = i < 2 ? DTYPE_FLOAT32 : op == OP_COUNT ? DTYPE_NONE : DTYPE_INT16;
            problem.flavour = op == OP_COUNT ? FLAVOUR_SPECIAL : FLAVOUR_TIES;
            assert_same(problem);
        }
    }
}

static void test_lengths_around_a_run_and_a_tile(void **state)
{
    (void)state;
    const uint64_t lengths[] = {1,
                                RUN_PLACES - WARP_THREADS,
                                RUN_PLACES - 1,
                                RUN_PLACES,
                                RUN_PLACES + 1,
                                GROUP_TILE_PLACES - 1,
                                2 * GROUP_TILE_PLACES + RUN_PLACES + 1};
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++)
        assert_same((struct group_problem){
            i, lengths[i / 2], WEIGHTS, DTYPE_FLOAT32,
            .axes = {{DTYPE_FLOAT64, 5, 0, 1}, {DTYPE_INT8, 4, 0, 9}}, .is_masked = i % 2});
}

static void test_every_coordinate_on_one_to_four_axes(void **state)
{
    (void)state;
    struct random random = {2};
    for (uint32_t i = 0; i < 8 * (DTYPE_END - DTYPE_BOOL); i++) {
        struct group_problem problem = problem_draw(&random);
        uint32_t count = i % GROUP_MAX_AXES + 1;
        for (uint32_t axis = 0; axis < count; axis++)
            problem.axes[axis] = (struct problem_axis){
                axis + 1 == count ? DTYPE_BOOL + i / 8
                                  : (uint32_t)random_between(&random, DTYPE_BOOL, DTYPE_FLOAT64),
                (uint32_t)random_between(&random, 1, 60 / count / count), -7.3, 11.9, i / 4 % 2};
        problem.value_dtype = (uint32_t)random_between(&random, DTYPE_NONE, DTYPE_FLOAT64);
        problem.flavour = FLAVOUR_RARE;
        problem.ops = problem.value_dtype ? WEIGHTS : 1u << OP_COUNT;
        assert_same(problem);
    }
}

static void test_edges_that_float32_cannot_hold_or_estimate(void **state)
{
    (void)state;
    static const struct problem_axis axes[] = {
        {DTYPE_FLOAT32, 1000, 1e6, 1e6 + 1},
        {DTYPE_FLOAT32, 100, 1, 1 + 1e-14},
        {DTYPE_FLOAT32, 50, -1e39, 1e39},
        {DTYPE_FLOAT32, 50, -1e39, 1e39, true},
        {DTYPE_FLOAT32, 50, -1e-44, 3e-44},
        {DTYPE_FLOAT32, 50, -1e-44, 3e-44, true},
        {DTYPE_INT32, 50, 1 << 30, (1 << 30) + 99, true},
    };
    for (size_t i = 0; i < COUNT_OF(axes); i++)
        assert_same((struct group_problem){i, 2001, WEIGHTS, DTYPE_FLOAT32, .axes = {axes[i]}});
}

/* The last two of these fill the shared memory with slots, and leave the edges little or none. */
static void test_edges_that_do_not_fit_shared_memory(void **state)
{
    (void)state;
    static const struct group_problem problems[] = {
        {.axes = {{DTYPE_FLOAT32, 4095, 0, 1}, {DTYPE_FLOAT32, 2, 0, 1}}, .places = 3001},
        {.axes = {{DTYPE_FLOAT32, 4096, 0, 1, true}, {DTYPE_FLOAT32, 2, 0, 1}}, .places = 3001},
        {.axes = {{DTYPE_FLOAT64, 2048, 0, 1}}, .places = 3001},
        {.axes = {{DTYPE_FLOAT32, 237, 0, 1}, {DTYPE_FLOAT32, 237, 0, 1}}, .places = 58001},
        {.axes = {{DTYPE_FLOAT32, 237, 0, 1}, {DTYPE_FLOAT32, 238, 0, 1}}, .places = 58001},
    };
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        struct group_problem problem = problems[i];
        problem.ops = 1u << OP_COUNT;
        assert_same(problem);
    }
}

static void test_edges_leave_every_cell_its_slot(void **state)
{
    (void)state;
    static struct group_launch launch = {.launch.job.source.dtype = DTYPE_FLOAT32,
                                         .group = {.axis_count = 1, .binnings = {{.bins = 997}}},
                                         .pass = {.layout.words = 1, .cells = 1000}};
    uint64_t slot_bytes = (1000 + WARP_THREADS) * sizeof(uint32_t);
    uint64_t both = slot_bytes + 998 * sizeof(float);
    assert_int_equal(block_plan(&launch, both - 1, 1 << 20), slot_bytes);
    assert_false(launch.plan.are_claimed);
    assert_int_equal(launch.axes[0].entry_size, 0);
    assert_int_equal(block_plan(&launch, both, 1 << 20), both);
    assert_int_equal(launch.axes[0].entry_size, sizeof(float));
}

static void large_outlier_set(const struct job *job)
{
    operand_set(&job->second, BEYOND_THE_SAMPLE, -0x1.234568p120);
}

static void small_outlier_set(const struct job *job)
{
    operand_set(&job->second, BEYOND_THE_SAMPLE, 0x1.8p-148);
}

static void masked_outlier_set(const struct job *job)
{
    large_outlier_set(job);
    operand_set(&job->mask, BEYOND_THE_SAMPLE, 0);
}

static void test_only_a_selected_outlier_repeats_the_pass(void **state)
{
    (void)state;
    void (*const outliers[])(const struct job *) = {masked_outlier_set, large_outlier_set,
                                                    small_outlier_set};
    for (uint32_t dtype = DTYPE_FLOAT32; dtype <= DTYPE_FLOAT64; dtype++) {
        for (size_t i = 0; i < COUNT_OF(outliers); i++) {
            long mark = launches_mark();
            assert_same((struct group_problem){i, BEYOND_THE_SAMPLE + 999, MOMENTS, dtype,
                                               FLAVOUR_PLAIN, DTYPE_UINT8, 9, .is_masked = i == 0,
                                               .gives_totals = true, .adjust = outliers[i]});
            assert_int_equal(launches_since(mark, "group_add").launches, i == 0 ? 2 : 3);
        }
    }
}

static uint64_t subnormal_bits;

static void subnormals_set(const struct job *job)
{
    uint32_t size = dtype_size(job->second.dtype);
    for (uint64_t i = 0; i < job->walk.count; i++)
        element_write(job->second.address + i * size, size,
                      (i % 3 ? UINT64_C(1) : UINT64_C(1) << (subnormal_bits - 1) | 1) |
                          (i % 5 ? 0 : UINT64_C(1) << (8 * size - 1)));
}

static void test_values_that_are_all_subnormal(void **state)
{
    (void)state;
    for (uint32_t dtype = DTYPE_FLOAT32; dtype <= DTYPE_FLOAT64; dtype++)
        for (subnormal_bits = 1; subnormal_bits < 24; subnormal_bits += 2)
            assert_same((struct group_problem){subnormal_bits, 301, MOMENTS, dtype,
                                               .key_dtype = DTYPE_UINT8, .groups = 9,
                                               .gives_totals = true, .adjust = subnormals_set});
}

#define CHAIN_TILES 3
#define CHAIN_GROUPS (2 * DIGIT_BITS)

/*
 * A warp takes all of a group, in order. Its first two values leave a word of its slot about to
 * wrap, and the others carry into that word, or borrow from it. Each group has another alignment.
 * The first tile's key takes the slots of the commonest cell.
 */
static void carry_chains_set(const struct job *job)
{
    for (uint64_t i = 0; i < job->walk.count; i++) {
        uint64_t tile = i / GROUP_TILE_PLACES - 1, run = i % GROUP_TILE_PLACES / RUN_PLACES;
        uint64_t key = tile / CHAIN_TILES * (GROUP_TILE_PLACES / RUN_PLACES) + run;
        uint64_t turn = tile % CHAIN_TILES * RUN_PLACES + i % RUN_PLACES;
        bool carries = key % 2;
        double value = turn == 0              ? 0x1p64
                       : turn == 1 && carries ? -0x1p33
                                              : (carries ? 1 : -1) * (0x1p24 - 1);
        operand_set(&job->source, i, i < GROUP_TILE_PLACES ? CHAIN_GROUPS : (double)key);
        operand_set(&job->second, i, i < GROUP_TILE_PLACES ? 0 : ldexp(value, (int)(key / 2)));
    }
}

/* With this many groups, each has only one slot. */
static void test_carries_pass_through_whole_words(void **state)
{
    (void)state;
    uint64_t places = GROUP_TILE_PLACES + RUN_PLACES * CHAIN_TILES * (uint64_t)CHAIN_GROUPS;
    assert_same((struct group_problem){1, places, SUMS, DTYPE_FLOAT32, .key_dtype = DTYPE_UINT8,
                                       .groups = 500, .gives_totals = true,
                                       .adjust = carry_chains_set});
}

static double bad_key;

static void bad_keys_set(const struct job *job)
{
    for (uint64_t i = 100; i < job->walk.count; i += 37) {
        operand_set(&job->source, i, bad_key);
        operand_set(&job->mask, i, i > 1000);
    }
}

static void test_only_a_selected_key_is_out_of_range(void **state)
{
    (void)state;
    static const struct {
        uint32_t dtype;
        double key;
    } keys[] = {{DTYPE_INT8, -1}, {DTYPE_INT32, -1}, {DTYPE_UINT16, 300}, {DTYPE_INT64, 0x1p32}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct group_problem problem = {i,
                                        1000,
                                        1u << OP_COUNT,
                                        .key_dtype = keys[i].dtype,
                                        .groups = 300,
                                        .is_masked = true,
                                        .adjust = bad_keys_set};
        bad_key = keys[i].key;
        assert_same(problem);
        problem.places = 2000;
        assert_int_equal(group_problem_compare(&cpu, &gpu, &problem), OUTCOME_BAD_INDEX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_value_in_slots),
        cmocka_unit_test(test_every_value_in_claimed_slots_and_the_table),
        cmocka_unit_test(test_each_operation_alone),
        cmocka_unit_test(test_lengths_around_a_run_and_a_tile),
        cmocka_unit_test(test_every_coordinate_on_one_to_four_axes),
        cmocka_unit_test(test_edges_that_float32_cannot_hold_or_estimate),
        cmocka_unit_test(test_edges_that_do_not_fit_shared_memory),
        cmocka_unit_test(test_edges_leave_every_cell_its_slot),
        cmocka_unit_test(test_only_a_selected_outlier_repeats_the_pass),
        cmocka_unit_test(test_values_that_are_all_subnormal),
        cmocka_unit_test(test_carries_pass_through_whole_words),
        cmocka_unit_test(test_only_a_selected_key_is_out_of_range),
    };
    launches_start();
    rig_open(&cpu, &cpu_backend_ops, &(struct backend_options){.threads = 1});
    rig_open(&gpu, &cuda_backend_ops, &(struct backend_options){.slice_bytes = 1 << 30});
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rig_close(&gpu);
    rig_close(&cpu);
    return failures != 0;
}
