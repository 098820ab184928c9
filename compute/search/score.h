/*
 * The definition of a row's score. A dot product and a norm have the bits of those reductions, and
 * a squared distance has the bits of the sum of the squared float64 differences.
 *
 * Each is a fold of float64 terms, tile by tile. Within a tile the upper half is added onto the
 * lower half until one value is left (compute/tile.h), and missing places hold zero. A back end can
 * call search_score(), or fold in its own way as search_fold_row() does.
 */
#ifndef COMPUTE_SEARCH_SCORE_H
#define COMPUTE_SEARCH_SCORE_H

#include "compute/scale.h"
#include "compute/search/pass.h"
#include "compute/state.h"

#define SEARCH_MAX_TILES (SEARCH_MAX_COLUMNS / TILE_LENGTH)
#define SEARCH_FOLD_DEPTH 10 /* TILE_LENGTH is 2 to this power. */

enum search_fold {
    SEARCH_PRODUCTS,
    SEARCH_DIFFERENCES,
    SEARCH_SQUARES /* of the row alone */
};

/* A row or a query. */
struct search_vector {
    struct strided elements;
    uint32_t dtype;
};

COMPUTE_INLINE double search_element(struct search_vector vector, uint32_t column)
{
    return dtype_to_double(vector.dtype,
                           dtype_load(vector.dtype, strided_address(vector.elements, column)));
}

/* Each term is rounded before it is added. */
COMPUTE_INLINE double search_term(uint32_t fold, uint32_t scale, double x, double q)
{
    if (fold == SEARCH_DIFFERENCES)
        return (x - q) * (x - q);
    if (fold == SEARCH_PRODUCTS)
        return scale == SCALE_PLAIN ? x * q : x * q * (1 / LARGE_SUM_UNIT);
    double scaled = scale == SCALE_PLAIN ? x : x * scale_factor(scale);
    return scaled * scaled;
}

/*
 * A tile is first folded in SCALE_PLAIN. If this gives another scale for that total, it is folded
 * again in that. The second fold changes no score unless the row or the query is float64.
 */
COMPUTE_INLINE uint32_t search_tile_scale(uint32_t fold, double plain)
{
    if (fold == SEARCH_PRODUCTS)
        return value_is_finite(plain) ? SCALE_PLAIN : SCALE_LARGE;
    bool may_scale = fold == SEARCH_SQUARES && !bits_are_nan(bits_from_double(plain));
    return may_scale ? squares_scale(plain) : (uint32_t)SCALE_PLAIN;
}

COMPUTE_INLINE struct scaled search_tile_total(uint32_t fold, uint32_t scale, double total)
{
    struct scaled plain = {total, SCALE_PLAIN};
    if (scale == SCALE_PLAIN)
        return plain;
    return fold == SEARCH_PRODUCTS ? sum_settle(total) : squares_settle(total, scale);
}

/* Uses up the totals of a row's tiles, and gives its dot product, squared distance or norm. */
COMPUTE_INLINE double search_join_tiles(uint32_t fold, struct scaled *tiles, uint32_t count)
{
    for (uint32_t gap = 1; gap < count; gap *= 2)
        for (uint32_t left = 0; left + gap < count; left += 2 * gap)
            tiles[left] = fold == SEARCH_SQUARES ? squares_merge(tiles[left], tiles[left + gap])
                                                 : sum_merge(tiles[left], tiles[left + gap]);
    return fold == SEARCH_SQUARES ? squares_root(tiles[0]) : sum_times(tiles[0], 1) + 0.0;
}

COMPUTE_INLINE double search_cosine(double dot, double row_norm, double query_norm)
{
    return dot / (row_norm * query_norm) + 0.0;
}

/* Folding in halves adds neighbours in the order of the places' reversed bits. */
COMPUTE_INLINE double search_fold_tile(uint32_t fold, uint32_t scale, struct search_vector row,
                                       struct search_vector query, uint32_t first, uint32_t length)
{
    uint32_t width = 1, depth = 0, place = 0;
    while (width < length)
        width *= 2;
    double pending[SEARCH_FOLD_DEPTH + 1];
    for (uint32_t step = 0; step < width; step++) {
        double total = 0;
        if (place < length)
            total = search_term(fold, scale, search_element(row, first + place),
                                fold == SEARCH_SQUARES ? 0 : search_element(query, first + place));
        uint32_t bit = width / 2;
        for (; place & bit; bit /= 2) {
            place ^= bit;
            total += pending[--depth];
        }
        place |= bit;
        pending[depth++] = total;
    }
    return pending[0];
}

COMPUTE_INLINE double search_fold_row(uint32_t fold, struct search_vector row,
                                      struct search_vector query, uint32_t columns)
{
    struct scaled tiles[SEARCH_MAX_TILES];
    uint32_t count = 0, first = 0;
    do {
        uint32_t length = columns - first < TILE_LENGTH ? columns - first : TILE_LENGTH;
        double total = search_fold_tile(fold, SCALE_PLAIN, row, query, first, length);
        uint32_t scale = search_tile_scale(fold, total);
        if (scale != SCALE_PLAIN)
            total = search_fold_tile(fold, scale, row, query, first, length);
        tiles[count++] = search_tile_total(fold, scale, total);
        first += length;
    } while (first < columns);
    return search_join_tiles(fold, tiles, count);
}

COMPUTE_INLINE double search_norm(struct search_vector vector, uint32_t columns)
{
    return search_fold_row(SEARCH_SQUARES, vector, vector, columns);
}

/* A row whose score is NaN is no hit. `query_norm` is from search_norm(). */
COMPUTE_INLINE double search_score(uint32_t metric, struct search_vector row,
                                   struct search_vector query, double query_norm, uint32_t columns)
{
    double total = search_fold_row(metric == METRIC_L2 ? SEARCH_DIFFERENCES : SEARCH_PRODUCTS, row,
                                   query, columns);
    return metric == METRIC_COSINE ? search_cosine(total, search_norm(row, columns), query_norm)
                                   : total;
}

#endif
