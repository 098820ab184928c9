/* Transposes adjacent rows in their elements' own width. */
#ifndef CPU_VECTOR_TRANSPOSE_H
#define CPU_VECTOR_TRANSPOSE_H

#include "cpu/vector/chunks.h"
#include "cpu/vector/elements.h"

INLINE void elements_transpose_as(uint32_t size, struct elements x, size_t length, size_t rows,
                                  char *copy)
{
    const size_t count = CHUNK_BYTES / size;
    /* A row's last chunk may be mostly the next row, so the loop reads more than there is. */
    size_t chunks = divide_up(length, count);
    x.ahead.pace = divide_up(x.ahead.pace * length, chunks * count);
    for (size_t row = 0; row < rows; row += VECTOR_BYTES / size) {
        for (size_t place = 0; place < length; place += count) {
            lookahead_step(&x.ahead, count * VECTOR_BYTES);
            chunks_transpose(size, x.bytes + (row * length + place) * size,
                             (int64_t)(length * size), NULL, length - place,
                             copy + (place * rows + row) * size, rows * size);
        }
    }
}

/*
 * Where `group` rows fit a chunk, it is reordered to bring their same places together. Those then
 * move as one element of `size` bytes.
 */
INLINE void groups_transpose_as(uint32_t size, struct elements x, size_t length, size_t rows,
                                char *copy)
{
    size_t own = dtype_size(x.dtype), shift = (size_t)__builtin_ctzll(own), group = size >> shift;
    uint8_t order[CHUNK_BYTES];
    for (size_t i = 0; i < CHUNK_BYTES; i++)
        order[i] =
            (uint8_t)((((i % size >> shift) * length + i / size) << shift) + (i & (own - 1)));
    words orders = chunks_load((const char *)order, 0);
    x.ahead.pace = divide_up(x.ahead.pace * length * size, CHUNK_BYTES);
    for (size_t row = 0; row < rows; row += group * (VECTOR_BYTES / size)) {
        lookahead_step(&x.ahead, CHUNK_BYTES / size * VECTOR_BYTES);
        chunks_transpose(size, x.bytes + row * length * own, (int64_t)(length * size), &orders,
                         length, copy + row * own, rows * own);
    }
}

/* Copies adjacent rows, which fill whole vectors, so that their same places are adjacent. */
static void elements_transpose(struct elements x, size_t length, size_t rows, void *copy)
{
    size_t size = dtype_size(x.dtype), joined = CHUNK_BYTES / power_ceiling(greater(length, 2));
    if (joined > size && LANES > 2)
        WITH_SIZE(joined, groups_transpose_as, x, length, rows, copy);
    else
        WITH_SIZE(size, elements_transpose_as, x, length, rows, copy);
}

#endif
