#include "tests/backend/sketch.h"

#include <float.h>
#include <stdlib.h>

#include "tests/backend/random_program.h"

#define GUARD_BYTES 128

/* The axes of one operand: those of the walk, then those of the rows. */
struct axes {
    uint32_t count;
    uint64_t extents[2 * MAX_RANK];
    int64_t *strides[2 * MAX_RANK];
};

static struct shape shape_from(const uint64_t *extents, bool may_be_empty)
{
    struct shape shape = {1, {1, 1, 1, 1}, 0};
    if (may_be_empty && extents[0] == 0)
        shape.count = shape.extents[0] = 0;
    for (uint32_t i = 0; i < MAX_RANK && extents[i]; i++) {
        if (extents[i] > 1)
            shape.extents[shape.rank++] = extents[i];
        shape.count *= extents[i];
    }
    shape.rank += shape.rank == 0;
    return shape;
}

static void axes_add(struct axes *axes, const struct shape *shape, int64_t *strides)
{
    for (uint32_t i = 0; i < shape->rank; i++) {
        axes->extents[axes->count] = shape->extents[i] ? shape->extents[i] : 1;
        axes->strides[axes->count++] = &strides[i];
    }
}

static void axes_shuffle(struct axes *axes, struct random *random)
{
    for (uint32_t i = 1; i < axes->count; i++) {
        uint64_t other = random_between(random, 0, i), extent = axes->extents[i];
        int64_t *stride = axes->strides[i];
        axes->extents[i] = axes->extents[other];
        axes->strides[i] = axes->strides[other];
        axes->extents[other] = extent;
        axes->strides[other] = stride;
    }
}

/*
 * Sets the strides and gives the operand a buffer of random values. What is written has guard
 * bytes around it; what is only read often touches an end of its buffer, beyond which pages fault.
 */
static uint64_t axes_place(struct axes *axes, struct trial *trial, uint32_t dtype,
                           enum layout layout, enum flavour flavour, bool written)
{
    struct random *random = &trial->random;
    bool scattered = layout == LAYOUT_SCATTERED;
    uint64_t size = dtype_size(dtype), step = size, span = size, origin = 0;
    if (scattered || layout == LAYOUT_PERMUTED)
        axes_shuffle(axes, random);
    for (uint32_t i = 0; i < axes->count; i++) {
        if (scattered && !written && random_one_in(random, 7))
            continue;
        if (scattered && i == 0)
            step *= random_between(random, 1, 3);
        bool reversed = scattered && random_one_in(random, 3);
        *axes->strides[i] = reversed ? -(int64_t)step : (int64_t)step;
        span += step * (axes->extents[i] - 1);
        origin += reversed ? step * (axes->extents[i] - 1) : 0;
        step *= axes->extents[i];
        bool is_cropped = layout == LAYOUT_PERMUTED && random_one_in(random, 4);
        step += scattered || is_cropped || layout == LAYOUT_PADDED
                    ? size * random_between(random, 1, 3)
                    : 0;
    }
    uint64_t margin = written ? GUARD_BYTES : 0;
    if (random_one_in(random, 2))
        margin += size * random_between(random, 0, 31);
    const struct mirror *mirror = trial_add_buffer(trial, span + 2 * margin);
    uint64_t start = (uintptr_t)mirror->model;
    start += random_one_in(random, 2) ? margin : mirror->size - margin - span;
    values_fill(random, start, span / size, dtype, flavour);
    return start + origin;
}

static void operand_build(struct operand *operand, struct trial *trial, uint32_t dtype,
                          enum layout layout, enum flavour flavour)
{
    const struct job *job = &trial->model;
    bool has_rows = job->rows.count > 1 && !job->offsets.dtype && layout != LAYOUT_BROADCAST;
    struct axes axes = {0};
    if (has_rows && layout == LAYOUT_COLUMNS)
        axes_add(&axes, &job->rows, operand->row_strides);
    axes_add(&axes, &job->walk, operand->strides);
    if (has_rows && layout != LAYOUT_COLUMNS)
        axes_add(&axes, &job->rows, operand->row_strides);
    operand->dtype = dtype;
    operand->address =
        axes_place(&axes, trial, dtype, layout, flavour, operand == &job->destination);
}

static enum layout layout_for_results(struct trial *trial)
{
    return random_one_in(&trial->random, 3) ? LAYOUT_SCATTERED : LAYOUT_DENSE;
}

