/*
 * Quantiles, by the passes of compute/quantile/narrowing.h. A worker counts into a tally of its
 * own, and then adds that to the row's. A row that fits a slice takes all its passes there. A
 * longer one is in the job's scratch, and its pieces are dealt out again for each pass.
 */
#include "cpu/quantile/quantile.h"

#include <assert.h>

/* Halving the windows again and again leaves one after this many steps. */
#define WINDOW_LEVELS 9

/* The most long columns that take their passes together. */
#define GROUP_COLUMNS 8

static_assert(MAX_TARGETS < 1 << WINDOW_LEVELS, "each level has room for its ranks");

struct rank_tally {
    /* The first block has the ranks as they are read, and each later one those of a level. */
    uint64_t blocks[1 + WINDOW_LEVELS][RANK_BLOCK];
    uint32_t counters[NARROWING_BINS * BIN_COPIES];
    struct rank_window windows[MAX_TARGETS];
    const struct rank_loops *loops;
    uint32_t window_count, window_bits;
    uint64_t capacity; /* 0 unless this pass collects */
    /* A row that fits a slice has all of this. Others use only its collection. */
    struct narrowing_row own;
};

static_assert(sizeof(struct rank_tally) <= sizeof((struct workspace *)0)->folded,
              "a worker's tally fits the memory that reductions fold in");

/*
 * The scratch of a long row. The first pass notes the bounds of the ranks in each zone, which is a
 * run of pieces. Later passes leave out a zone that meets no window, as most do in ordered data.
 */
#define ZONE_COUNT 512

struct zoned_row {
    struct rank_bounds zones[ZONE_COUNT];
    struct narrowing_row row;
};

static void reader_span_rows(struct reader *reader, const struct job *job,
                             const struct operand *operand)
{
    reader_describe(reader, job, operand);
    for (uint32_t i = 0; i < job->rows.rank && job->walk.count > 0; i++)
        reader_append_axis(reader, job->rows.extents[i], operand->row_strides[i]);
    reader_lead_gathers(reader);
}

/* Whether neighbouring rows share their cache lines, as the columns of a C-order matrix do. */
static bool rows_are_columns(const struct job *job)
{
    const struct operand *input = job->program ? program_main_input(job) : &job->source;
    uint64_t across = stride_distance(input->row_strides[0]);
    return job->rows.count > 1 && across < lesser(stride_distance(input->strides[0]), LINE_BYTES);
}

static void quantile_prepare(struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint64_t count = job->quantile->count;
    reader_span_rows(&strategy->source, job, &job->source);
    reader_span_rows(&strategy->mask, job, &job->mask);
    /* A row that fits a slice takes several passes in it, which count as more of its length. */
    uint64_t weight =
        greater(strategy_place_bytes(strategy), 16) + UINT64_C(16) * log2_ceiling(count);
    strategy->row_cost = 8 * count + (job->walk.count > LONGEST_SORTED_ROW ? 128 * count : 0) +
                         lesser(2 * job->walk.count, MAX_COLLECTED);
    strategy_cut_slices(strategy, weight);
    if (job->walk.count <= LONGEST_SORTED_ROW)
        strategy->slice_rows = divide_up(strategy->slice_rows, SORT_LANES) * SORT_LANES;
    strategy->table_pieces = job->walk.count > strategy->piece_length;
    if (strategy->table_pieces && rows_are_columns(job)) {
        /* A piece takes the same places of each in turn, while they are in the cache. */
        strategy->slice_rows = strategy->group_rows = lesser(job->rows.extents[0], GROUP_COLUMNS);
    }
}

static uint64_t zoned_row_bytes(const struct job *job)
{
    return offsetof(struct zoned_row, row) + narrowing_row_bytes(job->walk.count);
}

static uint64_t quantile_scratch_bytes(const struct cpu_strategy *strategy)
{
    return strategy->table_pieces ? strategy->group_rows * zoned_row_bytes(strategy->job) : 0;
}

static struct rank_tally *tally_start(const struct slice_context *context,
                                      const struct narrowing *narrowing, uint64_t capacity)
{
    struct rank_tally *tally = (void *)context->workspace->folded;
    tally->loops = context->strategy->kernels->ranks;
    tally->window_count = narrowing->window_count;
    tally->window_bits = narrowing->window_bits;
    tally->capacity = narrowing->inside <= capacity ? capacity : 0;
    tally->own.collected_count = 0;
    for (uint32_t i = 0; i < narrowing->window_count; i++) {
        const struct rank_window *window = &narrowing->of[i].window;
        tally->windows[i] =
            (struct rank_window){window->low, window->high, UINT64_MAX, 0, window->shift};
    }
    memset(tally->counters, 0, sizeof(uint32_t[BIN_COPIES]) * narrowing_bin_count(narrowing));
    return tally;
}

static void row_collect(struct narrowing_row *row, uint64_t capacity, const uint64_t *ranks,
                        uint64_t count)
{
    count = lesser(count, capacity - row->collected_count);
    memmove(row->collected + row->collected_count, ranks, count * sizeof *ranks);
    row->collected_count += count;
}

