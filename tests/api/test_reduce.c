/* Reductions against the reference: every type and operation, then views and shapes at random. */
#include <math.h>

#include "tests/api/conformance.h"
#include "tests/api/request.h"

static void test_each_operation_alone_on_each_type(void **state)
{
    struct client *client = *state;
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_BOOL; dtype <= GPUOFFLOAD_FLOAT64; dtype++) {
        for (int host = 0; host < 2; host++) {
            int place = host ? GPUOFFLOAD_HOST : client->device;
            uint64_t length =
                client->longest / 32 + 1024 + random_between(&client->random, 0, 2000);
            struct array both = vector_new(client, place, dtype, length + 1);
            array_randomize(&both, &client->random);
            array_store(client, &both);
            for (uint32_t op = 1; op <= ALL_OPS; op <<= 1) {
                struct request request = {array_slice(both, 0, 0, length, 1), .ops = op};
                if (op == GPUOFFLOAD_DOT)
                    request.second = array_slice(both, 0, 1, length, 1);
                request_check(client, &request);
            }
            client_release(client);
        }
    }
}

static void random_reductions_check(struct client *client, enum request_shape shape, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        struct request request = request_random_reduction(client, shape);
        request_check(client, &request);
        client_release(client);
    }
}

static void test_random_whole_arrays(void **state)
{
    random_reductions_check(*state, REQUEST_WHOLE, 300);
}

static void test_random_axes(void **state)
{
    random_reductions_check(*state, REQUEST_AXIS, 120);
}

static void test_random_segments(void **state)
{
    random_reductions_check(*state, REQUEST_SEGMENTS, 100);
}

/* Long enough for many slices, and checked by arithmetic instead of by the slow reference. */
static void test_a_long_array(void **state)
{
    struct client *client = *state;
    uint64_t length = 64 * client->longest + 5, peak = length - 2000;
    struct gpuoffload_buffer *buffer = client_buffer(client, client->device, 4 * length);
    struct gpuoffload_view all = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT32, length);
    assert_ok(gpuoffload_fill(client->stream, all, &(float){1.5f}, NULL));
    assert_ok(gpuoffload_fill(client->stream, gpuoffload_index(all, 0, peak), &(float){4}, NULL));
    uint32_t ops = GPUOFFLOAD_SUM | GPUOFFLOAD_ARGMAX | GPUOFFLOAD_VAR;
    struct gpuoffload_result result = reduce_whole(client, all, ops, 0);
    long double variance = 2.5L * 2.5L * (length - 1) / length / length;
    assert_same(result.sum.real, 1.5L * length + 2.5L);
    assert_int_equal(result.argmax, peak);
    assert_true(fabsl(result.var - variance) < 1e-12L * variance);
}

static void test_many_short_rows_and_few_long_ones(void **state)
{
    struct client *client = *state;
    uint64_t many = client->simulated || THREAD_SANITIZED ? 50000 : 1000000;
    for (int32_t trial = 0; trial < 4; trial++) {
        uint64_t shape[] = {trial & 2 ? many : 2, trial & 2 ? 2 : many};
        struct request request = {array_new(client, client->device, GPUOFFLOAD_FLOAT32, 2, shape),
                                  .ops = GPUOFFLOAD_SUM | GPUOFFLOAD_ARGMIN,
                                  .flags = GPUOFFLOAD_ALONG_AXIS, .axis = trial & 1};
        array_randomize(&request.source, &client->random);
        array_store(client, &request.source);
        request_check(client, &request);
        client_release(client);
    }
}

static void test_an_interior_and_a_column_need_no_copy(void **state)
{
    struct client *client = *state;
    uint64_t shape[] = {12, 22, 35};
    struct array field = array_new(client, client->device, GPUOFFLOAD_FLOAT64, 3, shape);
    struct request request = {field, .ops = ALL_OPS & ~GPUOFFLOAD_DOT};
    for (uint32_t axis = 0; axis < 3; axis++)
        request.source = array_slice(request.source, axis, 1, shape[axis] - 2, 1);
    array_set_all(&field, NAN);
    array_randomize(&request.source, &client->random);
    array_store(client, &field);
    request_check(client, &request);
    request.source = array_index(array_index(request.source, 0, 4), 1, 7);
    request_check(client, &request);
    assert_same(array_get(&request.source, 3), array_get(&field, (5 * 22 + 4) * 35 + 8));
}

