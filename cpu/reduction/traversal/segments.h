/*
 * The traversal of segments: a block holds many of them, one after another. Their terms are first
 * written out as float64, with no regard to where a segment ends, and then each is folded.
 */
#ifndef CPU_REDUCTION_TRAVERSAL_SEGMENTS_H
#define CPU_REDUCTION_TRAVERSAL_SEGMENTS_H

#include "cpu/reduction/exact.h"
#include "cpu/reduction/finish.h"
#include "cpu/reduction/reader.h"
#include "cpu/reduction/traversal/segment_extrema.h"

/* ---- Sums ---- */

static void segments_sum(struct segments *segments, const double *x, enum total total)
{
    segment_list_fold(SEGMENT_VALUE, &segments->list, segments_terms(segments, x, x),
                      block_totals(&segments->block, total));
}

/* The workspace still has the values, since TOTAL_SUM is the last total that widens any. */
static void segments_sum_deviations(struct segments *segments, struct elements x,
                                    const uint8_t *selected, const double *means)
{
    struct workspace *workspace = segments->block.workspace;
    struct segment_terms terms = segments_terms(segments, workspace->values, workspace->values);
    double *totals = block_totals(&segments->block, TOTAL_DEVIATIONS);
    terms.parameters = means;
    if (!selected) {
        segment_list_fold(SEGMENT_DEVIATION, &segments->list, terms, totals);
        return;
    }
    terms.y = elements_widen(elements_copied(x, selected, DTYPE_UINT8), workspace->spare);
    segment_list_fold(SEGMENT_SELECTED_DEVIATION, &segments->list, terms, totals);
}

/* Lane i of the result is the sum of the lanes of `vectors[i]`. */
INLINE naturals naturals_add_lanes(naturals vectors[LANES])
{
    UNROLLED
    for (int level = __builtin_ctz(LANES) - 1; level >= 0; level--) {
        unsigned half = 1u << level;
        UNROLLED
        for (size_t i = 0; i < half; i++) {
            words a = (words)vectors[i], b = (words)vectors[i + half];
            vectors[i] =
                (naturals)words_lower_halves(a, b, half) + (naturals)words_upper_halves(a, b, half);
        }
    }
    return vectors[0];
}

/*
 * Sums of 64-bit integers need no order, so they are made where the elements lie. The sum that
 * wraps and the sum of the upper halves together give that of the lower halves.
 */
static void segments_sum_halves(struct segments *segments, struct elements x, enum total total)
{
    const struct segment_list *list = &segments->list;
    /* A batch can be several pages, which are too many to ask for at once. */
    uint64_t lead = x.ahead.pace ? x.ahead.address - (uintptr_t)x.bytes : 0;
    uint64_t bias = x.dtype == DTYPE_INT64 ? SIGN_BIT : 0;
    for (size_t row = 0, count = list->count; row < count; row += LANES) {
        naturals wrapped[LANES] = {0}, uppers[LANES] = {0};
        words places = words_counting();
        for (uint64_t place = 0; place < list->longest[row / PADDED_TOGETHER]; place += LANES) {
            UNROLLED
            for (size_t i = 0; i < LANES; i++) {
                const char *bytes = x.bytes + segment_index(list, row + i, place) * sizeof bias;
                naturals bits = (naturals)narrow_choose_if_greater(
                    8, words_splat(list->lengths[row + i]), places,
                    (words)(*(const naturals *)bytes ^ bias), (words){0});
                __builtin_prefetch(bytes + lead);
                wrapped[i] += bits;
                uppers[i] += bits >> 32;
            }
            places += LANES;
        }
        naturals upper = naturals_add_lanes(uppers);
        naturals lower = naturals_add_lanes(wrapped) - (upper << 32);
        upper -= (*(const naturals *)(list->lengths + row) << 31) & -(bias >> 63);
        *(reals *)(block_totals(&segments->block, total) + row) =
            reals_from_integers((words)upper) * 0x1p32;
        *(reals *)(block_totals(&segments->block, total + 1) + row) =
            reals_from_integers((words)lower);
    }
}

