/* Keeps the best `capacity` hits that it is offered. The worst of them is first. */
#ifndef CPU_HIT_HEAP_H
#define CPU_HIT_HEAP_H

#include "compute/search/pass.h"

struct hit_heap {
    struct hit *hits;
    uint32_t count, capacity;
};

/* Puts the hit in place of the first. */
static inline void hit_heap_sink(struct hit_heap *heap, struct hit hit)
{
    uint32_t place = 0;
    for (uint32_t child; (child = 2 * place + 1) < heap->count; place = child) {
        child += child + 1 < heap->count && hit_precedes(heap->hits[child], heap->hits[child + 1]);
        if (!hit_precedes(hit, heap->hits[child]))
            break;
        heap->hits[place] = heap->hits[child];
    }
    heap->hits[place] = hit;
}

static inline void hit_heap_offer(struct hit_heap *heap, struct hit hit)
{
    if (heap->count == heap->capacity) {
        if (heap->count > 0 && hit_precedes(hit, heap->hits[0]))
            hit_heap_sink(heap, hit);
        return;
    }
    uint32_t place = heap->count++;
    for (; place > 0 && hit_precedes(heap->hits[(place - 1) / 2], hit); place = (place - 1) / 2)
        heap->hits[place] = heap->hits[(place - 1) / 2];
    heap->hits[place] = hit;
}

/* What a new hit must precede to be kept. */
static inline struct hit hit_heap_bar(const struct hit_heap *heap)
{
    return heap->count > 0 && heap->count == heap->capacity ? heap->hits[0] : hit_missing();
}

/* Removes the worst hit. There must be one. */
static inline struct hit hit_heap_take(struct hit_heap *heap)
{
    struct hit worst = heap->hits[0];
    hit_heap_sink(heap, heap->hits[--heap->count]);
    return worst;
}

#endif
