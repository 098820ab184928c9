/*
 * Every request that must be refused, with its error and the words that name the cause and the
 * value. Each is a good request with one thing wrong, and the stream must still work afterwards.
 */
#include <math.h>

#include "tests/api/conformance.h"
#include "tests/api/request.h"

#define BYTES 960

static struct gpuoffload_view matrix_new(struct client *client)
{
    return array_new(client, client->device, GPUOFFLOAD_FLOAT32, 2, (uint64_t[]){12, 20}).view;
}

static struct gpuoffload_view view_new(struct client *client, enum gpuoffload_dtype dtype,
                                       uint64_t count)
{
    return vector_new(client, client->device, dtype, count).view;
}

static int reduce(struct client *client, struct gpuoffload_view source, uint32_t ops,
                  struct gpuoffload_reduce_options options)
{
    options.size = sizeof options;
    return gpuoffload_reduce(client->stream, source, ops, &options, &blocking);
}

/* Expands to an options struct of which only the fields named differ from the defaults. */
#define WITH(...) ((struct gpuoffload_reduce_options){__VA_ARGS__})
#define BINS(...) ((struct gpuoffload_histogram_options){__VA_ARGS__})

static int histogram(struct client *client, struct gpuoffload_view cells,
                     struct gpuoffload_view source, struct gpuoffload_histogram_options options)
{
    options.size = sizeof options;
    return gpuoffload_histogram(client->stream, cells, source, &options, &blocking);
}

/* The view is refused in every role that takes a matrix. */
static void view_check_refused(struct client *client, struct gpuoffload_view bad, const char *word)
{
    struct gpuoffload_view good = matrix_new(client), cells = view_new(client, GPUOFFLOAD_INT64, 4);
    assert_fails(reduce(client, bad, GPUOFFLOAD_SUM, WITH(0)), -EINVAL, word);
    assert_fails(reduce(client, good, GPUOFFLOAD_DOT, WITH(.second = bad)), -EINVAL, word);
    assert_fails(histogram(client, cells, bad, BINS(.high = 1)), -EINVAL, word);
    assert_fails(gpuoffload_copy(client->stream, good, bad, &blocking), -EINVAL, word);
    assert_fails(gpuoffload_copy(client->stream, bad, good, &blocking), -EINVAL, word);
    assert_fails(gpuoffload_fill(client->stream, bad, &(double){1}, &blocking), -EINVAL, word);
    assert_ok(reduce(client, good, GPUOFFLOAD_SUM, WITH(0)));
}

static void test_views_that_leave_their_buffer(void **state)
{
    struct client *client = *state;
    static const struct gpuoffload_view outside[] = {
        {.offset = 4, .shape = {12, 20}, .strides = {80, 4}},
        {.offset = BYTES, .shape = {1, 1}},
        {.offset = UINT64_MAX - 3, .shape = {12, 20}, .strides = {80, 4}},
        {.shape = {13, 20}, .strides = {80, 4}},
        {.shape = {12, 20}, .strides = {84, 4}},
        {.offset = 72, .shape = {12, 20}, .strides = {80, -4}},
        {.shape = {2, 2}, .strides = {INT64_MIN, INT64_MIN}},
        {.shape = {5, 1}, .strides = {INT64_C(1) << 62, 4}},
        {.shape = {(UINT64_C(1) << 61) + 1, 1}, .strides = {8, 4}},
    };
    struct gpuoffload_buffer *buffer = matrix_new(client).buffer;
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        struct gpuoffload_view bad = outside[i];
        bad.buffer = buffer;
        bad.dtype = GPUOFFLOAD_FLOAT32;
        bad.rank = 2;
        view_check_refused(client, bad, "960");
    }
    char data[2];
    assert_fails(gpuoffload_download(client->stream, buffer, BYTES - 1, data, 2), -EINVAL, "960");
    assert_fails(gpuoffload_upload(client->stream, buffer, UINT64_MAX, data, 2), -EINVAL, "960");
}

