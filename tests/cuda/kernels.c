/*
 * Each kernel is reached by the request that docs/internals/cuda.md names, gives the scalar
 * definitions' bits, and reads its input as it should. The last test fails if the fatbin holds any
 * other.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "tests/backend/sketch.h"
#include "tests/cuda/launches.h"

#define SUM (1u << OP_SUM)
#define DOT (1u << OP_DOT)
#define SUMMARY (1u << OP_MEAN | 1u << OP_VAR | 1u << OP_MIN | 1u << OP_MAX)
#define ALL_BUT_DOT (OPS_ALL & ~DOT)

static const uint32_t hot_dtypes[] = {DTYPE_INT32, DTYPE_INT64, DTYPE_FLOAT32, DTYPE_FLOAT64};

static struct rig rig;
static long opened; /* the launches before this only warm up */

/* Moves an operand to the aligned start of its buffer. */
static void operand_align(struct operand *operand, const struct mirror *mirror)
{
    memmove(mirror->model, (void *)operand->address,
            mirror->size - (operand->address - (uintptr_t)mirror->model));
    operand->address = (uintptr_t)mirror->model;
}

/* Runs a job, checks it against the reference, and returns a mark before its launches. */
static long trial_run(struct trial *trial)
{
    trial_stage(trial, 1);
    long mark = launches_mark();
    rig_submit(&rig, &trial->ticket);
    rig_wait(&rig, &trial->ticket);
    assert_true(trial_finish(trial));
    return mark;
}

static long sketch_run(const struct sketch *sketch, bool aligned)
{
    static uint64_t seed;
    struct trial trial;
    trial_start(&trial, &rig, ++seed);
    trial.device_only = true;
    sketch_build(sketch, &trial);
    if (aligned) {
        operand_align(&trial.model.source, &trial.buffers[0]);
        if (trial.model.second.dtype)
            operand_align(&trial.model.second, &trial.buffers[1]);
        if (sketch->flags & JOB_WHOLE)
            trial.model.reduce.output_count = 0;
    }
    return trial_run(&trial);
}

static void assert_launched(long mark, const char *kernel)
{
    if (launches_since(mark, kernel).launches == 0)
        fail_msg("the job did not launch %s", kernel);
}

static void assert_reaches(const char *kernel, struct sketch sketch)
{
    assert_launched(sketch_run(&sketch, false), kernel);
}

/* Misaligned with a ragged end, then aligned: each input byte once, by coalesced 128-bit loads. */
static void assert_streams(const char *family, struct sketch sketch, uint64_t operands)
{
    char kernel[64];
    snprintf(kernel, sizeof kernel, "%s_%s", family, dtype_name(sketch.dtype));
    sketch.second_dtype = sketch.dtype;
    sketch.walk[0] = 11 * TILE_LENGTH + 77;
    assert_reaches(kernel, sketch);

    sketch.walk[0] = 20 * TILE_LENGTH + 768;
    long mark = sketch_run(&sketch, true);
    struct traffic traffic = launches_since(mark, kernel);
    uint64_t bytes = operands * sketch.walk[0] * dtype_size(sketch.dtype);
    assert_int_equal(traffic.loaded, bytes);
    assert_int_equal(traffic.distinct, bytes);
    assert_int_equal(traffic.by_vectors, bytes);
    assert_int_equal(traffic.uncoalesced, 0);
    if (sketch.kind == JOB_REDUCE)
        assert_int_equal(launches_since(mark, NULL).launches, 1);
}

static struct sketch whole(uint32_t dtype, uint32_t ops, uint64_t length)
{
    return (struct sketch){JOB_REDUCE,     JOB_WHOLE,  {length},
                           .dtype = dtype, .ops = ops, .second_dtype = DTYPE_INT16};
}

static struct sketch by_rows(uint32_t dtype, uint32_t ops, uint64_t rows, uint64_t length,
                             enum layout layout)
{
    return (struct sketch){JOB_REDUCE, 0, {length}, {rows}, dtype, .ops = ops, .layout = layout};
}

static struct sketch histogram(uint32_t dtype, uint32_t bins, uint64_t length)
{
    return (struct sketch){
        JOB_HISTOGRAM, 0, {length}, .dtype = dtype, .bins = bins, .second_dtype = DTYPE_FLOAT32};
}

static void test_hot_reductions_read_each_byte_once(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof hot_dtypes / sizeof hot_dtypes[0]; i++) {
        assert_streams("vector_sum", whole(hot_dtypes[i], SUM, 0), 1);
        assert_streams("vector_extrema", whole(hot_dtypes[i], OPS_EXTREMA, 0), 1);
        assert_streams("vector_dot", whole(hot_dtypes[i], DOT, 0), 2);
        assert_streams("vector_all", whole(hot_dtypes[i], SUMMARY, 0), 1);
    }
    assert_streams("vector_sum", whole(DTYPE_FLOAT16, SUM, 0), 1);
    assert_streams("vector_sum", whole(DTYPE_BFLOAT16, SUM, 0), 1);
}

