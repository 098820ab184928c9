#include "cpu/planes.h"

#include "cpu/line_move.h"
#include "cpu/vector/chunks.h"

/* Close lines of up to this length are taken one place at a time, from so many lines. */
#define SHORT_LINE 6
#define ACROSS_LINES 128

/* Places whose distance is a multiple of this crowd each other out of the cache before the next
 * line reads their neighbours. So such lines are taken in turn, a strip of each. */
#define CROWDING_BYTES 512
#define STRIP UINT64_C(16)

/* Moving 64-bit elements in pairs gains only by its prefetches, which closer places do without. */
#define LEAST_TRANSPOSED_WORD_STRIDE 1024

/* Asks for the cache lines of close elements. The hardware follows a run after its first page. */
COMPUTE_INLINE void run_prefetch(uint64_t from, int64_t lead, int64_t stride, uint64_t count)
{
    if (lead == 0 || stride_distance(stride) > LINE_BYTES)
        return;
    uint64_t span = lesser(stride_distance(stride) * (count - 1), PAGE_BYTES);
    from += (uint64_t)lead - (stride < 0 ? span : 0);
    for (uint64_t at = from & -(uint64_t)LINE_BYTES; at <= from + span; at += LINE_BYTES)
        __builtin_prefetch((const void *)at);
}

/* Copies at least a cache line, and asks for one more with each. */
COMPUTE_INLINE void line_stream(uint64_t to, uint64_t from, int64_t lead, uint64_t bytes)
{
    uint64_t last = bytes - LINE_BYTES;
    for (uint64_t at = 0; at < last; at += LINE_BYTES) {
        __builtin_prefetch((const void *)(from + (uint64_t)lead + at));
        memcpy((void *)(to + at), (const void *)(from + at), LINE_BYTES);
    }
    __builtin_prefetch((const void *)(from + (uint64_t)lead + last));
    __builtin_prefetch((const void *)(from + (uint64_t)lead + bytes - 1));
    memcpy((void *)(to + last), (const void *)(from + last), LINE_BYTES);
}

/* For lines whose same places are adjacent, and go `pitch` elements apart. Chunks at the ends
 * overlap those before them. */
COMPUTE_INLINE void lines_transpose(uint32_t size, uint64_t to, struct walk_view from,
                                    uint64_t length, uint64_t lines, uint64_t pitch)
{
    uint64_t stride = (uint64_t)from.strides[0], strip = greater(LINE_BYTES / size, STRIP);
    uint64_t places = VECTOR_BYTES / size, across = CHUNK_BYTES / size;
    for (uint64_t first = 0; first < length; first += strip) {
        uint64_t end = lesser(first + strip, length);
        for (uint64_t i = first; from.lead && i < end; i++)
            run_prefetch(from.address + i * stride, from.lead, size, lines);
        for (uint64_t next_line = 0; next_line < lines; next_line += across) {
            uint64_t line = lesser(next_line, lines - across);
            for (uint64_t next = first; next < end; next += places) {
                uint64_t i = lesser(next, length - places);
                chunks_transpose(size, (const char *)(from.address + i * stride + line * size),
                                 from.strides[0], NULL, across,
                                 (char *)(to + (line * pitch + i) * size), pitch * size);
            }
        }
    }
}

COMPUTE_INLINE void lines_gather_as(uint32_t size, uint64_t to, struct walk_view view,
                                    uint64_t length, uint64_t lines)
{
    const int64_t *strides = view.strides;
    uint64_t stride = (uint64_t)strides[0], line_stride = (uint64_t)strides[1];
    uint64_t from = view.address, bytes = length * size;
    if (length <= SHORT_LINE && lines > SHORT_LINE && stride_distance(strides[1]) < LINE_BYTES) {
        for (uint64_t line = 0; line < lines; line += ACROSS_LINES) {
            uint64_t count = lesser(lines - line, ACROSS_LINES);
            run_prefetch(from + line * line_stride, view.lead, strides[1], count);
            for (uint64_t i = 0; i < length; i++)
                elements_move(to + line * bytes + i * size, (int64_t)bytes,
                              from + line * line_stride + i * stride, strides[1], count, size);
        }
        return;
    }
    if (view.lead && stride == size && bytes >= LINE_BYTES) {
        for (; lines > 0; lines--, to += bytes, from += line_stride)
            line_stream(to, from, view.lead, bytes);
        return;
    }
    if (line_stride == size && lines * size >= CHUNK_BYTES && bytes >= VECTOR_BYTES &&
        (size < 8 || stride_distance(strides[0]) >= LEAST_TRANSPOSED_WORD_STRIDE)) {
        lines_transpose(size, to, view, length, lines, length);
        return;
    }
    bool has_strips = lines > 1 && stride_distance(strides[1]) < LINE_BYTES && stride &&
                      stride % CROWDING_BYTES == 0;
    for (; has_strips && length > STRIP;
         length -= STRIP, to += STRIP * size, from += STRIP * stride)
        for (uint64_t line = 0; line < lines; line++)
            elements_move(to + line * bytes, size, from + line * line_stride, (int64_t)stride,
                          STRIP, size);
    for (; lines > 0; lines--, to += bytes, from += line_stride) {
        run_prefetch(from, view.lead, strides[0], length);
        line_move(to, size, from, (int64_t)stride, length, size);
    }
}

