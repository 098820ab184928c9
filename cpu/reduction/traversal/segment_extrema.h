/* The extrema of a block's segments, which are found a batch at a time, as their sums are. */
#ifndef CPU_REDUCTION_TRAVERSAL_SEGMENT_EXTREMA_H
#define CPU_REDUCTION_TRAVERSAL_SEGMENT_EXTREMA_H

#include "cpu/reduction/traversal/row_extrema.h"
#include "cpu/reduction/traversal/segment_fold.h"

/* ---- Elements of up to 32 bits ---- */

/*
 * A candidate is a positive float64 whose bits hold a key and, below it, the element's index in the
 * block counted backwards. So the greatest candidate is the first with the greatest key.
 */
#define CANDIDATE_BASE (INT64_C(1) << 61)
#define CANDIDATE_INDEX_MASK 0xffff

INLINE void candidates_make(uint32_t size, struct elements x, const uint8_t *selected, bool maximum,
                            double *candidates)
{
    uint32_t key_dtype = DTYPE_INT8 + (uint32_t)__builtin_ctz(size);
    struct key_maker maker = key_maker_make(size, x.dtype, maximum);
    bool is_float = size > 1 && dtype_is_float(x.dtype);
    naturals indices = (naturals)(CANDIDATE_BASE + CANDIDATE_INDEX_MASK - words_counting());
    for (size_t i = 0; size < 8 && i < x.count; i += VECTOR_BYTES / size) {
        lookahead_step(&x.ahead, VECTOR_BYTES);
        words keys = key_make(size, is_float, &maker, *(const words *)(x.bytes + i * size));
        UNROLLED
        for (size_t k = 0; k < VECTOR_BYTES / size; k += LANES, indices -= LANES) {
            naturals key = (naturals)words_load(key_dtype, (const char *)&keys + k * size);
            reals candidate = (reals)((key << 16) + indices);
            if (selected)
                candidate = reals_keep(candidate, narrow_from_flags(8, selected + i + k));
            *(reals *)(candidates + i + k) = candidate;
        }
    }
}

static void segments_fold_candidates(struct segments *segments, bool maximum, int64_t *positions)
{
    struct cpu_block *block = &segments->block;
    const struct segment_list *list = &segments->list;
    double *candidates = block->workspace->values, *best = block->workspace->parameters;
    WITH_SIZE(dtype_size(block->elements.dtype), candidates_make, block_elements(block),
              block->selected, maximum, candidates);
    segment_list_fold(SEGMENT_KEY, list, segments_terms(segments, candidates, candidates), best);
    for (size_t row = 0, count = list->count; row < count; row += LANES) {
        words candidate = (words)reals_at(best + row), index = ~candidate & CANDIDATE_INDEX_MASK;
        *(words *)(positions + row) =
            (index - *(const words *)(list->starts + row)) | (candidate == 0);
    }
}

/* ---- Elements of 64 bits, whose keys leave no room for an index ---- */

/* The greatest key of each lane, and its position in its segment. */
struct champions {
    words keys, positions;
};

/* Where the keys tie, the lower position wins. */
INLINE struct champions champions_join(struct champions a, struct champions b)
{
    words positions = narrow_extreme(8, false, a.positions, b.positions);
    positions = narrow_choose_if_greater(8, a.keys, b.keys, a.positions, positions);
    positions = narrow_choose_if_greater(8, b.keys, a.keys, b.positions, positions);
    return (struct champions){narrow_extreme(8, true, a.keys, b.keys), positions};
}

/* These keys lie after all that came before. Those beyond their segment's end never win. */
INLINE void champions_challenge(struct champions *best, words keys, words positions, words lengths)
{
    keys = narrow_choose_if_greater(8, lengths, positions, keys, words_splat(INT64_MIN));
    best->positions = narrow_choose_if_greater(8, keys, best->keys, positions, best->positions);
    best->keys = narrow_extreme(8, true, keys, best->keys);
}

/* The same where only the keys of `counts` take part. */
INLINE void champions_challenge_some(struct champions *best, words keys, words positions,
                                     words counts)
{
    *best = champions_join(
        *best, (struct champions){words_choose(counts, keys, words_splat(INT64_MIN)),
                                  words_choose(counts, positions, words_splat(INT64_MAX))});
}

/* Segments of up to four places each take a lane. */
INLINE words batch_find_tiny(bool is_float, const struct key_maker *maker, const double *x,
                             const uint8_t *selected, const struct segment_list *list, size_t row)
{
    struct champions best = {words_splat(INT64_MIN), words_splat(selected ? INT64_MAX : 0)};
    words lengths = *(const words *)(list->lengths + row), flags = {0};
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        flags[i] =
            selected ? (int64_t)element_read((uintptr_t)(selected + list->starts[row + i]), 4) : 0;
    reals bits[4];
    reals_gather_pair(x, list->starts + row, bits);
    reals_gather_pair(x + 2, list->starts + row, bits + 2);
    UNROLLED
    for (int64_t i = 0; i < 4; i++) {
        words keys = key_make(8, is_float, maker, (words)bits[i]);
        if (selected)
            champions_challenge_some(&best, keys, words_splat(i),
                                     -(flags >> 8 * i & 1) & (lengths > i));
        else
            champions_challenge(&best, keys, words_splat(i), lengths);
    }
    return best.positions;
}

