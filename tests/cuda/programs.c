/* The ways in which the CUDA back end runs programs that the random suite seldom or never takes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>

#include <cmocka.h>

#include "cuda/gpu.h"
#include "tests/backend/sketch.h"
#include "tests/cuda/formula.h"
#include "tests/cuda/launches.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define SUM (1u << OP_SUM)
#define COUNTS (1u << OP_COUNT_NONZERO | 1u << OP_COUNT_NAN)

static struct rig rig;
static struct trial trial;

/* Builds a plain job, whose operands a formula then takes as inputs. */
static struct formula job_start(struct sketch sketch)
{
    static uint64_t seed;
    trial_start(&trial, &rig, ++seed);
    trial.device_only = true;
    sketch_build(&sketch, &trial);
    return formula_start(&trial.model, &trial.model_program);
}

static void operand_load(struct formula *formula, struct operand operand)
{
    formula_load(formula, operand.dtype);
    formula->program->inputs[formula->program->input_count - 1] = operand;
}

/* The source is doubled, and the other operands are passed on. */
static void doubling_start(struct sketch sketch)
{
    struct formula formula = job_start(sketch);
    const struct operand operands[] = {trial.model.source, trial.model.second, trial.model.mask};
    for (enum program_result result = 0; result < RESULT_END; result++) {
        if (!operands[result].dtype)
            continue;
        operand_load(&formula, operands[result]);
        if (result == RESULT_SOURCE && sketch.dtype != DTYPE_BOOL) {
            formula_repeat(&formula, 0);
            formula_apply(&formula, OPCODE_ADD);
        }
        formula_store(&formula, result, operands[result].dtype);
    }
}

/* Checks the job against the reference, and returns a mark before its launches. */
static long job_run(void)
{
    trial_stage(&trial, 1);
    long mark = launches_mark();
    rig_submit(&rig, &trial.ticket);
    rig_wait(&rig, &trial.ticket);
    assert_true(trial_finish(&trial));
    return mark;
}

static void assert_fuses(struct sketch sketch)
{
    doubling_start(sketch);
    long mark = job_run();
    struct traffic all = launches_since(mark, NULL), own = launches_since(mark, "evaluate");
    assert_int_equal(own.launches, 1);
    assert_int_equal(all.launches, 1 + launches_since(mark, "reduce_merge").launches);
    uint64_t places = sketch.walk[0] * (sketch.rows[0] ?: 1);
    assert_int_equal(own.distinct, places * (dtype_size(sketch.dtype) + sketch.masked));
    bool may_refold = sketch.dtype == DTYPE_FLOAT64 && sketch.flavour != FLAVOUR_PLAIN;
    assert_in_range(own.loaded, own.distinct, (1 + may_refold) * own.distinct);
}

static void test_sums_and_counts_need_no_piece(void **state)
{
    (void)state;
    static const uint32_t dtypes[] = {DTYPE_BOOL,   DTYPE_INT32,   DTYPE_INT64,
                                      DTYPE_UINT64, DTYPE_FLOAT32, DTYPE_FLOAT64};
    static const uint64_t lengths[] = {256, 257, 513, 700, 769, 1024, 1025, 3000};
    struct random random = {1};
    for (size_t i = 0; i < COUNT_OF(dtypes) * FLAVOUR_END * 3; i++) {
        bool is_whole = i % 3 == 0;
        assert_fuses((struct sketch){JOB_REDUCE,
                                     (is_whole ? JOB_WHOLE : 0) |
                                         (random_one_in(&random, 2) ? JOB_SKIP_NAN : 0),
                                     {lengths[random_between(&random, 0, COUNT_OF(lengths) - 1)]},
                                     {is_whole ? 0 : 3},
                                     dtypes[i / 3 % COUNT_OF(dtypes)],
                                     .flavour = (enum flavour)(i / 3 / COUNT_OF(dtypes)),
                                     .masked = random_one_in(&random, 2),
                                     .ops = SUM | (random_one_in(&random, 2) ? COUNTS : 0)});
    }
}

/* The first tile's fold overflows both ways, and the sums of the other two overflow and cancel. */
static void test_a_sum_that_overflows_is_folded_again(void **state)
{
    (void)state;
    doubling_start((struct sketch){
        JOB_REDUCE, JOB_WHOLE, {3 * TILE_LENGTH}, .dtype = DTYPE_FLOAT64, .ops = SUM});
    double *values = (double *)trial.model_program.inputs[0].address;
    for (uint32_t i = 0; i < 3 * TILE_LENGTH; i += i < TILE_LENGTH ? 1 : 8)
        values[i] = (i < TILE_LENGTH ? i % 2 : i < 2 * TILE_LENGTH) ? 0x1p1020 : -0x1p1020;
    job_run();
}

