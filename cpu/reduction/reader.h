/* Brings some places of an operand together as adjacent elements. */
#ifndef CPU_REDUCTION_READER_H
#define CPU_REDUCTION_READER_H

#include "cpu/vector/elements.h"
#include "cpu/walk.h"

/*
 * Returns `count` places from `first` on, counted from `origin`. They are read where they lie if
 * they are adjacent, and the operand goes on for as long as a loop may run past `reach` of them.
 * Otherwise they are copied, or computed. An absent operand gives elements with no bytes.
 */
INLINE struct elements reader_read(const struct reader *reader, struct workspace *workspace,
                                   uint64_t origin, uint64_t first, uint32_t count, uint32_t reach,
                                   void *copy)
{
    const struct shape *shape = &reader->shape;
    if (!reader->dtype)
        return (struct elements){0};
    uint64_t size = dtype_size(reader->dtype);
    uint64_t address = origin + (uint64_t)shape_offset(shape, reader->strides, first);
    struct elements x = {(const char *)address, reader->dtype, count, 1};
    if (reader->result != RESULT_END) {
        x.bytes = evaluator_read(&workspace->evaluator, reader->result, address, count);
        return x;
    }
    if (reader->lead)
        x.ahead = (struct lookahead){address + reader->lead, LINE_BYTES};
    if (reader->strides[0] == (int64_t)size &&
        (shape->rank == 1 || first % shape->extents[0] + count <= shape->extents[0]) &&
        address + (reach + BLOCK_STEP) * size <= reader->end)
        return x;
    reader_gather(reader, copy, origin, first, count);
    x.bytes = copy;
    return x;
}

#endif
