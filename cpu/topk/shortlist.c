#include "cpu/topk/shortlist.h"

#include "base/clock.h"

void shortlist_start(struct shortlist *list, uint32_t k, struct hit bar)
{
    list->bar = bar;
    list->k = k;
    list->count = 0;
    /* Pivots change no result. A client that cannot foresee them cannot make them all bad. */
    list->random = k > LONGEST_ORDERED_LIST ? clock_now_ns() : 0;
}

/* Splits the hits from `first` to `end` around a random one, and returns where that is left. */
static uint32_t hits_partition(struct shortlist *list, uint32_t first, uint32_t end)
{
    struct hit *hits = list->hits;
    list->random = list->random * UINT64_C(6364136223846793005) + 1;
    uint32_t chosen = first + (uint32_t)((list->random >> 32) * (end - first) >> 32);
    struct hit pivot = hits[chosen];
    hits[chosen] = hits[end - 1];
    uint32_t middle = first;
    for (uint32_t i = first; i + 1 < end; i++) {
        struct hit hit = hits[i];
        hits[i] = hits[middle];
        hits[middle] = hit;
        /* This is hit_precedes() without its branches, which nothing could predict here. */
        middle += (hit.rank < pivot.rank) | ((hit.rank == pivot.rank) & (hit.row < pivot.row));
    }
    hits[end - 1] = hits[middle];
    hits[middle] = pivot;
    return middle;
}

void shortlist_trim(struct shortlist *list)
{
    if (list->k <= LONGEST_ORDERED_LIST || list->count < list->k)
        return;
    uint32_t last = list->k - 1;
    for (uint32_t first = 0, end = list->count; end - first > 1;) {
        uint32_t middle = hits_partition(list, first, end);
        first = middle <= last ? middle + (middle < last) : first;
        end = middle >= last ? middle + (middle == last) : end;
    }
    list->count = list->k;
    if (hit_precedes(list->hits[last], list->bar))
        list->bar = list->hits[last];
}

/* It recurses into the shorter side, so never deeper than the logarithm of the length. */
static void hits_sort(struct shortlist *list, uint32_t first, uint32_t end)
{
    while (end - first > 1) {
        uint32_t middle = hits_partition(list, first, end);
        if (middle - first < end - middle) {
            hits_sort(list, first, middle);
            first = middle + 1;
        } else {
            hits_sort(list, middle + 1, end);
            end = middle;
        }
    }
}

void shortlist_sort(struct shortlist *list)
{
    shortlist_trim(list);
    if (list->k > LONGEST_ORDERED_LIST)
        hits_sort(list, 0, list->count);
}