static void test_aligned_inputs_are_loaded_in_pairs(void **state)
{
    (void)state;
    doubling_start((struct sketch){
        JOB_REDUCE, JOB_WHOLE, {4 * TILE_LENGTH}, .dtype = DTYPE_FLOAT64, .ops = SUM});
    trial.model_program.inputs[0].address = (uintptr_t)trial.buffers[0].model;
    struct traffic traffic = launches_since(job_run(), "evaluate");
    assert_int_equal(traffic.by_vectors, traffic.loaded);
    assert_int_equal(traffic.uncoalesced, 0);
}

static void test_columns_are_read_side_by_side(void **state)
{
    (void)state;
    doubling_start((struct sketch){
        JOB_REDUCE, 0, {500}, {16}, DTYPE_FLOAT32, .layout = LAYOUT_COLUMNS, .ops = SUM});
    trial.model_program.inputs[0].address = (uintptr_t)trial.buffers[0].model;
    long mark = job_run();
    struct traffic traffic = launches_since(mark, "evaluate");
    assert_in_range(traffic.uncoalesced, 0, STRIPE_LENGTH * sizeof(float));
    assert_int_equal(launches_since(mark, "columns_float32").launches, 1);
}

/* Two float64 results and a mask leave room for 2^20 places. */
static void test_a_long_job_takes_several_pieces(void **state)
{
    (void)state;
    doubling_start((struct sketch){JOB_REDUCE,
                                   JOB_WHOLE,
                                   {(1 << 20) + 5},
                                   .dtype = DTYPE_FLOAT64,
                                   .second_dtype = DTYPE_FLOAT64,
                                   .masked = true,
                                   .ops = 1u << OP_DOT});
    assert_int_equal(launches_since(job_run(), "evaluate").launches, 2);
}

/* Every register is live at once, beside many constants, so blocks are smaller than a warp. */
static void test_the_largest_files_and_images(void **state)
{
    (void)state;
    struct formula formula = job_start(
        (struct sketch){JOB_REDUCE, JOB_WHOLE, {1500}, .dtype = DTYPE_FLOAT64, .ops = SUM});
    operand_load(&formula, trial.model.source);
    for (uint32_t i = 0; i < PROGRAM_MAX_CONSTANTS; i++) {
        if (formula.depth < PROGRAM_MAX_REGISTERS - 2)
            formula_repeat(&formula, 0);
        formula_constant(&formula, 1.0 / (i + 3));
        formula_apply(&formula, OPCODE_ADD);
    }
    while (formula.depth > 1)
        formula_apply(&formula, OPCODE_SUBTRACT);
    formula_store(&formula, RESULT_SOURCE, DTYPE_FLOAT64);
    assert_int_equal(launches_since(job_run(), "rows_float64").launches, 1);
}

/* The first AND can be left to its comparison, but not the second, whose operand is used again. */
static void test_comparisons_that_are_anded(void **state)
{
    (void)state;
    struct formula formula =
        job_start((struct sketch){JOB_REDUCE, JOB_WHOLE, {900}, .dtype = DTYPE_INT32, .ops = SUM});
    operand_load(&formula, trial.model.source);
    static const enum opcode comparisons[] = {OPCODE_LESS, OPCODE_NOT_EQUAL, OPCODE_LESS_EQUAL};
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        formula_repeat(&formula, 0);
        formula_constant(&formula, 40 * (double)i);
        formula_apply(&formula, comparisons[i]);
        if (i == 1)
            formula_apply(&formula, OPCODE_AND);
    }
    formula_repeat(&formula, 2);
    formula_repeat(&formula, 1);
    formula_apply(&formula, OPCODE_AND);
    formula_apply(&formula, OPCODE_XOR);
    formula_store(&formula, RESULT_MASK, DTYPE_BOOL);
    formula.depth = 1;
    formula_store(&formula, RESULT_SOURCE, DTYPE_INT32);
    job_run();
}

static void offset_set(const struct operand *offsets, uint64_t address, uint64_t index,
                       uint64_t value)
{
    element_write(address + index * (uint64_t)offsets->row_strides[0], dtype_size(offsets->dtype),
                  value);
}

