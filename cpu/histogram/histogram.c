/*
 * Histograms of counts. A short row is counted in the worker's own table. A long row has copies of
 * the table in the job's scratch. Its first pieces clear those and fill an index, and its last add
 * them up and write them out. The pieces between run side by side, each in a copy that it borrows.
 */
#include "cpu/kernels.h"

#define MOST_BYTES_OF_COPIES (32 << 20)

/* Scratch has the copies, then one of these for each, and then the index. */
struct loan {
    const struct workspace *borrower; /* the latest, whose caches may still have the copy */
    bool is_out;
};

/* The counters from one copy to the next. A copy ends with its tally, if it has one. */
static uint64_t table_pitch(const struct cpu_strategy *strategy)
{
    const uint64_t line = LINE_BYTES / sizeof(uint64_t);
    return divide_up(greater(strategy->cells, MAX_COPIED_CELLS) + SPARE_CELLS, line) * line +
           strategy->tally_bytes / sizeof(uint64_t);
}

static uint64_t *table_copy(const struct cpu_strategy *strategy, uint64_t copy)
{
    return (void *)(strategy->job->scratch + copy * table_pitch(strategy) * sizeof(uint64_t));
}

static uint8_t *tally_of(const struct cpu_strategy *strategy, uint64_t copy)
{
    return (uint8_t *)table_copy(strategy, copy + 1) - strategy->tally_bytes;
}

static struct loan *loans_of(const struct cpu_strategy *strategy)
{
    return (void *)table_copy(strategy, strategy->table_copies);
}

static struct cell_index *index_of(const struct cpu_strategy *strategy)
{
    return (void *)((uintptr_t)loans_of(strategy) + strategy->table_copies * sizeof(struct loan));
}

/* Copies share the counting, but one thread clears them and adds them up. A cell then costs about
 * as much as an element, so the time is least with the square root of their ratio. */
static uint32_t table_copies_choose(const struct cpu_strategy *strategy)
{
    uint64_t most = lesser(strategy->settings.threads,
                           MOST_BYTES_OF_COPIES / sizeof(uint64_t) / table_pitch(strategy));
    uint64_t words = strategy->cells + strategy->tally_bytes / sizeof(uint64_t);
    return (uint32_t)greater(
        lesser(most, (uint64_t)sqrt((double)strategy->job->walk.count / (double)words)), 1);
}

static void histogram_prepare(struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    const struct binning *binning = &job->histogram.binning;
    strategy->checks_first = binning->edges;
    strategy->cells = binning->bins + HISTOGRAM_EXTRAS;
    strategy->table_is_large = strategy->cells * sizeof(uint64_t) > PRIVATE_TABLE_BYTES;
    strategy->row_cost = 32 + (uint64_t)strategy->cells;
    uint64_t finding = binning->scale == 0 ? 12 : 4;
    uint64_t counting = strategy->table_is_large ? 48 : finding;
    strategy_cut_slices(strategy, strategy_place_bytes(strategy) + counting);
    if (!strategy->table_is_large && job->walk.count <= strategy->piece_length)
        return;
    if (dtype_size(job->source.dtype) == 2 && job->walk.count >= LEAST_LENGTH_FOR_TALLY)
        strategy->tally_bytes = PATTERNS;
    strategy->table_copies = table_copies_choose(strategy);
    strategy->table_pieces = lesser(
        strategy->table_copies * strategy->row_cost / strategy->slice_work + 1, strategy->cells);
}

static uint64_t histogram_scratch_bytes(const struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint64_t index = cell_index_bytes(job->histogram.binning.bins, job->source.dtype);
    return strategy->table_pieces ? (uintptr_t)index_of(strategy) - strategy->job->scratch + index
                                  : 0;
}

static void table_finish(const struct job *job, uint64_t *table, uint64_t row, uint64_t first,
                         uint64_t end)
{
    const struct operand *destination = &job->destination;
    uint64_t origin =
        destination->address + (uint64_t)shape_offset(&job->rows, destination->row_strides, row);
    bool accumulate = job->flags & JOB_ACCUMULATE;
    uint64_t bins = job->histogram.binning.bins;
    if (job->flags & JOB_SKIP_NAN)
        table[bins + HISTOGRAM_NAN] = 0;
    for (uint64_t cell = first; cell < end; cell++) {
        uint64_t place = cell == 0 ? bins + HISTOGRAM_UNDERFLOW : cell - (cell <= bins);
        uint64_t address = origin + place * (uint64_t)destination->strides[0];
        histogram_finish_count(table[cell], address, accumulate);
    }
}

static void histogram_run_whole(struct slice_context *context, const struct region *region)
{
    const struct cpu_strategy *strategy = context->strategy;
    struct cell_index *index = (void *)context->workspace->index;
    /* It serves the whole slice. At this length, all but its bounds fit half of the room. */
    uint64_t length = lesser(strategy_work(strategy), lesser(strategy->slice_work, 1 << 19));
    if (!context->has_index)
        strategy->kernels->histogram->index_fill(&strategy->job->histogram.binning,
                                                 strategy->job->source.dtype, length, index);
    context->has_index = true;
    uint64_t *table = memset(context->workspace->table, 0, strategy->cells * sizeof *table);
    strategy->kernels->histogram->count(strategy->job, &context->workspace->evaluator, region,
                                        index, table, NULL);
    table_finish(strategy->job, table, region->row, 0, strategy->cells);
}

