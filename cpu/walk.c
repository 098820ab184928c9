#include "cpu/walk.h"

#include "cpu/line_move.h"
#include "cpu/planes.h"

/* A gather prefetches this far ahead, along the first axis that is several times as long. */
#define LEAD_BYTES 4096
#define FEWEST_LEADS 8

/* Where strides cross, each place of a line is a stream of its own, and needs little. */
#define CROSSING_LEAD 128

struct walk_cursor {
    const struct shape *shape;
    uint64_t index[MAX_RANK];
};

COMPUTE_INLINE struct walk_cursor cursor_at(const struct shape *shape, uint64_t place)
{
    struct walk_cursor cursor = {shape, {0}};
    uint32_t axis = 0;
    for (; axis + 1 < shape->rank; axis++) {
        cursor.index[axis] = place % shape->extents[axis];
        place /= shape->extents[axis];
    }
    cursor.index[axis] = place;
    return cursor;
}

COMPUTE_INLINE uint64_t cursor_offset(const struct walk_cursor *cursor, const int64_t *strides)
{
    uint64_t offset = 0;
    for (uint32_t axis = 0; axis < MAX_RANK; axis++)
        offset += cursor->index[axis] * (uint64_t)strides[axis];
    return offset;
}

COMPUTE_INLINE uint64_t cursor_line_length(const struct walk_cursor *cursor, uint64_t limit)
{
    return lesser(cursor->shape->extents[0] - cursor->index[0], limit);
}

COMPUTE_INLINE void cursor_next_line(struct walk_cursor *cursor)
{
    cursor->index[0] = 0;
    for (uint32_t axis = 1; axis < MAX_RANK; axis++) {
        if (++cursor->index[axis] < cursor->shape->extents[axis])
            return;
        cursor->index[axis] = 0;
    }
}

void walk_copy(const struct shape *shape, struct walk_view to, struct walk_view from,
               uint64_t first, uint64_t count)
{
    for (struct walk_cursor cursor = cursor_at(shape, first); count > 0;
         cursor_next_line(&cursor)) {
        uint64_t length = cursor_line_length(&cursor, count);
        line_move(to.address + cursor_offset(&cursor, to.strides), to.strides[0],
                  from.address + cursor_offset(&cursor, from.strides), from.strides[0], length,
                  to.size);
        count -= length;
    }
}

void walk_gather(const struct shape *shape, void *adjacent, struct walk_view from, uint64_t first,
                 uint64_t count)
{
    uint64_t to = (uintptr_t)adjacent;
    for (struct walk_cursor cursor = cursor_at(shape, first); count > 0;
         cursor_next_line(&cursor)) {
        uint64_t length = cursor_line_length(&cursor, count), lines = 1, planes = 1;
        if (length == shape->extents[0] && count >= 2 * length)
            lines = lesser(count / length, shape->extents[1] - cursor.index[1]);
        if (lines == shape->extents[1] && length == shape->extents[0] &&
            count >= 2 * lines * length)
            planes = lesser(count / (lines * length), shape->extents[2] - cursor.index[2]);
        planes_gather(to, &from, cursor_offset(&cursor, from.strides), length, lines, planes);
        cursor.index[1] += lines - 1;
        cursor.index[2] += planes - 1;
        to += planes * lines * length * from.size;
        count -= planes * lines * length;
    }
}

struct crossing walk_crossing(const struct shape *shape, const int64_t *strides, uint32_t size)
{
    uint64_t period = 1;
    for (uint32_t axis = 0; axis < lesser(shape->rank, 3); period *= shape->extents[axis++]) {
        uint64_t distance = stride_distance(strides[axis]);
        if (distance >= LINE_BYTES)
            continue;
        uint64_t sharers = lesser(shape->extents[axis], LINE_BYTES / greater(distance, size));
        return (struct crossing){period, axis == 0 ? 1 : sharers, strides[axis]};
    }
    return (struct crossing){period, 1};
}

int64_t walk_lead(const struct shape *shape, const int64_t *strides, uint32_t size)
{
    if (shape->rank == 1)
        return 0;
    struct crossing crossing = walk_crossing(shape, strides, size);
    if (crossing.sharers > 1)
        return crossing.stride < 0 ? -CROSSING_LEAD : CROSSING_LEAD;
    uint32_t axis = 0;
    uint64_t steps =
        divide_up(LEAD_BYTES, greater(size, lesser(stride_distance(strides[0]), LINE_BYTES)));
    for (; axis + 1 < shape->rank && shape->extents[axis] < FEWEST_LEADS * steps; axis++)
        steps = divide_up(steps, greater(shape->extents[axis], 1));
    return (int64_t)(steps * (uint64_t)strides[axis]);
}

void walk_scatter(const struct shape *shape, struct walk_view to, const uint64_t *values,
                  uint64_t first, uint64_t count)
{
    for (struct walk_cursor cursor = cursor_at(shape, first); count > 0;
         cursor_next_line(&cursor)) {
        uint64_t length = cursor_line_length(&cursor, count);
        line_move(to.address + cursor_offset(&cursor, to.strides), to.strides[0], (uintptr_t)values,
                  sizeof *values, length, to.size);
        values += length;
        count -= length;
    }
}

void walk_offsets(const struct shape *shape, uint64_t *offsets, const int64_t *strides,
                  uint64_t first, uint64_t count)
{
    for (struct walk_cursor cursor = cursor_at(shape, first); count > 0;
         cursor_next_line(&cursor)) {
        uint64_t length = cursor_line_length(&cursor, count),
                 base = cursor_offset(&cursor, strides);
        for (uint64_t i = 0; i < length; i++)
            *offsets++ = base + i * (uint64_t)strides[0];
        count -= length;
    }
}