static void test_all_operations_together_read_each_byte_once(void **state)
{
    (void)state;
    for (uint32_t dtype = DTYPE_BOOL; dtype < DTYPE_END; dtype++) {
        for (enum flavour flavour = 0; flavour < FLAVOUR_END; flavour++) {
            struct sketch sketch = whole(dtype, ALL_BUT_DOT, 0);
            sketch.flavour = flavour;
            sketch.flags |= flavour % 2 ? JOB_SKIP_NAN : 0;
            assert_streams("vector_all", sketch, 1);
        }
    }
}

static void test_hot_histograms_read_each_byte_once(void **state)
{
    (void)state;
    const uint32_t dtypes[] = {DTYPE_UINT8, DTYPE_INT32, DTYPE_FLOAT32, DTYPE_FLOAT64};
    for (size_t i = 0; i < sizeof dtypes / sizeof dtypes[0]; i++) {
        struct sketch sketch = histogram(dtypes[i], 256, 0);
        sketch.flavour = FLAVOUR_RARE;
        assert_streams("histogram", sketch, 1);
        sketch.flags = JOB_SKIP_NAN;
        assert_streams("histogram", sketch, 1);
    }
}

static void test_columns_are_read_side_by_side(void **state)
{
    (void)state;
    struct sketch sketch =
        by_rows(DTYPE_FLOAT32, SUM, 64, 3 * (uint64_t)TILE_LENGTH, LAYOUT_COLUMNS);
    struct traffic traffic = launches_since(sketch_run(&sketch, true), "general_sum");
    assert_int_equal(traffic.loaded, sketch.rows[0] * sketch.walk[0] * sizeof(float));
    assert_int_equal(traffic.uncoalesced, 0);
}

static void test_short_rows_take_one_launch(void **state)
{
    (void)state;
    struct sketch sketch = by_rows(DTYPE_FLOAT32, SUM, 20000, 2, LAYOUT_DENSE);
    long mark = sketch_run(&sketch, true);
    assert_int_equal(launches_since(mark, NULL).launches, 1);
    assert_int_equal(launches_since(mark, "general_sum").loaded, 20000 * 2 * sizeof(float));
}

static void test_general_reductions(void **state)
{
    (void)state;
    struct sketch exact = whole(DTYPE_FLOAT64, SUM, 5000);
    exact.exact = true;
    exact.flavour = FLAVOUR_SPREAD;
    assert_reaches("general_exact", exact);
    assert_reaches("general_sum", whole(DTYPE_FLOAT32, SUM, 100));
    assert_reaches("general_extrema", whole(DTYPE_FLOAT32, OPS_EXTREMA, 100));
    assert_reaches("general_folds", whole(DTYPE_FLOAT32, 1u << OP_VAR | DOT, 100));
    assert_reaches("general_all", whole(DTYPE_FLOAT32, OPS_ALL, 100));
    assert_reaches("reduce_merge", by_rows(DTYPE_FLOAT32, SUM, 3, 2000, LAYOUT_DENSE));
}

static void test_general_histograms(void **state)
{
    (void)state;
    struct sketch explicit = histogram(DTYPE_FLOAT32, 2048, 5000);
    explicit.edges = EDGES_EXPLICIT;
    assert_reaches("histogram_shared", histogram(DTYPE_FLOAT16, 2048, 5000));
    assert_reaches("histogram_edges", explicit);
    assert_reaches("histogram_direct", histogram(DTYPE_FLOAT32, 2049, 5000));
    assert_reaches("histogram_finish", histogram(DTYPE_FLOAT32, 10, 0));
}

static void test_copies_use_the_widest_words(void **state)
{
    (void)state;
    const uint32_t dtypes[] = {DTYPE_UINT8, DTYPE_INT16, DTYPE_FLOAT32, DTYPE_INT64};
    const char *const kernels[] = {"copy_1", "copy_2", "copy_4", "copy_8"};
    for (size_t i = 0; i < sizeof dtypes / sizeof dtypes[0]; i++)
        assert_reaches(
            kernels[i],
            (struct sketch){JOB_COPY, 0, {33, 70}, .dtype = dtypes[i], .layout = LAYOUT_PADDED});

    struct trial trial;
    trial_start(&trial, &rig, 1);
    uint64_t address = (uintptr_t)trial_add_buffer(&trial, 50 * 320)->model;
    trial.model = (struct job){JOB_FILL,
                               0,
                               {1, {1, 1, 1, 1}, 1},
                               {104 * 50, {104, 50, 1, 1}, 2},
                               .destination = {address, 0, {2, 320}, {0}, DTYPE_INT16},
                               .fill.value = 0x1234};
    assert_launched(trial_run(&trial), "copy_16");
}

