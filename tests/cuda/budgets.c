/*
 * Holds each case of a grid to the counts recorded in tests/cuda/budgets.txt, and checks its
 * result. The counts come from the simulated driver, so they are never figures of a GPU.
 *
 *     cuda_budgets FILE            compares
 *     cuda_budgets FILE --record   rewrites the file
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/arithmetic.h"
#include "tests/backend/trial.h"
#include "tests/backend/values.h"
#include "tests/cuda/formula.h"
#include "tests/cuda/launches.h"
#include "tests/cuda/quantile_problem.h"
#include "tests/cuda/search_problem.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* With this few warps wanted, each takes several tiles or rows, as it does in a large job. */
#define WARPS 16
#define ELEMENTS 32768

/* Each row costs the same, so fewer elements do, as long as each warp gets its full share. */
#define ROW_ELEMENTS 8192
#define LEAST_ROWS 4
#define SEGMENT_COUNT 512

/* Groups have a sample to survey and slots to empty, which this many places mostly repay. */
#define PLACES 98304

#define BINS 256

/* Another version of nvcc, or a harmless edit, moves the counts by less than this. */
#define TOLERANCE 1.1

/* The budgets of programs assume a jump table, in place of which an older nvcc makes branches. */
#define BRANCHES_ALLOWANCE (HAS_JUMP_TABLES ? 1 : 1.1)

/* Stores 2 * x + y. */
static void scaled_sum_write(struct formula *formula, uint32_t dtype)
{
    formula_load(formula, dtype);
    formula_constant(formula, 2);
    formula_apply(formula, OPCODE_MULTIPLY);
    formula_load(formula, dtype);
    formula_apply(formula, OPCODE_ADD);
    formula_store(formula, RESULT_SOURCE, dtype);
}

/* Pushes whether the value with `depth` others below it compares so with `limit`. */
static void comparison_write(struct formula *formula, uint32_t depth, enum opcode opcode,
                             double limit)
{
    formula_repeat(formula, depth);
    formula_constant(formula, limit);
    formula_apply(formula, opcode);
}

/* Gives x * y where x < 24. */
static void cut_write(struct formula *formula, uint32_t dtype)
{
    formula_load(formula, dtype);
    comparison_write(formula, 0, OPCODE_LESS, 24);
    formula_store(formula, RESULT_MASK, DTYPE_NONE);
    formula_load(formula, dtype);
    formula_apply(formula, OPCODE_MULTIPLY);
    formula_store(formula, RESULT_SOURCE, DTYPE_NONE);
}

/* The instructions of TPC-H Q6: five comparisons of three columns, and one product. */
static void q6_write(struct formula *formula, uint32_t dtype)
{
    formula_load(formula, dtype);
    formula_load(formula, DTYPE_INT32);
    formula_load(formula, dtype);
    static const uint32_t columns[] = {0, 0, 1, 1, 2};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        comparison_write(formula, columns[i], i % 2 ? OPCODE_LESS_EQUAL : OPCODE_LESS, (double)i);
        if (i > 0)
            formula_apply(formula, OPCODE_AND);
    }
    formula_store(formula, RESULT_MASK, DTYPE_NONE);
    formula->depth = 1;
    formula_load(formula, dtype);
    formula_apply(formula, OPCODE_MULTIPLY);
    formula_store(formula, RESULT_SOURCE, DTYPE_NONE);
}

/* The invariant mass of a pair: sqrt(2 * a * b * (cosh(c - d) - cos(e - f))). */
static void mass_write(struct formula *formula, uint32_t dtype)
{
    static const enum opcode functions[] = {OPCODE_COSH, OPCODE_COS};
    for (int pair = 0; pair < 3; pair++) {
        formula_load(formula, dtype);
        formula_load(formula, dtype);
        formula_apply(formula, pair < 2 ? OPCODE_SUBTRACT : OPCODE_MULTIPLY);
        if (pair < 2)
            formula_apply(formula, functions[pair]);
        if (pair > 0)
            formula_apply(formula, pair < 2 ? OPCODE_SUBTRACT : OPCODE_MULTIPLY);
    }
    formula_constant(formula, 2);
    formula_apply(formula, OPCODE_MULTIPLY);
    formula_apply(formula, OPCODE_SQRT);
    formula_store(formula, RESULT_SOURCE, DTYPE_NONE);
}

