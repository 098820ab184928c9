/*
 * What the host and the kernels of a search share, compiled by both the host compiler and nvcc.
 *
 * A pass takes the matrix in rounds of consecutive rows. In each, the screen lists the candidates:
 * the pairs of a query and a row that may beat that query's k-th best so far. They are rescored by
 * the definition, and those that do beat it are merged into the query's best.
 */
#ifndef CUDA_SEARCH_LAUNCH_H
#define CUDA_SEARCH_LAUNCH_H

#include "compute/search/screen.h"
#include "cuda/launch.h"

/* A round stalls if it finds more hits than this for one query. Merging takes their square. */
#define MAX_ROUND_HITS 8192

/* A screening thread loads a row in groups of GROUP_SLOTS elements, up to this many at once. */
#define SCREEN_GROUPS 8

/* A block of the screen for several queries takes this many rows. */
#define SCREEN_TILE_ROWS 128

/* The screen's copy of the queries is padded with zeros to a multiple of this many columns. */
#define SCREEN_COLUMN_STEP 32

struct candidate {
    uint32_t query;
    uint32_t row; /* counted within the round */
};

struct query_state {
    struct search_query query; /* Its `row_count` is 0 if no row can be a hit. */
    struct screen screen;
    uint32_t first_best; /* where its k entries start in each list of the best */
    uint32_t hit_count;  /* of this round */
    double norm;
};

/* The start of the job's scratch memory. */
struct search_state {
    /*
     * This is 0, or the number of a round that found more than it has room for. That round changes
     * nothing, and neither does a later one, until the host clears this and repeats it.
     */
    uint32_t stalled_round;
    uint32_t candidate_count;
    struct query_state queries[PASS_MAX_QUERIES];
};

/* What a slice exchanges with the host. */
struct search_mail {
    /* These are only for a job's first slice. Queries past the pass's own have a k of 0. */
    struct query_state queries[PASS_MAX_QUERIES];
    bool is_not_finite[PASS_MAX_QUERIES];
    bool has_stalled;
};

/* The one parameter of each kernel. */
struct search_round {
    struct search_state *state; /* With NULL, as when warming up, a kernel does nothing. */
    struct search_mail *mail;
    double *exact_queries;        /* by query, then by column */
    float *screen_queries;        /* by column, then by query up to `width` */
    struct hit *best, *next_best; /* before and after this round */
    struct candidate *candidates;
    struct hit *hits; /* MAX_ROUND_HITS for each query */

    uint64_t matrix; /* the address of the round's first row */
    int64_t row_stride, column_stride;
    uint64_t first_row;
    uint32_t rows, columns, dtype;
    uint32_t
        open_rows; /* So many of the round's first rows are wanted by a query with no filter. */

    uint32_t number; /* from 1 */
    uint32_t query_count, width;
    uint32_t max_candidates;
    uint32_t block_rows, team; /* for one query: the rows of a block, and the threads of a row */
    bool packs;   /* Each row is whole groups of adjacent elements, which are aligned. */
    bool is_last; /* The best go to the queries' own memory. */
};

#endif
