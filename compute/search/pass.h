/*
 * What a JOB_SEARCH is: one pass over a matrix, which finds the best rows for each of several
 * queries. The daemon makes passes from the searches that are waiting, whoever sent them, so a back
 * end knows nothing of requests, clients or expressions here.
 *
 * The matrix is the job's `source`. Both of the job's shapes have rank 1: there are `rows.count`
 * rows, `source.row_strides[0]` apart, of `walk.count` columns, `source.strides[0]` apart. Either
 * stride may be zero or negative. All of those rows may be read. The job has no other operand and
 * no program, and it never fails on its data.
 *
 * score.h defines the scores, and screen.h a quick way to rule rows out.
 */
#ifndef COMPUTE_SEARCH_PASS_H
#define COMPUTE_SEARCH_PASS_H

#include "compute/dtype.h"

#define SEARCH_MAX_COLUMNS 16384
#define SEARCH_MAX_K 65536

/* The most queries in a pass, and the greatest sum of their `k`. */
#define PASS_MAX_QUERIES 128
#define PASS_MAX_HITS SEARCH_MAX_K

/* The same numbers as on the wire and in the public header. */
enum metric {
    METRIC_DOT,
    METRIC_COSINE,
    METRIC_L2,
    METRIC_END
};

/* Whether a matrix or a query may have this type. */
COMPUTE_INLINE bool dtype_is_searchable(uint32_t dtype)
{
    return dtype_is_float(dtype) || dtype == DTYPE_INT8 || dtype == DTYPE_UINT8;
}

/* A run of evenly spaced elements. The address is as the job's device sees it. */
struct strided {
    uint64_t address;
    int64_t stride;
};

COMPUTE_INLINE uint64_t strided_address(struct strided run, uint64_t index)
{
    return run.address + index * (uint64_t)run.stride;
}

/*
 * Its owner can rewrite a query's elements, filter and hits at any moment. That may spoil its own
 * hits, but never another query's, and the pass must still end.
 */
struct search_query {
    struct strided elements; /* one of `dtype` for each column */
    struct strided filter;   /* a byte for each row, where zero excludes it; none at address 0 */
    struct strided scores;   /* `k` float64, the best first */
    struct strided rows;     /* `k` int64 */
    uint64_t row_count; /* Only this many rows count, from 0 to the job's. The filter ends there. */
    int64_t row_offset; /* This is added to each row that is written. It is not negative. */
    uint32_t dtype, metric, k;
    /* `scores` and `rows` hold the hits of earlier passes, in order, to be merged with this one's.
     * Their rows are all below `row_offset`, or missing, and are never used as an index. */
    bool resumes;
    bool filter_is_in_host_memory;
};

struct search_pass {
    uint32_t query_count; /* at least 1 */
    struct search_query queries[PASS_MAX_QUERIES];
    /* These start false. The back end sets one if that query has an infinity or a NaN. What it then
     * writes to that query's hits does not matter, and the outcome is still OUTCOME_DONE. */
    bool is_not_finite[PASS_MAX_QUERIES];
};

/* ---- The order of hits ---- */

#define MISSING_ROW (-1)

/* The lesser rank is the better score. A score here is never NaN or a negative zero. */
COMPUTE_INLINE uint64_t search_rank(uint32_t metric, double score)
{
    uint64_t bits = bits_from_double(score);
    uint64_t ascending = bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
    return metric == METRIC_L2 ? ascending : ~ascending;
}

COMPUTE_INLINE double search_score_of_rank(uint32_t metric, uint64_t rank)
{
    uint64_t ascending = metric == METRIC_L2 ? rank : ~rank;
    return double_from_bits(ascending & SIGN_BIT ? ascending ^ SIGN_BIT : ~ascending);
}

/* The score that goes with a missing row. A row that is there may have it too. */
COMPUTE_INLINE double search_worst_score(uint32_t metric)
{
    return double_from_bits(metric == METRIC_L2 ? INFINITY_BITS : SIGN_BIT | INFINITY_BITS);
}

struct hit {
    uint64_t rank;
    uint64_t row; /* with the query's `row_offset` */
};

/* This comes after every other hit. */
COMPUTE_INLINE struct hit hit_missing(void)
{
    struct hit hit = {UINT64_MAX, (uint64_t)MISSING_ROW};
    return hit;
}

COMPUTE_INLINE bool hit_precedes(struct hit a, struct hit b)
{
    return a.rank < b.rank || (a.rank == b.rank && a.row < b.row);
}

/* Reads hit `index` of a query that resumes. */
COMPUTE_INLINE struct hit hit_read(const struct search_query *query, uint32_t index)
{
    double score = double_from_bits(element_read(strided_address(query->scores, index), 8));
    struct hit hit = {search_rank(query->metric, score),
                      element_read(strided_address(query->rows, index), 8)};
    return hit.row == (uint64_t)MISSING_ROW ? hit_missing() : hit;
}

COMPUTE_INLINE void hit_write(const struct search_query *query, uint32_t index, struct hit hit)
{
    double score = hit.row == (uint64_t)MISSING_ROW ? search_worst_score(query->metric)
                                                    : search_score_of_rank(query->metric, hit.rank);
    element_write(strided_address(query->scores, index), 8, bits_from_double(score));
    element_write(strided_address(query->rows, index), 8, hit.row);
}

#endif