#define SUM (1u << OP_SUM)
#define MOMENTS (1u << OP_MEAN | 1u << OP_VAR)

static const struct work {
    const char *name;
    uint32_t ops; /* 0 for a histogram or a store */
    bool is_exact, has_other_type, has_edges, has_weights, needs_floats, stores;
    void (*write)(struct formula *formula, uint32_t dtype); /* the source's program */
    const char *layouts;                                    /* if not all that apply */
} works[] = {
    {"sum", SUM},
    {"extrema", 1u << OP_MAX | 1u << OP_ARGMAX},
    {"moments", MOMENTS},
    {"count", 1u << OP_COUNT_NONZERO},
    {"dot", 1u << OP_DOT},
    {"mixed_dot", 1u << OP_DOT, .has_other_type = true},
    {"exact_sum", SUM, .is_exact = true, .needs_floats = true},
    {"histogram"},
    {"edges", .has_edges = true},
    {"weights", .has_weights = true},
    {"store", .stores = true, .write = scaled_sum_write, .layouts = "flat"},
    {"cut_sum", SUM, .write = cut_write,
     .layouts = "flat rows_17 rows_768 columns_16 segments_100"},
    {"cut_var", MOMENTS, .write = cut_write, .layouts = "flat"},
    {"q6", SUM, .write = q6_write, .layouts = "flat"},
    {"mass_bins", .needs_floats = true, .write = mass_write, .layouts = "flat"},
};

enum form {
    FLAT,
    MASKED,
    SKIPPING,
    ROWS,
    COLUMNS,
    SEGMENTS
};

static const struct layout {
    const char *name;
    enum form form;
    uint64_t width; /* of the matrix, or the mean length of a segment */
} layouts[] = {
    {"flat", FLAT},
    {"masked", MASKED},
    {"skip_nan", SKIPPING},
    {"rows_2", ROWS, 2},
    {"rows_7", ROWS, 7},
    {"rows_17", ROWS, 17},
    {"rows_100", ROWS, 100},
    {"rows_768", ROWS, 768},
    {"rows_1101", ROWS, 1101},
    {"rows_5000", ROWS, 5000},
    {"columns_3", COLUMNS, 3},
    {"columns_16", COLUMNS, 16},
    {"segments_2", SEGMENTS, 2},
    {"segments_10", SEGMENTS, 10},
    {"segments_100", SEGMENTS, 100},
};

static const uint32_t dtypes[] = {DTYPE_UINT8,   DTYPE_INT16, DTYPE_FLOAT16, DTYPE_INT32,
                                  DTYPE_FLOAT32, DTYPE_INT64, DTYPE_FLOAT64};

/* Each is for 4 bytes moved, and an element of a narrower type counts as 4. */
struct counts {
    double instructions, float64_operations, kib_in_flight;
};

struct grid_case {
    const struct work *work;
    const struct layout *layout;
    uint32_t dtype;
    struct trial trial;
    uint64_t read_bytes, counted_read_bytes, written_bytes;
};

static struct rig rig;
static FILE *file;
static bool records;

static uint64_t array_add(struct grid_case *one, uint32_t dtype, uint64_t count)
{
    uint64_t address = (uintptr_t)trial_add_buffer(&one->trial, count * dtype_size(dtype))->model;
    values_fill(&one->trial.random, address, count, dtype, FLAVOUR_PLAIN);
    return address;
}

static struct operand input_add(struct grid_case *one, uint32_t dtype, uint64_t count)
{
    one->read_bytes += count * dtype_size(dtype);
    one->counted_read_bytes += count * greater(dtype_size(dtype), 4);
    return (struct operand){array_add(one, dtype, count), 0, {dtype_size(dtype)}, .dtype = dtype};
}