static void test_several_axes_make_one_line_in_c_order(void **state)
{
    struct client *client = *state;
    struct array cube =
        array_new(client, client->device, GPUOFFLOAD_INT16, 3, (uint64_t[]){3, 2, 5});
    array_set_all(&cube, 1);
    array_set(&cube, (2 * 2 + 0) * 5 + 1, 7);
    array_set(&cube, (1 * 2 + 1) * 5 + 4, 9);
    array_store(client, &cube);
    struct array sums = vector_new(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, 2);
    struct array positions = vector_new(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, 2);
    struct gpuoffload_output outputs[] = {{GPUOFFLOAD_SUM, sums.view},
                                          {GPUOFFLOAD_ARGMAX, positions.view}};
    struct gpuoffload_reduce_options options = {.size = sizeof options,
                                                .flags = GPUOFFLOAD_ALONG_AXIS,
                                                .axes = 1 << 0 | 1 << 2,
                                                .outputs = outputs,
                                                .output_count = 2};
    uint32_t ops = GPUOFFLOAD_SUM | GPUOFFLOAD_ARGMAX;
    assert_ok(gpuoffload_reduce_wait(client->stream, cube.view, ops, &options, NULL));
    const int64_t *sum = gpuoffload_buffer_data(sums.view.buffer),
                  *position = gpuoffload_buffer_data(positions.view.buffer);
    assert_memory_equal((const char *)sum + sums.view.offset, ((int64_t[]){21, 23}),
                        2 * sizeof *sum);
    assert_memory_equal((const char *)position + positions.view.offset, ((int64_t[]){11, 9}),
                        2 * sizeof *position);
    assert_fails(gpuoffload_reduce_wait(client->stream, gpuoffload_slice(cube.view, 2, 0, 0, 1),
                                        ops, &options, NULL),
                 -EDOM, "axis 2 is empty");
}

static void test_results_chain_through_buffers(void **state)
{
    struct client *client = *state;
    struct array matrix =
        array_new(client, client->device, GPUOFFLOAD_INT8, 2, (uint64_t[]){300, 3});
    for (uint64_t i = 0; i < 900; i++)
        array_set(&matrix, i, i / 3 == 217 ? 9 : i % 7);
    array_store(client, &matrix);
    struct array query = vector_of(client, GPUOFFLOAD_HOST, GPUOFFLOAD_FLOAT32, VALUES(1, 2, 0.5));
    struct array scores = vector_new(client, client->device, GPUOFFLOAD_FLOAT64, 300);
    struct array best = vector_new(client, client->device, GPUOFFLOAD_FLOAT64, 1);

    struct gpuoffload_output output = {GPUOFFLOAD_DOT, scores.view};
    struct gpuoffload_reduce_options rows = {.size = sizeof rows,
                                             .flags = GPUOFFLOAD_ALONG_AXIS,
                                             .axis = -1,
                                             .second = query.view,
                                             .outputs = &output,
                                             .output_count = 1};
    assert_ok(gpuoffload_reduce(client->stream, matrix.view, GPUOFFLOAD_DOT, &rows, NULL));
    output = (struct gpuoffload_output){GPUOFFLOAD_MAX, best.view};
    struct gpuoffload_reduce_options whole = {
        .size = sizeof whole, .outputs = &output, .output_count = 1};
    const struct gpuoffload_submit *search = client_tracked(client, 0);
    assert_ok(gpuoffload_reduce(client->stream, scores.view, GPUOFFLOAD_MAX | GPUOFFLOAD_ARGMAX,
                                &whole, search));
    assert_same(reduce_whole(client, best.view, GPUOFFLOAD_SUM, 0).sum.real, 31.5);

    struct gpuoffload_result result = {.size = sizeof result};
    assert_ok(gpuoffload_operation_result(*search->operation, &result));
    assert_int_equal(result.argmax, 217);
}

static void test_result_types(void **state)
{
    struct client *client = *state;
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_BOOL; dtype <= GPUOFFLOAD_FLOAT64; dtype++) {
        bool natural = dtype >= GPUOFFLOAD_UINT8 && dtype <= GPUOFFLOAD_UINT64;
        enum gpuoffload_dtype wide = natural ? GPUOFFLOAD_UINT64 : GPUOFFLOAD_INT64;
        if (dtype_is_floating(dtype))
            wide = GPUOFFLOAD_FLOAT64;
        struct array vector = vector_of(client, client->device, dtype, VALUES(1, 0, 1));
        struct gpuoffload_result result =
            reduce_whole(client, vector.view, ALL_OPS & ~GPUOFFLOAD_DOT, 0);
        assert_int_equal(result.sum.dtype, wide);
        assert_int_equal(result.min.dtype, wide);
        assert_int_equal(result.max.dtype, wide);
        assert_same(result.sum.real, 2);
        assert_int_equal(gpuoffload_result_get(&result, GPUOFFLOAD_ANY).dtype, GPUOFFLOAD_BOOL);
        assert_int_equal(gpuoffload_op_dtype(GPUOFFLOAD_ARGMIN, dtype), GPUOFFLOAD_INT64);
        assert_int_equal(gpuoffload_op_dtype(GPUOFFLOAD_NORMINF, dtype), GPUOFFLOAD_FLOAT64);
    }
}

int reduce_tests_run(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(test_each_operation_alone_on_each_type),
        CLIENT_TEST(test_random_whole_arrays),
        CLIENT_TEST(test_random_axes),
        CLIENT_TEST(test_random_segments),
        CLIENT_TEST(test_a_long_array),
        CLIENT_TEST(test_many_short_rows_and_few_long_ones),
        CLIENT_TEST(test_an_interior_and_a_column_need_no_copy),
        CLIENT_TEST(test_several_axes_make_one_line_in_c_order),
        CLIENT_TEST(test_results_chain_through_buffers),
        CLIENT_TEST(test_result_types),
    };
    return cmocka_run_group_tests_name("reductions", tests, NULL, NULL);
}
