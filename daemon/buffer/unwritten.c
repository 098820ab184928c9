#include "daemon/buffer/unwritten.h"

#include "base/arithmetic.h"

static bool ranges_are_same(const struct byte_range *a, const struct byte_range *b)
{
    return a->low == b->low && a->high == b->high && a->size == b->size;
}

static struct byte_range range_between(uint64_t low, uint64_t high)
{
    return low < high ? (struct byte_range){low, high, high - low} : (struct byte_range){0};
}

void unwritten_add(struct byte_range *unwritten, const struct byte_range *range)
{
    if (unwritten->size == 0)
        *unwritten = *range;
    else if (range->size > 0 && !ranges_are_same(unwritten, range))
        *unwritten = range_between(lesser(unwritten->low, range->low),
                                   greater(unwritten->high, range->high));
    else if (range->size > 0)
        unwritten->is_room &= range->is_room;
}

void unwritten_remove(struct byte_range *unwritten, const struct byte_range *range)
{
    bool has_no_gaps = range->size == range->high - range->low && !range->is_room;
    if (ranges_are_same(unwritten, range) && (unwritten->is_room || !range->is_room))
        *unwritten = (struct byte_range){0};
    else if (has_no_gaps && range->low <= unwritten->low && range->high > unwritten->low)
        *unwritten = range_between(range->high, unwritten->high);
    else if (has_no_gaps && range->high >= unwritten->high && range->low < unwritten->high)
        *unwritten = range_between(unwritten->low, range->low);
}