/* Counts the ranks that are in the windows from `first` up to `end`, a half of those at a time. */
static void tally_add(struct rank_tally *tally, struct rank_block block, uint32_t first,
                      uint32_t end, uint32_t level)
{
    struct rank_window *window = &tally->windows[first];
    uint64_t low = window->low, high = tally->windows[end - 1].high;
    struct rank_bounds bounds = block.bounds;
    if (bounds.greatest < low || bounds.least > high)
        return;
    /* The first window could collect over ranks that the later ones have yet to read. */
    bool is_collection = level == 0 && block.ranks != tally->blocks[0];
    if (is_collection || block.mask || bounds.least < low || bounds.greatest > high) {
        uint64_t *kept = tally->blocks[1 + level];
        size_t count = tally->loops->keep(kept, block.ranks, block.mask, block.count, low, high);
        block = (struct rank_block){kept, NULL, count, {0, UINT64_MAX}};
    }
    if (block.count == 0)
        return;
    if (end - first > 1) {
        tally_add(tally, block, first, (first + end) / 2, level + 1);
        tally_add(tally, block, (first + end) / 2, end, level + 1);
        return;
    }
    uint32_t *counters = tally->counters + ((size_t)first << tally->window_bits) * BIN_COPIES;
    uint64_t bin = (bounds.least - low) >> window->shift;
    /* In sorted, equal or crowded data, a block as it was read is usually all in one bin. */
    if (block.ranks == tally->blocks[0] && bin == (bounds.greatest - low) >> window->shift) {
        counters[bin * BIN_COPIES] += (uint32_t)block.count;
        window->least = lesser(window->least, bounds.least);
        window->greatest = greater(window->greatest, bounds.greatest);
    } else {
        tally->loops->count(counters, window, block.ranks, block.count);
    }
    if (tally->capacity)
        row_collect(&tally->own, tally->capacity, block.ranks, block.count);
}

/* Short blocks let counting overlap with reading, but leave each of many windows too few ranks. */
static uint64_t tally_block_length(const struct rank_tally *tally)
{
    return tally->window_count > 8 ? RANK_BLOCK : RANK_BLOCK / 8;
}

static void tally_add_region(struct rank_tally *tally, const struct slice_context *context,
                             const struct region *region)
{
    uint64_t first = region->row * context->strategy->job->walk.count + region->first;
    for (uint64_t done = 0, count; done < region->length; done += count) {
        count = lesser(region->length - done, tally_block_length(tally));
        tally_add(tally, places_rank(context, first + done, count, tally->blocks[0]), 0,
                  tally->window_count, 0);
    }
}

/* The ranks may be the tally's own collection, which is then rewritten behind the reading. */
static void tally_add_collection(struct rank_tally *tally, const uint64_t *ranks, uint64_t count)
{
    struct rank_block block = {.bounds = {0, UINT64_MAX}};
    for (uint64_t done = 0; done < count; done += block.count) {
        block.ranks = ranks + done;
        block.count = lesser(count - done, tally_block_length(tally));
        tally_add(tally, block, 0, tally->window_count, 0);
    }
}

static void tally_merge(const struct rank_tally *tally, struct narrowing_row *row)
{
    for (size_t i = 0; i < tally->window_count; i++) {
        const struct rank_window *own = &tally->windows[i];
        struct rank_window *window = &row->narrowing.of[i].window;
        if (own->least > own->greatest)
            continue;
        window->least = lesser(window->least, own->least);
        window->greatest = greater(window->greatest, own->greatest);
        size_t first = i << tally->window_bits;
        size_t last = first + ((own->greatest - own->low) >> own->shift);
        for (size_t bin = first + ((own->least - own->low) >> own->shift); bin <= last; bin++) {
            uint32_t sum = 0;
            for (size_t copy = 0; copy < BIN_COPIES; copy++)
                sum += tally->counters[bin * BIN_COPIES + copy];
            row->bins[bin] += sum;
        }
    }
}

static void row_clear_bins(struct narrowing_row *row)
{
    memset(row->bins, 0, narrowing_bin_count(&row->narrowing) * sizeof *row->bins);
}

static void row_start(struct narrowing_row *row, const struct job *job)
{
    narrowing_start(&row->narrowing, job->walk.count,
                    quantile_top_rank(job, job->quantile->ranking));
    row_clear_bins(row);
    row->collected_count = 0;
}

static void row_end_pass(struct narrowing_row *row, const struct quantile_job *quantile)
{
    struct bin_sums sums = {row->bins, sizeof *row->bins};
    uint64_t sum = 0;
    for (uint32_t bin = 0, end = narrowing_bin_count(&row->narrowing); bin < end; bin++)
        row->bins[bin] = sum += row->bins[bin];
    for (uint32_t i = 0; i < 2 * quantile->count; i++)
        narrowing_step(&row->narrowing, quantile, sums, i);
    narrowing_plan(&row->narrowing, quantile, sums);
    row_clear_bins(row);
}

