#include "tests/backend/reference.h"

#include <stdlib.h>

#include "compute/tile.h"
#include "compute/tree.h"

struct row {
    uint64_t number, start, length;
};

static struct row row_at(const struct job *job, uint64_t number)
{
    if (!job->offsets.dtype)
        return (struct row){number, 0, job->walk.count};
    uint64_t start = segment_offset(&job->offsets, number);
    return (struct row){0, start, segment_offset(&job->offsets, number + 1) - start};
}

static uint64_t element_address(const struct job *job, const struct operand *operand,
                                struct row row, uint64_t place)
{
    return operand->address + (uint64_t)shape_offset(&job->rows, operand->row_strides, row.number) +
           (uint64_t)shape_offset(&job->walk, operand->strides, row.start + place);
}

static uint64_t element_load(const struct job *job, const struct operand *operand, struct row row,
                             uint64_t place)
{
    return dtype_load(operand->dtype, element_address(job, operand, row, place));
}

static double element_value(const struct job *job, const struct operand *operand, struct row row,
                            uint64_t place)
{
    return dtype_to_double(operand->dtype, element_load(job, operand, row, place));
}

static bool element_is_unmasked(const struct job *job, struct row row, uint64_t place)
{
    return !job->mask.dtype || element_read(element_address(job, &job->mask, row, place), 1);
}

static void run_copy_or_fill(const struct job *job)
{
    struct row row = row_at(job, 0);
    uint32_t size = dtype_size(job->destination.dtype);
    for (uint64_t place = 0; place < row.length; place++) {
        uint64_t raw = job->fill.value;
        if (job->kind == JOB_COPY)
            raw = element_read(element_address(job, &job->source, row, place), size);
        element_write(element_address(job, &job->destination, row, place), size, raw);
    }
}

static void tile_load(struct tile *tile, const struct job *job, struct row row, uint64_t first)
{
    tile->dtype = job->source.dtype;
    tile->skip_nan = job->flags & JOB_SKIP_NAN;
    tile->length = row.length - first < TILE_LENGTH ? (uint32_t)(row.length - first) : TILE_LENGTH;
    for (uint32_t i = 0; i < tile->length; i++) {
        uint64_t place = first + i;
        tile->wide[i] = element_load(job, &job->source, row, place);
        tile->second[i] = job->second.dtype ? element_value(job, &job->second, row, place) : 0;
        tile->unmasked[i] = element_is_unmasked(job, row, place);
        tile->position[i] =
            job->flags & JOB_TRANSPOSED
                ? (uint64_t)shape_offset(&job->walk, job->reduce.position_strides, place)
                : place;
    }
}

static void reduce_row(const struct job *job, uint64_t number, struct outcome *outcome)
{
    struct row row = row_at(job, number);
    struct tile tile;
    struct tree tree;
    tree.leaves = 0;
    outcome->exact = (struct exact){0};
    for (uint64_t first = 0; first < row.length; first += TILE_LENGTH) {
        tile_load(&tile, job, row, first);
        struct state leaf = tile_state(&tile, job->reduce.recipe.needs, &outcome->exact);
        tree_append(&tree, &leaf, job->reduce.recipe.needs);
    }
    outcome->state = tree_root(&tree, job->reduce.recipe.needs);
    exact_carry(&outcome->exact);
    job_write_row(job, number, &outcome->state, exact_round(&outcome->exact));
    if (!(job->flags & JOB_WHOLE) && outcome->code == OUTCOME_DONE &&
        recipe_overflows(&job->reduce.recipe, &outcome->state)) {
        outcome->code = OUTCOME_OVERFLOW;
        outcome->index = number;
    }
}

static void histogram_row(const struct job *job, uint64_t number)
{
    struct row row = row_at(job, number);
    uint32_t cells = job->histogram.binning.bins + HISTOGRAM_EXTRAS;
    uint64_t *counts = calloc(cells, sizeof *counts);
    struct exact *weights = calloc(job->second.dtype ? cells : 1, sizeof *weights);
    if (!counts || !weights)
        abort();
    for (uint64_t place = 0; place < row.length; place++) {
        double x = element_value(job, &job->source, row, place);
        double weight = job->second.dtype ? element_value(job, &job->second, row, place) : 1;
        if (!element_is_unmasked(job, row, place) ||
            (job->flags & JOB_SKIP_NAN && (isnan(x) || isnan(weight))))
            continue;
        uint32_t cell = binning_cell(&job->histogram.binning, x);
        counts[cell]++;
        if (job->second.dtype)
            exact_add(&weights[cell], weight);
    }
    uint64_t address = job->destination.address +
                       (uint64_t)shape_offset(&job->rows, job->destination.row_strides, number);
    for (uint32_t cell = 0; cell < cells; cell++) {
        if (job->second.dtype)
            histogram_finish_weight(&weights[cell], address, job->flags & JOB_ACCUMULATE);
        else
            histogram_finish_count(counts[cell], address, job->flags & JOB_ACCUMULATE);
        address += (uint64_t)job->destination.strides[0];
    }
    free(counts);
    free(weights);
}

static enum outcome_code job_check(const struct job *job, uint64_t *index)
{
    bool has_edges = job->kind == JOB_HISTOGRAM && job->histogram.binning.edges;
    for (*index = 0; has_edges && *index < job->histogram.binning.bins; ++*index)
        if (!binning_bin_is_ordered(&job->histogram.binning, (uint32_t)*index))
            return OUTCOME_BAD_EDGES;
    for (*index = 0; job->offsets.dtype && *index < job->rows.count; ++*index)
        if (!segment_is_valid(segment_offset(&job->offsets, *index),
                              segment_offset(&job->offsets, *index + 1), job->walk.count))
            return OUTCOME_BAD_SEGMENT;
    return OUTCOME_DONE;
}

void reference_run(const struct job *job, struct outcome *outcome)
{
    outcome->code = job_check(job, &outcome->index);
    if (outcome->code != OUTCOME_DONE)
        return;
    for (uint64_t number = 0; number < job->rows.count; number++) {
        if (job->kind == JOB_REDUCE)
            reduce_row(job, number, outcome);
        else if (job->kind == JOB_HISTOGRAM)
            histogram_row(job, number);
        else
            run_copy_or_fill(job);
    }
}