/* One constant serves the exact sums of all the block's segments. */
static reals segments_cut_constant(const struct segments *segments)
{
    const double *magnitudes = block_totals(&segments->block, TOTAL_MAGNITUDES);
    reals sum = {0};
    for (size_t row = 0; row < segments->list.count; row += LANES)
        sum += reals_at(magnitudes + row);
    return cut_constant(reals_splat(fold_lanes(sum)));
}

/* There are seldom any remainders. */
static void segments_sum_remainders(struct segments *segments, const double *remainders)
{
    words found = {0};
    for (size_t i = 0; i < segments->block.elements.count; i += LANES)
        found |= (words)reals_at(remainders + i);
    if (words_any(found))
        segments_sum(segments, remainders, TOTAL_REMAINDER);
    else
        memset(block_totals(&segments->block, TOTAL_REMAINDER), 0,
               segments->list.count * sizeof(double));
}

static void segments_fold(struct cpu_block *block, enum term term, struct elements x,
                          const void *others, const double *parameters, enum total total)
{
    struct segments *segments = container_of(block, struct segments, block);
    struct workspace *workspace = block->workspace;
    if (total == TOTAL_DEVIATIONS) {
        segments_sum_deviations(segments, x, others, parameters);
    } else if (term == TERM_HALVES) {
        segments_sum_halves(segments, x, total);
    } else if (term == TERM_VALUE) {
        segments_sum(segments, elements_widen(x, workspace->values), total);
    } else {
        /* Folding a single strip just writes out its terms. */
        reals parameter = term == TERM_CUT ? segments_cut_constant(segments) : reals_splat(0);
        struct fold fold = {x, .others = others, .parameters = (const double *)&parameter,
                            .period = LANES, .sums = workspace->folded[0]};
        fold_cut_into_strips(&fold, x.count, (uint32_t)divide_up(x.count, LANES) * LANES);
        fold_strips(term, &fold);
        segments_sum(segments, fold.sums, total);
        if (term_parts(term) > 1)
            segments_sum(segments, fold.sums + FOLDED_ROOM, total + 1);
        if (term == TERM_CUT)
            segments_sum_remainders(segments, fold.sums + 2 * FOLDED_ROOM);
    }
}

/* ---- The traversal ---- */

/*
 * Lists segments, up to the first that is long, is bad or does not fit the block. Returns the place
 * at which they start. Each offset is read once, and that value is checked and used.
 */
INLINE uint64_t segments_take(uint32_t dtype, const struct job *job, struct segment_list *list,
                              const struct row_range *range)
{
    uint64_t stride = (uint64_t)job->offsets.row_strides[0];
    uint64_t address = job->offsets.address + range->first * stride;
    uint64_t first = dtype_load(dtype, address), start = 0;
    uint64_t room = lesser(job->walk.count - first, 2 * TILE_LENGTH);
    size_t row = 0,
           most = first > job->walk.count ? 0 : lesser(range->end - range->first, MAX_SHORT_ROWS);
    /* Whole batches are taken at once. Segments are taken one by one only if not even the first
     * batch can be. */
    for (words ends = {0}; stride == dtype_size(dtype) && row + LANES <= most; row += LANES) {
        words before = ends;
        __builtin_prefetch((const void *)(address + PREFETCH_DISTANCE));
        ends = words_read_once(
            (words)((naturals)words_load(dtype, (const char *)(address + stride)) - first));
        words starts = words_shift_in(before, ends),
              lengths = (words)((naturals)ends - (naturals)starts);
        if (narrow_true_bytes((words)((naturals)ends > room) |
                              (words)((naturals)lengths > TILE_LENGTH)))
            break;
        *(words *)(list->starts + row) = starts;
        *(words *)(list->lengths + row) = lengths;
        address += LANES * stride;
    }
    for (most = row > 0 ? row : most; row < most; row++) {
        uint64_t end = dtype_load(dtype, address += stride) - first;
        if (end > room || end - start > TILE_LENGTH)
            break;
        list->starts[row] = (int64_t)start;
        list->lengths[row] = (int64_t)(end - start);
        start = end;
    }
    list->count = row;
    return first;
}

