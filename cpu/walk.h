/* Moves elements between strided views, a line of the fastest axis at a time. */
#ifndef CPU_WALK_H
#define CPU_WALK_H

#include "cpu/strategy.h"

struct walk_view {
    uint64_t address;
    const int64_t *strides;
    uint32_t size; /* of an element */
    int64_t lead;  /* a gather prefetches this far from what it reads, unless this is 0 */
};

/* The lead that suits gathering all of a view in order. The hardware follows a single line. */
int64_t walk_lead(const struct shape *shape, const int64_t *strides, uint32_t size);

static inline void reader_lead_gathers(struct reader *reader)
{
    reader->gather_lead = walk_lead(&reader->shape, reader->strides, dtype_size(reader->dtype));
}

/* These take places `first` to `first + count` of a view of this shape. */
void walk_copy(const struct shape *shape, struct walk_view to, struct walk_view from,
               uint64_t first, uint64_t count);
void walk_gather(const struct shape *shape, void *adjacent, struct walk_view from, uint64_t first,
                 uint64_t count);
/* The same for a reader whose places are counted from `origin`. */
static inline void reader_gather(const struct reader *reader, void *adjacent, uint64_t origin,
                                 uint64_t first, uint64_t count)
{
    struct walk_view from = {origin, reader->strides, dtype_size(reader->dtype),
                             reader->gather_lead};
    walk_gather(&reader->shape, adjacent, from, first, count);
}

/* Each element is in the low bytes of a value. */
void walk_scatter(const struct shape *shape, struct walk_view to, const uint64_t *values,
                  uint64_t first, uint64_t count);
void walk_offsets(const struct shape *shape, uint64_t *offsets, const int64_t *strides,
                  uint64_t first, uint64_t count);

/* A walk crosses its memory if neighbouring places have cache lines of their own, which
 * neighbouring lines or planes share. */
struct crossing {
    uint64_t period;  /* the places until the walk is back at a cache line */
    uint64_t sharers; /* how many times it comes to each; 1 if it does not cross */
    int64_t stride;   /* how far it has moved on by then */
};

struct crossing walk_crossing(const struct shape *shape, const int64_t *strides, uint32_t size);

#endif
