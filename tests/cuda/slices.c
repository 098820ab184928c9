/* How much goes into a slice, on a simulated GPU whose float64 is 64 times slower than float32. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/backend/sketch.h"
#include "tests/cuda/launches.h"

/* The least that one multiprocessor can be tuned to, and so many elements of 4 bytes. */
#define SLICE_BYTES (UINT64_C(2) << 20)
#define SLICE_PLACES (SLICE_BYTES / 4)

#define SEGMENTS 4000
#define LONG_SEGMENTS 700
#define LONG_LENGTH UINT64_C(1000)

static struct rig rig;

static void trial_build(struct trial *trial, struct sketch sketch)
{
    trial_start(trial, &rig, 1);
    trial->device_only = true;
    sketch_build(&sketch, trial);
}

/* Checks the job's result, and returns how often it launched this kernel. */
static unsigned trial_launches(struct trial *trial, const char *kernel)
{
    trial_stage(trial, 1);
    long mark = launches_mark();
    rig_submit(&rig, &trial->ticket);
    rig_wait(&rig, &trial->ticket);
    assert_true(trial_finish(trial));
    return launches_since(mark, kernel).launches;
}

static unsigned float32_slices(uint32_t op)
{
    struct trial trial;
    trial_build(
        &trial,
        (struct sketch){
            JOB_REDUCE, JOB_WHOLE, {SLICE_PLACES}, .dtype = DTYPE_FLOAT32, .ops = 1u << op});
    return trial_launches(&trial, "rows_float32");
}

static void test_only_work_in_float64_gets_shorter_slices(void **state)
{
    (void)state;
    assert_int_equal(float32_slices(OP_MAX), 1);
    assert_int_equal(float32_slices(OP_VAR), 4);
}

static void offset_set(const struct trial *trial, uint64_t index, uint64_t value)
{
    const struct operand *offsets = &trial->model.offsets;
    element_write(offsets->address + index * (uint64_t)offsets->row_strides[0],
                  dtype_size(offsets->dtype), value);
}

/* By their mean length, the first scan takes all the long segments, which is more than a slice. */
static void skewed_segments_build(struct trial *trial)
{
    trial_build(trial, (struct sketch){JOB_REDUCE,
                                       0,
                                       {LONG_SEGMENTS * LONG_LENGTH},
                                       {SEGMENTS},
                                       DTYPE_INT32,
                                       .ops = 1u << OP_MAX,
                                       .segments = SEGMENTS_RAGGED});
    for (uint64_t i = 0; i <= SEGMENTS; i++)
        offset_set(trial, i, (i < LONG_SEGMENTS ? i : LONG_SEGMENTS) * LONG_LENGTH);
}

static void test_a_scan_stops_after_a_slice_of_places(void **state)
{
    (void)state;
    struct trial trial;
    skewed_segments_build(&trial);
    assert_int_equal(trial_launches(&trial, "rows_int32"), 3);
}

/* Offsets fall back within the scan's reach, where a later bad segment is found first. */
static void test_the_first_bad_segment_may_lie_beyond_a_scan(void **state)
{
    (void)state;
    struct trial trial;
    skewed_segments_build(&trial);
    for (uint64_t i = 650; i <= SEGMENTS; i++)
        offset_set(&trial, i, i == 2000);
    assert_int_equal(trial_launches(&trial, "rows_int32"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_work_in_float64_gets_shorter_slices),
        cmocka_unit_test(test_a_scan_stops_after_a_slice_of_places),
        cmocka_unit_test(test_the_first_bad_segment_may_lie_beyond_a_scan),
    };
    launches_start();
    rig_open(&rig, &cuda_backend_ops, &(struct backend_options){0});
    rig_set_knob(&rig, "device_slice_bytes", SLICE_BYTES);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rig_close(&rig);
    return failures != 0;
}
