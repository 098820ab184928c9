/*
 * Places on both sides of 2^32. An interpreter cannot visit that many, so these tests issue one
 * slice by hand, starting just below the boundary, with the job's address moved back to match.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "cuda/job_kinds.h"
#include "cuda/slice.h"
#include "tests/cuda/formula.h"

#define BOUNDARY (UINT64_C(1) << 32)
#define BELOW (3 * TILE_LENGTH)
#define LENGTH (BELOW + 2 * TILE_LENGTH + 3)
#define FIRST (BOUNDARY - BELOW)
#define MAXIMUM 250

static struct driver driver;
static struct gpu gpu;
static struct gpu_slice *slice;

/* The data lies in a mailbox that no slice of these tests uses. */
static uint8_t *bytes;
static uint64_t bytes_address;

static int device_open(void **state)
{
    (void)state;
    struct error error;
    if (driver_open(&driver, &error) < 0 || gpu_identify(&gpu, &driver, 0, &error) < 0 ||
        gpu_open(&gpu, 0, &error) < 0)
        fail_msg("%s", error.message);
    slice = &gpu.slices[CHANNEL_COMPUTE][0];
    bytes = (uint8_t *)slice[1].mailbox->spans;
    bytes_address = mailbox_address(&slice[1], spans);
    return 0;
}

static int device_close(void **state)
{
    (void)state;
    gpu_close(&gpu);
    return 0;
}

/* With the maximum last. Returns their sum. */
static uint64_t bytes_fill(void)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < LENGTH; i++)
        sum += bytes[i] = i + 1 < LENGTH ? i % 199 : MAXIMUM;
    return sum;
}

/* With a width, the same bytes as a view of rank 2, which takes the general loader. */
static struct job job_over_bytes(uint32_t kind, uint64_t width)
{
    struct operand view = {bytes_address - FIRST, 1, {1, (int64_t)width}, {0}, DTYPE_UINT8};
    struct job job = {
        kind, 0, {1, {1, 1, 1, 1}, 1}, {FIRST + LENGTH, {FIRST + LENGTH, 1, 1, 1}, 1}};
    if (width)
        job.walk = (struct shape){FIRST + LENGTH, {width, (FIRST + LENGTH) / width, 1, 1}, 2};
    *(kind == JOB_FILL ? &job.destination : &job.source) = view;
    return job;
}

static void slice_await(void)
{
    assert_int_equal(slice->result, CUDA_SUCCESS);
    assert_int_equal(driver.stream_synchronize(slice->stream), CUDA_SUCCESS);
}

static void assert_reduction_crosses(uint64_t width)
{
    uint64_t sum = bytes_fill();
    uint32_t ops = 1u << OP_SUM | 1u << OP_ARGMAX;
    struct job job = job_over_bytes(JOB_REDUCE, width);
    job.flags = JOB_WHOLE;
    job.reduce.recipe = recipe_make(ops, DTYPE_UINT8, DTYPE_NONE, 0);

    struct gpu_job gpu_job = {0};
    struct outcome outcome;
    struct slice_scope scope;
    gpu_job_start(&gpu_job, &gpu.tuning, &job, &outcome);
    gpu_job.row = 1;
    gpu_job.place = FIRST;
    gpu_job.group =
        (struct row_group){.rows = 1, .length = FIRST + LENGTH, .places_per_slice = LENGTH};
    gpu_job_issue(&gpu_job, slice, &scope);
    scope.first = true; /* No earlier slice has left a state to carry on from. */
    slice_await();
    gpu_job_retire(&gpu_job, slice, &scope);
    gpu_job_end(&gpu_job, false);

    assert_int_equal(outcome.state.count, LENGTH);
    assert_int_equal(op_finish(OP_SUM, &job.reduce.recipe, &outcome.state), sum);
    assert_int_equal(op_finish(OP_ARGMAX, &job.reduce.recipe, &outcome.state), FIRST + LENGTH - 1);
}

static void test_typed_reduction(void **state)
{
    (void)state;
    assert_reduction_crosses(0);
}

/* 3 divides the count, as it would for any real view. */
static void test_general_reduction(void **state)
{
    (void)state;
    static_assert((FIRST + LENGTH) % 3 == 0, "the view is whole");
    assert_reduction_crosses(3);
}

static void assert_writes_sevens(struct job job)
{
    memset(bytes, 0, LENGTH + 1);
    struct gpu_job gpu_job = {0};
    struct outcome outcome;
    struct slice_scope scope;
    gpu_job_start(&gpu_job, &gpu.tuning, &job, &outcome);
    gpu_job.place = FIRST;
    gpu_job_issue(&gpu_job, slice, &scope);
    slice_await();
    assert_int_equal(gpu_job.pace, PACE_ISSUED);
    for (uint32_t i = 0; i <= LENGTH; i++)
        assert_int_equal(bytes[i], i < LENGTH ? 7 : 0);
}

static void test_fill(void **state)
{
    (void)state;
    struct job job = job_over_bytes(JOB_FILL, 3);
    job.fill.value = 7;
    assert_writes_sevens(job);
}

static void test_store_in_place(void **state)
{
    (void)state;
    static struct program program;
    struct job job = job_over_bytes(JOB_FILL, 3);
    job.kind = JOB_STORE;
    struct formula formula = formula_start(&job, &program);
    formula_load(&formula, DTYPE_UINT8);
    formula_constant(&formula, 7);
    formula_apply(&formula, OPCODE_ADD);
    formula_store(&formula, RESULT_SOURCE, DTYPE_UINT8);
    program.inputs[0] = job.destination;
    assert_writes_sevens(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_typed_reduction),
        cmocka_unit_test(test_general_reduction),
        cmocka_unit_test(test_fill),
        cmocka_unit_test(test_store_in_place),
    };
    return cmocka_run_group_tests(tests, device_open, device_close) != 0;
}
