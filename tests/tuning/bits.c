/*
 * No candidate changes a bit: with each value of each knob, the back end BACKEND must match the
 * scalar definitions, on small jobs of every kind and on sums that are long enough to be cut up.
 */
#include <inttypes.h>

#include "base/arithmetic.h"
#include "tests/backend/cases.h"
#include "tests/backend/reference.h"
#include "tests/unit/unit.h"

#define MOST_BYTES (UINT64_C(8) << 20)

static struct rig rig;
static const struct device_info *info;

/* Float64 of many magnitudes, so that any other order of additions rounds differently. */
static struct mirror on_device, on_host;

static void mirror_make(struct mirror *mirror, bool is_on_device)
{
    struct random random = {1};
    mirror_create(mirror, &rig, MOST_BYTES, is_on_device);
    for (uint64_t i = 0; i < MOST_BYTES / sizeof(double); i++)
        ((double *)mirror->model)[i] = random_double(&random, 1000, 1030);
    mirror_upload(mirror, &rig);
}

static int rig_set_up(void **state)
{
    (void)state;
    rig_open(&rig, &BACKEND, &(struct backend_options){.threads = 3});
    info = rig.ops->device_info(rig.backend, rig.device);
    mirror_make(&on_device, true);
    mirror_make(&on_host, false);
    return 0;
}

static int rig_tear_down(void **state)
{
    (void)state;
    mirror_destroy(&on_device, &rig);
    mirror_destroy(&on_host, &rig);
    rig_close(&rig);
    return 0;
}

/* A little short of `bytes`, so that the last tile is ragged. */
static struct job sum_job(uint64_t address, uint64_t host, uint64_t bytes)
{
    uint64_t count = bytes / sizeof(double) - 5;
    uint32_t ops = 1u << OP_SUM;
    return (struct job){.kind = JOB_REDUCE,
                        .flags = JOB_WHOLE,
                        .rows = {1, {1, 1, 1, 1}, 1},
                        .walk = {count, {count, 1, 1, 1}, 1},
                        .source = {address, host, {sizeof(double)}, {0}, DTYPE_FLOAT64},
                        .reduce.recipe = recipe_make(ops, DTYPE_FLOAT64, DTYPE_NONE, 0)};
}

static uint64_t sum_expected(uint64_t bytes)
{
    struct job job = sum_job((uintptr_t)on_host.model, 0, bytes);
    struct outcome outcome;
    reference_run(&job, &outcome);
    uint64_t bits = op_finish(OP_SUM, &job.reduce.recipe, &outcome.state);
    double in_turn = 0;
    for (uint64_t i = 0; i < job.walk.count; i++)
        in_turn += ((const double *)on_host.model)[i];
    assert_int_not_equal(bits, bits_from_double(in_turn));
    return bits;
}

/* Returns how many slices it took, which is 0 if it ran inline. */
static uint64_t sum_check(const struct knob *knob, uint64_t bytes, uint64_t expected)
{
    struct job job = knob->probes_host
                         ? sum_job(on_host.host_address, (uintptr_t)on_host.host, bytes)
                         : sum_job(on_device.device_address, 0, bytes);
    struct ticket ticket;
    uint64_t before = rig.ops->progress(rig.backend, rig.device);
    rig_prepare(&rig, &ticket, &job, 1);
    if (!rig.ops->run_inline || !rig.ops->run_inline(rig.backend, &ticket.submission)) {
        rig_submit(&rig, &ticket);
        rig_wait(&rig, &ticket);
    }
    assert_int_equal(ticket.submission.outcome.code, OUTCOME_DONE);
    assert_int_equal(op_finish(OP_SUM, &job.reduce.recipe, &ticket.submission.outcome.state),
                     expected);
    return rig.ops->progress(rig.backend, rig.device) - before;
}

static void test_long_sums(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < info->knob_count; i++) {
        const struct knob *knob = &info->knobs[i];
        uint64_t bytes = knob->probe_bytes / 2 < MOST_BYTES ? knob->probe_bytes / 2 : MOST_BYTES;
        uint64_t expected = sum_expected(bytes), most_slices = 0, slices = 0;
        for (uint64_t value = knob->least; value <= knob->greatest; value *= 2) {
            rig.knobs = (struct knob_values){0};
            rig.knobs.of[i] = value;
            slices = sum_check(knob, bytes, expected);
            most_slices = value == knob->least ? slices : most_slices;
            print_message("%s %" PRIu64 ": %" PRIu64 " slices\n", knob->name, value, slices);
        }
        /* The knob has an effect. Those of the others cannot be seen from here. */
        assert_true(slices < most_slices || strcmp(knob->name, "warps") == 0 ||
                    strcmp(knob->name, "prefetcher") == 0);
    }
}

/* All knobs move together, so the ends of their ranges meet. One step is no power of two. */
static void test_jobs_of_every_kind(void **state)
{
    (void)state;
    for (uint32_t step = 0; step < MAX_CANDIDATES; step++) {
        for (uint32_t i = 0; i < info->knob_count; i++) {
            const struct knob *knob = &info->knobs[i];
            uint64_t value = knob->least << step;
            assert_true(knob->least << (MAX_CANDIDATES - 1) > knob->greatest);
            rig.knobs.of[i] =
                value <= knob->greatest ? value : lesser(knob->initial + 3, knob->greatest);
        }
        for (const struct test_case *one = test_cases; one < test_cases + CASE_COUNT; one++)
            assert_true(!one->outline || case_run(one, &rig, 2));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_long_sums),
        cmocka_unit_test(test_jobs_of_every_kind),
    };
    return cmocka_run_group_tests(tests, rig_set_up, rig_tear_down) != 0;
}
