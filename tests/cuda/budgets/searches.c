#include "tests/cuda/budgets/cases.h"
#include "tests/cuda/launches.h"
#include "tests/cuda/search_problem.h"

/* Each line counts one kernel of a search, for every element of the matrix. */
static const struct search_line {
    const char *name, *kernel;
    uint32_t rows, columns, queries;
    bool has_narrow_types;
} search_lines[] = {
    {"one_768", "search_screen_1", 64, 768, 1, true},
    {"one_100", "search_screen_1", 512, 100, 1, true},
    {"one_301", "search_screen_1", 128, 301, 1},
    {"16_of_384", "search_screen_16", 128, 384, 16},
    {"128_of_384", "search_screen_128", 128, 384, 128},
    {"rescore_768", "search_rescore", 64, 768, 1, true},
};

static bool search_count(const void *given, uint32_t dtype, struct counts *counts)
{
    const struct search_line *line = given;
    if (dtype != DTYPE_FLOAT32 && !(line->has_narrow_types && dtype_is_searchable(dtype)))
        return false;
    struct search_problem problem = {dtype, line->rows, line->columns, line->queries, .k = 1};
    /* A first round keeps every row. With these, the screen for several keeps none, as it mostly
     * does later on. */
    problem.has_zero_queries = line->queries > 1;
    problem.metric = problem.has_zero_queries ? METRIC_COSINE : METRIC_DOT;
    struct traffic traffic =
        launches_since(search_problem_run(&budgets_rig, problem), line->kernel);
    double size = dtype_size(dtype), widening = fmax(4 / size, 1);
    double lanes_per_unit = 32.0 * 4 / (size * widening * line->rows * line->columns);
    *counts = (struct counts){(double)traffic.instructions * lanes_per_unit,
                              (double)traffic.float64_operations * lanes_per_unit,
                              (double)traffic.in_flight * widening / 1024};
    return true;
}

unsigned searches_take_lines(void)
{
    unsigned misses = 0;
    for (size_t i = 0; i < COUNT_OF(search_lines); i++)
        misses +=
            budgets_take_line("search", search_lines[i].name, 1, search_count, &search_lines[i]);
    return misses;
}
