/* Histograms: placement, the three extra cells, exact weights, and adding from several streams. */
#include <math.h>

#include "tests/api/conformance.h"
#include "tests/api/request.h"

static void test_random_histograms(void **state)
{
    struct client *client = *state;
    for (int round = 0; round < 180; round++) {
        struct request request = request_random_histogram(client, round % 3);
        request_check(client, &request);
        client_release(client);
    }
}

static void test_edges_and_extra_cells(void **state)
{
    struct client *client = *state;
    struct array values = vector_of(client, client->device, GPUOFFLOAD_FLOAT32,
                                    VALUES(0, -0.0, 1, 1.5, 2, 3, -1, -INFINITY, 3.5, NAN, NAN));
    struct array cells = vector_new(client, client->device, GPUOFFLOAD_INT64, 3 + 3);
    struct gpuoffload_histogram_options options = {.size = sizeof options, .low = 0, .high = 3};
    assert_ok(gpuoffload_histogram(client->stream, cells.view, values.view, &options, NULL));
    assert_holds(client, &cells, VALUES(2, 2, 2, 2, 1, 2));

    options =
        (struct gpuoffload_histogram_options){.size = sizeof options, .flags = GPUOFFLOAD_SKIP_NAN};
    options.edges =
        vector_of(client, GPUOFFLOAD_HOST, GPUOFFLOAD_FLOAT64, VALUES(-INFINITY, 1, 1, 2)).view;
    assert_ok(gpuoffload_histogram(client->stream, cells.view, values.view, &options, NULL));
    assert_holds(client, &cells, VALUES(4, 0, 3, 0, 2, 0));
}

static void test_float32_has_float32_edges(void **state)
{
    struct client *client = *state;
    struct array values = vector_new(client, client->device, GPUOFFLOAD_FLOAT32, 101);
    for (uint64_t i = 0; i <= 100; i++)
        array_set(&values, i, (float)i / 100);
    array_store(client, &values);
    struct array cells = vector_new(client, client->device, GPUOFFLOAD_INT64, 10 + 3);
    struct gpuoffload_histogram_options options = {.size = sizeof options, .high = 1};
    assert_ok(gpuoffload_histogram(client->stream, cells.view, values.view, &options, NULL));
    assert_holds(client, &cells, VALUES(10, 10, 10, 10, 10, 10, 10, 10, 10, 11, 0, 0, 0));

    double edges[11];
    assert_int_equal(gpuoffload_histogram_edges(GPUOFFLOAD_FLOAT32, 10, &options, edges),
                     GPUOFFLOAD_FLOAT32);
    assert_true(edges[7] == 0.7F && edges[10] == 1);
    assert_fails(gpuoffload_histogram_edges(GPUOFFLOAD_FLOAT32, 0, &options, edges), -EINVAL,
                 "bins");
    assert_fails(gpuoffload_histogram_edges(0, 10, &options, edges), -EINVAL, "type");
    assert_fails(gpuoffload_histogram_edges(GPUOFFLOAD_INT8, 10, &options, NULL), -EINVAL, "edges");
}

static void test_large_integers_are_placed_exactly(void **state)
{
    struct client *client = *state;
    const long double t = 1700000000000000000;
    struct array values = vector_of(client, client->device, GPUOFFLOAD_INT64,
                                    VALUES(t - 1, t, t + 1, t + 2, t + 4096, t + 4097));
    struct array cells = vector_new(client, client->device, GPUOFFLOAD_INT64, 2 + 3);
    struct gpuoffload_histogram_options options = {
        .size = sizeof options,
        .range = {{GPUOFFLOAD_INT64, .integer = (int64_t)t},
                  {GPUOFFLOAD_UINT64, .unsigned_integer = (uint64_t)t + 4096}}};
    assert_ok(gpuoffload_histogram(client->stream, cells.view, values.view, &options, NULL));
    assert_holds(client, &cells, VALUES(3, 1, 1, 1, 0));

    options.edges =
        vector_of(client, client->device, GPUOFFLOAD_UINT64, VALUES(t, t + 1, t + 2)).view;
    assert_ok(gpuoffload_histogram(client->stream, cells.view, values.view, &options, NULL));
    assert_holds(client, &cells, VALUES(1, 2, 1, 2, 0));
}

static void test_the_most_bins(void **state)
{
    struct client *client = *state;
    struct array values = vector_new(client, client->device, GPUOFFLOAD_INT32, 5000);
    array_randomize(&values, &client->random);
    array_store(client, &values);
    struct request request = {values, .bins = 1 << 20, .low = -2e9, .high = 2e9};
    request_check(client, &request);
    request.second = values;
    request.bins = client->simulated ? 1 << 12 : 1 << 16;
    request_check(client, &request);
}

