/*
 * Reads a group of neighbouring columns into blocks. A strip is the whole group at one place or, if
 * the group is narrow, at a power of two of consecutive places. A block is evenly spaced strips.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_COLUMN_GROUP_H
#define CPU_REDUCTION_TRAVERSAL_COLUMN_GROUP_H

#include "cpu/reduction/block.h"
#include "cpu/walk.h"

/* How a block holds its second operand. */
enum factor_layout {
    FACTOR_FOR_EACH_ELEMENT,
    FACTOR_FOR_EACH_PLACE,
    FACTOR_FOR_EACH_STRIP, /* which has one place; the factor fills a vector */
};

/* A copy of up to a tile of the source, which all passes read as if it lay in place. */
struct gathered_tile {
    const char *copy; /* NULL if there is none */
    uint64_t first, ahead;
};

struct column_group {
    struct cpu_block block;
    const struct cpu_strategy *strategy;
    uint64_t origins[3]; /* of the source, the second operand and the mask */
    uint32_t columns;
    uint32_t depth; /* the places in a strip */
    uint32_t pitch; /* the elements in a strip, rounded up to a multiple of 8 */
    struct gathered_tile tile;
    enum factor_layout factor_layout;
    bool strips_go_on; /* a strip is a whole row of the matrix, so the next block's starts where it
                          ends */

    /* The first place of the block, the places between its strips, and the end of those in hand. */
    uint64_t first, spacing, end;
    uint32_t strips, last_places;
    size_t run_blocks; /* from this block on, if it starts a run as in column_run.h; otherwise 0 */
    uint64_t lead;     /* the places from this block to the one that is prefetched */

    size_t folded;       /* how many sums the earlier blocks of this pass have left */
    uint32_t totals_set; /* a bit for each total that this pass adds up */
};

INLINE uint32_t strip_places(const struct column_group *group, size_t strip)
{
    return strip + 1 < group->strips ? group->depth : group->last_places;
}

/* Whether the elements of each strip follow one another. */
INLINE bool strips_are_contiguous(const struct column_group *group, const struct operand *operand)
{
    int64_t size = dtype_size(operand->dtype);
    return operand->row_strides[0] == size && group->block.job->walk.rank == 1 &&
           (group->depth == 1 || operand->strides[0] == group->columns * size);
}

/* Describes all the group's elements of an operand, with those of each place together. */
static struct reader group_describe(const struct column_group *group, const struct operand *operand,
                                    const struct reader *reader)
{
    struct reader all = {{group->columns, {group->columns, 1, 1, 1}, 1},
                         {operand->row_strides[0]},
                         .dtype = operand->dtype};
    for (uint32_t axis = 0; axis < reader->shape.rank; axis++)
        reader_append_axis(&all, reader->shape.extents[axis], reader->strides[axis]);
    return all;
}

INLINE int64_t places_distance(const struct reader *reader, uint64_t first, uint64_t count)
{
    return shape_offset(&reader->shape, reader->strides, first + count) -
           shape_offset(&reader->shape, reader->strides, first);
}

static void strips_gather(const struct column_group *group, const struct operand *operand,
                          const struct reader *reader, uint64_t origin, char *copy)
{
    struct reader all = group_describe(group, operand, reader);
    for (size_t strip = 0; strip < group->strips; strip++) {
        uint64_t first = group->first + strip * group->spacing;
        all.gather_lead = places_distance(reader, first, group->lead);
        reader_gather(&all, copy + strip * group->pitch * dtype_size(all.dtype), origin,
                      first * group->columns,
                      (uint64_t)strip_places(group, strip) * group->columns);
    }
}

/* If the places lie fairly close, the passes over their copy prefetch the next ones. */
static void tile_gather(struct column_group *group, uint64_t first, uint64_t length)
{
    const struct reader *reader = &group->strategy->source;
    struct reader all = group_describe(group, &group->block.job->source, reader);
    void *copy = group->block.workspace->table;
    reader_lead_gathers(&all);
    reader_gather(&all, copy, group->origins[0], first * group->columns, length * group->columns);
    uint64_t bytes = length * group->columns * dtype_size(all.dtype);
    uint64_t next = group->origins[0] + (uint64_t)places_distance(reader, 0, first + length);
    bool is_close = (uint64_t)places_distance(reader, first, length) <= 2 * bytes;
    group->tile = (struct gathered_tile){copy, first, is_close ? next : (uintptr_t)copy};
}

/* The bytes from one place to the next, in the source or its gathered tile. */
INLINE int64_t group_step(const struct column_group *group)
{
    const struct operand *source = &group->block.job->source;
    return group->tile.copy ? (int64_t)group->columns * dtype_size(source->dtype)
                            : source->strides[0];
}

INLINE struct elements tile_strips(const struct column_group *group)
{
    uint64_t offset = (group->first - group->tile.first) * (uint64_t)group_step(group);
    return (struct elements){group->tile.copy + offset,
                             group->block.job->source.dtype,
                             group->pitch,
                             group->strips,
                             (int64_t)group->spacing * group_step(group),
                             .ahead = {group->tile.ahead + offset, LINE_BYTES}};
}

/* Strips are read where they lie if they are contiguous, and loops cannot run off the operand. */
INLINE struct elements strips_read(const struct column_group *group, const struct operand *operand,
                                   const struct reader *reader, uint64_t origin, void *copy)
{
    if (!operand->dtype)
        return (struct elements){0};
    uint32_t size = dtype_size(operand->dtype);
    uint64_t step = (uint64_t)operand->strides[0], address = origin + group->first * step;
    struct elements x = {(const char *)address, operand->dtype, group->pitch, group->strips,
                         (int64_t)(group->spacing * step)};
    if (reader->result != RESULT_END)
        return elements_copied(x, group->block.workspace->evaluator.results[reader->result],
                               x.dtype);
    uint64_t highest = greater(address, address + (uint64_t)((x.strips - 1) * x.stride));
    if (strips_are_contiguous(group, operand) &&
        highest + (uint64_t)(group->pitch + BLOCK_STEP) * size <= reader->end) {
        x.ahead = (struct lookahead){address + group->lead * step, LINE_BYTES};
        return x;
    }
    strips_gather(group, operand, reader, origin, copy);
    return elements_copied(x, copy, x.dtype);
}

static void columns_open(struct column_group *group, uint64_t first, uint32_t most_strips)
{
    const struct cpu_strategy *strategy = group->strategy;
    const struct job *job = strategy->job;
    struct workspace *workspace = group->block.workspace;
    group->first = first;
    group->strips = (uint32_t)lesser(
        most_strips, ((group->end - first - 1) >> __builtin_ctzll(group->spacing)) + 1);
    group->last_places =
        (uint32_t)lesser(group->depth, group->end - first - (group->strips - 1) * group->spacing);
    for (size_t strip = 0; job->program && strip < group->strips; strip++) {
        uint64_t step = (uint64_t)job->source.strides[0];
        workspace->evaluator.lead = group->lead * job->rows.extents[0];
        evaluator_run(&workspace->evaluator,
                      group->origins[0] + (first + strip * group->spacing) * step,
                      strip_places(group, strip) * group->columns, strip * group->pitch);
    }
    block_open(
        &group->block,
        group->tile.copy ? tile_strips(group)
                         : strips_read(group, &job->source, &strategy->source, group->origins[0],
                                       workspace->table),
        strips_read(group, &job->mask, &strategy->mask, group->origins[2], workspace->other));
}

#endif
