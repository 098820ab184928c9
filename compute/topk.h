/*
 * The definition of top k. Each selected element of a row becomes a hit, and the row's result is
 * its first k hits in the order of hit_precedes(). No two hits of a row are equal, so the result
 * does not depend on how the row was cut up.
 *
 * A hit's rank is an unsigned number as wide as the element, and lower is better. Its `row` is
 * twice the element's position, plus 1 for a negative zero. So the value can be had back from the
 * hit, and no element is read again after it has been chosen.
 */
#ifndef COMPUTE_TOPK_H
#define COMPUTE_TOPK_H

#include "compute/job.h"
#include "compute/search/pass.h"

#define TOPK_MAX_K 65536

/* How the bits of an element become its rank. */
struct ranking {
    uint64_t sign;     /* the sign bit, or 0 for a type that has none */
    uint64_t infinity; /* its bits, or 0 for a type that is no float */
    uint64_t greatest; /* the bits of the type all set, or 1 for bool */
    uint64_t flip;     /* `greatest` if the largest elements are wanted, and otherwise 0 */
};

struct topk_job {
    struct operand values, positions; /* Each row has k of them, `strides[0]` apart. */
    struct ranking ranking;
    int64_t position_strides[MAX_RANK]; /* with JOB_TRANSPOSED */
    uint64_t first_position;
    uint64_t k; /* at least 1 */
};

COMPUTE_INLINE struct ranking ranking_make(uint32_t dtype, bool smallest)
{
    uint64_t ones = dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_size(dtype));
    uint64_t infinity = dtype_is_float(dtype) ? dtype_infinity(dtype) : 0;
    struct ranking ranking = {dtype_is_unsigned(dtype) ? 0
                              : ones >> 1              ? ones / 2 + 1
                                                       : 0,
                              infinity, ones, smallest ? 0 : ones};
    return ranking;
}

/*
 * Defines element_is_nan_N() and element_rank_N(), which compute in words of N bits. They serve any
 * element that fits one. `is_float` says whether the ranking has an infinity, and is a parameter so
 * that a loop can make it a constant. Both zeros have one rank, and so have all NaNs.
 */
#define RANK_FUNCTIONS(N)                                                                          \
    COMPUTE_INLINE bool element_is_nan_##N(struct ranking ranking, uint##N##_t raw)                \
    {                                                                                              \
        return (int##N##_t)(raw & (uint##N##_t)(ranking.sign - 1)) > (int##N##_t)ranking.infinity; \
    }                                                                                              \
    COMPUTE_INLINE uint##N##_t element_rank_##N(struct ranking ranking, bool is_float,             \
                                                uint##N##_t raw)                                   \
    {                                                                                              \
        uint##N##_t sign = (uint##N##_t)ranking.sign, greatest = (uint##N##_t)ranking.greatest;    \
        uint##N##_t key = (uint##N##_t)(raw ^ sign);                                               \
        if (is_float) {                                                                            \
            key = raw & sign ? (uint##N##_t)(sign - key) : key;                                    \
            key = element_is_nan_##N(ranking, raw) ? greatest : key;                               \
        } else {                                                                                   \
            key = key < greatest ? key : greatest;                                                 \
        }                                                                                          \
        return (uint##N##_t)(key ^ (uint##N##_t)ranking.flip);                                     \
    }

RANK_FUNCTIONS(8)
RANK_FUNCTIONS(16)
RANK_FUNCTIONS(32)
RANK_FUNCTIONS(64)

COMPUTE_INLINE struct hit topk_hit(struct ranking ranking, uint64_t raw, uint64_t position)
{
    bool is_float = ranking.infinity != 0;
    struct hit hit = {element_rank_64(ranking, is_float, raw),
                      2 * position + (is_float && raw == ranking.sign)};
    return hit;
}

/*
 * Finds the highest rank with which an element at `position` or later can precede `bar`. Returns
 * false if there is none.
 */
COMPUTE_INLINE bool topk_limit(struct ranking ranking, struct hit bar, uint64_t position,
                               uint64_t *limit)
{
    bool loses_ties = 2 * position > bar.row;
    *limit = bar.rank > ranking.greatest ? ranking.greatest : bar.rank - loses_ties;
    return bar.rank > 0 || !loses_ties;
}

/* The bits of a hit's element. A NaN is the canonical one, and a missing hit the worst number. */
COMPUTE_INLINE uint64_t topk_value(struct ranking ranking, struct hit hit)
{
    uint64_t key = (hit.rank ^ ranking.flip) & ranking.greatest;
    if (!ranking.infinity)
        return key ^ ranking.sign;
    if (hit.row == (uint64_t)MISSING_ROW)
        return ranking.infinity | (ranking.flip & ranking.sign);
    if (key == ranking.greatest)
        return ranking.infinity | ranking.infinity >> 1;
    return key < ranking.sign || hit.row & 1 ? (ranking.sign - key) | ranking.sign
                                             : key ^ ranking.sign;
}

/* Writes one hit of a row, whose results begin at these two addresses. */
COMPUTE_INLINE void topk_write(const struct topk_job *topk, uint64_t values, uint64_t positions,
                               uint64_t index, struct hit hit)
{
    element_write(values + index * (uint64_t)topk->values.strides[0],
                  dtype_size(topk->values.dtype), topk_value(topk->ranking, hit));
    element_write(positions + index * (uint64_t)topk->positions.strides[0], 8,
                  hit.row == (uint64_t)MISSING_ROW ? hit.row : topk->first_position + hit.row / 2);
}

#endif
