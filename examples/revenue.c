/*
 * Answers TPC-H's query 6 in one pass over four named columns, with no copy of them. First name the
 * columns with `gpuoffloadctl put`, as integers: price in cents, discount in percent, quantity, and
 * day, which counts from 1970.
 */
#include <inttypes.h>

#include "check.h"

#define COLUMNS 4

int main(void)
{
    struct gpuoffload_variable variables[] = {
        {"price"},
        {"discount"},
        {"quantity"},
        {"day"},
        {"start", gpuoffload_integer(8766)}, /* 1 January 1994 */
    };
    size_t count = sizeof variables / sizeof *variables;
    struct gpuoffload *gpu;
    check(gpuoffload_connect(NULL, &gpu));
    for (int i = 0; i < COLUMNS; i++) {
        struct gpuoffload_buffer *buffer;
        check(gpuoffload_open(gpu, variables[i].name, 0, &buffer));
        variables[i].view = gpuoffload_buffer_view(buffer);
    }

    struct gpuoffload_expression *revenue, *cut;
    check(gpuoffload_expression_new("price * discount", variables, count, &revenue));
    check(gpuoffload_expression_new(
        "start <= day < start + 365 and 5 <= discount <= 7 and quantity < 24", variables, count,
        &cut));
    struct gpuoffload_reduce_options options = {.size = sizeof options,
                                                .mask = gpuoffload_expression_view(cut)};
    struct gpuoffload_result result = {.size = sizeof result};
    check(gpuoffload_reduce_wait(gpuoffload_default_stream(gpu),
                                 gpuoffload_expression_view(revenue), GPUOFFLOAD_SUM, &options,
                                 &result));
    printf("%" PRId64 ".%04" PRId64 "\n", result.sum.integer / 10000, result.sum.integer % 10000);

    gpuoffload_expression_free(revenue);
    gpuoffload_expression_free(cut);
    for (int i = 0; i < COLUMNS; i++)
        gpuoffload_buffer_free(variables[i].view.buffer);
    gpuoffload_disconnect(gpu);
}
