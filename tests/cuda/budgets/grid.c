/* The grid of reductions, histograms and stores: each work in each layout. */
#include "base/arithmetic.h"
#include "tests/cuda/budgets/cases.h"
#include "tests/cuda/formula.h"

#define ELEMENTS 32768
#define LEAST_ROWS 4
#define SEGMENT_COUNT 512
#define BINS 256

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
    bool is_exact, has_other_type, has_edges, has_weights, needs_floats, has_nans, stores;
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
    {"nan_sum", SUM, .needs_floats = true, .has_nans = true, .layouts = "flat rows_7 columns_16"},
    {"nan_var", MOMENTS, .needs_floats = true, .has_nans = true,
     .layouts = "flat rows_7 columns_16"},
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

struct grid_case {
    const struct work *work;
    const struct layout *layout;
    uint32_t dtype;
    struct counted_case counted;
};

/* The lengths are geometric, as when each element starts a segment by chance. */
static void offsets_add(struct grid_case *one, struct job *job)
{
    job->offsets = input_add(&one->counted, DTYPE_INT64, job->rows.count + 1);
    job->offsets.row_strides[0] = sizeof(uint64_t);
    uint64_t *offsets = (uint64_t *)job->offsets.address, place = 0;
    for (uint64_t row = 0; row < job->rows.count; row++) {
        offsets[row] = place++;
        while (!random_one_in(&one->counted.trial.random, one->layout->width))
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
    job->source =
        input_add(&one->counted, one->dtype, form == SEGMENTS ? job->walk.count : rows * length);
    if (form == ROWS)
        job->source.row_strides[0] = (int64_t)(length * size);
    if (form == COLUMNS) {
        job->source.strides[0] = (int64_t)(rows * size);
        job->source.row_strides[0] = (int64_t)size;
    }
    if (form == MASKED)
        job->mask = input_add(&one->counted, DTYPE_BOOL, length);
    if (form == SKIPPING)
        job->flags |= JOB_SKIP_NAN;
    if (form == SKIPPING || one->work->has_nans)
        for (uint64_t i = 0; i < rows * length;
             i += random_between(&one->counted.trial.random, 1, 20))
            element_write(job->source.address + i * size, size, UINT64_MAX);
}

/* Each input is laid out like the source, whose array the first one takes over. */
static void program_add(struct grid_case *one, struct job *job)
{
    const struct operand source = job->source;
    struct program *program = &one->counted.trial.model_program;
    struct formula formula = formula_start(job, program);
    one->work->write(&formula, one->dtype);
    uint64_t count = job->walk.count * (job->offsets.dtype ? 1 : job->rows.count);
    for (uint32_t i = 0; i < program->input_count; i++) {
        struct operand *input = &program->inputs[i];
        *input = i == 0 ? source : input_add(&one->counted, input->dtype, count);
        int64_t size = dtype_size(input->dtype), source_size = dtype_size(source.dtype);
        input->strides[0] = source.strides[0] / source_size * size;
        input->row_strides[0] = source.row_strides[0] / source_size * size;
    }
}

static void destination_add(struct grid_case *one, struct job *job)
{
    uint32_t size = dtype_size(one->dtype);
    job->destination = (struct operand){
        array_add(&one->counted, one->dtype, job->walk.count), 0, {size}, .dtype = one->dtype};
    one->counted.written_bytes += job->walk.count * greater(size, 4);
}

static void reduction_add(struct grid_case *one, struct job *job)
{
    const struct work *work = one->work;
    uint32_t other = one->dtype == DTYPE_FLOAT32 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    if (work->ops & 1u << OP_DOT)
        job->second =
            input_add(&one->counted, work->has_other_type ? other : one->dtype, job->walk.count);
    job->reduce.recipe = recipe_make(work->ops, job->source.dtype, job->second.dtype,
                                     work->is_exact ? RECIPE_EXACT : 0);
    job->flags |= one->layout->form < ROWS ? JOB_WHOLE : 0;
    for (uint32_t op = 0; op < OP_END && !(job->flags & JOB_WHOLE); op++) {
        if (!(work->ops >> op & 1))
            continue;
        job->reduce.outputs[job->reduce.output_count++] = (struct output){
            array_add(&one->counted, DTYPE_INT64, job->rows.count), {sizeof(uint64_t)}, op};
        one->counted.written_bytes += job->rows.count * sizeof(uint64_t);
    }
}

static void histogram_add(struct grid_case *one, struct job *job)
{
    struct binning *binning = &job->histogram.binning;
    *binning = binning_equal(BINS, -100, 100,
                             dtype_is_float(job->source.dtype) ? job->source.dtype : DTYPE_FLOAT64,
                             DTYPE_FLOAT64);
    if (one->work->has_edges) {
        double *edges = (double *)array_add(&one->counted, DTYPE_FLOAT64, BINS + 1);
        for (uint32_t i = 0; i <= BINS; i++)
            edges[i] = binning_equal_edge(binning, i);
        *binning = (struct binning){(uintptr_t)edges, BINS, DTYPE_FLOAT64};
    }
    if (one->work->has_weights)
        job->second = input_add(&one->counted, DTYPE_FLOAT32, job->walk.count);
    uint32_t dtype = one->work->has_weights ? DTYPE_FLOAT64 : DTYPE_INT64;
    job->destination = (struct operand){array_add(&one->counted, dtype, BINS + HISTOGRAM_EXTRAS),
                                        0,
                                        {sizeof(uint64_t)},
                                        .dtype = dtype};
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

static struct counts case_run(struct grid_case *one)
{
    struct trial *trial = &one->counted.trial;
    trial_start(trial, &budgets_rig, 1);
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
    return case_count(&one->counted, NULL);
}

static bool grid_count(const void *line, uint32_t dtype, struct counts *counts)
{
    struct grid_case one = *(const struct grid_case *)line;
    one.dtype = dtype;
    if (!case_exists(&one))
        return false;
    *counts = case_run(&one);
    return true;
}

unsigned grid_take_lines(void)
{
    unsigned misses = 0;
    for (const struct work *work = works; work < works + COUNT_OF(works); work++)
        for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
            if (line_exists(work, layout))
                misses += budgets_take_line(work->name, layout->name,
                                            work->write ? BRANCHES_ALLOWANCE : 1, grid_count,
                                            &(struct grid_case){work, layout});
    return misses;
}