/* No more pieces run at once than there are copies, so one is free. A worker takes the one that it
 * had last, or else one that no other worker has had. */
static struct loan *loan_take(const struct slice_context *context, struct split_region *split)
{
    struct loan *loans = loans_of(context->strategy), *best = loans;
    int best_rank = -1;
    pthread_mutex_lock(&split->lock);
    for (struct loan *loan = loans; loan < loans + context->strategy->table_copies; loan++) {
        int rank = loan->borrower == context->workspace ? 2 : !loan->borrower;
        if (!loan->is_out && rank > best_rank) {
            best = loan;
            best_rank = rank;
        }
    }
    *best = (struct loan){context->workspace, true};
    pthread_mutex_unlock(&split->lock);
    return best;
}

static void histogram_count_piece(struct slice_context *context, struct split_region *split,
                                  uint64_t index)
{
    const struct cpu_strategy *strategy = context->strategy;
    struct region part = region_part(&split->region, index, strategy->piece_length);
    struct loan *loan = loan_take(context, split);
    uint64_t copy = (uint64_t)(loan - loans_of(strategy));
    strategy->kernels->histogram->count(strategy->job, &context->workspace->evaluator, &part,
                                        index_of(strategy), table_copy(strategy, copy),
                                        strategy->tally_bytes ? tally_of(strategy, copy) : NULL);
    pthread_mutex_lock(&split->lock);
    loan->is_out = false;
    pthread_mutex_unlock(&split->lock);
}

/* Sorts what is left in the tallies into the first copy. */
static void tallies_empty(const struct cpu_strategy *strategy)
{
    uint64_t *table = table_copy(strategy, 0);
    const struct cell_index *index = index_of(strategy);
    for (uint32_t first = 0; first < strategy->tally_bytes; first += LINE_BYTES) {
        uint32_t sums[LINE_BYTES] = {0};
        for (uint64_t copy = 0; copy < strategy->table_copies; copy++) {
            const uint8_t *tally = tally_of(strategy, copy) + first;
            for (uint32_t i = 0; i < LINE_BYTES; i++)
                sums[i] += tally[i];
        }
        for (uint32_t i = 0; i < LINE_BYTES; i++)
            table[index->patterns[first + i]] += sums[i];
    }
}

/* Leaves the counts of these cells in the first copy, and returns that. */
static uint64_t *copies_add_up(const struct cpu_strategy *strategy, uint64_t first, uint64_t end)
{
    uint64_t *table = table_copy(strategy, 0);
    for (uint64_t copy = 1; copy < strategy->table_copies; copy++) {
        const uint64_t *other = table_copy(strategy, copy);
        for (uint64_t cell = first; cell < end; cell++)
            table[cell] += other[cell];
    }
    return table;
}

static void histogram_run_piece(struct slice_context *context, struct split_region *split,
                                uint64_t piece)
{
    const struct cpu_strategy *strategy = context->strategy;
    uint64_t shares = strategy->table_pieces, first_finishing = split->pieces - shares;
    uint64_t share = piece < shares ? piece : piece - first_finishing;
    uint64_t first = strategy->cells * share / shares, end = strategy->cells * (share + 1) / shares;
    if (piece == 0) {
        memset(loans_of(strategy), 0, strategy->table_copies * sizeof(struct loan));
        for (uint64_t copy = 0; copy < strategy->table_copies; copy++)
            memset(tally_of(strategy, copy), 0, strategy->tally_bytes);
        strategy->kernels->histogram->index_fill(&strategy->job->histogram.binning,
                                                 strategy->job->source.dtype, split->region.length,
                                                 index_of(strategy));
    }
    if (piece < shares) {
        for (uint64_t copy = 0; copy < strategy->table_copies; copy++)
            memset(table_copy(strategy, copy) + first, 0, (end - first) * sizeof(uint64_t));
    } else if (piece < first_finishing) {
        histogram_count_piece(context, split, piece - shares);
    } else {
        if (piece == first_finishing)
            tallies_empty(strategy);
        table_finish(strategy->job, copies_add_up(strategy, first, end), split->region.row, first,
                     end);
    }
}

static void histogram_check_edges(struct slice_context *context)
{
    const struct binning *binning = &context->strategy->job->histogram.binning;
    for (uint32_t bin = 0; bin < binning->bins && context->failure.code == OUTCOME_DONE; bin++)
        if (!binning_bin_is_ordered(binning, bin))
            failure_note(&context->failure, OUTCOME_BAD_EDGES, bin);
}

const struct cpu_job_kind cpu_histogram_kind = {
    .prepare = histogram_prepare,
    .scratch_bytes = histogram_scratch_bytes,
    .check = histogram_check_edges,
    .run_whole = histogram_run_whole,
    .run_piece = histogram_run_piece,
};