static int offset_compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void offsets_draw(uint64_t *values, struct trial *trial, enum segments segments)
{
    struct random *random = &trial->random;
    uint64_t rows = trial->model.rows.count, length = trial->model.walk.count;
    for (uint64_t i = 0; i <= rows; i++) {
        values[i] =
            i && random_one_in(random, 5) ? values[i - 1] : random_between(random, 0, length);
        if (segments == SEGMENTS_ONE_HUGE && values[i] % 2)
            values[i] /= 16;
        else if (segments == SEGMENTS_ONE_HUGE)
            values[i] = length - values[i] / 16;
    }
    qsort(values, rows + 1, sizeof *values, offset_compare);
    if (random_one_in(random, 2)) {
        values[0] = 0;
        values[rows] = length;
    }
    for (uint64_t n = segments == SEGMENTS_BAD ? random_between(random, 1, 3) : 0; n > 0; n--) {
        const uint64_t bad[] = {length + 1, UINT64_MAX, INT32_MAX, 0};
        values[random_between(random, 0, rows)] = bad[random_between(random, 0, n == 1 ? 2 : 3)];
    }
}

static void offsets_build(struct trial *trial, enum segments segments)
{
    static const uint32_t dtypes[] = {DTYPE_INT64, DTYPE_INT32, DTYPE_UINT64, DTYPE_UINT32};
    struct operand *offsets = &trial->model.offsets;
    uint64_t count = trial->model.rows.count + 1, *values = malloc(count * sizeof *values);
    if (!values)
        abort();
    offsets_draw(values, trial, segments);
    struct axes axes = {1, {count}, {offsets->row_strides}};
    offsets->dtype = dtypes[random_between(&trial->random, 0, 3)];
    offsets->address =
        axes_place(&axes, trial, offsets->dtype, layout_for_results(trial), FLAVOUR_ZEROS, true);
    for (uint64_t i = 0; i < count; i++)
        element_write(offsets->address + i * (uint64_t)offsets->row_strides[0],
                      dtype_size(offsets->dtype), values[i]);
    free(values);
}

static void reduction_build(const struct sketch *sketch, struct trial *trial)
{
    struct job *job = &trial->model;
    uint32_t options =
        (sketch->exact ? RECIPE_EXACT : 0) | (job->flags & JOB_SKIP_NAN ? RECIPE_SKIP_NAN : 0);
    /* A refused row hides every result, so most jobs go without that rule. */
    if (!(job->flags & JOB_WHOLE) && random_one_in(&trial->random, 3))
        options |= RECIPE_BY_ROW;
    job->reduce.recipe = recipe_make(sketch->ops, sketch->dtype, job->second.dtype, options);
    job->reduce.recipe.ddof = (double)random_between(&trial->random, 0, 6) / 2 - 1;
    if (job->reduce.recipe.needs & NEED_INTEGER_PRODUCTS && random_one_in(&trial->random, 2))
        job->reduce.recipe.options |= RECIPE_WRAP_DOT;
    if (job->flags & JOB_TRANSPOSED) {
        struct axes axes = {0};
        axes_add(&axes, &job->walk, job->reduce.position_strides);
        axes_shuffle(&axes, &trial->random);
        for (uint64_t i = 0, step = 1; i < axes.count; step *= axes.extents[i++])
            *axes.strides[i] = (int64_t)step;
    }
    if (job->flags & JOB_WHOLE && random_one_in(&trial->random, 2))
        return;
    for (uint32_t op = 0; op < OP_END; op++) {
        if (!(sketch->ops >> op & 1))
            continue;
        struct output *output = &job->reduce.outputs[job->reduce.output_count++];
        struct axes axes = {0};
        axes_add(&axes, &job->rows, output->row_strides);
        output->op = op;
        output->address = axes_place(&axes, trial, op_result_dtype(op, sketch->dtype),
                                     layout_for_results(trial), FLAVOUR_SPREAD, true);
    }
}

/* Each number of bits is as likely as the next. */
static uint64_t random_up_to_bits(struct random *random, unsigned most)
{
    return random_between(random, 0, (UINT64_C(1) << random_between(random, 0, most)) - 1);
}

