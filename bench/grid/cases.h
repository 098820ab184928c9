/*
 * The grid that both benchmarks measure: the product of works, types and shapes. The GPU benchmark
 * links this file, and the CPU benchmark reads the same cases from bench_grid_list.
 */
#ifndef BENCH_GRID_CASES_H
#define BENCH_GRID_CASES_H

#include <gpuoffload.h>

enum layout {
    LAYOUT_FLAT,
    LAYOUT_MASKED,
    LAYOUT_NANS, /* flat, with NaNs that are skipped */
    LAYOUT_ROWS,
    LAYOUT_COLUMNS,
    LAYOUT_SEGMENTS,
};

struct grid_case {
    char name[64]; /* the work, the type and the shape, as in "argmax int16 rows:37" */
    enum gpuoffload_dtype dtype;
    enum layout layout;
    unsigned width; /* of the matrix, or the mean length of the segments */

    uint32_t ops;                /* 0 for a histogram */
    enum gpuoffload_dtype other; /* of the second operand of a dot, and otherwise 0 */
    bool exact;
    unsigned bins;
    bool explicit_edges;
};

struct grid {
    struct grid_case *cases; /* yours to free; those of one type and shape are neighbours */
    size_t count;
};

/* Lists separated by commas, and an extended regular expression for the names. NULL is the
 * default. */
struct grid_options {
    const char *types, *widths, *means, *bins, *only;
};

/* Ends the process with a message if an option is wrong. */
struct grid grid_make(struct grid_options options);

/* Whether the case is held to a plain read. Histograms with explicit edges or many bins are not. */
bool grid_case_is_bound_by_memory(const struct grid_case *one);

#endif
