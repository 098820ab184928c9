/* Expressions as operands and in stores. tests/expressions/ compares their values with NumPy's. */
#include "tests/api/conformance.h"

#include <string.h>

#include "tests/api/array.h"

#define VARIABLES(...)                                                                             \
    (const struct gpuoffload_variable[]){__VA_ARGS__},                                             \
        COUNT_OF(((const struct gpuoffload_variable[]){__VA_ARGS__}))

static struct array random_array(struct client *client, enum gpuoffload_dtype dtype, uint32_t rank,
                                 const uint64_t *shape)
{
    struct array array = array_scattered(client, dtype, rank, shape);
    array_randomize(&array, &client->random);
    array_store(client, &array);
    return array;
}

static struct gpuoffload_view stored(struct client *client, struct gpuoffload_view view)
{
    struct array array = array_new(client, client->device, view.dtype, view.rank, view.shape);
    assert_ok(gpuoffload_copy(client->stream, array.view, view, &blocking));
    return array.view;
}

struct operands {
    struct gpuoffload_view source, second, mask, segments;
    uint32_t flags;
    int32_t axis;
    uint32_t rank; /* with `shape`, that of the results */
    uint64_t shape[GPUOFFLOAD_MAX_RANK];
};

#define RESULTS 4

/* Gives three results of a reduction, and a weighted histogram. */
static void results_compute(struct client *client, struct operands of, struct array *results)
{
    static const enum gpuoffload_op ops[] = {GPUOFFLOAD_SUM, GPUOFFLOAD_DOT, GPUOFFLOAD_VAR};
    struct gpuoffload_output outputs[COUNT_OF(ops)];
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        results[i] = array_new(client, client->device, GPUOFFLOAD_FLOAT64, of.rank, of.shape);
        outputs[i] = (struct gpuoffload_output){ops[i], results[i].view};
    }
    struct gpuoffload_reduce_options reduce = {sizeof reduce,
                                               of.flags,
                                               of.axis,
                                               .second = of.second,
                                               .mask = of.mask,
                                               .segments = of.segments,
                                               .outputs = outputs,
                                               .output_count = COUNT_OF(ops)};
    assert_ok(
        gpuoffload_reduce(client->stream, of.source, ops[0] | ops[1] | ops[2], &reduce, &blocking));
    struct gpuoffload_histogram_options bins = {sizeof bins,
                                                of.flags,
                                                of.axis,
                                                -50,
                                                50,
                                                .weights = of.second,
                                                .mask = of.mask,
                                                .segments = of.segments};
    of.shape[of.rank] = 5 + GPUOFFLOAD_HISTOGRAM_EXTRAS;
    results[3] = array_new(client, client->device, GPUOFFLOAD_FLOAT64, of.rank + 1, of.shape);
    assert_ok(gpuoffload_histogram(client->stream, results[3].view, of.source, &bins, &blocking));
    for (size_t i = 0; i < RESULTS; i++)
        array_load(client, &results[i]);
}

/* Each bit of `choice` makes one operand an expression rather than a view of memory. */
static void operands_try(struct client *client, struct operands lazy, uint32_t rank,
                         const uint64_t *shape, unsigned choice)
{
    struct gpuoffload_view x = random_array(client, GPUOFFLOAD_FLOAT64, rank, shape).view;
    struct gpuoffload_view y = random_array(client, GPUOFFLOAD_INT8, 1, shape + rank - 1).view;
    struct gpuoffload_variable table[] = {{"x", x}, {"y", y}};
    struct operands eager = lazy;
    eager.source = lazy.source = x;
    eager.second = lazy.second = choice & 4 ? x : y;
    eager.mask = lazy.mask = y;
    if (choice & 1)
        eager.source =
            stored(client, lazy.source = client_expression(client, "x / 3 + y", table, 2));
    if (choice & 2)
        eager.second = stored(client, lazy.second = client_expression(client, "y * 0.1", table, 2));
    if (choice & 4)
        eager.mask = stored(client, lazy.mask = client_expression(client, "x / 3 > -y", table, 2));
    struct array actual[RESULTS], expected[RESULTS];
    results_compute(client, lazy, actual);
    results_compute(client, eager, expected);
    for (size_t i = 0; i < RESULTS; i++)
        for (uint64_t at = 0; at < array_count(&actual[i]); at++)
            assert_same(array_get(&actual[i], at), array_get(&expected[i], at));
    client_release(client);
}

