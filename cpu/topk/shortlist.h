/*
 * Keeps the best k of the hits that it is offered, which must all differ. A short list stays in
 * order. A long one takes hits as they come, and drops the worse half whenever it is full, so that
 * a hit costs about the same for any k.
 */
#ifndef CPU_TOPK_SHORTLIST_H
#define CPU_TOPK_SHORTLIST_H

#include "compute/topk.h"

#define LONGEST_ORDERED_LIST 24

struct shortlist {
    struct hit bar; /* No hit that does not precede this is among the best k. */
    uint32_t k, count;
    uint64_t random;
    struct hit hits[];
};

#define SHORTLIST_BYTES(k) (sizeof(struct shortlist) + sizeof(struct hit) * 2 * (k))

void shortlist_start(struct shortlist *list, uint32_t k, struct hit bar);

/* Leaves at most k hits, and raises the bar if it can. */
void shortlist_trim(struct shortlist *list);

/* Trims the list and puts it in order. */
void shortlist_sort(struct shortlist *list);

static inline void shortlist_offer(struct shortlist *list, struct hit hit)
{
    if (!hit_precedes(hit, list->bar))
        return;
    if (list->k > LONGEST_ORDERED_LIST) {
        list->hits[list->count++] = hit;
        if (list->count == 2 * list->k)
            shortlist_trim(list);
        return;
    }
    list->count += list->count < list->k;
    uint32_t place = list->count - 1;
    for (; place > 0 && hit_precedes(hit, list->hits[place - 1]); place--)
        list->hits[place] = list->hits[place - 1];
    list->hits[place] = hit;
    if (list->count == list->k)
        list->bar = list->hits[list->k - 1];
}

#endif