static void test_malformed_views(void **state)
{
    struct client *client = *state;
    const struct gpuoffload_view good = matrix_new(client);
    struct gpuoffload_view bad[] = {good, good, good, good, good, good};
    static const char *const words[] = {"offset", "stride", "rank", "99", "elements", "buffer"};
    bad[0].offset = 2;
    bad[0].shape[0] = 11;
    bad[1].strides[0] = 78;
    bad[2].rank = GPUOFFLOAD_MAX_RANK + 1;
    bad[3].dtype = 99;
    bad[4] = (struct gpuoffload_view){
        good.buffer, 0, good.dtype, 2, {UINT64_C(1) << 32, UINT64_C(1) << 32}};
    for (size_t i = 0; i < 5; i++)
        view_check_refused(client, bad[i], words[i]);
    bad[5].buffer = NULL;
    assert_fails(reduce(client, bad[5], GPUOFFLOAD_SUM, WITH(0)), -EINVAL, words[5]);
    view_check_refused(client, gpuoffload_slice(good, 1, 15, 6, 1), "slice");
    view_check_refused(client, gpuoffload_index(good, 1, 20), "index 20");
    view_check_refused(client, gpuoffload_index(good, 2, 0), "axis 2");
}

static void test_copies_between_unlike_views(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view from = matrix_new(client), to = matrix_new(client), other = to;
    other.dtype = GPUOFFLOAD_INT32;
    assert_fails(gpuoffload_copy(client->stream, other, from, &blocking), -EINVAL, "int32",
                 "float32");
    assert_fails(
        gpuoffload_copy(client->stream, to, gpuoffload_slice(from, 1, 0, 19, 1), &blocking),
        -EINVAL, "shape", "19", "20");
    other = to;
    other.strides[0] = 76;
    assert_fails(gpuoffload_copy(client->stream, other, from, &blocking), -EINVAL, "overlap",
                 "itself");
    other.strides[0] = 0;
    assert_fails(gpuoffload_fill(client->stream, other, &(float){1}, &blocking), -EINVAL, "overlap",
                 "itself");
}

static void test_reductions_with_bad_options(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view matrix = matrix_new(client), row = gpuoffload_index(matrix, 0, 0);
    struct gpuoffload_view short_mask = view_new(client, GPUOFFLOAD_BOOL, 19);
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.axis = 1)), -EINVAL, "axis 1",
                 "ALONG_AXIS");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.axes = 3)), -EINVAL, "axes 0x3",
                 "ALONG_AXIS");
    assert_fails(
        reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.flags = GPUOFFLOAD_ALONG_AXIS, .axes = 5)),
        -EINVAL, "axes 0x5", "rank 2");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM,
                        WITH(.flags = GPUOFFLOAD_ALONG_AXIS, .axis = 1, .axes = 3)),
                 -EINVAL, "either", "0x3");
    struct gpuoffload_quantile_options newer = {.size = sizeof newer, .method = 99};
    assert_fails(gpuoffload_quantile(client->stream, view_new(client, GPUOFFLOAD_FLOAT64, 1),
                                     matrix, &(double){0.5}, 1, &newer, &blocking),
                 -EOPNOTSUPP, "method 99", "daemon is older");
    assert_fails(reduce(client, matrix, 0, WITH(0)), -EINVAL, "operation");
    assert_fails(reduce(client, matrix, 1u << 31, WITH(0)), -EOPNOTSUPP, "0x80000000");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.flags = 1 << 20)), -EOPNOTSUPP,
                 "0x100000");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.flags = GPUOFFLOAD_ACCUMULATE)),
                 -EINVAL, "histogram");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_MAX, WITH(.flags = GPUOFFLOAD_EXACT)), -EINVAL,
                 "exact", "sum");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_VAR, WITH(.ddof = UINT64_C(1) << 32)), -EINVAL,
                 "ddof", "4294967296");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_VAR, WITH(.correction = NAN)), -EINVAL, "finite",
                 "nan");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_VAR, WITH(.ddof = 1, .correction = 0.5)),
                 -EINVAL, "either ddof", "0.5");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_DOT, WITH(0)), -EINVAL, "dot", "second");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.second = row)), -EINVAL, "dot",
                 "second");
    assert_fails(reduce(client, row, GPUOFFLOAD_DOT, WITH(.second = matrix)), -EINVAL, "second",
                 "broadcast");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.mask = short_mask)), -EINVAL, "mask",
                 "19", "20");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.mask = row)), -EINVAL, "mask",
                 "float32");
}