/* The lengths are geometric, as when each element starts a segment by chance. */
static void offsets_add(struct grid_case *one, struct job *job)
{
    job->offsets = input_add(one, DTYPE_INT64, job->rows.count + 1);
    job->offsets.row_strides[0] = sizeof(uint64_t);
    uint64_t *offsets = (uint64_t *)job->offsets.address, place = 0;
    for (uint64_t row = 0; row < job->rows.count; row++) {
        offsets[row] = place++;
        while (!random_one_in(&one->trial.random, one->layout->width))
            place++;
    }
    job->walk.count = job->walk.extents[0] = offsets[job->rows.count] = place;
}

static void source_add(struct grid_case *one, struct job *job)
{
    enum form form = one->layout->form;
    uint64_t width = one->layout->width, size = dtype_size(one->dtype);
    uint64_t rows = form < ROWS ? 1 : width;
    if (form == ROWS)
        rows = greater(ROW_ELEMENTS / width, LEAST_ROWS);
    if (form == SEGMENTS)
        rows = SEGMENT_COUNT;
    uint64_t length = form == ROWS ? width : ELEMENTS / rows;
    job->rows = (struct shape){rows, {rows, 1, 1, 1}, 1};
    job->walk = (struct shape){length, {length, 1, 1, 1}, 1};
    if (form == SEGMENTS)
        offsets_add(one, job);
    job->source = input_add(one, one->dtype, form == SEGMENTS ? job->walk.count : rows * length);
    if (form == ROWS)
        job->source.row_strides[0] = (int64_t)(length * size);
    if (form == COLUMNS) {
        job->source.strides[0] = (int64_t)(rows * size);
        job->source.row_strides[0] = (int64_t)size;
    }
    if (form == MASKED)
        job->mask = input_add(one, DTYPE_BOOL, length);
    if (form == SKIPPING) {
        job->flags |= JOB_SKIP_NAN;
        for (uint64_t i = 0; i < length; i += random_between(&one->trial.random, 1, 20))
            element_write(job->source.address + i * size, size, UINT64_MAX);
    }
}

/* Each input is laid out like the source, whose array the first one takes over. */
static void program_add(struct grid_case *one, struct job *job)
{
    const struct operand source = job->source;
    struct program *program = &one->trial.model_program;
    struct formula formula = formula_start(job, program);
    one->work->write(&formula, one->dtype);
    uint64_t count = job->walk.count * (job->offsets.dtype ? 1 : job->rows.count);
    for (uint32_t i = 0; i < program->input_count; i++) {
        struct operand *input = &program->inputs[i];
        *input = i == 0 ? source : input_add(one, input->dtype, count);
        int64_t size = dtype_size(input->dtype), source_size = dtype_size(source.dtype);
        input->strides[0] = source.strides[0] / source_size * size;
        input->row_strides[0] = source.row_strides[0] / source_size * size;
    }
}

static void destination_add(struct grid_case *one, struct job *job)
{
    uint32_t size = dtype_size(one->dtype);
    job->destination = (struct operand){
        array_add(one, one->dtype, job->walk.count), 0, {size}, .dtype = one->dtype};
    one->written_bytes += job->walk.count * greater(size, 4);
}

static void reduction_add(struct grid_case *one, struct job *job)
{
    const struct work *work = one->work;
    uint32_t other = one->dtype == DTYPE_FLOAT32 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    if (work->ops & 1u << OP_DOT)
        job->second = input_add(one, work->has_other_type ? other : one->dtype, job->walk.count);
    job->reduce.recipe = recipe_make(work->ops, job->source.dtype, job->second.dtype,
                                     work->is_exact ? RECIPE_EXACT : 0);
    job->flags |= one->layout->form < ROWS ? JOB_WHOLE : 0;
    for (uint32_t op = 0; op < OP_END && !(job->flags & JOB_WHOLE); op++) {
        if (!(work->ops >> op & 1))
            continue;
        job->reduce.outputs[job->reduce.output_count++] =
            (struct output){array_add(one, DTYPE_INT64, job->rows.count), {sizeof(uint64_t)}, op};
        one->written_bytes += job->rows.count * sizeof(uint64_t);
    }
}

