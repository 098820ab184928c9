#include "tests/cuda/budgets/cases.h"

/* Groups have a sample to survey and slots to empty, which this many places mostly repay. */
#define PLACES 98304

/*
 * Each line adds up values by key, or weights and their squares on two axes. The reference is a
 * weighted histogram with a bin for each cell, whose job is then changed into the one to count.
 */
static const struct group_line {
    const char *name;
    uint32_t cells, side; /* The side is 0 with keys. */
    bool has_common_key, has_edges;
} group_lines[] = {
    {"1000", 1000},
    {"one_common", 1000, .has_common_key = true},
    {"50000", 50000},
    {"one_of_50000", 50000, .has_common_key = true},
    {"grid_35x35", 35 * 35, 35},
    {"grid_edges", 35 * 35, 35, .has_edges = true},
};

static struct binning side_binning(struct counted_case *one, const struct group_line *line)
{
    uint32_t bins = line->side - HISTOGRAM_EXTRAS;
    if (!line->has_edges)
        return binning_equal(bins, 0, bins, DTYPE_FLOAT64, DTYPE_FLOAT64);
    const struct mirror *edges = trial_add_buffer(&one->trial, (bins + 1) * sizeof(double));
    for (uint32_t i = 0; i <= bins; i++)
        ((double *)edges->model)[i] = i;
    return (struct binning){edges->device_address, bins, DTYPE_FLOAT64};
}

/* Stages the case, as a histogram on these two axes. */
static void grid_stage(struct counted_case *one, const struct group_line *line,
                       struct operand *axes)
{
    struct trial *trial = &one->trial;
    struct group_job *group = &trial->group;
    struct binning binning = side_binning(one, line);
    trial_stage(trial, 1);
    trial->job.source = axes[0];
    group->further[0] = axes[1];
    group->axis_count = 2;
    group->recipe = group_recipe_make(1u << OP_SUM | 1u << OP_VAR, DTYPE_FLOAT64, false);
    group->binnings[0] = group->binnings[1] = binning;
    /* The sums are written last, over the variances. */
    group->outputs[group->output_count++] = group->outputs[0];
    group->outputs[0].op = OP_VAR;
}

static bool groups_count(const void *given, uint32_t dtype, struct counts *counts)
{
    const struct group_line *line = given;
    if (dtype != DTYPE_FLOAT32 && dtype != DTYPE_FLOAT64)
        return false;
    struct counted_case one = {0};
    struct trial *trial = &one.trial;
    trial_start(trial, &budgets_rig, 1);
    trial->device_only = true;
    struct job *job = &trial->model;
    uint32_t bins = line->cells - HISTOGRAM_EXTRAS, side = line->side;
    *job = (struct job){JOB_HISTOGRAM, .walk = {PLACES, {PLACES, 1, 1, 1}, 1},
                        .rows = {1, {1, 1, 1, 1}, 1}};
    job->histogram.binning = binning_equal(bins, 0, bins, DTYPE_FLOAT64, DTYPE_FLOAT64);
    job->destination = (struct operand){
        array_add(&one, DTYPE_FLOAT64, line->cells), 0, {sizeof(double)}, .dtype = DTYPE_FLOAT64};
    job->source = input_add(&one, DTYPE_INT64, PLACES);
    job->second = input_add(&one, dtype, PLACES);
    struct operand axes[2] = {0};
    uint64_t coordinates[2] = {0}, size = dtype_size(dtype);
    if (side) /* The coordinates are read in place of the keys. */
        one.read_bytes = one.counted_read_bytes = size * PLACES;
    for (int axis = 0; side && axis < 2; axis++) {
        axes[axis] = input_add(&one, dtype, PLACES);
        coordinates[axis] = axes[axis].address;
        axes[axis].address = trial->buffers[trial->buffer_count - 1].device_address;
    }
    for (uint64_t i = 0; i < PLACES; i++) {
        uint64_t x =
            random_between(&trial->random, 0, (side ?: line->cells) - HISTOGRAM_EXTRAS - 1);
        uint64_t y = side ? random_between(&trial->random, 0, side - HISTOGRAM_EXTRAS - 1) : 0;
        x = line->has_common_key && !random_one_in(&trial->random, 10) ? 7 : x;
        ((uint64_t *)job->source.address)[i] = x * (side ?: 1) + y;
        for (int axis = 0; side && axis < 2; axis++) {
            double value = (double)(axis ? y : x) + 0.5;
            if (dtype == DTYPE_FLOAT32)
                ((float *)coordinates[axis])[i] = (float)value;
            else
                ((double *)coordinates[axis])[i] = value;
        }
    }
    if (side) {
        grid_stage(&one, line, axes);
    } else {
        trial_stage(trial, 1);
        trial->group.axis_count = 0;
        trial->group.recipe.dtype = dtype;
    }
    *counts = case_count(&one, "group_add");
    return true;
}

unsigned groups_take_lines(void)
{
    unsigned misses = 0;
    for (size_t i = 0; i < COUNT_OF(group_lines); i++)
        misses +=
            budgets_take_line("groups", group_lines[i].name, 1, groups_count, &group_lines[i]);
    return misses;
}
