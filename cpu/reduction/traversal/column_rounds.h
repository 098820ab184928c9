/*
 * The extrema of plain columns. Memory gives a few strips side by side faster than many, and
 * fastest if each has a load instruction of its own. But leaders are costly to widen. So a block is
 * taken in rounds of a few strips, between which its leaders stay narrow.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_COLUMN_ROUNDS_H
#define CPU_REDUCTION_TRAVERSAL_COLUMN_ROUNDS_H

#include "cpu/reduction/traversal/column_extrema.h"

#define ROUND_STRIPS 4
#define MOST_ROUNDS (128 / ROUND_STRIPS) /* The number of a strip must fit a signed byte. */

/* Short strips are prefetched this many bytes ahead. */
#define LEAST_ROUND_LEAD 16384

/* For one vector of a strip, the greatest keys so far and the numbers of their strips. */
struct narrow_leaders {
    words keys, numbers;
};

_Static_assert(2 * WIDEST_STRIP_BYTES / VECTOR_BYTES * sizeof(struct narrow_leaders) <=
                   sizeof(double[BLOCK_ROOM]),
               "the narrow leaders of both extrema fit an array of the workspace");

INLINE void round_compare(uint32_t size, bool is_float, size_t count, struct elements x,
                          size_t first, size_t lead, const struct key_maker *makers,
                          struct narrow_leaders *best)
{
    /* The round `lead` strips on is prefetched, in the order of its addresses if its strips are
     * adjacent. */
    bool is_contiguous = x.stride == (int64_t)x.count * size;
    uint64_t across = is_contiguous ? LINE_BYTES : (uint64_t)x.stride;
    uint64_t along = is_contiguous ? ROUND_STRIPS : 1;
    const char *start = x.bytes + (int64_t)first * x.stride;
    uint64_t ahead = (uintptr_t)start + lead * (uint64_t)x.stride;
    for (size_t i = 0; i < x.count * size; i += VECTOR_BYTES, best += count) {
        struct narrow_leaders own[2] = {best[0], best[count - 1]};
        words number = narrow_splat(size, first);
        UNROLLED
        for (size_t strip = 0; strip < ROUND_STRIPS; strip++) {
            if (i % LINE_BYTES == 0)
                __builtin_prefetch((const void *)(ahead + i * along + strip * across));
            words bits = *(const words *)(start + (int64_t)strip * x.stride + i);
            UNROLLED
            for (size_t n = 0; n < count; n++) {
                words key = key_make(size, is_float, &makers[n], bits);
                own[n].numbers =
                    narrow_choose_if_greater(size, key, own[n].keys, number, own[n].numbers);
                own[n].keys = narrow_extreme(size, true, own[n].keys, key);
            }
            number = narrow_subtract(size, number, words_splat(-1));
        }
        UNROLLED
        for (size_t n = 0; n < count; n++)
            best[n] = own[n];
    }
}

INLINE void rounds_compare_as(uint32_t size, size_t count, struct elements x,
                              struct strips_place place, const struct leaders_list *list,
                              struct narrow_leaders *best)
{
    const struct key_maker makers[2] = {key_maker_make(size, x.dtype, list->of[0].maximum),
                                        key_maker_make(size, x.dtype, true)};
    size_t vectors = divide_up(x.count, VECTOR_BYTES / size);
    size_t lead = greater(LEAST_ROUND_LEAD / (x.count * size), ROUND_STRIPS);
    for (size_t i = 0; i < vectors * count; i++)
        best[i] = (struct narrow_leaders){narrow_splat(size, narrow_sign(size))};
    for (size_t first = 0; first < x.strips; first += ROUND_STRIPS) {
        if (size > 1 && dtype_is_float(x.dtype))
            round_compare(size, true, count, x, first, lead, makers, best);
        else
            round_compare(size, false, count, x, first, lead, makers, best);
    }
    for (size_t i = 0; i < vectors * count; i++)
        leaders_merge(size, list->of[i % count], i / count * (VECTOR_BYTES / size), x.count, &place,
                      best[i].keys, best[i].numbers);
}

/* As leaders_improve(), for whole rounds of strips with no element left out. */
static void rounds_compare(struct elements x, struct strips_place place,
                           const struct leaders_list *list, struct workspace *workspace)
{
    struct narrow_leaders *best = (struct narrow_leaders *)workspace->spare;
    if (list->count == 2)
        WITH_SIZE(dtype_size(x.dtype), rounds_compare_as, 2, x, place, list, best);
    else
        WITH_SIZE(dtype_size(x.dtype), rounds_compare_as, 1, x, place, list, best);
}

#endif
