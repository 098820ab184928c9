/* The cases that reduction libraries get wrong: extremes, ties, empty input, limits of indices. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "tests/api/conformance.h"
#include "tests/api/request.h"

static void test_more_bytes_than_32_bits_count(void **state)
{
    struct client *client = *state;
    if (client->simulated || THREAD_SANITIZED)
        skip();
    uint64_t length = (UINT64_C(1) << 32) + 3;
    struct gpuoffload_buffer *buffer;
    int status = gpuoffload_device_buffer_new(client->gpu, client->device, length, &buffer);
    if (status == -ENOMEM || status == -EDQUOT) {
        print_message("%s\n", gpuoffload_error());
        skip();
    }
    assert_ok(status);
    struct gpuoffload_view all = gpuoffload_bytes(buffer, 0, length);
    assert_ok(gpuoffload_fill(client->stream, all, "\3", NULL));
    assert_ok(gpuoffload_fill(client->stream, gpuoffload_index(all, 0, length - 1), "\7", NULL));
    struct gpuoffload_result result =
        reduce_whole(client, all, GPUOFFLOAD_SUM | GPUOFFLOAD_MAX | GPUOFFLOAD_ARGMAX, 0);
    gpuoffload_buffer_free(buffer);
    assert_int_equal(result.count, length);
    assert_int_equal(result.sum.unsigned_integer, 3 * length + 4);
    assert_int_equal(result.max.unsigned_integer, 7);
    assert_int_equal(result.argmax, length - 1);
}

static void test_arrays_of_one_extreme(void **state)
{
    struct client *client = *state;
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_BOOL; dtype <= GPUOFFLOAD_FLOAT64; dtype++) {
        for (int trial = 0; trial < 6; trial++) {
            long double extreme = trial % 2 ? dtype_highest(dtype) : dtype_lowest(dtype);
            uint64_t length = (const uint64_t[]){1, 33, 2500}[trial / 2];
            struct array vector = vector_new(client, client_any_place(client), dtype, length);
            array_set_all(&vector, extreme);
            array_store(client, &vector);
            struct gpuoffload_result result = reduce_whole(client, vector.view, EXTREMUM_OPS, 0);
            assert_same(result_value(&result, GPUOFFLOAD_MIN), extreme);
            assert_same(result_value(&result, GPUOFFLOAD_MAX), extreme);
            assert_int_equal(result.argmin, 0);
            assert_int_equal(result.argmax, 0);
        }
    }
}

/* Puts `value` at each pair of places among ones, and expects `op` to find the first. */
static void ties_check(struct client *client, enum gpuoffload_dtype dtype, long double value,
                       enum gpuoffload_op op)
{
    static const uint64_t places[] = {0, 1, 511, 512, 1023, 1024, 2047, 2048, 3072, 3099};
    struct array vector = vector_new(client, client->device, dtype, 3100);
    for (size_t first = 0; first < COUNT_OF(places); first++) {
        size_t second = first + 1 < COUNT_OF(places) ? first + 1 : first;
        array_set_all(&vector, 1);
        array_set(&vector, places[first], value);
        array_set(&vector, places[second], value);
        array_set(&vector, 3099, value);
        array_store(client, &vector);
        struct gpuoffload_result result = reduce_whole(client, vector.view, op, 0);
        assert_same(result_value(&result, op), places[first]);
    }
}

static void test_the_first_nan_or_tie_wins(void **state)
{
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_BOOL; dtype <= GPUOFFLOAD_FLOAT64; dtype++) {
        ties_check(*state, dtype, 0, GPUOFFLOAD_ARGMIN);
        if (dtype != GPUOFFLOAD_BOOL)
            ties_check(*state, dtype, 2, GPUOFFLOAD_ARGMAX);
        if (dtype_is_floating(dtype)) {
            ties_check(*state, dtype, NAN, GPUOFFLOAD_ARGMIN);
            ties_check(*state, dtype, -NAN, GPUOFFLOAD_ARGMAX);
        }
    }
}

static void test_positions_in_a_transposed_array_are_in_c_order(void **state)
{
    struct client *client = *state;
    struct array array =
        array_new(client, client->device, GPUOFFLOAD_FLOAT32, 2, (uint64_t[]){50, 70});
    array.view.strides[0] = 4;
    array.view.strides[1] = 4 * 50;
    array_set(&array, 3 * 70 + 69, 5);
    array_set(&array, 4 * 70 + 0, 5);
    array_store(client, &array);
    assert_int_equal(reduce_whole(client, array.view, GPUOFFLOAD_ARGMAX, 0).argmax, 3 * 70 + 69);
}