static void binning_build(const struct sketch *sketch, struct trial *trial)
{
    static const double ranges[][2] = {{-4, 4}, {0, 1}, {-64, 64}, {-0.3, 0.7}, {-1e30, 1e31}};
    struct random *random = &trial->random;
    const double narrowest[] = {0.7, 0.7 + 4.3 * DBL_EPSILON * sketch->bins};
    const double *range =
        random_one_in(random, 6) ? narrowest : ranges[random_between(random, 0, 4)];
    double integers[2];
    if (sketch->edges == EDGES_INTEGERS) {
        integers[0] = (double)random_up_to_bits(random, 22) * (random_one_in(random, 2) ? 1 : -1);
        integers[1] = integers[0] + (double)((random_up_to_bits(random, 14) + 1) * sketch->bins);
        range = integers;
    }
    bool is_narrow = dtype_is_float(sketch->dtype) && range != narrowest && range[1] < 100;
    uint32_t edge_dtype = is_narrow ? sketch->dtype : DTYPE_FLOAT64;
    struct binning equal = binning_equal(sketch->bins, range[0], range[1], edge_dtype,
                                         random_one_in(random, 2) ? edge_dtype : DTYPE_FLOAT64);
    trial->model.histogram.binning = equal;
    if (sketch->edges < EDGES_EXPLICIT)
        return;
    int64_t stride;
    struct axes axes = {1, {sketch->bins + 1}, {&stride}};
    double *edges =
        (double *)axes_place(&axes, trial, DTYPE_FLOAT64, LAYOUT_DENSE, FLAVOUR_ZEROS, false);
    edges[0] = random_one_in(random, 5) ? -INFINITY : equal.first;
    for (uint32_t i = 1; i <= sketch->bins; i++)
        edges[i] = random_one_in(random, 4) ? edges[i - 1] : binning_equal_edge(&equal, i);
    for (int i = 0; sketch->edges == EDGES_BAD && i < 2; i++)
        edges[random_between(random, 0, sketch->bins - 1)] = random_one_in(random, 2) ? NAN : 1e99;
    trial->model.histogram.binning =
        (struct binning){(uintptr_t)edges, sketch->bins, DTYPE_FLOAT64};
}

/* Moves a third of a source of float64 or integers onto the edges of equal bins, or beside them. */
static void source_move_to_edges(struct trial *trial)
{
    const struct job *job = &trial->model;
    for (uint64_t place = 0; place < job->walk.count; place += 3) {
        uint32_t bin = (uint32_t)random_between(&trial->random, 0, job->histogram.binning.bins);
        double edge = binning_equal_edge(&job->histogram.binning, bin);
        double beside = edge + (double)random_between(&trial->random, 0, 2) - 1;
        int64_t offset = shape_offset(&job->walk, job->source.strides, place);
        element_write(job->source.address + (uint64_t)offset, dtype_size(job->source.dtype),
                      job->source.dtype == DTYPE_FLOAT64 ? bits_from_double(nextafter(edge, beside))
                                                         : (uint64_t)(int64_t)beside);
    }
}

static void histogram_build(const struct sketch *sketch, struct trial *trial)
{
    struct operand *cells = &trial->model.destination;
    binning_build(sketch, trial);
    if (sketch->edges == EDGES_INTEGERS ||
        (sketch->dtype == DTYPE_FLOAT64 && sketch->edges == EDGES_EQUAL && !sketch->computed))
        source_move_to_edges(trial);
    struct axes axes = {1, {sketch->bins + HISTOGRAM_EXTRAS}, {cells->strides}};
    axes_add(&axes, &trial->model.rows, cells->row_strides);
    cells->dtype = sketch->weighted ? DTYPE_FLOAT64 : DTYPE_INT64;
    cells->address =
        axes_place(&axes, trial, cells->dtype, layout_for_results(trial), FLAVOUR_RARE, true);
}

static void transfer_build(const struct sketch *sketch, struct trial *trial)
{
    struct job *job = &trial->model;
    if (job->kind == JOB_COPY) {
        operand_build(&job->source, trial, sketch->dtype, sketch->layout, sketch->flavour);
        /* A back end that pins is never asked to copy between two host buffers. */
        trial->device_only = trial->rig->ops->pin && !trial->buffers[0].device_address;
    } else {
        job->fill.value = random_one_in(&trial->random, 3) ? 0 : random_bits(&trial->random);
        job->fill.value >>= 64 - 8 * dtype_size(sketch->dtype);
    }
    operand_build(&job->destination, trial, sketch->dtype, sketch->second_layout, FLAVOUR_SPREAD);
}

/* Most inputs have the source's layout and flavour, as the columns of one table would. */
static void inputs_build(const struct sketch *sketch, struct trial *trial)
{
    struct random *random = &trial->random;
    struct program *program = &trial->model_program;
    for (struct operand *input = program->inputs; input < program->inputs + program->input_count;
         input++) {
        enum layout layout = random_one_in(random, 4) ? sketch->second_layout : sketch->layout;
        enum flavour flavour = sketch->flavour;
        if (random_one_in(random, 4))
            flavour = (enum flavour)random_between(random, FLAVOUR_PLAIN, FLAVOUR_SPECIAL);
        operand_build(input, trial, input->dtype, layout, flavour);
        if (random_one_in(random, 12))
            memset(input->strides, 0, sizeof input->strides);
    }
    trial->model.program = program;
}

