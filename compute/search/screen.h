/*
 * The screen rules out most rows with float32 arithmetic, so that few need scoring by the
 * definition. docs/internals/search.md proves that it rules out no hit.
 *
 * A back end rounds the row's and the query's elements to the nearest float32. From those it finds
 * the `product`, which is their dot product, and the row's `squares`, which is the sum of its
 * squared elements. It may add in any order, with or without fused multiply-adds, in float32 or
 * anything more exact, and may flush subnormal numbers to zero.
 */
#ifndef COMPUTE_SEARCH_SCREEN_H
#define COMPUTE_SEARCH_SCREEN_H

#include "compute/search/pass.h"

/* Smaller norms are taken to be this, which then covers all that underflow can lose. */
#define SCREEN_LEAST_NORM 0x1p-40

/* Nothing overflows while both norms are below this. The screen keeps every other pair. */
#define SCREEN_NORM_LIMIT 0x1p60

/* The error of a product, as a share of the product of the two norms, with room to spare. */
COMPUTE_INLINE double screen_error(uint32_t columns)
{
    return (double)(columns + 32) * (0x1p-24 + 0x1p-30);
}

/* The row's norm for the screen, or NaN if the row is to be kept whatever the query. */
COMPUTE_INLINE float screen_row_norm(float squares)
{
    if (!(squares < (float)(SCREEN_NORM_LIMIT * SCREEN_NORM_LIMIT)))
        return float_from_bits(CANONICAL_NAN_BITS32);
    float norm = sqrtf(squares);
    return norm > (float)SCREEN_LEAST_NORM ? norm : (float)SCREEN_LEAST_NORM;
}

/* One rule serves every metric, so the queries of a pass can be screened side by side. */
struct screen {
    float norm_weight, squares_weight, bar;
};

/* A NaN on either side keeps the row. Unfused multiplications and additions serve as well. */
COMPUTE_INLINE bool screen_rules_out(struct screen screen, float product, float squares,
                                     float row_norm)
{
    return fmaf(screen.norm_weight, row_norm, fmaf(screen.squares_weight, squares, product)) <
           screen.bar;
}

COMPUTE_INLINE bool screen_takes_query(uint32_t metric, double query_norm)
{
    return query_norm < SCREEN_NORM_LIMIT &&
           (metric != METRIC_COSINE || query_norm >= SCREEN_LEAST_NORM);
}

/*
 * Makes a screen that rules out only rows whose scores are NaN or worse than `threshold`; never one
 * that ties with it. So the threshold may be any score that k of the query's rows are known to
 * equal or beat, and is search_worst_score() until then. `query_norm` is from search_norm().
 */
COMPUTE_INLINE struct screen screen_make(uint32_t metric, uint32_t columns, double query_norm,
                                         double threshold)
{
    struct screen screen = {0, 0, float_from_bits(CANONICAL_NAN_BITS32)};
    if (!screen_takes_query(metric, query_norm) ||
        (metric == METRIC_COSINE && !(fabs(threshold) <= 1.01)))
        return screen;
    double error = screen_error(columns), bar = threshold;
    double norm_weight = error * (query_norm > SCREEN_LEAST_NORM ? query_norm : SCREEN_LEAST_NORM);
    if (metric == METRIC_COSINE) {
        norm_weight = (2 * error - threshold) * query_norm;
        bar = -4 * SCREEN_LEAST_NORM * query_norm;
    } else if (metric == METRIC_L2) {
        screen.squares_weight = (float)((error - 1) / 2);
        bar = (query_norm * query_norm * (1 - error) - threshold) / 2;
    }
    screen.norm_weight = (float)norm_weight;
    screen.bar = (float)(bar - fabs(bar) * 0x1p-22 - 0x1p-100);
    return screen;
}

#endif
