/*
 * Histograms. A short row is counted in the worker's own table. A long row has a table in the
 * job's scratch: its first pieces clear that, its last write it out, and each one between counts
 * in the worker's table and adds that in. A table too large to copy is counted into directly.
 * cpu/task.c lets only the pieces with tables of their own run side by side.
 */
#include "cpu/method.h"

/* Half the limit, which leaves room for the piece that crosses it. */
#define CARRY_INTERVAL (EXACT_MAX_ADDITIONS / 2)

static void table_count(const struct effort *effort, void *table, const struct run *run)
{
    const struct plan *plan = effort->plan;
    const uint64_t *cells = effort->workspace->cells;
    uint64_t *counts = table;
    struct exact *weights = table;
    bool is_plain =
        !plan->job->second.dtype && !plan->selective && !plan->job->histogram.binning.edges;
    bool is_deferred = false; /* the next tile counts this one */
    for (uint64_t index = 0; index * TILE_LENGTH < run->length; index++) {
        struct run tile = run_part(run, index, TILE_LENGTH);
        plan->kernels->find_cells(plan, effort->workspace, &tile, is_deferred ? counts : NULL);
        is_deferred = is_plain && (index + 2) * TILE_LENGTH <= run->length;
        if (is_deferred)
            continue;
        uint64_t length = tile.length;
        if (plan->job->second.dtype) {
            for (uint64_t i = 0; i < length; i++)
                if (cells[i] != CELL_NONE)
                    exact_add(&weights[cells[i]], effort->workspace->second[i]);
        } else if (plan->selective) {
            for (uint64_t i = 0; i < length; i++)
                counts[cells[i] == CELL_NONE ? 0 : cells[i]] += cells[i] != CELL_NONE;
        } else {
#pragma GCC unroll 8
            for (uint64_t i = 0; i < length; i++)
                counts[cells[i]]++;
        }
    }
}

static void *table_count_privately(const struct effort *effort, const struct run *run)
{
    void *table = effort->workspace->table;
    memset(table, 0, (size_t)effort->plan->cells * effort->plan->cell_bytes);
    table_count(effort, table, run);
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
    for (uint64_t cell = first; cell < end; cell++) {
        uint64_t address = origin + cell * (uint64_t)destination->strides[0];
        if (job->second.dtype)
            histogram_finish_weight((struct exact *)table + cell, address, accumulate);
        else
            histogram_finish_count(((uint64_t *)table)[cell], address, accumulate);
    }
}

static void histogram_run_whole(struct effort *effort, const struct run *run)
{
    const struct plan *plan = effort->plan;
    table_finish(plan->job, table_count_privately(effort, run), run->row, 0, plan->cells);
}

static void histogram_count_piece(struct effort *effort, struct cut *cut, uint64_t index)
{
    const struct plan *plan = effort->plan;
    void *table = (void *)plan->job->scratch;
    struct run part = run_part(&cut->run, index, plan->piece_length);
    if (!plan->table_is_large) {
        const void *own = table_count_privately(effort, &part);
        pthread_mutex_lock(&cut->lock);
        table_add(plan, table, own);
        pthread_mutex_unlock(&cut->lock);
        return;
    }
    if (plan->job->second.dtype && part.first > 0 && part.first % CARRY_INTERVAL == 0)
        for (uint32_t cell = 0; cell < plan->cells; cell++)
            exact_carry((struct exact *)table + cell);
    table_count(effort, table, &part);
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