static void test_weights_are_summed_exactly(void **state)
{
    struct client *client = *state;
    struct array values =
        vector_of(client, client->device, GPUOFFLOAD_UINT8, VALUES(0, 0, 0, 0, 0, 1, 1));
    struct array weights = vector_of(client, client->device, GPUOFFLOAD_FLOAT64,
                                     VALUES(1e308, 1, 1e308, -1e308, -1e308, 0x1p-53, 0x1p-200));
    struct array cells =
        vector_of(client, client->device, GPUOFFLOAD_FLOAT64, VALUES(2, 1, 5, 0, 0));
    struct gpuoffload_histogram_options options = {
        .size = sizeof options, .flags = GPUOFFLOAD_ACCUMULATE, .high = 2, .weights = weights.view};
    assert_ok(gpuoffload_histogram(client->stream, cells.view, values.view, &options, NULL));
    assert_holds(client, &cells, VALUES(3, 1 + 0x1p-52, 5, 0, 0));
}

/* Many bins and few values, so that most of the time goes on adding to the destination. */
static void accumulation_check(struct client *client, int place, bool weighted)
{
    enum {
        STREAMS = 4
    };
    uint64_t bins = client->longest / (weighted ? 64 : 8), rounds = client->simulated ? 5 : 50;
    struct array values = vector_new(client, client->device, GPUOFFLOAD_INT32, bins);
    for (uint64_t i = 0; i < bins; i++)
        array_set(&values, i, i);
    array_store(client, &values);
    struct array cells = vector_new(client, place, weighted ? GPUOFFLOAD_FLOAT64 : GPUOFFLOAD_INT64,
                                    bins + GPUOFFLOAD_HISTOGRAM_EXTRAS);
    struct gpuoffload_histogram_options options = {
        .size = sizeof options, .flags = GPUOFFLOAD_ACCUMULATE, .high = (double)bins};
    if (weighted)
        options.weights = values.view;
    struct gpuoffload_stream *streams[STREAMS];
    for (int i = 0; i < STREAMS; i++)
        streams[i] = client_stream(client, client->device);
    for (uint64_t i = 0; i < STREAMS * rounds; i++)
        assert_ok(
            gpuoffload_histogram(streams[i % STREAMS], cells.view, values.view, &options, NULL));
    assert_ok(gpuoffload_wait(client->gpu, PATIENCE_MS));
    for (uint64_t bin = 0; bin < bins; bin++)
        array_set(&cells, bin, STREAMS * rounds * (weighted ? bin : 1));
    assert_mirrored(client, &cells);
}

static void test_no_add_from_another_stream_is_lost(void **state)
{
    struct client *client = *state;
    for (int trial = 0; trial < 4; trial++)
        accumulation_check(client, trial & 1 ? GPUOFFLOAD_HOST : client->device, trial & 2);
}

static void test_edges_out_of_order_write_nothing(void **state)
{
    struct client *client = *state;
    struct array values = vector_of(client, client->device, GPUOFFLOAD_INT8, VALUES(1, 2));
    struct array cells =
        vector_of(client, client->device, GPUOFFLOAD_INT64, VALUES(9, 9, 9, 9, 9, 9));
    static const long double edges[][4] = {{0, 2, 1, 3}, {0, 1, NAN, 3}};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        struct gpuoffload_histogram_options options = {.size = sizeof options};
        options.edges = vector_of(client, client->device, GPUOFFLOAD_FLOAT64, 4, edges[i]).view;
        assert_fails(
            gpuoffload_histogram(client->stream, cells.view, values.view, &options, &blocking),
            -EINVAL, "edge", "1");
        assert_mirrored(client, &cells);
    }
}

int histogram_tests_run(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(test_random_histograms),
        CLIENT_TEST(test_edges_and_extra_cells),
        CLIENT_TEST(test_float32_has_float32_edges),
        CLIENT_TEST(test_large_integers_are_placed_exactly),
        CLIENT_TEST(test_the_most_bins),
        CLIENT_TEST(test_weights_are_summed_exactly),
        CLIENT_TEST(test_no_add_from_another_stream_is_lost),
        CLIENT_TEST(test_edges_out_of_order_write_nothing),
    };
    return cmocka_run_group_tests_name("histograms", tests, NULL, NULL);
}