static void test_reductions_with_bad_rows(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view matrix = matrix_new(client), row = gpuoffload_index(matrix, 0, 0);
    struct gpuoffload_view offsets = view_new(client, GPUOFFLOAD_INT32, 21);
    struct gpuoffload_output output = {GPUOFFLOAD_SUM, view_new(client, GPUOFFLOAD_FLOAT64, 20)};
    const struct gpuoffload_reduce_options axis = {
        .flags = GPUOFFLOAD_ALONG_AXIS, .outputs = &output, .output_count = 1};
    const struct gpuoffload_reduce_options segments = {
        .segments = offsets, .outputs = &output, .output_count = 1};
    assert_ok(reduce(client, matrix, GPUOFFLOAD_SUM, axis));
    assert_ok(reduce(client, row, GPUOFFLOAD_SUM, segments));

    struct gpuoffload_reduce_options bad[] = {axis,     axis,     axis,    segments,
                                              segments, segments, segments};
    bad[0].axis = 2;
    bad[1].axis = -3;
    bad[2].flags |= GPUOFFLOAD_PARTIAL;
    bad[3].flags = GPUOFFLOAD_ALONG_AXIS;
    bad[4].segments.dtype = GPUOFFLOAD_FLOAT32;
    bad[5].segments.shape[0] = 0;
    bad[6].segments.rank = 0;
    static const char *const words[] = {"axis 2",  "axis -3", "partial", "axis",
                                        "float32", "segment", "segment"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(reduce(client, i < 3 ? matrix : row, GPUOFFLOAD_SUM, bad[i]), -EINVAL,
                     words[i]);
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM, segments), -EINVAL, "segments", "rank");
    assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM | GPUOFFLOAD_MAX, axis), -EINVAL, "output",
                 "max");
}

static void test_reductions_with_bad_outputs(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view matrix = matrix_new(client);
    struct gpuoffload_view sums = view_new(client, GPUOFFLOAD_FLOAT64, 20), stuck = sums;
    struct gpuoffload_view maxima = view_new(client, GPUOFFLOAD_FLOAT64, 20);
    stuck.strides[0] = 0;
    const struct {
        struct gpuoffload_output second;
        const char *words[2];
    } cases[] = {
        {{GPUOFFLOAD_MAX, view_new(client, GPUOFFLOAD_FLOAT32, 20)}, {"float32", "float64"}},
        {{GPUOFFLOAD_MAX, view_new(client, GPUOFFLOAD_FLOAT64, 12)}, {"12", "20"}},
        {{GPUOFFLOAD_MAX, sums}, {"overlap", "output"}},
        {{GPUOFFLOAD_MAX, stuck}, {"overlap", "itself"}},
        {{GPUOFFLOAD_MAX, gpuoffload_vector(matrix.buffer, GPUOFFLOAD_FLOAT64, 20)},
         {"overlap", "source"}},
        {{GPUOFFLOAD_MIN, maxima}, {"output", "min"}},
        {{GPUOFFLOAD_SUM, maxima}, {"output", "sum"}},
        {{GPUOFFLOAD_MAX | GPUOFFLOAD_MIN, maxima}, {"output", "0x6"}},
    };
    struct gpuoffload_output outputs[] = {{GPUOFFLOAD_SUM, sums}, {GPUOFFLOAD_MAX, maxima}};
    struct gpuoffload_reduce_options options = {
        .flags = GPUOFFLOAD_ALONG_AXIS, .outputs = outputs, .output_count = 2};
    assert_ok(reduce(client, matrix, GPUOFFLOAD_SUM | GPUOFFLOAD_MAX, options));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        outputs[1] = cases[i].second;
        assert_fails(reduce(client, matrix, GPUOFFLOAD_SUM | GPUOFFLOAD_MAX, options), -EINVAL,
                     cases[i].words[0], cases[i].words[1]);
    }
    assert_fails(
        reduce(client, matrix, GPUOFFLOAD_SUM, WITH(.outputs = outputs, .output_count = 1)),
        -EINVAL, "output", "20");
}