static void test_a_transposed_array_has_the_sum_of_its_memory(void **state)
{
    struct client *client = *state;
    struct array flat =
        vector_of(client, client->device, GPUOFFLOAD_FLOAT64, VALUES(1e20, 1, -1e20, 1));
    struct gpuoffload_view transposed = {flat.view.buffer, 0,      GPUOFFLOAD_FLOAT64, 2,
                                         {2, 2},           {8, 16}};
    struct array copy = array_new(client, client->device, GPUOFFLOAD_FLOAT64, 2, transposed.shape);
    assert_ok(gpuoffload_copy(client->stream, copy.view, transposed, NULL));
    assert_same(reduce_whole(client, flat.view, GPUOFFLOAD_SUM, 0).sum.real, 2);
    assert_same(reduce_whole(client, transposed, GPUOFFLOAD_SUM, 0).sum.real, 2);
    assert_same(reduce_whole(client, copy.view, GPUOFFLOAD_SUM, 0).sum.real, 0);
}

static void test_subnormal_numbers_are_not_flushed(void **state)
{
    struct client *client = *state;
    static const long double least[] = {0x1p-24, 0x1p-133, FLT_TRUE_MIN, DBL_TRUE_MIN};
    for (size_t i = 0; i < COUNT_OF(least); i++) {
        struct array vector = vector_new(client, client->device, GPUOFFLOAD_FLOAT16 + i, 2100);
        array_set_all(&vector, least[i]);
        array_set(&vector, 1500, 3 * least[i]);
        array_store(client, &vector);
        uint32_t ops = GPUOFFLOAD_SUM | GPUOFFLOAD_ARGMAX | GPUOFFLOAD_ALL;
        for (uint32_t flags = 0; flags <= GPUOFFLOAD_EXACT; flags += GPUOFFLOAD_EXACT) {
            struct gpuoffload_result result = reduce_whole(client, vector.view, ops, flags);
            assert_same(result.sum.real, 2102 * least[i]);
            assert_true(result.argmax == 1500 && result.all);
        }
    }
}

static void test_signed_zeros(void **state)
{
    struct client *client = *state;
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_FLOAT16; dtype <= GPUOFFLOAD_FLOAT64; dtype++) {
        struct array zeros = vector_of(client, client->device, dtype, VALUES(-0.0, -0.0, 0, -0.0));
        uint32_t ops = EXTREMUM_OPS | GPUOFFLOAD_SUM | GPUOFFLOAD_ANY;
        for (uint64_t start = 0; start < 3; start++) {
            struct gpuoffload_view pair = gpuoffload_slice(zeros.view, 0, start, 2, 1);
            struct gpuoffload_result result = reduce_whole(client, pair, ops, 0);
            assert_same(result.min.real, array_get(&zeros, start));
            assert_same(result.max.real, array_get(&zeros, start));
            assert_same(result.sum.real, 0);
            assert_true(result.argmin == 0 && result.argmax == 0 && !result.any);
        }
    }
}

static void test_every_nan_result_has_the_same_bits(void **state)
{
    struct client *client = *state;
    struct array vector = vector_new(client, client->device, GPUOFFLOAD_FLOAT64, 5);
    memset(array_element(&vector, 3), 0xff, sizeof(double));
    array_store(client, &vector);
    struct gpuoffload_result result =
        reduce_whole(client, vector.view, ALL_OPS & ~GPUOFFLOAD_DOT, 0);
    const double nans[] = {result.sum.real, result.min.real, result.max.real,
                           result.mean,     result.var,      result.std,
                           result.norm1,    result.norm2,    result.norminf};
    for (size_t i = 0; i < COUNT_OF(nans); i++)
        assert_memory_equal(&nans[i], &(uint64_t){0x7ff8000000000000}, sizeof(double));
}

static void test_empty_input_from_a_dirtied_pool(void **state)
{
    struct client *client = *state;
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_BOOL; dtype <= GPUOFFLOAD_FLOAT64; dtype++) {
        struct array dirt = vector_new(client, client->device, dtype, 3000);
        array_set_all(&dirt, 1);
        array_store(client, &dirt);
        assert_same(reduce_whole(client, dirt.view, GPUOFFLOAD_SUM, 0).sum.real, 3000);
        client_release(client);

        struct array empty = vector_new(client, client->device, dtype, 0);
        struct request request = {empty, empty, .ops = ALL_OPS & ~EXTREMUM_OPS};
        request_check(client, &request);
        assert_same(reduce_whole(client, empty.view, GPUOFFLOAD_SUM, 0).sum.real, 0);
        assert_same(reduce_whole(client, empty.view, GPUOFFLOAD_SUM, GPUOFFLOAD_EXACT).sum.real, 0);
        struct gpuoffload_result result = {.size = sizeof result};
        assert_fails(
            gpuoffload_reduce_wait(client->stream, empty.view, GPUOFFLOAD_ARGMAX, NULL, &result),
            -EDOM, "argmax", "empty");
    }
}

