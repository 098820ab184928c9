/*
 * Histograms. A short row is counted in the worker's own table. A long row has a table in the
 * job's scratch: its first pieces clear that and fill an index, its last write it out, and each one
 * between counts in the worker's table and adds that in. A table too large to copy is counted into
 * directly. Only the pieces with tables of their own run side by side.
 */
#include "cpu/method.h"

/* Half the limit, which leaves room for the piece that crosses it. */
#define CARRY_INTERVAL (EXACT_MAX_ADDITIONS / 2)

/* The index follows the table in scratch. */
static struct cell_index *index_of(const struct plan *plan)
{
    return (void *)(plan->job->scratch + (uint64_t)plan->cells * plan->cell_bytes);
}

uint64_t histogram_scratch_bytes(const struct plan *plan)
{
    uint64_t index = sizeof(struct cell_index) + sizeof(uint32_t) * cell_index_size(plan->job);
    return plan->table_pieces ? (uint64_t)plan->cells * plan->cell_bytes + index : 0;
}

static void *table_count_privately(const struct effort *effort, const struct run *run,
                                   const struct cell_index *index)
{
    void *table = effort->workspace->table;
    memset(table, 0, (size_t)effort->plan->cells * effort->plan->cell_bytes);
    effort->plan->kernels->histogram->count(effort->plan->job, run, index, table);
    return table;
}

static void table_add(const struct plan *plan, void *table, const void *other)
{
    for (uint32_t cell = 0; cell < plan->cells; cell++) {
        if (plan->job->second.dtype)
            exact_merge((struct exact *)table + cell, (const struct exact *)other + cell);
        else
            ((uint64_t *)table)[cell] += ((const uint64_t *)other)[cell];
    }
}

static void table_finish(const struct job *job, void *table, uint64_t row, uint64_t first,
                         uint64_t end)
{
    const struct operand *destination = &job->destination;
    uint64_t origin =
        destination->address + (uint64_t)shape_offset(&job->rows, destination->row_strides, row);
    bool accumulate = job->flags & JOB_ACCUMULATE;
    uint64_t bins = job->histogram.binning.bins;
    size_t cell_bytes = job->second.dtype ? sizeof(struct exact) : sizeof(uint64_t);
    if (job->flags & JOB_SKIP_NAN)
        memset((char *)table + (bins + HISTOGRAM_NAN) * cell_bytes, 0, cell_bytes);
    for (uint64_t cell = first; cell < end; cell++) {
        uint64_t place = cell == 0 ? bins + HISTOGRAM_UNDERFLOW : cell - (cell <= bins);
        uint64_t address = origin + place * (uint64_t)destination->strides[0];
        if (job->second.dtype)
            histogram_finish_weight((struct exact *)table + cell, address, accumulate);
        else
            histogram_finish_count(((uint64_t *)table)[cell], address, accumulate);
    }
}

static void histogram_run_whole(struct effort *effort, const struct run *run)
{
    const struct plan *plan = effort->plan;
    table_finish(plan->job, table_count_privately(effort, run, NULL), run->row, 0, plan->cells);
}

static void histogram_count_piece(struct effort *effort, struct cut *cut, uint64_t index)
{
    const struct plan *plan = effort->plan;
    void *table = (void *)plan->job->scratch;
    struct run part = run_part(&cut->run, index, plan->piece_length);
    const struct cell_index *cell_index = index_of(plan)->size ? index_of(plan) : NULL;
    if (!plan->table_is_large) {
        const void *own = table_count_privately(effort, &part, cell_index);
        pthread_mutex_lock(&cut->lock);
        table_add(plan, table, own);
        pthread_mutex_unlock(&cut->lock);
        return;
    }
    if (plan->job->second.dtype && part.first > 0 && part.first % CARRY_INTERVAL == 0)
        for (uint32_t cell = 0; cell < plan->cells; cell++)
            exact_carry((struct exact *)table + cell);
    plan->kernels->histogram->count(plan->job, &part, cell_index, table);
}

static void histogram_run_piece(struct effort *effort, struct cut *cut, uint64_t piece)
{
    const struct plan *plan = effort->plan;
    uint64_t shares = plan->table_pieces, first_finishing = cut->pieces - shares;
    if (piece >= shares && piece < first_finishing) {
        histogram_count_piece(effort, cut, piece - shares);
        return;
    }
    char *table = (char *)plan->job->scratch;
    uint64_t share = piece < shares ? piece : piece - first_finishing;
    uint64_t first = plan->cells * share / shares, end = plan->cells * (share + 1) / shares;
    if (piece == 0)
        plan->kernels->histogram->index_fill(plan->job, cut->run.length, index_of(plan));
    if (piece < shares)
        memset(table + first * plan->cell_bytes, 0, (end - first) * plan->cell_bytes);
    else
        table_finish(plan->job, table, cut->run.row, first, end);
}

void histogram_check_edges(struct effort *effort)
{
    const struct binning *binning = &effort->plan->job->histogram.binning;
    for (uint32_t bin = 0; bin < binning->bins; bin++) {
        if (!binning_bin_is_ordered(binning, bin)) {
            failure_note(&effort->failure, OUTCOME_BAD_EDGES, bin);
            return;
        }
    }
}

const struct method histogram_method = {histogram_run_whole, histogram_run_piece};
