#include "base/arithmetic.h"
#include "tests/cuda/budgets/cases.h"
#include "tests/cuda/launches.h"
#include "tests/cuda/quantile_problem.h"

/* Each line counts all the passes of a median together, for every element. */
static const struct median_line {
    const char *name;
    uint64_t width;
} median_lines[] = {
    {"flat", 1 << 18}, {"rows_7", 7}, {"rows_100", 100}, {"rows_768", 768}, {"rows_5000", 5000},
};

static bool median_count(const void *given, uint32_t dtype, struct counts *counts)
{
    const struct median_line *line = given;
    if (dtype != DTYPE_FLOAT32 && dtype_size(dtype) < 8)
        return false;
    uint64_t rows = divide_up(ROW_ELEMENTS, line->width);
    struct traffic traffic =
        launches_since(quantile_problem_run(&budgets_rig, dtype, rows, line->width), NULL);
    double lanes_per_unit = 32.0 * 4 / (double)(rows * line->width * dtype_size(dtype));
    *counts = (struct counts){(double)traffic.instructions * lanes_per_unit,
                              (double)traffic.float64_operations * lanes_per_unit,
                              (double)traffic.in_flight / 1024};
    return true;
}

unsigned medians_take_lines(void)
{
    unsigned misses = 0;
    for (size_t i = 0; i < COUNT_OF(median_lines); i++)
        misses +=
            budgets_take_line("median", median_lines[i].name, 1, median_count, &median_lines[i]);
    return misses;
}
