/*
 * Histograms of counts. A short row is counted in the worker's own table. A long row has a table in
 * the job's scratch: its first pieces clear that and fill an index, its last write it out, and each
 * one between counts in the worker's table and adds that in. A table too large to copy is counted
 * into directly. Only the pieces with tables of their own run side by side.
 */
#include "cpu/kernels.h"

/* The index follows the table in scratch. */
static struct cell_index *index_of(const struct cpu_strategy *strategy)
{
    return (void *)(strategy->job->scratch + (strategy->cells + SPARE_CELLS) * sizeof(uint64_t));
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
    if (strategy->table_is_large || job->walk.count > strategy->piece_length)
        strategy->table_pieces =
            lesser(strategy->row_cost / strategy->slice_work + 1, strategy->cells);
}

static uint64_t histogram_scratch_bytes(const struct cpu_strategy *strategy)
{
    const struct job *job = strategy->job;
    uint64_t index = cell_index_bytes(job->histogram.binning.bins, job->source.dtype);
    return strategy->table_pieces ? (uintptr_t)index_of(strategy) - strategy->job->scratch + index
                                  : 0;
}

static uint64_t *table_count_privately(const struct slice_context *context,
                                       const struct region *region, const struct cell_index *index)
{
    uint64_t *table = context->workspace->table;
    memset(table, 0, context->strategy->cells * sizeof *table);
    context->strategy->kernels->histogram->count(
        context->strategy->job, &context->workspace->evaluator, region, index, table);
    return table;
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
    table_finish(strategy->job, table_count_privately(context, region, index), region->row, 0,
                 strategy->cells);
}

static void histogram_count_piece(struct slice_context *context, struct split_region *split,
                                  uint64_t index)
{
    const struct cpu_strategy *strategy = context->strategy;
    uint64_t *table = (uint64_t *)strategy->job->scratch;
    struct region part = region_part(&split->region, index, strategy->piece_length);
    if (!strategy->table_is_large) {
        const uint64_t *own = table_count_privately(context, &part, index_of(strategy));
        pthread_mutex_lock(&split->lock);
        for (uint32_t cell = 0; cell < strategy->cells; cell++)
            table[cell] += own[cell];
        pthread_mutex_unlock(&split->lock);
        return;
    }
    strategy->kernels->histogram->count(strategy->job, &context->workspace->evaluator, &part,
                                        index_of(strategy), table);
}

static void histogram_run_piece(struct slice_context *context, struct split_region *split,
                                uint64_t piece)
{
    const struct cpu_strategy *strategy = context->strategy;
    uint64_t shares = strategy->table_pieces, first_finishing = split->pieces - shares;
    uint64_t *table = (uint64_t *)strategy->job->scratch;
    uint64_t share = piece < shares ? piece : piece - first_finishing;
    uint64_t first = strategy->cells * share / shares, end = strategy->cells * (share + 1) / shares;
    if (piece == 0)
        strategy->kernels->histogram->index_fill(&strategy->job->histogram.binning,
                                                 strategy->job->source.dtype, split->region.length,
                                                 index_of(strategy));
    if (piece < shares)
        memset(table + first, 0, (end - first) * sizeof *table);
    else if (piece < first_finishing)
        histogram_count_piece(context, split, piece - shares);
    else
        table_finish(strategy->job, table, split->region.row, first, end);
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
