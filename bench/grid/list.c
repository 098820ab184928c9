/*
 * bench_grid_list TYPES WIDTHS MEANS BINS
 *
 * Prints each case of the grid as a line of JSON, for cases.py. An empty argument is the default.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/grid/cases.h"

static const char *given(const char *argument)
{
    return *argument ? argument : NULL;
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void case_print(const struct grid_case *one)
{
    printf("{\"name\": \"%s\", \"ops\": [", one->name);
    for (uint32_t rest = one->ops; rest; rest &= rest - 1)
        printf("%s\"%s\"", rest == one->ops ? "" : ", ", gpuoffload_op_name(rest & -rest));
    printf("], \"other\": \"%s\", \"exact\": %s, \"bins\": %u, \"explicit_edges\": %s, "
           "\"bound_by_memory\": %s}\n",
           one->other ? gpuoffload_dtype_name(one->other) : "", truth(one->exact), one->bins,
           truth(one->explicit_edges), truth(grid_case_is_bound_by_memory(one)));
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "give the types, widths, means and bins");
    struct grid grid = grid_make(
        (struct grid_options){given(argv[1]), given(argv[2]), given(argv[3]), given(argv[4])});
    for (size_t i = 0; i < grid.count; i++)
        case_print(&grid.cases[i]);
    free(grid.cases);
    return 0;
}
