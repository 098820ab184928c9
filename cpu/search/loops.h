/* The loops of a search, which cpu/search/loops.c defines for each instruction set. */
#ifndef CPU_SEARCH_LOOPS_H
#define CPU_SEARCH_LOOPS_H

#include "compute/search/screen.h"
#include "cpu/workspace.h"

/* The rows that are screened together. Their products with 32 queries fill AVX-512's registers. */
#define SCREENED_ROWS 12

/* The screen takes this many columns at a time, and keeps this many queries side by side. */
#define SCREEN_STEP 16
#define PANEL_QUERIES 32

/* The columns, rounded up to whole steps. */
static inline uint32_t screen_width(uint32_t columns)
{
    return (uint32_t)divide_up(columns, SCREEN_STEP) * SCREEN_STEP;
}

/* The last step ends where the row ends, so it repeats some columns. Those count as zero. */
static inline uint32_t screen_place(uint32_t columns, uint32_t column)
{
    return column < columns / SCREEN_STEP * SCREEN_STEP ? column
                                                        : column + screen_width(columns) - columns;
}

/* Each query's `struct screen`, field by field. */
struct screens {
    float norm_weights[PASS_MAX_QUERIES], squares_weights[PASS_MAX_QUERIES];
    float bars[PASS_MAX_QUERIES];
};

struct screening {
    const struct job *job;
    /* As float32. A few are laid out as [query][place], and more as [panel][place][query]. */
    const float *queries;
    uint32_t query_count;
    struct screens screens;
};

/* A bit for each query whose screen did not rule a row out. Bits past the last query may be set. */
struct survivors {
    uint64_t words[PASS_MAX_QUERIES / 64];
};

struct search_loops {
    uint32_t few_queries; /* the most that are not laid out in panels */
    /* Screens the first SCREENED_ROWS of the rows at these addresses, and prefetches as many more.
     * Returns whether any survives. */
    bool (*screen)(const struct screening *screening, const uint64_t *rows,
                   struct survivors survivors[SCREENED_ROWS], struct workspace *workspace);
    void (*widen)(double *values, struct strided elements, uint32_t dtype, uint32_t columns);
    /* As search_fold_row(), for a row and a query that have been widened. */
    double (*fold)(uint32_t fold, const double *row, const double *query, uint32_t columns);
};

#define SEARCH_LOOPS_NAMED(kernels) kernels##_search
#define SEARCH_LOOPS(kernels) SEARCH_LOOPS_NAMED(kernels)
extern const struct search_loops SEARCH_LOOPS(KERNELS);

#endif