/* Completes the list, and returns the places that its segments cover. */
static uint32_t segments_measure(struct segments *segments)
{
    struct segment_list *list = &segments->list;
    *(words *)(list->starts + list->count) = (words){0};
    memset(list->lengths + list->count, 0, PADDED_TOGETHER * sizeof *list->lengths);
    for (size_t first = 0, count = list->count; first < count; first += PADDED_TOGETHER) {
        words longest = {0};
        UNROLLED
        for (size_t row = 0; row < PADDED_TOGETHER; row += LANES) {
            words lengths = *(const words *)(list->lengths + first + row);
            longest = narrow_extreme(4, true, longest, lengths);
            *(reals *)(block_totals(&segments->block, TOTAL_COUNT) + first + row) =
                reals_from_integers(lengths);
        }
        list->longest[first / PADDED_TOGETHER] =
            (uint16_t)extreme_of_all(4, COMPARE_INTEGERS, true, longest);
    }
    return (uint32_t)(list->starts[list->count - 1] + list->lengths[list->count - 1]);
}

/* Reads the block's places. An empty block gets one stand-in element, which no segment has. */
INLINE struct elements segments_read(const struct reader *reader, struct workspace *workspace,
                                     const struct operand *operand, uint64_t first, uint32_t count,
                                     void *copy)
{
    if (count == 0)
        return (struct elements){reader->dtype ? copy : NULL, reader->dtype, 1, 1};
    return reader_read(reader, workspace, operand->address, first, count, count, copy);
}

static void segments_reduce_block(struct slice_context *context, struct segments *segments,
                                  uint64_t row, uint64_t first)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    struct cpu_block *block = &segments->block;
    struct workspace *workspace = block->workspace;
    const struct segment_list *list = &segments->list;
    uint32_t count = segments_measure(segments);
    if (job->second.dtype)
        factors_widen(workspace,
                      segments_read(&strategy->second, workspace, &job->second, first, count,
                                    workspace->other),
                      workspace->factors);
    block_open(
        block,
        segments_read(&strategy->source, workspace, &job->source, first, count, workspace->source),
        segments_read(&strategy->mask, workspace, &job->mask, first, count, workspace->other));
    if (block_add_up_rows(block, list->count, job->reduce.recipe.needs) &&
        block_drop_remainders(block, list->count)) {
        const double *values = block_values(block);
        for (size_t i = 0; i < list->count; i++)
            if (block_row_has_remainder(block, i))
                block_replace_parts(block, i, values + list->starts[i], (size_t)list->lengths[i],
                                    1);
    }
    if (job->reduce.recipe.needs & NEEDS_OF_EXTREMA)
        segments_find_extrema(segments);
    totals_finish(context, row, list->count,
                  &(struct segment_places){first, list->starts, list->lengths});
}

static void reduce_segments(struct slice_context *context, struct row_range *range)
{
    const struct cpu_strategy *strategy = context->strategy;
    const struct job *job = strategy->job;
    uint32_t dtype = job->offsets.dtype;
    struct segments segments;
    struct segment_list *list = &segments.list;
    segments.block =
        (struct cpu_block){job, context->workspace, segments_fold, block_count_by_folding,
                           .factors = context->workspace->factors};
    for (; row_range_has_more(range, strategy); range->first += list->count) {
        uint64_t first = dtype_size(dtype) == 8 ? segments_take(DTYPE_INT64, job, list, range)
                         : dtype == DTYPE_INT32 ? segments_take(DTYPE_INT32, job, list, range)
                                                : segments_take(dtype, job, list, range);
        if (list->count == 0)
            return;
        segments_reduce_block(context, &segments, range->first, first);
        range->work += segments.block.elements.count + list->count * strategy->row_cost;
    }
}

#endif