static void histogram_add(struct grid_case *one, struct job *job)
{
    struct binning *binning = &job->histogram.binning;
    *binning = binning_equal(BINS, -100, 100,
                             dtype_is_float(job->source.dtype) ? job->source.dtype : DTYPE_FLOAT64,
                             DTYPE_FLOAT64);
    if (one->work->has_edges) {
        double *edges = (double *)array_add(one, DTYPE_FLOAT64, BINS + 1);
        for (uint32_t i = 0; i <= BINS; i++)
            edges[i] = binning_equal_edge(binning, i);
        *binning = (struct binning){(uintptr_t)edges, BINS, DTYPE_FLOAT64};
    }
    if (one->work->has_weights)
        job->second = input_add(one, DTYPE_FLOAT32, job->walk.count);
    uint32_t dtype = one->work->has_weights ? DTYPE_FLOAT64 : DTYPE_INT64;
    job->destination = (struct operand){
        array_add(one, dtype, BINS + HISTOGRAM_EXTRAS), 0, {sizeof(uint64_t)}, .dtype = dtype};
}

static bool case_exists(const struct grid_case *one)
{
    return dtype_is_float(one->dtype) ||
           (!one->work->needs_floats && one->layout->form != SKIPPING);
}

static bool line_exists(const struct work *work, const struct layout *layout)
{
    if (!work->layouts)
        return work->ops || layout->form < ROWS;
    const char *found = strstr(work->layouts, layout->name);
    return found && (found[strlen(layout->name)] == ' ' || !found[strlen(layout->name)]);
}

/* Runs a staged case, and counts one kernel or, with NULL, all. */
static struct counts case_count(struct grid_case *one, const char *kernel)
{
    long mark = launches_mark();
    rig_submit(&rig, &one->trial.ticket);
    rig_wait(&rig, &one->trial.ticket);
    struct traffic traffic = launches_since(mark, kernel);
    assert_true(trial_finish(&one->trial));

    /* A warp's instruction takes a turn for all its lanes. */
    double lanes_per_unit = 32.0 * 4 / (double)(one->counted_read_bytes + one->written_bytes);
    double widening = (double)one->counted_read_bytes / (double)one->read_bytes;
    return (struct counts){(double)traffic.instructions * lanes_per_unit,
                           (double)traffic.float64_operations * lanes_per_unit,
                           (double)traffic.in_flight * widening / 1024};
}

static struct counts case_run(struct grid_case *one)
{
    struct trial *trial = &one->trial;
    trial_start(trial, &rig, 1);
    trial->device_only = true;
    const struct work *work = one->work;
    trial->model.kind = work->ops ? JOB_REDUCE : work->stores ? JOB_STORE : JOB_HISTOGRAM;
    source_add(one, &trial->model);
    if (work->write)
        program_add(one, &trial->model);
    (work->ops      ? reduction_add
     : work->stores ? destination_add
                    : histogram_add)(one, &trial->model);
    trial_stage(trial, 1);
    return case_count(one, NULL);
}

/* The added terms cover the rounding in the file. */
static bool counts_fit(struct counts counts, struct counts budget)
{
    return counts.instructions <= (budget.instructions + 0.5) * TOLERANCE &&
           counts.float64_operations <= (budget.float64_operations + 0.05) * TOLERANCE &&
           counts.kib_in_flight >= (budget.kib_in_flight - 0.5) / TOLERANCE;
}

/* Writes the next word of the file, or reads it. */
static void word_exchange(char (*word)[32], int width)
{
    if (records)
        fprintf(file, "%*s", width, *word);
    else if (fscanf(file, "%31s", *word) != 1)
        fail_msg("the file of budgets ends early: record it again");
}