static void test_skipping_every_element_leaves_empty_input(void **state)
{
    struct client *client = *state;
    struct array nans = vector_of(client, client->device, GPUOFFLOAD_FLOAT32, VALUES(NAN, NAN));
    struct gpuoffload_reduce_options options = {.size = sizeof options,
                                                .flags = GPUOFFLOAD_SKIP_NAN};
    struct gpuoffload_result result =
        reduce_whole(client, nans.view, GPUOFFLOAD_SUM | GPUOFFLOAD_COUNT_NAN, options.flags);
    assert_true(result.count == 0 && result.count_nan == 2 && result.sum.real == 0);
    assert_same(reduce_whole(client, nans.view, GPUOFFLOAD_MIN, options.flags).min.real, NAN);
    assert_fails(
        gpuoffload_reduce_wait(client->stream, nans.view, GPUOFFLOAD_ARGMIN, &options, &result),
        -EDOM, "argmin", "NaNs");
}

static void test_half_precision_ones_do_not_saturate(void **state)
{
    struct client *client = *state;
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_FLOAT16; dtype <= GPUOFFLOAD_BFLOAT16; dtype++) {
        struct array ones = vector_new(client, client->device, dtype, 100000);
        uint16_t one = dtype == GPUOFFLOAD_FLOAT16 ? 0x3c00 : 0x3f80;
        assert_ok(gpuoffload_fill(client->stream, ones.view, &one, NULL));
        assert_same(reduce_whole(client, ones.view, GPUOFFLOAD_SUM, 0).sum.real, 100000);
    }
}

/* Every element is positive, so a load of one too many or too few changes the sum. */
static void offsets_and_lengths_check(struct client *client, int place, enum gpuoffload_dtype dtype,
                                      uint32_t more_ops)
{
    struct array vector = vector_new(client, place, dtype, 32 + 66);
    for (uint64_t i = 0; i < 32 + 66; i++)
        array_set(&vector, i, random_between(&client->random, 1, 120));
    array_store(client, &vector);
    const struct gpuoffload_submit *tracked[32 * 66];
    for (uint64_t trial = 0; trial < 32 * 66; trial++) {
        struct array part = array_slice(vector, 0, trial / 66, trial % 66, 1);
        uint32_t ops = GPUOFFLOAD_SUM | (trial % 66 ? more_ops : 0);
        tracked[trial] = client_tracked(client, 0);
        assert_ok(gpuoffload_reduce(client->stream, part.view, ops, NULL, tracked[trial]));
    }
    for (uint64_t trial = 0; trial < 32 * 66; trial++) {
        struct request request = {array_slice(vector, 0, trial / 66, trial % 66, 1)};
        struct reference reference = reference_reduce(&request, (struct row){0, 1, trial % 66});
        struct gpuoffload_result result = {.size = sizeof result};
        assert_ok(gpuoffload_operation_result(*tracked[trial]->operation, &result));
        assert_same(result.sum.real, reference.sum.sum);
        if (result.ops & GPUOFFLOAD_ARGMIN)
            assert_int_equal(result.argmin, reference.argmin);
    }
    client_release(client);
}

static void test_every_small_offset_and_length(void **state)
{
    struct client *client = *state;
    offsets_and_lengths_check(client, client->device, GPUOFFLOAD_UINT8, 0);
    offsets_and_lengths_check(client, client->device, GPUOFFLOAD_FLOAT32, 0);
    offsets_and_lengths_check(client, GPUOFFLOAD_HOST, GPUOFFLOAD_FLOAT16, GPUOFFLOAD_ARGMIN);
    offsets_and_lengths_check(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, GPUOFFLOAD_ARGMIN);
}

