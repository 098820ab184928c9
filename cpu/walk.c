#include "cpu/walk.h"

#include "cpu/strategy.h"

/* A shorter line is not worth a call to the C library. */
#define LONG_LINE_BYTES 64

/* Small enough to stay in the nearest cache while it is copied over and over. */
#define PATTERN_BYTES 16384

/* Close lines of up to this length are taken one place at a time, from so many lines. */
#define SHORT_LINE 6
#define ACROSS_LINES 128

/* Places whose distance is a multiple of this crowd each other out of the cache before the next
 * line reads their neighbours. So such lines are taken in turn, a strip of each. */
#define CROWDING_BYTES 512
#define STRIP UINT64_C(16)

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

static void line_fill(char *to, const char *element, uint64_t bytes, uint32_t size)
{
    if (memcmp(element, element + 1, size - 1) == 0) {
        memset(to, *element, bytes);
        return;
    }
    uint64_t pattern = lesser(bytes, PATTERN_BYTES);
    memcpy(to, element, size);
    for (uint64_t done = size; done < pattern; done *= 2)
        memcpy(to + done, to, lesser(done, pattern - done));
    for (uint64_t done = pattern; done < bytes; done += pattern)
        memcpy(to + done, to, lesser(pattern, bytes - done));
}

COMPUTE_INLINE void elements_move(uint64_t to, int64_t to_stride, uint64_t from,
                                  int64_t from_stride, uint64_t count, uint32_t size)
{
#pragma GCC unroll 4
    for (; count > 0; count--, to += (uint64_t)to_stride, from += (uint64_t)from_stride)
        memcpy((void *)to, (const void *)from, size);
}

COMPUTE_INLINE void line_move(uint64_t to, int64_t to_stride, uint64_t from, int64_t from_stride,
                              uint64_t count, uint32_t size)
{
    bool in_bulk = to_stride == size && count * size >= LONG_LINE_BYTES;
    if (in_bulk && from_stride == size)
        memcpy((void *)to, (const void *)from, count * size);
    else if (in_bulk && from_stride == 0 && count >= LONG_LINE_BYTES)
        line_fill((char *)to, (const char *)from, count * size, size);
    else if (size == 1)
        elements_move(to, to_stride, from, from_stride, count, 1);
    else if (size == 2)
        elements_move(to, to_stride, from, from_stride, count, 2);
    else if (size == 4)
        elements_move(to, to_stride, from, from_stride, count, 4);
    else
        elements_move(to, to_stride, from, from_stride, count, 8);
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

COMPUTE_INLINE void lines_gather_as(uint32_t size, uint64_t to, uint64_t from,
                                    const int64_t *strides, uint64_t length, uint64_t lines)
{
    uint64_t stride = (uint64_t)strides[0], line_stride = (uint64_t)strides[1];
    uint64_t bytes = length * size;
    if (length <= SHORT_LINE && lines > SHORT_LINE && stride_distance(strides[1]) < LINE_BYTES) {
        for (uint64_t line = 0; line < lines; line += ACROSS_LINES)
            for (uint64_t i = 0; i < length; i++)
                elements_move(to + line * bytes + i * size, (int64_t)bytes,
                              from + line * line_stride + i * stride, strides[1],
                              lesser(lines - line, ACROSS_LINES), size);
        return;
    }
    bool has_strips = lines > 1 && strides_cross(strides) && stride % CROWDING_BYTES == 0;
    for (; has_strips && length > STRIP;
         length -= STRIP, to += STRIP * size, from += STRIP * stride)
        for (uint64_t line = 0; line < lines; line++)
            elements_move(to + line * bytes, size, from + line * line_stride, (int64_t)stride,
                          STRIP, size);
    for (; lines > 0; lines--, to += bytes, from += line_stride)
        line_move(to, size, from, (int64_t)stride, length, size);
}

/* Moves `width` bytes of each shorter line, and lets later lines overwrite the excess. It stops
 * before any would lie past the last. Returns how many lines are left. */
COMPUTE_INLINE uint64_t lines_overlap(uint64_t *to, struct walk_view *from, uint64_t bytes,
                                      uint64_t lines, uint64_t width)
{
    uint64_t step = (uint64_t)from->strides[1];
#pragma GCC unroll 4
    for (; lines * bytes >= width; lines--, *to += bytes, from->address += step)
        memcpy((void *)*to, (const void *)from->address, width);
    return lines;
}

/* Takes whole lines that are neighbours on the second axis. Broadcasting may make them all one. */
static void lines_gather(uint64_t to, struct walk_view from, uint64_t length, uint64_t lines)
{
    uint64_t distinct = from.strides[1] == 0 ? 1 : lines, bytes = length * from.size;
    if (from.strides[0] == from.size && from.strides[1] >= (int64_t)bytes &&
        bytes < LONG_LINE_BYTES)
        distinct = lines = bytes <= 16   ? lines_overlap(&to, &from, bytes, lines, 16)
                           : bytes <= 32 ? lines_overlap(&to, &from, bytes, lines, 32)
                                         : lines_overlap(&to, &from, bytes, lines, 64);
    if (from.size == 1)
        lines_gather_as(1, to, from.address, from.strides, length, distinct);
    else if (from.size == 2)
        lines_gather_as(2, to, from.address, from.strides, length, distinct);
    else if (from.size == 4)
        lines_gather_as(4, to, from.address, from.strides, length, distinct);
    else
        lines_gather_as(8, to, from.address, from.strides, length, distinct);
    for (uint64_t done = distinct; done < lines; done *= 2)
        memcpy((char *)to + done * bytes, (const char *)to, lesser(done, lines - done) * bytes);
}

void walk_gather(const struct shape *shape, void *adjacent, struct walk_view from, uint64_t first,
                 uint64_t count)
{
    uint64_t to = (uintptr_t)adjacent;
    for (struct walk_cursor cursor = cursor_at(shape, first); count > 0;
         cursor_next_line(&cursor)) {
        uint64_t length = cursor_line_length(&cursor, count), lines = 1;
        if (length == shape->extents[0] && count >= 2 * length)
            lines = lesser(count / length, shape->extents[1] - cursor.index[1]);
        struct walk_view line = from;
        line.address += cursor_offset(&cursor, from.strides);
        lines_gather(to, line, length, lines);
        cursor.index[1] += lines - 1;
        to += lines * length * from.size;
        count -= lines * length;
    }
}

void walk_scatter(const struct shape *shape, struct walk_view to, const uint64_t *words,
                  uint64_t first, uint64_t count)
{
    for (struct walk_cursor cursor = cursor_at(shape, first); count > 0;
         cursor_next_line(&cursor)) {
        uint64_t length = cursor_line_length(&cursor, count);
        line_move(to.address + cursor_offset(&cursor, to.strides), to.strides[0], (uintptr_t)words,
                  sizeof *words, length, to.size);
        words += length;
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
