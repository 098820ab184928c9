/* A whole warp scores one row, with the bits of compute/search/score.h. */
#ifndef CUDA_KERNELS_SEARCH_SCORE_CUH
#define CUDA_KERNELS_SEARCH_SCORE_CUH

#include "compute/search/score.h"
#include "cuda/kernels/search/rows.cuh"

/* A lane folds its places of a tile in parts, each of this many places that are evenly spread. */
constexpr int PART_PLACES = 8;
constexpr uint32_t PART_STEP = TILE_LENGTH / PART_PLACES;

DEVICE_INLINE double part_fold(uint32_t fold, uint32_t scale, search_vector row,
                               const double *query, uint32_t first, uint32_t end)
{
    double terms[PART_PLACES], factors[PART_PLACES];
#pragma unroll
    for (int i = 0; i < PART_PLACES; i++) {
        uint32_t column = first + i * PART_STEP;
        factors[i] = column < end && fold != SEARCH_SQUARES ? query[column] : 0;
    }
    uint64_t address = strided_address(row.elements, first);
    uint64_t step = PART_STEP * (uint64_t)row.elements.stride;
    dtype_dispatch(row.dtype, [&](auto dtype) {
#pragma unroll
        for (int i = 0; i < PART_PLACES; i++)
            terms[i] = element_load<decltype(dtype)::value>(address + i * step,
                                                            first + i * PART_STEP < end);
    });
    auto terms_make = [&](uint32_t fold, uint32_t scale) {
#pragma unroll
        for (int i = 0; i < PART_PLACES; i++)
            terms[i] = search_term(fold, scale, terms[i], factors[i]);
    };
    if (fold == SEARCH_DIFFERENCES)
        terms_make(SEARCH_DIFFERENCES, SCALE_PLAIN);
    else if (scale != SCALE_PLAIN)
        terms_make(fold, scale);
    else if (fold == SEARCH_PRODUCTS)
        terms_make(SEARCH_PRODUCTS, SCALE_PLAIN);
    else
        terms_make(SEARCH_SQUARES, SCALE_PLAIN);
    return ((terms[0] + terms[4]) + (terms[2] + terms[6])) +
           ((terms[1] + terms[5]) + (terms[3] + terms[7]));
}

/* The upper half goes onto the lower: within each part, then among parts, then among lanes. */
DEVICE_INLINE double tile_fold(uint32_t fold, uint32_t scale, search_vector row,
                               const double *query, uint32_t first, uint32_t end)
{
    static_assert(PART_STEP == 4 * WARP_THREADS);
    double total = 0;
#pragma unroll 1
    for (uint32_t half = first; half < min(first + PART_STEP / 2, end); half += WARP_THREADS) {
        double pair = 0;
#pragma unroll 1
        for (uint32_t part = half; part < min(first + PART_STEP, end); part += PART_STEP / 2)
            pair += part_fold(fold, scale, row, query, part + thread_lane(), end);
        total += pair;
    }
#pragma unroll
    for (uint32_t gap = WARP_THREADS / 2; gap > 0; gap /= 2)
        total += __shfl_xor_sync(ALL_LANES, total, gap);
    return total;
}

/* This is search_fold_row(), with the result in lane 0. Lane t keeps the total of tile t. */
DEVICE_INLINE double row_fold(uint32_t fold, search_vector row, const double *query,
                              uint32_t columns)
{
    scaled own = {};
    uint32_t count = 0, scale = SCALE_PLAIN;
#pragma unroll 1
    while (count * TILE_LENGTH < columns) {
        double total = tile_fold(fold, scale, row, query, count * TILE_LENGTH, columns);
        if (scale == SCALE_PLAIN) {
            scale = warp_uniform(search_tile_scale(fold, total));
            if (scale != SCALE_PLAIN)
                continue;
        }
        if (thread_lane() == count)
            own = search_tile_total(fold, scale, total);
        scale = SCALE_PLAIN;
        count++;
    }
#pragma unroll 1
    for (uint32_t gap = 1; gap < count; gap *= 2) {
        scaled right = {__shfl_down_sync(ALL_LANES, own.value, gap),
                        __shfl_down_sync(ALL_LANES, own.scale, gap)};
        if (thread_lane() + gap < count)
            own = fold == SEARCH_SQUARES ? squares_merge(own, right) : sum_merge(own, right);
    }
    return search_join_tiles(fold, &own, 1);
}

/* This is search_score(), with the result in lane 0. */
DEVICE_INLINE double row_score(uint32_t metric, search_vector row, const double *query,
                               double query_norm, uint32_t columns)
{
    double total = 0;
#pragma unroll 1
    for (uint32_t fold = metric == METRIC_L2 ? SEARCH_DIFFERENCES : SEARCH_PRODUCTS;;
         fold = SEARCH_SQUARES) {
        double folded = row_fold(fold, row, query, columns);
        if (metric != METRIC_COSINE)
            return folded;
        if (fold == SEARCH_SQUARES)
            return search_cosine(total, folded, query_norm);
        total = folded;
    }
}

#endif