static void label_exchange(const char *label, int width)
{
    char word[32];
    snprintf(word, sizeof word, "%s", label);
    word_exchange(&word, width);
    if (strcmp(word, label) != 0)
        fail_msg("the file of budgets has '%s' in place of '%s': record it again", word, label);
}

/* Writes the counts to the file, or holds them to its next budget. */
static bool counts_exchange(struct counts counts, double allowance, const char *work,
                            const char *layout, uint32_t dtype)
{
    struct counts budget;
    char counted[32], recorded[32], *next;
    snprintf(counted, sizeof counted, "%.0f/%.1f/%.0f", counts.instructions,
             counts.float64_operations, counts.kib_in_flight);
    memcpy(recorded, counted, sizeof recorded);
    word_exchange(&recorded, 14);
    budget.instructions = strtod(recorded, &next);
    budget.float64_operations = strtod(next + (*next == '/'), &next);
    budget.kib_in_flight = strtod(next + (*next == '/'), &next);
    budget.instructions *= allowance;
    if (counts_fit(counts, budget))
        return true;
    print_error("%s, %s, %s: counted %s, but the budget is %s\n", work, layout, dtype_name(dtype),
                counted, recorded);
    return false;
}

static bool case_fits(struct grid_case *one)
{
    if (!case_exists(one)) {
        label_exchange("-", 14);
        return true;
    }
    return counts_exchange(case_run(one), one->work->write ? BRANCHES_ALLOWANCE : 1,
                           one->work->name, one->layout->name, one->dtype);
}

/* Each line counts one kernel of a search, for every element of the matrix. */
static const struct search_line {
    const char *name, *kernel;
    uint32_t rows, columns, queries;
    bool has_narrow_types;
} search_lines[] = {
    {"one_768", "search_screen_1", 64, 768, 1, true},
    {"one_100", "search_screen_1", 512, 100, 1, true},
    {"one_301", "search_screen_1", 128, 301, 1},
    {"16_of_384", "search_screen_16", 128, 384, 16},
    {"128_of_384", "search_screen_128", 128, 384, 128},
    {"rescore_768", "search_rescore", 64, 768, 1, true},
};

static bool search_fits(const struct search_line *line, uint32_t dtype)
{
    if (dtype != DTYPE_FLOAT32 && !(line->has_narrow_types && dtype_is_searchable(dtype))) {
        label_exchange("-", 14);
        return true;
    }
    struct search_problem problem = {dtype, line->rows, line->columns, line->queries, .k = 1};
    /* A first round keeps every row. With these, the screen for several keeps none, as it mostly
     * does later on. */
    problem.has_zero_queries = line->queries > 1;
    problem.metric = problem.has_zero_queries ? METRIC_COSINE : METRIC_DOT;
    struct traffic traffic = launches_since(search_problem_run(&rig, problem), line->kernel);
    double size = dtype_size(dtype), widening = fmax(4 / size, 1);
    double lanes_per_unit = 32.0 * 4 / (size * widening * line->rows * line->columns);
    struct counts counts = {(double)traffic.instructions * lanes_per_unit,
                            (double)traffic.float64_operations * lanes_per_unit,
                            (double)traffic.in_flight * widening / 1024};
    return counts_exchange(counts, 1, "search", line->name, dtype);
}

/* Each line counts all the passes of a median together, for every element. */
static const struct layout median_layouts[] = {{"flat", FLAT, 1 << 18},
                                               {"rows_7", ROWS, 7},
                                               {"rows_100", ROWS, 100},
                                               {"rows_768", ROWS, 768},
                                               {"rows_5000", ROWS, 5000}};

static bool median_fits(const struct layout *layout, uint32_t dtype)
{
    if (dtype != DTYPE_FLOAT32 && dtype_size(dtype) < 8) {
        label_exchange("-", 14);
        return true;
    }
    uint64_t rows = divide_up(ROW_ELEMENTS, layout->width);
    struct traffic traffic =
        launches_since(quantile_problem_run(&rig, dtype, rows, layout->width), NULL);
    double lanes_per_unit = 32.0 * 4 / (double)(rows * layout->width * dtype_size(dtype));
    struct counts counts = {(double)traffic.instructions * lanes_per_unit,
                            (double)traffic.float64_operations * lanes_per_unit,
                            (double)traffic.in_flight / 1024};
    return counts_exchange(counts, 1, "median", layout->name, dtype);
}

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

