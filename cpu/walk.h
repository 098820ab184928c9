/* Moves elements between strided views, a line of the fastest axis at a time. */
#ifndef CPU_WALK_H
#define CPU_WALK_H

#include "cpu/strategy.h"

struct walk_view {
    uint64_t address;
    const int64_t *strides;
    uint32_t size; /* of an element */
};

/* These take places `first` to `first + count` of a view of this shape. */
void walk_copy(const struct shape *shape, struct walk_view to, struct walk_view from,
               uint64_t first, uint64_t count);
void walk_gather(const struct shape *shape, void *adjacent, struct walk_view from, uint64_t first,
                 uint64_t count);
/* Each element is in the low bytes of a word. */
void walk_scatter(const struct shape *shape, struct walk_view to, const uint64_t *words,
                  uint64_t first, uint64_t count);
void walk_offsets(const struct shape *shape, uint64_t *offsets, const int64_t *strides,
                  uint64_t first, uint64_t count);

/* Whether neighbouring lines lie in the same cache lines, as neighbouring places do not. */
static inline bool strides_cross(const int64_t *strides)
{
    return stride_distance(strides[0]) >= LINE_BYTES && stride_distance(strides[1]) < LINE_BYTES;
}

#endif