/* Each segment takes a vector, and they advance together until the longest has ended. */
INLINE words batch_find_long(bool is_float, const struct key_maker *maker, const double *x,
                             const uint8_t *selected, const struct segment_list *list, size_t row)
{
    struct champions best[LANES];
    words positions = words_counting();
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        best[i] = (struct champions){words_splat(INT64_MIN),
                                     selected ? words_splat(INT64_MAX) : positions};
    for (uint64_t place = 0; place < list->longest[row / PADDED_TOGETHER]; place += LANES) {
        UNROLLED
        for (size_t i = 0; i < LANES; i++) {
            words lengths = words_splat(list->lengths[row + i]);
            size_t at = segment_index(list, row + i, place);
            words keys = key_make(8, is_float, maker, (words)reals_at(x + at));
            if (selected)
                champions_challenge_some(&best[i], keys, positions,
                                         narrow_from_flags(8, selected + at) &
                                             (lengths > positions));
            else
                champions_challenge(&best[i], keys, positions, lengths);
        }
        positions += LANES;
    }
    UNROLLED
    for (int level = __builtin_ctz(LANES) - 1; level >= 0; level--) {
        unsigned half = 1u << level;
        UNROLLED
        for (size_t i = 0; i < half; i++) {
            struct champions a = best[i], b = best[i + half];
            best[i] = champions_join(
                (struct champions){words_lower_halves(a.keys, b.keys, half),
                                   words_lower_halves(a.positions, b.positions, half)},
                (struct champions){words_upper_halves(a.keys, b.keys, half),
                                   words_upper_halves(a.positions, b.positions, half)});
        }
    }
    return best[0].positions;
}

INLINE words batch_find(bool is_float, const struct key_maker *maker, const double *x,
                        const uint8_t *selected, const struct segment_list *list, size_t row)
{
    return list->longest[row / PADDED_TOGETHER] <= 4
               ? batch_find_tiny(is_float, maker, x, selected, list, row)
               : batch_find_long(is_float, maker, x, selected, list, row);
}

INLINE void segments_find_champions(bool is_float, struct segments *segments, bool maximum,
                                    int64_t *positions)
{
    const struct segment_list *list = &segments->list;
    const uint8_t *selected = segments->block.selected;
    const double *x = (const double *)segments->block.elements.bytes;
    struct lookahead ahead = batches_share_lookahead(list, block_elements(&segments->block));
    struct key_maker maker = key_maker_make(8, segments->block.elements.dtype, maximum);
    for (size_t row = 0, count = list->count; row < count; row += LANES) {
        batch_prefetch(&ahead);
        words found = selected ? batch_find(is_float, &maker, x, selected, list, row)
                               : batch_find(is_float, &maker, x, NULL, list, row);
        *(words *)(positions + row) = narrow_choose_if_greater(
            8, *(const words *)(list->lengths + row), found, found, words_splat(-1));
    }
}

/* ---- Elements of any size ---- */

/* Reads the element at each segment's position into the totals. */
static void segments_fetch_winners(const struct segments *segments, bool maximum)
{
    struct workspace *workspace = segments->block.workspace;
    struct elements x = segments->block.elements;
    uint32_t size = dtype_size(x.dtype);
    size_t count = segments->list.count;
    for (size_t row = 0; row < count; row += LANES) {
        words position = *(const words *)(workspace->totals.positions[maximum] + row);
        words index = (*(const words *)(segments->list.starts + row) + position) & (position >= 0);
        *(naturals *)(workspace->results + row) =
            ((naturals)index << __builtin_ctz(size)) + (uintptr_t)x.bytes;
    }
    elements_pick(size, workspace->results, count, workspace->totals.winners[maximum]);
}

/* Longer segments are quicker one by one, where they are compared in their own width, and both
 * extrema take one pass. */
static void segments_find_extrema(struct segments *segments)
{
    struct cpu_block *block = &segments->block;
    const struct segment_list *list = &segments->list;
    const struct recipe *recipe = &block->job->reduce.recipe;
    bool wants_both = (recipe->needs & NEEDS_OF_EXTREMA) == NEEDS_OF_EXTREMA;
    if (block->elements.count >= (wants_both ? 4 : 5) * LANES * list->count) {
        rows_find_extrema(block, (struct row_list){list->count, list->starts, list->lengths});
        return;
    }
    for (int maximum = 0; maximum < 2; maximum++) {
        int64_t *positions = block->workspace->totals.positions[maximum];
        if (!(recipe->needs & need_of_extremum(maximum)))
            continue;
        if (dtype_size(block->elements.dtype) < 8)
            segments_fold_candidates(segments, maximum, positions);
        else if (dtype_is_float(block->elements.dtype))
            segments_find_champions(true, segments, maximum, positions);
        else
            segments_find_champions(false, segments, maximum, positions);
        if (recipe_needs_winners(recipe, maximum))
            segments_fetch_winners(segments, maximum);
    }
}

#endif
