/*
 * `partials make` writes partial results with every kind of accumulator, two pieces to a case.
 * `partials finish` reads them, needs no daemon, and prints the bits of each case's results.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "check.h"

enum {
    PIECE = 2 * GPUOFFLOAD_TILE_LENGTH,
    COUNT = PIECE + 777
};

#define EXTREMA (GPUOFFLOAD_MIN | GPUOFFLOAD_MAX | GPUOFFLOAD_ARGMIN | GPUOFFLOAD_ARGMAX)

static const struct example {
    enum gpuoffload_dtype dtype;
    uint32_t ops, flags;
    double special; /* replaces one float of the second piece */
} examples[] = {
    {GPUOFFLOAD_FLOAT64, EVERY_OP},
    {GPUOFFLOAD_FLOAT32, EVERY_OP, GPUOFFLOAD_SKIP_NAN, NAN},
    {GPUOFFLOAD_FLOAT64, EXTREMA | GPUOFFLOAD_SUM | GPUOFFLOAD_COUNT_NAN, 0, NAN},
    {GPUOFFLOAD_FLOAT64, EXTREMA | GPUOFFLOAD_SUM | GPUOFFLOAD_MEAN, GPUOFFLOAD_EXACT, -0x1p40},
    {GPUOFFLOAD_FLOAT64, GPUOFFLOAD_SUM, GPUOFFLOAD_EXACT, -INFINITY},
    {GPUOFFLOAD_INT64, EVERY_OP},
    {GPUOFFLOAD_UINT64, EXTREMA | GPUOFFLOAD_SUM},
};

static void data_generate(const struct example *example, void *data)
{
    uint64_t random = 1;
    for (int i = 0; i < COUNT; i++) {
        random = random * UINT64_C(6364136223846793005) + 1;
        int64_t integer = (int64_t)(random >> 12) - (INT64_C(1) << 51);
        double real = i == PIECE + 5 ? example->special : (double)integer / (1 << 30) / (i + 1);
        if (example->dtype == GPUOFFLOAD_FLOAT64)
            ((double *)data)[i] = real;
        else if (example->dtype == GPUOFFLOAD_FLOAT32)
            ((float *)data)[i] = (float)real;
        else
            ((int64_t *)data)[i] =
                example->dtype == GPUOFFLOAD_INT64 ? integer : (int64_t)(random >> 11);
    }
}

static struct gpuoffload_partial piece_reduce(struct gpuoffload *gpu, const struct example *example,
                                              struct gpuoffload_view piece)
{
    struct gpuoffload_partial partial;
    struct gpuoffload_operation *operation;
    struct gpuoffload_submit submit = {sizeof submit, .operation = &operation};
    struct gpuoffload_reduce_options options = {sizeof options, example->flags | GPUOFFLOAD_PARTIAL,
                                                .ddof = 1};
    if (example->ops & GPUOFFLOAD_DOT)
        options.second = piece;
    CHECK(
        gpuoffload_reduce(gpuoffload_default_stream(gpu), piece, example->ops, &options, &submit));
    CHECK(gpuoffload_operation_partial(operation, &partial));
    gpuoffload_operation_free(operation);
    return partial;
}

static void example_make(struct gpuoffload *gpu, const struct example *example)
{
    struct gpuoffload_buffer *buffer;
    CHECK(gpuoffload_host_buffer_new(gpu, COUNT * sizeof(double), 0, &buffer));
    data_generate(example, gpuoffload_buffer_data(buffer));
    struct gpuoffload_view all = gpuoffload_vector(buffer, example->dtype, COUNT);
    struct gpuoffload_partial whole = piece_reduce(gpu, example, all);
    struct gpuoffload_partial pieces[] = {
        piece_reduce(gpu, example, gpuoffload_slice(all, 0, 0, PIECE, 1)),
        piece_reduce(gpu, example, gpuoffload_slice(all, 0, PIECE, COUNT - PIECE, 1))};
    EXPECT(fwrite(pieces, sizeof pieces, 1, stdout) == 1);
    CHECK(gpuoffload_partial_merge(&pieces[0], &pieces[1]));
    EXPECT(memcmp(&pieces[0], &whole, sizeof whole) == 0);
    gpuoffload_buffer_free(buffer);
}

static void pieces_finish(struct gpuoffload_partial pieces[2])
{
    struct gpuoffload_result result = {.size = sizeof result};
    CHECK(gpuoffload_partial_merge(&pieces[0], &pieces[1]));
    CHECK(gpuoffload_partial_finish(&pieces[0], &result));
    printf("count %" PRIu64 "\n", result.count);
    for (uint32_t op = 1; op <= GPUOFFLOAD_DOT; op *= 2) {
        struct gpuoffload_number number = gpuoffload_result_get(&result, op);
        uint64_t bits = (uint64_t)number.integer | number.unsigned_integer;
        if (number.dtype == GPUOFFLOAD_FLOAT64)
            memcpy(&bits, &number.real, sizeof bits);
        if (number.dtype)
            printf("  %s %s %016" PRIx64 "\n", gpuoffload_op_name(op),
                   gpuoffload_dtype_name(number.dtype), bits);
    }
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    if (strcmp(argv[1], "finish") == 0) {
        for (struct gpuoffload_partial pieces[2]; fread(pieces, sizeof pieces, 1, stdin) == 1;)
            pieces_finish(pieces);
        return 0;
    }
    struct gpuoffload *gpu;
    CHECK(gpuoffload_connect(NULL, &gpu));
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++)
        example_make(gpu, &examples[i]);
    gpuoffload_disconnect(gpu);
}