/* These are large enough for teams to take several tiles each, and for two levels of merging. */
static void test_large_launch_shapes(void **state)
{
    (void)state;
    struct sketch masked = by_rows(DTYPE_FLOAT32, 1u << OP_VAR, 2, 300000, LAYOUT_DENSE);
    masked.masked = true;
    assert_reaches("general_folds", masked);
    assert_reaches("reduce_merge", whole(DTYPE_FLOAT32, SUMMARY, 4300000));
    assert_reaches("vector_dot_float32", (struct sketch){JOB_REDUCE,
                                                         0,
                                                         {3000},
                                                         {200},
                                                         DTYPE_FLOAT32,
                                                         DTYPE_FLOAT32,
                                                         .second_layout = LAYOUT_BROADCAST,
                                                         .ops = DOT});
    assert_reaches("general_sum", by_rows(DTYPE_FLOAT32, SUM, 4, 270000, LAYOUT_COLUMNS));
    assert_reaches("general_sum", by_rows(DTYPE_FLOAT32, SUM, 40, 9000, LAYOUT_COLUMNS));
    assert_reaches("general_sum", by_rows(DTYPE_FLOAT32, SUM, 2, 270000, LAYOUT_COLUMNS));
    assert_reaches("histogram_float32", histogram(DTYPE_FLOAT32, 100, 300000));
}

static void test_histograms_with_the_most_bins(void **state)
{
    (void)state;
    struct sketch weighted = histogram(DTYPE_FLOAT32, 31000, 3000);
    weighted.weighted = true;
    assert_reaches("histogram_direct", weighted);
    struct sketch explicit = histogram(DTYPE_FLOAT32, HISTOGRAM_MAX_BINS, 3000);
    explicit.edges = EDGES_EXPLICIT;
    assert_reaches("histogram_direct", explicit);
}

static void test_a_huge_segment_is_spread_like_a_row(void **state)
{
    (void)state;
    struct sketch sketch = by_rows(DTYPE_FLOAT32, SUM, 2000, 400000, LAYOUT_DENSE);
    sketch.segments = SEGMENTS_ONE_HUGE;
    long mark = sketch_run(&sketch, false);
    assert_true(launches_since(mark, "vector_sum_float32").loaded >= 350000 * sizeof(float));
}

/* A survey that finds more than it can list is repeated on fewer segments. */
static void test_more_long_segments_than_a_survey_lists(void **state)
{
    (void)state;
    struct sketch sketch = by_rows(DTYPE_FLOAT16, SUM, 8200, 8200 * 1032, LAYOUT_DENSE);
    sketch.segments = SEGMENTS_RAGGED;
    struct trial trial;
    trial_start(&trial, &rig, 1);
    trial.device_only = true;
    sketch_build(&sketch, &trial);
    const struct operand *offsets = &trial.model.offsets;
    for (uint64_t i = 0; i <= sketch.rows[0]; i++)
        element_write(offsets->address + i * (uint64_t)offsets->row_strides[0],
                      dtype_size(offsets->dtype), i * 1032);
    assert_int_equal(launches_since(trial_run(&trial), "general_sum").launches, 3);
}

static void test_no_kernel_is_left_untested(void **state)
{
    (void)state;
    assert_int_equal(launches_count_idle_kernels(opened), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_hot_reductions_read_each_byte_once),
        cmocka_unit_test(test_all_operations_together_read_each_byte_once),
        cmocka_unit_test(test_hot_histograms_read_each_byte_once),
        cmocka_unit_test(test_columns_are_read_side_by_side),
        cmocka_unit_test(test_short_rows_take_one_launch),
        cmocka_unit_test(test_general_reductions),
        cmocka_unit_test(test_general_histograms),
        cmocka_unit_test(test_copies_use_the_widest_words),
        cmocka_unit_test(test_large_launch_shapes),
        cmocka_unit_test(test_histograms_with_the_most_bins),
        cmocka_unit_test(test_a_huge_segment_is_spread_like_a_row),
        cmocka_unit_test(test_more_long_segments_than_a_survey_lists),
        cmocka_unit_test(test_no_kernel_is_left_untested),
    };
    launches_start();
    rig_open(&rig, &cuda_backend_ops, &(struct backend_options){.slice_bytes = 1 << 30});
    opened = launches_mark();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rig_close(&rig);
    return failures != 0;
}