static void test_an_offset_inside_an_element_is_refused(void **state)
{
    struct client *client = *state;
    for (enum gpuoffload_dtype dtype = GPUOFFLOAD_BOOL; dtype <= GPUOFFLOAD_FLOAT64; dtype++) {
        struct gpuoffload_view view = vector_new(client, client->device, dtype, 8).view;
        view.shape[0] = 4;
        for (view.offset = 1; view.offset < gpuoffload_dtype_size(dtype); view.offset++)
            assert_fails(gpuoffload_reduce(client->stream, view, GPUOFFLOAD_SUM, NULL, &blocking),
                         -EINVAL, "offset", "aligned");
    }
}

static void test_more_columns_than_a_grid_dimension(void **state)
{
    struct client *client = *state;
    uint64_t shape[] = {2, 524281};
    struct request request = {array_new(client, client->device, GPUOFFLOAD_INT16, 2, shape),
                              .ops = GPUOFFLOAD_SUM, .flags = GPUOFFLOAD_ALONG_AXIS};
    array_randomize(&request.source, &client->random);
    array_store(client, &request.source);
    request_check(client, &request);
    request.axis = 1;
    request_check(client, &request);
}

static void test_more_segments_than_16_bits_count(void **state)
{
    struct client *client = *state;
    struct array segments = vector_new(client, client->device, GPUOFFLOAD_INT64, 70001);
    uint64_t length = 0;
    for (uint64_t i = 1; i <= 70000; i++) {
        length += i == 66000 ? 5000 : random_between(&client->random, 0, 3);
        array_set(&segments, i, length);
    }
    array_store(client, &segments);
    struct request request = {vector_new(client, client->device, GPUOFFLOAD_FLOAT32, length),
                              .segments = segments,
                              .ops = GPUOFFLOAD_SUM | GPUOFFLOAD_MIN | GPUOFFLOAD_ARGMIN};
    array_randomize(&request.source, &client->random);
    array_store(client, &request.source);
    request_check(client, &request);
}

static double exact_sum(struct client *client, uint64_t count, const long double *values)
{
    struct array vector = vector_of(client, client->device, GPUOFFLOAD_FLOAT64, count, values);
    return reduce_whole(client, vector.view, GPUOFFLOAD_SUM, GPUOFFLOAD_EXACT).sum.real;
}

static void test_exact_sums_round_once(void **state)
{
    struct client *client = *state;
    assert_same(exact_sum(client, VALUES(1e308, 1, 1e308, -1e308, -1e308)), 1);
    assert_same(exact_sum(client, VALUES(1, 0x1p-53)), 1);
    assert_same(exact_sum(client, VALUES(1, 0x1p-53, DBL_TRUE_MIN)), 1 + 0x1p-52);
    assert_same(exact_sum(client, VALUES(-1, -0x3p-53)), -1 - 0x1p-51);
    assert_same(exact_sum(client, VALUES(DBL_MAX, DBL_TRUE_MIN, -DBL_MAX)), DBL_TRUE_MIN);
    assert_same(exact_sum(client, VALUES(DBL_MAX, 0x1p970)), INFINITY);
    assert_same(exact_sum(client, VALUES(DBL_MAX, 0x1p970, -DBL_TRUE_MIN)), DBL_MAX);
    assert_same(exact_sum(client, VALUES(DBL_MAX, DBL_MAX, -INFINITY)), -INFINITY);
    assert_same(exact_sum(client, VALUES(INFINITY, -INFINITY)), NAN);
    assert_same(exact_sum(client, VALUES(-0.0, -0.0)), 0);
}

static void test_integer_sums_are_exact_or_fail(void **state)
{
    struct client *client = *state;
    struct array large = vector_of(client, client->device, GPUOFFLOAD_INT64,
                                   VALUES(INT64_MAX, INT64_MAX, INT64_MIN, INT64_MIN, 1));
    assert_int_equal(reduce_whole(client, large.view, GPUOFFLOAD_SUM, 0).sum.integer, -1);
    struct gpuoffload_view pair = gpuoffload_slice(large.view, 0, 0, 2, 1);
    assert_fails(gpuoffload_reduce(client->stream, pair, GPUOFFLOAD_SUM, NULL, &blocking),
                 -EOVERFLOW, "int64");
    assert_same(reduce_whole(client, pair, GPUOFFLOAD_MEAN, 0).mean, 0x1p63);
    pair.dtype = GPUOFFLOAD_UINT64;
    assert_int_equal(reduce_whole(client, pair, GPUOFFLOAD_SUM, 0).sum.unsigned_integer,
                     UINT64_MAX - 1);
    pair.shape[0] = 3;
    assert_fails(gpuoffload_reduce(client->stream, pair, GPUOFFLOAD_SUM, NULL, &blocking),
                 -EOVERFLOW, "uint64");

    struct array sums = vector_new(client, client->device, GPUOFFLOAD_INT64, 2);
    struct gpuoffload_output output = {GPUOFFLOAD_SUM, sums.view};
    struct gpuoffload_reduce_options rows = {
        .size = sizeof rows, .flags = GPUOFFLOAD_ALONG_AXIS, .outputs = &output, .output_count = 1};
    struct gpuoffload_view square =
        gpuoffload_array(large.view.buffer, GPUOFFLOAD_INT64, 2, (uint64_t[]){2, 2});
    assert_ok(gpuoffload_reduce(client->stream, square, GPUOFFLOAD_SUM, &rows, &blocking));
    assert_holds(client, &sums, VALUES(-1, -1));
    rows.axis = 1;
    assert_fails(gpuoffload_reduce(client->stream, square, GPUOFFLOAD_SUM, &rows, &blocking),
                 -EOVERFLOW, "int64");
}

