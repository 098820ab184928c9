/* Moves the elements of one strided line. */
#ifndef CPU_LINE_MOVE_H
#define CPU_LINE_MOVE_H

#include "cpu/strategy.h"

/* A shorter line is not worth a call to the C library. */
#define LONG_LINE_BYTES 64

/* Small enough to stay in the nearest cache while it is copied over and over. */
#define PATTERN_BYTES 16384

static inline void line_fill(char *to, const char *element, uint64_t bytes, uint32_t size)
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

#endif
