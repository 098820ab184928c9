/*
 * The extrema of columns. Each element of a strip belongs to one column, so strips are compared
 * element by element, in the elements' own width. Only the leader of each block is widened.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_COLUMN_EXTREMA_H
#define CPU_REDUCTION_TRAVERSAL_COLUMN_EXTREMA_H

#include "cpu/reduction/keys.h"

_Static_assert(LONGEST_SHORT_ROW <= 128, "the number of a strip fits a signed byte");

/* For each element of a strip, the greatest key so far and its position, which is -1 for none. */
struct leaders {
    int64_t *keys, *positions;
    bool maximum;
    /* If one block has all the strips, this takes the winning elements, and no keys are kept. */
    char *winners;
};

/* Where a block lies in its columns, and which of its elements count. */
struct strips_place {
    uint64_t first;          /* the position of the first strip */
    unsigned depth_shift;    /* log2 of the positions from each strip to the next */
    const uint8_t *selected; /* flags; NULL when every element is */
    size_t pitch;            /* of those flags */
};

static void leaders_clear(struct leaders leaders, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        *(words *)(leaders.positions + i) = words_splat(-1);
}

INLINE void leaders_merge(uint32_t size, struct leaders leaders, size_t i, size_t count,
                          const struct strips_place *place, words narrow_keys, words narrow_strips)
{
    uint32_t dtype = DTYPE_INT8 + (uint32_t)__builtin_ctz(size);
    for (size_t k = 0; k < VECTOR_BYTES / size && i + k < count; k += LANES) {
        words strip = words_load(dtype, (const char *)&narrow_strips + k * size);
        words *old_position = (words *)(leaders.positions + i + k);
        if (leaders.winners) {
            *old_position = strip;
            continue;
        }
        words key = words_load(dtype, (const char *)&narrow_keys + k * size);
        words *old_key = (words *)(leaders.keys + i + k);
        words stays = ((key <= *old_key) & (*old_position >= 0)) | (strip < 0);
        if (i + k + LANES > count)
            stays |= words_counting() >= (int64_t)(count - i - k);
        words position = (words)(((naturals)strip << place->depth_shift) + place->first);
        *old_key = words_choose(stays, *old_key, key);
        *old_position = words_choose(stays, *old_position, position);
    }
}

/* The leaders of one extremum, or of the minimum and then the maximum. */
struct leaders_list {
    size_t count;
    struct leaders of[2];
};

/* `count` is that of the list, as a constant. */
INLINE void leaders_improve_kind(uint32_t size, bool is_float, bool is_selective, size_t count,
                                 struct elements x, struct strips_place place,
                                 const struct leaders_list *list)
{
    const struct leaders leaders[2] = {list->of[0], list->of[1]};
    struct key_maker makers[2] = {key_maker_make(size, x.dtype, leaders[0].maximum),
                                  key_maker_make(size, x.dtype, true)};
    /* Where strips follow one another, all their lines share one lookahead. */
    bool is_contiguous = x.stride == (int64_t)x.count * size;
    uint64_t step = is_contiguous ? x.ahead.pace * VECTOR_BYTES / LINE_BYTES : (uint64_t)x.stride;
    for (size_t i = 0; i < x.count; i += VECTOR_BYTES / size) {
        struct contest contests[2] = {contest_start(size, x.strips), contest_start(size, x.strips)};
        const char *bytes = x.bytes + i * size + (x.strips - 1) * x.stride;
        uint64_t ahead = x.ahead.address +
                         (is_contiguous ? i * size / VECTOR_BYTES * x.strips * step : i * size);
        if (x.ahead.pace == 0)
            ahead = (uintptr_t)bytes, step = 0;
        for (size_t k = x.strips; k-- > 0; bytes -= x.stride, ahead += step) {
            words selected = {0};
            __builtin_prefetch((const void *)ahead);
            if (is_selective)
                selected = narrow_from_flags(size, place.selected + k * place.pitch + i);
            UNROLLED
            for (size_t n = 0; n < count; n++)
                contest_enter(size, is_float, &makers[n], &contests[n], bytes,
                              is_selective ? &selected : NULL);
        }
        UNROLLED
        for (size_t n = 0; n < count; n++) {
            if (leaders[n].winners) /* An integer follows from its key, which saves keeping it. */
                *(words *)(leaders[n].winners + i * size) = words_choose(
                    words_splat(-is_float), contests[n].winners, contests[n].keys ^ makers[n].flip);
            leaders_merge(size, leaders[n], i, x.count, &place, contests[n].keys,
                          contests[n].numbers);
        }
    }
}

INLINE void leaders_improve_as(uint32_t size, size_t count, struct elements x,
                               struct strips_place place, const struct leaders_list *list)
{
    bool is_float = size > 1 && dtype_is_float(x.dtype);
    if (place.selected)
        leaders_improve_kind(size, is_float, true, count, x, place, list);
    else if (is_float)
        leaders_improve_kind(size, true, false, count, x, place, list);
    else
        leaders_improve_kind(size, false, false, count, x, place, list);
}

/* Compares from 1 to 128 strips, which come after all that were compared before. */
static void leaders_improve(struct elements x, struct strips_place place,
                            const struct leaders_list *list)
{
    if (list->count == 2)
        WITH_SIZE(dtype_size(x.dtype), leaders_improve_as, 2, x, place, list);
    else
        WITH_SIZE(dtype_size(x.dtype), leaders_improve_as, 1, x, place, list);
}

/* Reads the element at each row's position into the totals. */
static void winners_fetch(const struct job *job, uint64_t origin, size_t rows,
                          struct workspace *workspace, bool maximum)
{
    const struct operand *source = &job->source;
    char *winners = (char *)workspace->totals.winners[maximum];
    uint64_t row_stride = (uint64_t)source->row_strides[0], stride = (uint64_t)source->strides[0];
    naturals origins = (naturals)words_counting() * row_stride + origin;
    for (size_t row = 0; row < rows; row += LANES, origins += LANES * row_stride) {
        words position = *(const words *)(workspace->totals.positions[maximum] + row);
        naturals places = (naturals)(position & (position >= 0)), offsets = places * stride;
        for (size_t i = 0; job->walk.rank > 1 && i < LANES; i++)
            offsets[i] = (uint64_t)shape_offset(&job->walk, source->strides, places[i]);
        *(naturals *)(workspace->results + row) = origins + offsets;
    }
    if (job->program) {
        evaluator_pick(&workspace->evaluator, workspace->results, rows);
        memcpy(winners, workspace->evaluator.results[RESULT_SOURCE],
               rows * dtype_size(source->dtype));
    } else {
        elements_pick(dtype_size(source->dtype), workspace->results, rows, winners);
    }
    for (size_t row = 0; source->dtype == DTYPE_BOOL && row < rows; row++)
        winners[row] = (char)(winners[row] != 0);
}

#endif