static void test_reducing_an_expression_gives_the_bits_of_storing_it_first(void **state)
{
    struct client *client = *state;
    const uint64_t shape[] = {3, 5, 150}, length = 3000;
    for (unsigned choice = 1; choice < 8; choice++) {
        operands_try(client, (struct operands){0}, 3, shape, choice);
        struct operands rows = {
            .flags = GPUOFFLOAD_ALONG_AXIS, .axis = 2, .rank = 2, .shape = {3, 5}};
        operands_try(client, rows, 3, shape, choice);
        struct operands columns = {.flags = GPUOFFLOAD_ALONG_AXIS, .rank = 1, .shape = {20}};
        operands_try(client, columns, 2, (uint64_t[]){90, 20}, choice);
        struct array offsets =
            vector_of(client, client->device, GPUOFFLOAD_INT32, VALUES(3, 3, 40, 2990));
        operands_try(client, (struct operands){.segments = offsets.view, .rank = 1, .shape = {3}},
                     1, &length, choice);
    }
}

static void test_positions_count_in_c_order(void **state)
{
    struct client *client = *state;
    struct array x = array_scattered(client, GPUOFFLOAD_INT16, 2, (uint64_t[]){6, 7});
    array_set_all(&x, 1);
    array_set(&x, 9, 5);
    array_set(&x, 15, 5);
    array_set(&x, 30, 8);
    array_store(client, &x);
    struct gpuoffload_reduce_options options = {
        .size = sizeof options,
        .mask = client_expression(client, "x < 8", VARIABLES({"x", x.view}))};
    struct gpuoffload_result result = {.size = sizeof result};
    assert_ok(gpuoffload_reduce_wait(client->stream, x.view, GPUOFFLOAD_ARGMAX, &options, &result));
    assert_int_equal(result.argmax, 9);
    assert_ok(gpuoffload_reduce_wait(client->stream,
                                     client_expression(client, "-x", VARIABLES({"x", x.view})),
                                     GPUOFFLOAD_ARGMIN, NULL, &result));
    assert_int_equal(result.argmin, 30);
}

static void test_a_store_broadcasts_and_may_be_in_place(void **state)
{
    struct client *client = *state;
    const uint64_t shape[] = {3, client->longest / 3};
    struct array x = array_scattered(client, GPUOFFLOAD_INT32, 2, shape);
    struct array steps = vector_of(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT32, VALUES(1, 2, 3));
    struct gpuoffload_variable table[] = {
        {"x", x.view},
        {"step", gpuoffload_array(steps.view.buffer, GPUOFFLOAD_INT32, 2, (uint64_t[]){3, 1})},
        {"n", gpuoffload_integer(10)}};
    table[1].view.offset = steps.view.offset;
    assert_ok(gpuoffload_copy(client->stream, x.view,
                              client_expression(client, "step + 4", table, 3), NULL));
    struct gpuoffload_view next = client_expression(client, "x * n + step", table, 3);
    for (int round = 0; round < 2; round++)
        assert_ok(gpuoffload_copy(client->stream, x.view, next, NULL));
    for (uint64_t at = 0; at < array_count(&x); at++) {
        uint64_t row = at / shape[1];
        array_set(&x, at, 511 + 111 * (long double)row);
    }
    assert_mirrored(client, &x);
}