static void test_an_integer_dot_wraps_in_an_integer_output(void **state)
{
    struct client *client = *state;
    struct array x =
        vector_of(client, client->device, GPUOFFLOAD_INT64, VALUES(INT64_MAX, 4, -7, 0x1p35L + 1));
    struct array y = vector_of(client, client->device, GPUOFFLOAD_INT32, VALUES(3, INT32_MAX));
    struct array dots = vector_new(client, client->device, GPUOFFLOAD_INT64, 2);
    struct gpuoffload_output output = {GPUOFFLOAD_DOT, dots.view};
    struct gpuoffload_reduce_options options = {.size = sizeof options,
                                                .flags = GPUOFFLOAD_ALONG_AXIS,
                                                .axis = 1,
                                                .second = y.view,
                                                .outputs = &output,
                                                .output_count = 1};
    struct gpuoffload_view square =
        gpuoffload_array(x.view.buffer, GPUOFFLOAD_INT64, 2, (uint64_t[]){2, 2});
    assert_ok(gpuoffload_reduce(client->stream, square, GPUOFFLOAD_DOT, &options, &blocking));
    assert_holds(client, &dots, VALUES(-0x1p63L + 0x1p33L - 7, -0x1p35L + INT32_MAX - 21));

    options.flags = options.axis = 0;
    output.view.shape[0] = 1;
    struct gpuoffload_result result = {.size = sizeof result};
    struct gpuoffload_view last = gpuoffload_slice(x.view, 0, 2, 2, 1);
    assert_ok(gpuoffload_reduce_wait(client->stream, last, GPUOFFLOAD_DOT, &options, &result));
    assert_same(result.dot, (double)((0x1p35L + 1) * INT32_MAX - 21));
    assert_holds(client, &dots, VALUES(-0x1p35L + INT32_MAX - 21, -0x1p35L + INT32_MAX - 21));
    options.second.dtype = GPUOFFLOAD_FLOAT32;
    assert_fails(gpuoffload_reduce(client->stream, last, GPUOFFLOAD_DOT, &options, &blocking),
                 -EINVAL, "must be float64");
}

int edge_tests_run(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(test_more_bytes_than_32_bits_count),
        CLIENT_TEST(test_arrays_of_one_extreme),
        CLIENT_TEST(test_the_first_nan_or_tie_wins),
        CLIENT_TEST(test_positions_in_a_transposed_array_are_in_c_order),
        CLIENT_TEST(test_a_transposed_array_has_the_sum_of_its_memory),
        CLIENT_TEST(test_subnormal_numbers_are_not_flushed),
        CLIENT_TEST(test_signed_zeros),
        CLIENT_TEST(test_every_nan_result_has_the_same_bits),
        CLIENT_TEST(test_empty_input_from_a_dirtied_pool),
        CLIENT_TEST(test_skipping_every_element_leaves_empty_input),
        CLIENT_TEST(test_half_precision_ones_do_not_saturate),
        CLIENT_TEST(test_every_small_offset_and_length),
        CLIENT_TEST(test_an_offset_inside_an_element_is_refused),
        CLIENT_TEST(test_more_columns_than_a_grid_dimension),
        CLIENT_TEST(test_more_segments_than_16_bits_count),
        CLIENT_TEST(test_exact_sums_round_once),
        CLIENT_TEST(test_integer_sums_are_exact_or_fail),
        CLIENT_TEST(test_an_integer_dot_wraps_in_an_integer_output),
    };
    return cmocka_run_group_tests_name("edge cases", tests, NULL, NULL);
}