/* Short lines of adjacent elements, in `count` planes that lie `step` apart, which is at least a
 * line's `bytes`. */
struct short_lines {
    uint64_t to, from, bytes, lines, count;
    int64_t line_step, step, lead;
};

/* Moves `width` bytes of each line, and lets later lines overwrite the excess. The planes that it
 * leaves reach at least as far as the excess, both where it reads and where it writes. */
COMPUTE_INLINE struct short_lines lines_overlap_as(uint64_t width, bool prefetches,
                                                   struct short_lines x)
{
    uint64_t left = lesser((width - 1) / greater(x.bytes, 1), x.count);
#pragma GCC unroll 4
    for (; x.count > left; x.count--, x.from += (uint64_t)x.step) {
        for (uint64_t line = 0, at = x.from; line < x.lines;
             line++, at += (uint64_t)x.line_step, x.to += x.bytes) {
            if (prefetches)
                __builtin_prefetch((const void *)(at + (uint64_t)x.lead));
            memcpy((void *)x.to, (const void *)at, width);
        }
    }
    return x;
}

/* Does what it can of these planes by overlapping, and returns how many are left. */
COMPUTE_INLINE uint64_t lines_overlap(uint64_t *to, struct walk_view *from, uint64_t length,
                                      uint64_t lines, uint64_t count, int64_t step)
{
    struct short_lines x = {
        *to, from->address, length * from->size, lines, count, from->strides[1], step, from->lead};
    if (from->strides[0] != from->size || step < (int64_t)x.bytes || x.bytes >= LONG_LINE_BYTES)
        return count;
    x = lines == 1 && step <= 16 ? lines_overlap_as(16, false, x)
        : x.bytes <= 16          ? lines_overlap_as(16, true, x)
        : x.bytes <= 32          ? lines_overlap_as(32, true, x)
                                 : lines_overlap_as(64, true, x);
    *to = x.to;
    from->address = x.from;
    return x.count;
}

/* To overlap, each line counts as a plane. Broadcasting may make all the lines one. */
COMPUTE_INLINE void lines_gather(uint64_t to, struct walk_view from, uint64_t length,
                                 uint64_t lines)
{
    lines = lines_overlap(&to, &from, length, 1, lines, from.strides[1]);
    uint64_t distinct = from.strides[1] == 0 ? 1 : lines, bytes = length * from.size;
    WITH_SIZE(from.size, lines_gather_as, to, from, length, distinct);
    for (uint64_t done = distinct; done < lines; done *= 2)
        memcpy((char *)to + done * bytes, (const char *)to, lesser(done, lines - done) * bytes);
}

COMPUTE_INLINE void planes_transpose(uint32_t size, uint64_t to, struct walk_view from,
                                     uint64_t length, uint64_t lines, uint64_t planes)
{
    for (uint64_t line = 0; line < lines;
         line++, to += length * size, from.address += (uint64_t)from.strides[1])
        lines_transpose(size, to, from, length, planes, lines * length);
}

void planes_gather(uint64_t to, const struct walk_view *view, uint64_t offset, uint64_t length,
                   uint64_t lines, uint64_t planes)
{
    struct walk_view from = {view->address + offset, view->strides, view->size, view->lead};
    int64_t step = from.strides[2];
    if (step == from.size && planes * from.size >= CHUNK_BYTES &&
        length * from.size >= VECTOR_BYTES) {
        WITH_SIZE(from.size, planes_transpose, to, from, length, lines, planes);
        return;
    }
    if (planes > 1)
        planes = lines_overlap(&to, &from, length, lines, planes, step);
    for (; planes > 0; planes--, to += lines * length * from.size, from.address += (uint64_t)step)
        lines_gather(to, from, length, lines);
}