static struct binning side_binning(struct grid_case *one, const struct group_line *line)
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
static void grid_stage(struct grid_case *one, const struct group_line *line, struct operand *axes)
{
    struct trial *trial = &one->trial;
    struct group_job *group = &trial->group;
    struct binning binning = side_binning(one, line);
    trial_stage(trial, 1);
    trial->job.source = axes[0];
    group->further[0] = axes[1];
    group->axis_count = 2;
    group->recipe = group_recipe_make(SUM | 1u << OP_VAR, DTYPE_FLOAT64, false);
    group->binnings[0] = group->binnings[1] = binning;
    /* The sums are written last, over the variances. */
    group->outputs[group->output_count++] = group->outputs[0];
    group->outputs[0].op = OP_VAR;
}

static bool groups_fit(const struct group_line *line, uint32_t dtype)
{
    if (dtype != DTYPE_FLOAT32 && dtype != DTYPE_FLOAT64) {
        label_exchange("-", 14);
        return true;
    }
    struct grid_case one = {.dtype = dtype};
    struct trial *trial = &one.trial;
    trial_start(trial, &rig, 1);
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
    return counts_exchange(case_count(&one, "group_add"), 1, "groups", line->name, dtype);
}

static void line_end(void)
{
    if (records)
        fputc('\n', file);
}

static void test_each_case_fits_its_budget(void **state)
{
    (void)state;
    unsigned misses = 0;
    label_exchange("instructions/float64/KiB", -24);
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        label_exchange(dtype_name(dtypes[i]), 14);
    line_end();
    for (const struct work *work = works; work < works + COUNT_OF(works); work++) {
        for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts);
             layout++) {
            if (!line_exists(work, layout))
                continue;
            label_exchange(work->name, -11);
            label_exchange(layout->name, -13);
            for (size_t i = 0; i < COUNT_OF(dtypes); i++)
                misses += !case_fits(&(struct grid_case){work, layout, dtypes[i]});
            line_end();
        }
    }
    for (size_t line = 0; line < COUNT_OF(median_layouts); line++) {
        label_exchange("median", -11);
        label_exchange(median_layouts[line].name, -13);
        for (size_t i = 0; i < COUNT_OF(dtypes); i++)
            misses += !median_fits(&median_layouts[line], dtypes[i]);
        line_end();
    }
    for (size_t line = 0; line < COUNT_OF(search_lines); line++) {
        label_exchange("search", -11);
        label_exchange(search_lines[line].name, -13);
        for (size_t i = 0; i < COUNT_OF(dtypes); i++)
            misses += !search_fits(&search_lines[line], dtypes[i]);
        line_end();
    }
    for (size_t line = 0; line < COUNT_OF(group_lines); line++) {
        label_exchange("groups", -11);
        label_exchange(group_lines[line].name, -13);
        for (size_t i = 0; i < COUNT_OF(dtypes); i++)
            misses += !groups_fit(&group_lines[line], dtypes[i]);
        line_end();
    }
    assert_int_equal(misses, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_case_fits_its_budget)};
    records = argc == 3 && strcmp(argv[2], "--record") == 0;
    if (argc != 2 + records) {
        fprintf(stderr, "usage: %s FILE [--record]\n", argv[0]);
        return 2;
    }
    file = fopen(argv[1], records ? "w" : "r");
    if (!file) {
        perror(argv[1]);
        return 1;
    }
    launches_start();
    rig_open(&rig, &cuda_backend_ops, &(struct backend_options){.slice_bytes = 1 << 30});
    rig_set_knob(&rig, "warps", WARPS);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rig_close(&rig);
    return fclose(file) != 0 || failures != 0;
}