static void test_what_cannot_be_stored_is_refused(void **state)
{
    struct client *client = *state;
    struct gpuoffload_stream *stream = client->stream;
    struct array x = vector_of(client, client->device, GPUOFFLOAD_INT64, VALUES(1, 2, 3, 4));
    struct gpuoffload_view head = gpuoffload_slice(x.view, 0, 0, 3, 1), beyond = x.view;
    struct gpuoffload_view first = gpuoffload_index(x.view, 0, 0);
    beyond.offset += 1 << 20;
    struct gpuoffload_variable table[] = {{"x", x.view},
                                          {"tail", gpuoffload_slice(x.view, 0, 1, 3, 1)},
                                          {"reversed", gpuoffload_slice(x.view, 0, 3, 4, -1)},
                                          {"first", first},
                                          {"beyond", beyond}};
    const struct {
        struct gpuoffload_view destination;
        const char *text, *message;
    } refusals[] = {
        {head, "tail + 1", "element for element"},
        {x.view, "x + reversed", "element for element"},
        {x.view, "x - first", "element for element"},
        {x.view, "x / 2", "inside int64()"},
        {head, "x", "does not broadcast"},
        {x.view, "beyond", "out of bounds"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        assert_fails(
            gpuoffload_copy(stream, refusals[i].destination,
                            client_expression(client, refusals[i].text, table, COUNT_OF(table)),
                            &blocking),
            -EINVAL, refusals[i].message);

    struct gpuoffload_view doubled = client_expression(client, "2 * x", table, 1);
    struct gpuoffload_output output = {GPUOFFLOAD_SUM, first};
    struct gpuoffload_reduce_options options = {
        .size = sizeof options, .outputs = &output, .output_count = 1};
    assert_fails(gpuoffload_reduce(stream, doubled, GPUOFFLOAD_SUM, &options, &blocking), -EINVAL,
                 "overlaps");
    options.mask = doubled;
    assert_fails(gpuoffload_reduce(stream, x.view, GPUOFFLOAD_SUM, &options, &blocking), -EINVAL,
                 "a mask is bool");
    options.mask = gpuoffload_expression_view(NULL);
    assert_fails(gpuoffload_reduce(stream, x.view, GPUOFFLOAD_SUM, &options, NULL), -EINVAL,
                 "mask");
    assert_fails(gpuoffload_copy(stream, doubled, x.view, NULL), -EINVAL, "must be memory");
    assert_fails(gpuoffload_download(stream, doubled.buffer, 0, &output, 1), -EINVAL, "memory");
    assert_fails(gpuoffload_buffer_is_current(doubled.buffer), -EINVAL, "must be memory");
    assert_mirrored(client, &x);
}

static void test_expressions_of_one_operation_share_its_limits(void **state)
{
    struct client *client = *state;
    struct array x = vector_new(client, client->device, GPUOFFLOAD_UINT8, 17);
    array_set_all(&x, 1);
    array_store(client, &x);
    struct gpuoffload_view sums[17] = {gpuoffload_index(x.view, 0, 0)};
    for (uint64_t i = 1; i < 16; i++)
        sums[i] = client_expression(
            client, "a + b", VARIABLES({"a", sums[i - 1]}, {"b", gpuoffload_index(x.view, 0, i)}));
    struct gpuoffload_view last = gpuoffload_index(x.view, 0, 16);
    struct gpuoffload_reduce_options options = {
        .size = sizeof options, .second = last, .mask = sums[9]};
    struct gpuoffload_result result = {.size = sizeof result};
    assert_ok(gpuoffload_reduce_wait(client->stream, sums[15], GPUOFFLOAD_DOT, &options, &result));
    assert_same(result.dot, 16);
    options.second = client_expression(client, "a", VARIABLES({"a", last}));
    assert_fails(
        gpuoffload_reduce_wait(client->stream, sums[15], GPUOFFLOAD_DOT, &options, &result), -E2BIG,
        "count as one", "too many arrays");
}

static void test_a_plan_reads_afresh_and_outlives_the_expression_and_its_buffer(void **state)
{
    struct client *client = *state;
    struct array x = vector_of(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, VALUES(40, 100));
    struct array total = vector_new(client, client->device, GPUOFFLOAD_INT64, 1);
    struct gpuoffload_buffer *buffer;
    assert_ok(gpuoffload_host_buffer_new(client->gpu, 16, 0, &buffer));
    memcpy(gpuoffload_buffer_data(buffer), (int64_t[]){2, 5}, 16);
    struct gpuoffload_expression *quotient;
    assert_ok(gpuoffload_expression_new(
        "x // d", VARIABLES({"x", x.view}, {"d", gpuoffload_vector(buffer, GPUOFFLOAD_INT64, 2)}),
        &quotient));
    gpuoffload_buffer_free(buffer);

    struct gpuoffload_plan *plan = client_plan(client);
    struct gpuoffload_stream *steps;
    struct gpuoffload_output output = {GPUOFFLOAD_SUM, total.view};
    struct gpuoffload_reduce_options options = {
        .size = sizeof options, .outputs = &output, .output_count = 1};
    assert_ok(gpuoffload_plan_stream(plan, client->device, &steps));
    assert_ok(gpuoffload_copy(steps, x.view, gpuoffload_expression_view(quotient), NULL));
    gpuoffload_expression_free(quotient);
    assert_ok(gpuoffload_reduce(steps,
                                client_expression(client, "100 // x", VARIABLES({"x", x.view})),
                                GPUOFFLOAD_SUM, &options, NULL));
    assert_ok(gpuoffload_plan_finish(plan));
    const int totals[] = {5 + 5, 10 + 25, 20 + 0};
    for (int round = 0; round < 3; round++) {
        const struct gpuoffload_submit *tracked = client_tracked(client, GPUOFFLOAD_BLOCK);
        assert_ok(gpuoffload_plan_run(client->stream, plan, tracked));
        assert_holds(client, &total, VALUES(totals[round]));
        assert_int_equal(gpuoffload_operation_warnings(*tracked->operation),
                         round == 2 ? GPUOFFLOAD_WARNING_DIVISION_BY_ZERO : 0);
    }
    assert_int_equal(gpuoffload_stream_take_warnings(client->stream),
                     GPUOFFLOAD_WARNING_DIVISION_BY_ZERO);
    assert_int_equal(gpuoffload_stream_take_warnings(client->stream), 0);
}

static void test_a_negative_integer_power_stops_the_stream(void **state)
{
    struct client *client = *state;
    struct array x = vector_new(client, client->device, GPUOFFLOAD_INT64, 4 * client->longest);
    struct array y = vector_new(client, client->device, GPUOFFLOAD_INT64, 4 * client->longest);
    array_set(&x, client->longest, -1);
    array_store(client, &x);
    struct gpuoffload_view power = client_expression(client, "2 ** x", VARIABLES({"x", x.view}));
    gpuoffload_batch_begin(client->gpu);
    assert_ok(gpuoffload_copy(client->stream, y.view, power, NULL));
    assert_ok(gpuoffload_fill(client->stream, x.view, &(int64_t){7}, NULL));
    assert_ok(gpuoffload_batch_end(client->gpu));
    assert_fails(gpuoffload_stream_wait(client->stream, PATIENCE_MS), -EINVAL, "negative integer");
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    assert_mirrored(client, &x);
}

int expression_tests_run(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(test_reducing_an_expression_gives_the_bits_of_storing_it_first),
        CLIENT_TEST(test_positions_count_in_c_order),
        CLIENT_TEST(test_a_store_broadcasts_and_may_be_in_place),
        CLIENT_TEST(test_what_cannot_be_stored_is_refused),
        CLIENT_TEST(test_expressions_of_one_operation_share_its_limits),
        CLIENT_TEST(test_a_plan_reads_afresh_and_outlives_the_expression_and_its_buffer),
        CLIENT_TEST(test_a_negative_integer_power_stops_the_stream),
    };
    return cmocka_run_group_tests_name("expressions", tests, NULL, NULL);
}