static void store_build(const struct sketch *sketch, struct trial *trial)
{
    struct job *job = &trial->model;
    struct program *program = &trial->model_program;
    uint32_t dtypes[RESULT_END] = {sketch->dtype};
    if (sketch->form)
        dtypes[RESULT_SOURCE] = random_program_of_form(program, &trial->random, sketch->form);
    else
        random_program_draw(program, &trial->random, dtypes);
    inputs_build(sketch, trial);
    job->source.dtype = dtypes[RESULT_SOURCE];
    operand_build(&job->destination, trial, job->source.dtype, sketch->second_layout,
                  sketch->flavour);
    for (uint32_t i = 0; i < program->input_count; i++) {
        if (program->inputs[i].dtype == job->source.dtype && random_one_in(&trial->random, 3)) {
            program->inputs[i] = job->destination;
            job->flags |= JOB_READS_DESTINATION;
        }
    }
}

static void results_build(const struct sketch *sketch, struct trial *trial, bool has_second)
{
    static const uint32_t masks[] = {DTYPE_BOOL, DTYPE_BOOL, DTYPE_BOOL, DTYPE_INT8, DTYPE_UINT8};
    struct job *job = &trial->model;
    job->source.dtype = sketch->dtype;
    job->second.dtype = has_second ? sketch->second_dtype : DTYPE_NONE;
    job->mask.dtype = sketch->masked ? masks[random_between(&trial->random, 0, 4)] : DTYPE_NONE;
    const uint32_t dtypes[RESULT_END] = {job->source.dtype, job->second.dtype, job->mask.dtype};
    random_program_draw(&trial->model_program, &trial->random, dtypes);
    inputs_build(sketch, trial);
}

/* Only there do great values on both sides leave a result that can be wrong. */
static bool job_multiplies_integers(const struct sketch *sketch)
{
    return sketch->kind == JOB_REDUCE && !dtype_is_float(sketch->dtype) &&
           !dtype_is_float(sketch->second_dtype);
}

static void sources_build(const struct sketch *sketch, struct trial *trial, bool has_second)
{
    struct random *random = &trial->random;
    struct job *job = &trial->model;
    operand_build(&job->source, trial, sketch->dtype, sketch->layout, sketch->flavour);
    if (has_second)
        operand_build(&job->second, trial, sketch->second_dtype, sketch->second_layout,
                      random_one_in(random, 3) || job_multiplies_integers(sketch) ? sketch->flavour
                                                                                  : FLAVOUR_RARE);
    if (sketch->masked) {
        const enum flavour flavours[] = {FLAVOUR_TIES, FLAVOUR_ZEROS, FLAVOUR_SPREAD,
                                         FLAVOUR_SPECIAL};
        enum layout layout = random_one_in(random, 4) ? sketch->second_layout : sketch->layout;
        operand_build(&job->mask, trial, DTYPE_BOOL, layout,
                      flavours[random_between(random, 0, 3)]);
    }
}

static void array_build(const struct sketch *sketch, struct trial *trial)
{
    struct gather_job *gather = &trial->model.gather;
    struct axes axes = {0};
    if (sketch->layout == LAYOUT_COLUMNS)
        axes_add(&axes, &gather->leading, gather->array.strides);
    axes_add(&axes, &gather->row, gather->array.row_strides);
    if (sketch->layout != LAYOUT_COLUMNS)
        axes_add(&axes, &gather->leading, gather->array.strides);
    gather->array.dtype = sketch->dtype;
    gather->array.address =
        axes_place(&axes, trial, sketch->dtype, sketch->layout, FLAVOUR_SPECIAL, false);
}

static uint64_t vector_place(struct trial *trial, uint32_t dtype, uint64_t count)
{
    int64_t stride;
    struct axes axes = {1, {count ? count : 1}, {&stride}};
    return axes_place(&axes, trial, dtype, LAYOUT_DENSE, FLAVOUR_SPREAD, true);
}

static uint64_t selector_address(const struct job *job, uint64_t place)
{
    return job->source.address + (uint64_t)shape_offset(&job->walk, job->source.strides, place);
}