/* A scan lists long segments beyond where it stops, and the next scan must not count them again. */
static void test_long_and_short_segments_are_each_counted_once(void **state)
{
    (void)state;
    static const uint64_t offsets[] = {0, 2000, 2010, 4000, 4000, 4500, 7000, 9000, 9001};
    doubling_start((struct sketch){JOB_HISTOGRAM,
                                   JOB_ACCUMULATE,
                                   {9001},
                                   {COUNT_OF(offsets) - 1},
                                   DTYPE_FLOAT32,
                                   .segments = SEGMENTS_RAGGED,
                                   .bins = 5});
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        offset_set(&trial.model.offsets, trial.model.offsets.address, i, offsets[i]);
    assert_int_equal(launches_since(job_run(), "segments_window").launches, 2);
}

#define REWRITTEN_SEGMENTS 8
#define REWRITTEN_PLACES 12000

static atomic_bool is_rewriting;

static void *offsets_rewrite(void *argument)
{
    const struct operand *offsets = argument;
    for (uint64_t turn = 0; atomic_load(&is_rewriting); turn++)
        for (uint64_t i = 0; i <= REWRITTEN_SEGMENTS; i++)
            offset_set(offsets, offsets->host, i, turn % 3 * 4000 + i * (turn % 2 ? 500 : 10));
    return NULL;
}

/* The piece holds what another job left there, which no segment may reach. All values are 2. */
static void test_offsets_that_change_reach_only_their_own_values(void **state)
{
    (void)state;
    doubling_start((struct sketch){JOB_REDUCE,
                                   0,
                                   {REWRITTEN_PLACES},
                                   {REWRITTEN_SEGMENTS},
                                   DTYPE_INT64,
                                   .ops = 1u << OP_MAX,
                                   .segments = SEGMENTS_RAGGED});
    for (uint64_t i = 0; i < REWRITTEN_PLACES; i++)
        ((int64_t *)trial.model_program.inputs[0].address)[i] = 1;
    trial_stage(&trial, 1);
    struct mirror shared;
    mirror_create(&shared, &rig, 4096, false);
    int64_t *maxima = (int64_t *)shared.host + 256;
    trial.job.offsets = (struct operand){shared.host_address, (uintptr_t)shared.host,
                                         .row_strides = {8}, .dtype = DTYPE_INT64};
    trial.job.reduce.outputs[0] = (struct output){shared.host_address + 2048, {8}, OP_MAX, true};
    memset(shared.host, 0, 4096);

    pthread_t writer;
    atomic_store(&is_rewriting, true);
    assert_int_equal(pthread_create(&writer, NULL, offsets_rewrite, &trial.job.offsets), 0);
    unsigned strays = 0;
    for (int round = 0; round < 60; round++) {
        rig_prepare(&rig, &trial.ticket, &trial.job, 1);
        rig_submit(&rig, &trial.ticket);
        rig_wait(&rig, &trial.ticket);
        uint32_t code = trial.ticket.submission.outcome.code;
        strays += code != OUTCOME_DONE && code != OUTCOME_BAD_SEGMENT;
        for (int i = 0; i < REWRITTEN_SEGMENTS; i++)
            strays += maxima[i] != 0 && maxima[i] != 2 && maxima[i] != INT64_MIN;
    }
    atomic_store(&is_rewriting, false);
    pthread_join(writer, NULL);
    mirror_destroy(&shared, &rig);
    trial_discard(&trial);
    assert_int_equal(strays, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sums_and_counts_need_no_piece),
        cmocka_unit_test(test_a_sum_that_overflows_is_folded_again),
        cmocka_unit_test(test_aligned_inputs_are_loaded_in_pairs),
        cmocka_unit_test(test_columns_are_read_side_by_side),
        cmocka_unit_test(test_a_long_job_takes_several_pieces),
        cmocka_unit_test(test_the_largest_files_and_images),
        cmocka_unit_test(test_comparisons_that_are_anded),
        cmocka_unit_test(test_long_and_short_segments_are_each_counted_once),
        cmocka_unit_test(test_offsets_that_change_reach_only_their_own_values),
    };
    launches_start();
    rig_open(&rig, &cuda_backend_ops, &(struct backend_options){.slice_bytes = 1 << 30});
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rig_close(&rig);
    return failures != 0;
}