/* Takes all the passes that are left over the row's collection, each of which collects again. */
static void row_search_collection(struct narrowing_row *row, const struct slice_context *context)
{
    for (const struct narrowing_row *from = row; row->narrowing.window_count > 0;) {
        uint64_t count = from->collected_count;
        struct rank_tally *tally = tally_start(context, &row->narrowing, MAX_COLLECTED);
        tally_add_collection(tally, from->collected, count);
        tally_merge(tally, row);
        row_end_pass(row, context->strategy->job->quantile);
        from = &tally->own;
    }
}

/* Ends a pass over the source. Returns true, having written the results, if it was the last. */
static bool row_conclude(struct narrowing_row *row, struct slice_context *context, uint64_t number,
                         uint64_t capacity)
{
    const struct job *job = context->strategy->job;
    const struct operand *destination = &job->destination;
    const struct quantile_job *quantile = job->quantile;
    bool has_collected = row->narrowing.inside <= capacity;
    row_end_pass(row, quantile);
    if (has_collected)
        row_search_collection(row, context);
    if (row->narrowing.window_count > 0)
        return false;
    uint64_t address =
        destination->address + (uint64_t)shape_offset(&job->rows, destination->row_strides, number);
    for (uint32_t i = 0; i < quantile->count; i++)
        element_write(address + quantile->indices[i] * (uint64_t)destination->strides[0],
                      dtype_size(destination->dtype),
                      narrowing_result(&row->narrowing, job, quantile, i));
    if (row->narrowing.count == 0 && !dtype_is_float(destination->dtype))
        failure_note(&context->failure, OUTCOME_REFUSED_ROW, number);
    return true;
}

static void quantile_run_many(struct slice_context *context, struct row_range *rows)
{
    uint64_t length = context->strategy->job->walk.count;
    if (length > 0 && length <= LONGEST_SORTED_ROW)
        quantile_sort_rows(context, rows);
}

static void quantile_run_whole(struct slice_context *context, const struct region *region)
{
    struct rank_tally *tally = (void *)context->workspace->folded;
    struct narrowing_row *row = &tally->own;
    row_start(row, context->strategy->job);
    do {
        tally_start(context, &row->narrowing, MAX_COLLECTED);
        tally_add_region(tally, context, region);
        tally_merge(tally, row);
    } while (!row_conclude(row, context, region->row, MAX_COLLECTED));
}

static void zoned_row_start(struct zoned_row *shared, const struct job *job)
{
    row_start(&shared->row, job);
    for (size_t i = 0; i < ZONE_COUNT; i++)
        shared->zones[i] = (struct rank_bounds){UINT64_MAX, 0};
}

static bool zone_meets_window(struct rank_bounds zone, const struct narrowing *narrowing)
{
    for (uint32_t i = 0; i < narrowing->window_count; i++)
        if (zone.least <= narrowing->of[i].window.high &&
            zone.greatest >= narrowing->of[i].window.low)
            return true;
    return false;
}

static void piece_count(const struct slice_context *context, struct split_region *split,
                        uint64_t number, uint64_t index, struct zoned_row *shared)
{
    struct narrowing_row *row = &shared->row;
    struct rank_bounds *zone = &shared->zones[index / divide_up(split->pieces, ZONE_COUNT)];
    bool is_first_pass = row->narrowing.is_first_pass;
    if (!is_first_pass && !zone_meets_window(*zone, &row->narrowing))
        return;
    uint64_t capacity = narrowing_capacity(split->region.length);
    struct region part = region_part(&split->region, index, context->strategy->piece_length);
    part.row = number;
    struct rank_tally *tally = tally_start(context, &row->narrowing, capacity);
    tally_add_region(tally, context, &part);
    pthread_mutex_lock(&split->lock);
    tally_merge(tally, row);
    row_collect(row, capacity, tally->own.collected, tally->own.collected_count);
    if (is_first_pass)
        *zone = (struct rank_bounds){lesser(zone->least, tally->windows[0].least),
                                     greater(zone->greatest, tally->windows[0].greatest)};
    pthread_mutex_unlock(&split->lock);
}

/* The first and the last piece of a pass run alone. */
static void quantile_run_piece(struct slice_context *context, struct split_region *split,
                               uint64_t piece)
{
    const struct job *job = context->strategy->job;
    bool is_last = piece + 1 == split->pieces, repeats = false;
    for (uint64_t i = 0; i < split->region.rows; i++) {
        struct zoned_row *shared = (void *)(job->scratch + i * zoned_row_bytes(job));
        uint64_t number = split->region.row + i;
        if (piece == 0 && !split->repeats)
            zoned_row_start(shared, job);
        else if (piece == 0 || shared->row.narrowing.window_count == 0)
            continue;
        else if (is_last)
            repeats |=
                !row_conclude(&shared->row, context, number, narrowing_capacity(job->walk.count));
        else
            piece_count(context, split, number, piece - 1, shared);
    }
    if (is_last)
        split->repeats = repeats;
}

const struct cpu_job_kind cpu_quantile_kind = {
    .prepare = quantile_prepare,
    .scratch_bytes = quantile_scratch_bytes,
    .run_many = quantile_run_many,
    .run_whole = quantile_run_whole,
    .run_piece = quantile_run_piece,
};