/* A program's results are anything, so they are bytes, and all good if the array has 256 rows. */
static void indices_build(const struct sketch *sketch, struct trial *trial)
{
    struct job *job = &trial->model;
    struct random *random = &trial->random;
    uint64_t length =
        sketch->computed ? (sketch->fails ? 100 : 256) : random_between(random, 1, 99);
    job->gather.leading = shape_from((uint64_t[MAX_RANK]){length}, false);
    if (sketch->computed) {
        job->source.dtype = random_one_in(random, 2) ? DTYPE_INT8 : DTYPE_UINT8;
        return;
    }
    uint32_t dtype = (uint32_t)random_between(random, DTYPE_INT8, DTYPE_UINT64);
    operand_build(&job->source, trial, dtype, sketch->second_layout, FLAVOUR_ZEROS);
    for (uint64_t place = 0; place < job->walk.count; place++) {
        const uint64_t bad[] = {length, ~length, dtype_greatest(dtype), random_bits(random)};
        uint64_t index = random_between(random, 0, length - 1);
        index -= !dtype_is_unsigned(dtype) && random_one_in(random, 2) ? length : 0;
        if (sketch->fails && random_one_in(random, job->walk.count / 3 + 1))
            index = bad[random_between(random, 0, 3)];
        element_write(selector_address(job, place), dtype_size(dtype), index);
    }
}

static void selector_mask_build(const struct sketch *sketch, struct trial *trial)
{
    static const uint64_t odds[] = {1, 2, 2, 9, 500, UINT64_MAX};
    struct job *job = &trial->model;
    struct random *random = &trial->random;
    uint64_t one_in = odds[random_between(random, 0, 5)];
    job->gather.leading = job->walk;
    job->source.dtype = random_one_in(random, 3) ? DTYPE_UINT8 : DTYPE_BOOL;
    if (sketch->computed)
        return;
    operand_build(&job->source, trial, job->source.dtype, sketch->second_layout, FLAVOUR_ZEROS);
    for (uint64_t place = 0; place < job->walk.count; place++)
        element_write(selector_address(job, place), 1,
                      random_one_in(random, one_in) ? random_between(random, 1, 255) : 0);
}

static void gather_build(const struct sketch *sketch, struct trial *trial)
{
    struct job *job = &trial->model;
    struct gather_job *gather = &job->gather;
    struct random *random = &trial->random;
    *gather = (struct gather_job){.row = job->rows, .capacity = job->walk.count, .group = 1};
    job->rows = shape_from((uint64_t[MAX_RANK]){0}, false);
    job->destination.dtype = sketch->positions ? DTYPE_INT64 : sketch->dtype;
    if (job->kind == JOB_TAKE) {
        indices_build(sketch, trial);
    } else {
        selector_mask_build(sketch, trial);
        gather->capacity =
            sketch->fails ? random_between(random, 0, job->walk.count / 2) : job->walk.count;
        gather->count_address = random_one_in(random, 8) ? 0 : vector_place(trial, DTYPE_INT64, 1);
    }
    if (sketch->positions) {
        if (random_one_in(random, 2))
            gather->leading = shape_from((uint64_t[MAX_RANK]){job->walk.count}, true);
        gather->row = shape_from((uint64_t[MAX_RANK]){gather->leading.rank}, false);
    } else if (job->kind == JOB_COMPRESS && sketch->computed && random_one_in(random, 2)) {
        job->second.dtype = sketch->dtype;
        gather->leading = gather->row = job->rows;
    } else {
        array_build(sketch, trial);
    }
    if (sketch->computed) {
        random_program_draw(&trial->model_program, random,
                            (uint32_t[RESULT_END]){job->source.dtype, job->second.dtype});
        inputs_build(sketch, trial);
    }
    job->destination.address =
        vector_place(trial, job->destination.dtype, gather->capacity * gather->row.count);
}

void sketch_build(const struct sketch *sketch, struct trial *trial)
{
    struct job *job = &trial->model;
    *job = (struct job){sketch->kind, sketch->flags, shape_from(sketch->rows, false),
                        shape_from(sketch->walk, true)};
    if (job->kind == JOB_COPY || job->kind == JOB_FILL) {
        transfer_build(sketch, trial);
        return;
    }
    if (job->kind == JOB_STORE) {
        store_build(sketch, trial);
        return;
    }
    if (job->kind == JOB_TAKE || job->kind == JOB_COMPRESS) {
        gather_build(sketch, trial);
        return;
    }
    if (sketch->segments)
        offsets_build(trial, sketch->segments);
    bool has_second = job->kind == JOB_REDUCE ? sketch->ops >> OP_DOT & 1 : sketch->weighted;
    if (sketch->computed)
        results_build(sketch, trial, has_second);
    else
        sources_build(sketch, trial, has_second);
    if (job->kind == JOB_REDUCE)
        reduction_build(sketch, trial);
    else
        histogram_build(sketch, trial);
}