static void test_histograms_with_bad_bins(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view matrix = matrix_new(client),
                           cells = view_new(client, GPUOFFLOAD_INT64, 10 + 3);
    struct gpuoffload_view edges = view_new(client, GPUOFFLOAD_FLOAT64, 22);
    static const double ranges[][2] = {
        {0, 0},           {2, 1},     {NAN, 1}, {0, INFINITY}, {-1.5e308, 1.5e308},
        {1, 1 + 0x1p-52}, {0, 1e-323}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        assert_fails(
            histogram(client, cells, matrix, BINS(.low = ranges[i][0], .high = ranges[i][1])),
            -EINVAL, "range");
    assert_ok(
        histogram(client, cells, matrix, BINS(.edges = gpuoffload_slice(edges, 0, 0, 11, 1))));
    assert_fails(histogram(client, cells, matrix, BINS(.edges = edges)), -EINVAL, "edges", "22");
    assert_fails(
        histogram(client, cells, matrix, BINS(.edges = gpuoffload_slice(edges, 0, 0, 11, 2))),
        -EINVAL, "edges", "adjacent");
    assert_fails(histogram(client, cells, matrix, BINS(.high = 1, .range_dtype = 99)), -EINVAL,
                 "type", "99");

    assert_fails(histogram(client, gpuoffload_slice(cells, 0, 0, 3, 1), matrix, BINS(.high = 1)),
                 -EINVAL, "bin");
    assert_fails(histogram(client, view_new(client, GPUOFFLOAD_INT64, (1 << 20) + 4), matrix,
                           BINS(.high = 1)),
                 -EINVAL, "1048576");
    assert_fails(histogram(client, view_new(client, GPUOFFLOAD_FLOAT64, (1 << 20) + 4), matrix,
                           BINS(.high = 1, .weights = matrix)),
                 -EINVAL, "1048576");
}

static void test_histograms_with_bad_options(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view matrix = matrix_new(client),
                           cells = view_new(client, GPUOFFLOAD_INT64, 13);
    struct gpuoffload_view sums = view_new(client, GPUOFFLOAD_FLOAT64, 13);
    assert_fails(histogram(client, sums, matrix, BINS(.high = 1)), -EINVAL, "int64", "float64");
    assert_fails(histogram(client, cells, matrix, BINS(.high = 1, .weights = matrix)), -EINVAL,
                 "int64", "float64");
    assert_fails(histogram(client, sums, matrix, BINS(.high = 1, .weights = cells)), -EINVAL,
                 "weights", "broadcast");
    assert_fails(histogram(client, cells, matrix, BINS(.high = 1, .flags = GPUOFFLOAD_ALONG_AXIS)),
                 -EINVAL, "destination", "20");
    assert_fails(histogram(client, cells, matrix, BINS(.high = 1, .flags = GPUOFFLOAD_EXACT)),
                 -EINVAL, "reduction");
    assert_fails(histogram(client, cells, matrix, BINS(.high = 1, .flags = GPUOFFLOAD_PARTIAL)),
                 -EINVAL, "reduction");
    assert_fails(histogram(client, cells, cells, BINS(.high = 1)), -EINVAL, "overlap", "source");
    assert_fails(histogram(client, sums, sums, BINS(.high = 1, .weights = sums)), -EINVAL,
                 "overlap");
}

static void test_missing_devices_and_impossible_sizes(void **state)
{
    struct client *client = *state;
    struct gpuoffload_buffer *buffer;
    struct gpuoffload_stream *stream;
    assert_fails(gpuoffload_device_buffer_new(client->gpu, 77, 8, &buffer), -ENODEV, "77");
    assert_fails(gpuoffload_stream_new(client->gpu, -9, &stream), -ENODEV, "-9");
    static const uint64_t sizes[] = {UINT64_C(1) << 50, UINT64_C(1) << 63, UINT64_MAX};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        int status = i % 2 ? gpuoffload_host_buffer_new(client->gpu, sizes[i / 2], 0, &buffer)
                           : gpuoffload_device_buffer_new(client->gpu, client->device, sizes[i / 2],
                                                          &buffer);
        assert_fails(status, status == -EDQUOT ? -EDQUOT : -ENOMEM,
                     status == -EDQUOT ? "quota"
                     : i < 2           ? "limit"
                                       : "bytes");
    }
    assert_ok(reduce(client, matrix_new(client), GPUOFFLOAD_SUM, WITH(0)));
}

int refusal_tests_run(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(test_views_that_leave_their_buffer),
        CLIENT_TEST(test_malformed_views),
        CLIENT_TEST(test_copies_between_unlike_views),
        CLIENT_TEST(test_reductions_with_bad_options),
        CLIENT_TEST(test_reductions_with_bad_rows),
        CLIENT_TEST(test_reductions_with_bad_outputs),
        CLIENT_TEST(test_histograms_with_bad_bins),
        CLIENT_TEST(test_histograms_with_bad_options),
        CLIENT_TEST(test_missing_devices_and_impossible_sizes),
    };
    return cmocka_run_group_tests_name("refusals", tests, NULL, NULL);
}
