/* The outlines of the random jobs, and the table of all the cases. */
#include "tests/backend/cases.h"

#include "tests/backend/runs.h"

static const uint32_t common_dtypes[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT32};

static uint32_t draw_dtype(struct random *random)
{
    if (random_one_in(random, 3))
        return common_dtypes[random_between(random, 0, 2)];
    return (uint32_t)random_between(random, DTYPE_BOOL, DTYPE_FLOAT64);
}

/* Each scale is as likely as the next, and round numbers and their neighbours are favoured. */
static uint64_t draw_length(struct random *random, unsigned least_bits, unsigned most_bits)
{
    uint64_t power = UINT64_C(1) << random_between(random, least_bits, most_bits);
    if (power > 1 && random_one_in(random, 3))
        return power - 1 + random_between(random, 0, 2);
    if (power >= 8 && random_one_in(random, 5))
        return power / 8 * random_between(random, 5, 7);
    return random_between(random, power / 2 + 1, power);
}

static uint32_t draw_ops(struct random *random)
{
    static const uint32_t usual[] = {
        1 << OP_SUM,    1 << OP_SUM, 1 << OP_DOT,
        1 << OP_ARGMAX, OPS_ALL,     1 << OP_MEAN | 1 << OP_VAR | 1 << OP_MIN | 1 << OP_MAX};
    uint32_t one = 1u << random_between(random, 0, OP_END - 1);
    uint64_t choice = random_between(random, 0, 10);
    if (choice < 6)
        return usual[choice];
    return choice < 9 ? one : one | ((uint32_t)random_bits(random) & OPS_ALL);
}

/* Up to `rank` extents whose product is at most about 2^bits. */
static void draw_extents(uint64_t *extents, unsigned rank, unsigned bits, struct random *random)
{
    for (unsigned i = 0; i < rank; i++) {
        unsigned share = i + 1 < rank ? (unsigned)random_between(random, 0, bits * 2 / 3) : bits;
        extents[i] = draw_length(random, share, share);
        bits -= share;
    }
}

static struct sketch draw_sketch(struct random *random)
{
    struct sketch sketch = {.kind = JOB_REDUCE, .flags = JOB_WHOLE};
    sketch.walk[0] = draw_length(random, 8, 16);
    sketch.dtype = draw_dtype(random);
    sketch.second_dtype = random_one_in(random, 3) ? draw_dtype(random) : sketch.dtype;
    if (random_one_in(random, 2))
        sketch.flavour = (enum flavour)random_between(random, 0, FLAVOUR_END - 1);
    sketch.flags |= random_one_in(random, 5) ? JOB_SKIP_NAN : 0;
    sketch.flags |= random_one_in(random, 8) ? JOB_TIMED : 0;
    sketch.masked = random_one_in(random, 5);
    sketch.exact = random_one_in(random, 6);
    sketch.ops = draw_ops(random);
    return sketch;
}

static void outline_contiguous(struct sketch *sketch, struct random *random)
{
    (void)random;
    sketch->masked = sketch->exact = false;
    sketch->flags = JOB_WHOLE;
}

/* Most sums hide a small change of order: their last roundings absorb it, or they are exact. */
static void outline_order(struct sketch *sketch, struct random *random)
{
    outline_contiguous(sketch, random);
    sketch->dtype = (uint32_t)random_between(random, DTYPE_BFLOAT16, DTYPE_FLOAT64);
    sketch->walk[0] = draw_length(random, 12, 16);
    sketch->flavour = FLAVOUR_CANCELLING;
    sketch->ops = 1 << OP_SUM | (random_one_in(random, 2) ? 0 : sketch->ops);
}

/* Long enough for a back end to take its tiles out of order, and to specialise the usual jobs. */
static void outline_long(struct sketch *sketch, struct random *random)
{
    sketch->walk[0] = random_between(random, 32 * TILE_LENGTH, 72 * TILE_LENGTH);
    sketch->masked = false;
    if (random_one_in(random, 4))
        return;
    outline_contiguous(sketch, random);
    sketch->dtype = (uint32_t)random_between(random, DTYPE_FLOAT16, DTYPE_FLOAT64);
    sketch->second_dtype = sketch->dtype;
    sketch->flavour = (enum flavour)random_between(random, 0, FLAVOUR_RARE);
    if (random_one_in(random, 2))
        sketch->ops = 1 << OP_SUM | 1 << OP_VAR | (sketch->ops & OPS_EXTREMA) | 1 << OP_ARGMIN;
}

/* One operation alone on a long run, which has a loop of its own in each common type. */
static void outline_long_single(struct sketch *sketch, struct random *random)
{
    static const uint32_t ops[] = {OP_SUM, OP_DOT, OP_DOT, OP_VAR, OP_ARGMIN, OP_ARGMAX};
    static const enum flavour flavours[] = {FLAVOUR_CANCELLING, FLAVOUR_CANCELLING, FLAVOUR_SPREAD,
                                            FLAVOUR_RARE};
    outline_contiguous(sketch, random);
    sketch->walk[0] = random_between(random, 32 * TILE_LENGTH, 40 * TILE_LENGTH);
    if (!random_one_in(random, 3))
        sketch->dtype = common_dtypes[random_between(random, 0, 2)];
    sketch->second_dtype = sketch->dtype;
    sketch->flavour = flavours[random_between(random, 0, 3)];
    sketch->ops = 1u << ops[random_between(random, 0, 5)];
}

static void outline_short(struct sketch *sketch, struct random *random)
{
    sketch->walk[0] = random_one_in(random, 10) ? 0 : random_between(random, 1, 130);
}

/* A back end may take a short cut for a plain sum of one tile. These are that, or nearly. */
static void outline_small_sums(struct sketch *sketch, struct random *random)
{
    sketch->dtype = (uint32_t)random_between(random, DTYPE_BFLOAT16, DTYPE_FLOAT64);
    sketch->ops = 1 << OP_SUM | (random_one_in(random, 3) ? 1 << OP_MEAN : 0);
    sketch->walk[0] = draw_length(random, random_one_in(random, 2) ? 0 : 10, 11);
    sketch->flags &= ~(uint32_t)JOB_TIMED;
    sketch->exact = false;
    sketch->flavour = sketch->flags & JOB_SKIP_NAN ? FLAVOUR_SPECIAL : FLAVOUR_CANCELLING;
    sketch->layout = random_one_in(random, 2) ? LAYOUT_PADDED : LAYOUT_SCATTERED;
    if (random_one_in(random, 4))
        draw_extents(sketch->walk, 2, 9, random);
}

static void outline_selected(struct sketch *sketch, struct random *random)
{
    sketch->masked = !random_one_in(random, 3);
    if (!sketch->masked || random_one_in(random, 2)) {
        sketch->flags |= JOB_SKIP_NAN;
        sketch->dtype = (uint32_t)random_between(random, DTYPE_FLOAT16, DTYPE_FLOAT64);
        sketch->flavour = (enum flavour)random_between(random, FLAVOUR_RARE, FLAVOUR_CONSTANT);
    }
}

static void outline_special(struct sketch *sketch, struct random *random)
{
    sketch->flavour = (enum flavour)random_between(random, FLAVOUR_TIES, FLAVOUR_CONSTANT);
    sketch->ops |= OPS_EXTREMA;
}

static void outline_strided(struct sketch *sketch, struct random *random)
{
    draw_extents(sketch->walk, (unsigned)random_between(random, 1, MAX_RANK), 14, random);
    sketch->layout = random_one_in(random, 2) ? LAYOUT_PADDED : LAYOUT_SCATTERED;
    sketch->second_layout = random_one_in(random, 2) ? LAYOUT_DENSE : LAYOUT_SCATTERED;
}

static void outline_transposed(struct sketch *sketch, struct random *random)
{
    outline_special(sketch, random);
    draw_extents(sketch->walk, (unsigned)random_between(random, 2, MAX_RANK), 14, random);
    sketch->flags |= JOB_TRANSPOSED;
    sketch->layout = random_one_in(random, 3) ? LAYOUT_PADDED : LAYOUT_DENSE;
}

static void sketch_set_rows(struct sketch *sketch, struct random *random, uint64_t rows,
                            uint64_t length)
{
    sketch->flags &= ~(uint32_t)JOB_WHOLE;
    sketch->rows[0] = rows;
    sketch->walk[0] = length;
    sketch->second_layout = random_one_in(random, 2) ? LAYOUT_BROADCAST : sketch->layout;
}

static void outline_long_rows(struct sketch *sketch, struct random *random)
{
    uint64_t length = draw_length(random, 7, 14);
    sketch->layout = random_one_in(random, 4) ? LAYOUT_PADDED : LAYOUT_DENSE;
    sketch_set_rows(sketch, random, random_between(random, 1, 50000 / length), length);
}

static void outline_short_rows(struct sketch *sketch, struct random *random)
{
    uint64_t length = random_one_in(random, 20) ? 0 : draw_length(random, 0, 6);
    sketch->layout = random_one_in(random, 4) ? LAYOUT_PADDED : LAYOUT_DENSE;
    sketch_set_rows(sketch, random, random_between(random, 1, 20000 / (length + 8)), length);
}

static void outline_columns(struct sketch *sketch, struct random *random)
{
    uint64_t rows = draw_length(random, 1, 10);
    sketch->layout = LAYOUT_COLUMNS;
    sketch_set_rows(sketch, random, rows, random_between(random, 1, 60000 / rows));
}

/* Plain sums of floats are the rows that back ends specialise most. */
static void outline_row_sums(struct sketch *sketch, struct random *random)
{
    if (random_one_in(random, 3))
        outline_columns(sketch, random);
    else
        outline_short_rows(sketch, random);
    sketch->dtype = random_one_in(random, 2) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
    sketch->ops = (random_one_in(random, 4) ? 0 : 1 << OP_SUM);
    sketch->ops |= !sketch->ops || random_one_in(random, 4) ? 1 << OP_MEAN : 0;
    sketch->flags = 0;
    sketch->masked = sketch->exact = false;
    if (sketch->layout == LAYOUT_DENSE && random_one_in(random, 3)) {
        sketch->segments = SEGMENTS_RAGGED;
        sketch->walk[0] *= sketch->rows[0];
    }
}

static void outline_row_dots(struct sketch *sketch, struct random *random)
{
    uint64_t length = random_between(random, 5, 8) << random_between(random, 2, 7);
    sketch->layout = random_one_in(random, 4) ? LAYOUT_PADDED : LAYOUT_DENSE;
    sketch_set_rows(sketch, random, random_between(random, 17000, 40000) / length, length);
    sketch->second_layout = LAYOUT_BROADCAST;
    sketch->dtype = sketch->second_dtype = DTYPE_FLOAT32;
    sketch->ops = 1 << OP_DOT;
    sketch->masked = sketch->exact = false;
}

static void outline_strided_rows(struct sketch *sketch, struct random *random)
{
    unsigned bits = (unsigned)random_between(random, 2, 10);
    sketch->layout = (enum layout)random_between(random, LAYOUT_COLUMNS, LAYOUT_SCATTERED);
    sketch_set_rows(sketch, random, 1, 1);
    draw_extents(sketch->rows, (unsigned)random_between(random, 1, 3), bits, random);
    draw_extents(sketch->walk, random_one_in(random, 5) && !sketch->rows[2] ? 2 : 1, 14 - bits,
                 random);
    if (random_one_in(random, 2))
        sketch->second_layout = LAYOUT_SCATTERED;
}

/* Each row has several axes, which may lie between those of the rows in memory. */
static void outline_several_axes(struct sketch *sketch, struct random *random)
{
    unsigned bits = (unsigned)random_between(random, 1, 11),
             rank = (unsigned)random_between(random, 2, 3);
    sketch->layout = random_one_in(random, 4) ? LAYOUT_SCATTERED : LAYOUT_PERMUTED;
    sketch_set_rows(sketch, random, 1, 1);
    draw_extents(sketch->rows, MAX_RANK - rank, bits, random);
    draw_extents(sketch->walk, rank, 15 - bits, random);
    sketch->computed = random_one_in(random, 4);
}

static void outline_segments(struct sketch *sketch, struct random *random)
{
    sketch->layout = random_one_in(random, 4) ? LAYOUT_SCATTERED : LAYOUT_DENSE;
    sketch->segments = random_one_in(random, 2) ? SEGMENTS_RAGGED : SEGMENTS_ONE_HUGE;
    uint64_t length = random_one_in(random, 20) ? 0 : sketch->walk[0];
    sketch_set_rows(sketch, random, draw_length(random, 0, 10), length);
}

static void outline_bad_segments(struct sketch *sketch, struct random *random)
{
    outline_segments(sketch, random);
    sketch->segments = SEGMENTS_BAD;
    if (dtype_size(sketch->dtype) == 8)
        sketch->dtype = DTYPE_FLOAT64; /* an overflow as well would leave a choice of failures */
}

static void outline_any_shape(struct sketch *sketch, struct random *random)
{
    static void (*const outlines[])(struct sketch *, struct random *) = {
        outline_short,      outline_contiguous, outline_strided,      outline_long_rows,
        outline_short_rows, outline_columns,    outline_strided_rows, outline_segments};
    outlines[random_between(random, 0, 7)](sketch, random);
}

static void outline_refolded(struct sketch *sketch, struct random *random)
{
    static const enum flavour flavours[] = {FLAVOUR_HUGE, FLAVOUR_EDGE, FLAVOUR_EDGE,
                                            FLAVOUR_TIGHT};
    static const uint32_t ops[] = {1 << OP_MEAN, 1 << OP_NORM2, 1 << OP_DOT,
                                   1 << OP_VAR | 1 << OP_STD,
                                   1 << OP_MEAN | 1 << OP_STD | 1 << OP_NORM2 | 1 << OP_DOT};
    outline_any_shape(sketch, random);
    sketch->dtype = DTYPE_FLOAT64;
    sketch->flavour = flavours[random_between(random, 0, 3)];
    sketch->ops = ops[random_between(random, 0, 4)];
    if (random_one_in(random, 4)) {
        sketch->dtype = random_one_in(random, 2) ? DTYPE_INT64 : DTYPE_UINT64;
        sketch->flavour = FLAVOUR_TIGHT;
        sketch->ops |= 1 << OP_VAR;
    }
}

static void outline_integer_dots(struct sketch *sketch, struct random *random)
{
    static const enum flavour flavours[] = {FLAVOUR_HUGE, FLAVOUR_EDGE, FLAVOUR_SPREAD,
                                            FLAVOUR_CONSTANT};
    outline_any_shape(sketch, random);
    sketch->dtype = (uint32_t)random_between(random, DTYPE_BOOL, DTYPE_UINT64);
    sketch->second_dtype = (uint32_t)random_between(random, DTYPE_BOOL, DTYPE_UINT64);
    sketch->second_dtype = random_one_in(random, 3) ? sketch->dtype : sketch->second_dtype;
    sketch->flavour = flavours[random_between(random, 0, 3)];
    sketch->ops = 1 << OP_DOT | (random_one_in(random, 4) ? 1 << OP_MEAN : 0);
}

static void outline_exact(struct sketch *sketch, struct random *random)
{
    outline_any_shape(sketch, random);
    sketch->dtype = random_one_in(random, 2) ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    sketch->ops |= 1 << OP_SUM;
    sketch->exact = true;
}

/* A back end may scale each tile of an exact sum by those before it. */
static void outline_long_exact(struct sketch *sketch, struct random *random)
{
    static const enum flavour flavours[] = {FLAVOUR_PLAIN, FLAVOUR_CANCELLING, FLAVOUR_SHIFTING,
                                            FLAVOUR_SHIFTING, FLAVOUR_RARE};
    outline_contiguous(sketch, random);
    sketch->walk[0] = random_between(random, 2 * TILE_LENGTH, 40 * TILE_LENGTH);
    sketch->dtype = random_one_in(random, 4) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
    sketch->flavour = flavours[random_between(random, 0, 4)];
    sketch->ops = 1 << OP_SUM;
    sketch->exact = true;
}

static void outline_overflow(struct sketch *sketch, struct random *random)
{
    outline_any_shape(sketch, random);
    sketch->dtype = random_one_in(random, 2) ? DTYPE_INT64 : DTYPE_UINT64;
    sketch->flavour = random_one_in(random, 2) ? FLAVOUR_RARE : FLAVOUR_SPREAD;
    sketch->ops |= 1 << OP_SUM;
}

static void outline_histogram(struct sketch *sketch, struct random *random)
{
    sketch->kind = JOB_HISTOGRAM;
    sketch->flags &= ~(uint32_t)JOB_WHOLE;
    sketch->flags |= random_one_in(random, 3) ? JOB_ACCUMULATE : 0;
    sketch->edges = random_one_in(random, 3) ? EDGES_EXPLICIT : EDGES_EQUAL;
    sketch->bins = (uint32_t)(random_one_in(random, 6) ? draw_length(random, 12, 17)
                                                       : draw_length(random, 0, 9));
    if (!sketch->rows[0] && random_one_in(random, 4))
        outline_strided(sketch, random);
}

static void outline_weighted_histogram(struct sketch *sketch, struct random *random)
{
    outline_histogram(sketch, random);
    sketch->weighted = true;
    sketch->bins = sketch->bins % 2000 + 1;
}

static void outline_row_histograms(struct sketch *sketch, struct random *random)
{
    sketch->layout = (enum layout)random_between(random, LAYOUT_DENSE, LAYOUT_SCATTERED);
    sketch_set_rows(sketch, random, draw_length(random, 1, 5), draw_length(random, 0, 12) - 1);
    if (random_one_in(random, 3))
        sketch->segments = (enum segments)random_between(random, SEGMENTS_RAGGED, SEGMENTS_BAD);
    else if (random_one_in(random, 3))
        sketch->rows[1] = 2;
    outline_histogram(sketch, random);
    sketch->weighted = random_one_in(random, 3);
    sketch->bins = sketch->bins % 70 + 1;
}

static void outline_bad_edges(struct sketch *sketch, struct random *random)
{
    if (random_one_in(random, 3))
        outline_row_histograms(sketch, random);
    else
        outline_histogram(sketch, random);
    sketch->segments = SEGMENTS_NONE;
    sketch->edges = EDGES_BAD;
}

static void outline_copy(struct sketch *sketch, struct random *random)
{
    static const enum layout layouts[] = {LAYOUT_DENSE, LAYOUT_PADDED, LAYOUT_SCATTERED};
    sketch->kind = JOB_COPY;
    sketch->flags &= JOB_TIMED;
    sketch->flavour = FLAVOUR_SPREAD;
    if (random_one_in(random, 4))
        return;
    draw_extents(sketch->walk, (unsigned)random_between(random, 1, MAX_RANK),
                 (unsigned)random_between(random, 0, 15), random);
    sketch->layout = layouts[random_between(random, 0, 2)];
    sketch->second_layout = layouts[random_between(random, 0, 2)];
}

static void outline_transposing_copy(struct sketch *sketch, struct random *random)
{
    outline_copy(sketch, random);
    memset(sketch->walk, 0, sizeof sketch->walk);
    draw_extents(sketch->walk, (unsigned)random_between(random, 2, MAX_RANK), 15, random);
    sketch->layout = LAYOUT_PERMUTED;
    sketch->second_layout = LAYOUT_DENSE;
}

static void outline_fill(struct sketch *sketch, struct random *random)
{
    outline_copy(sketch, random);
    sketch->kind = JOB_FILL;
}

static void outline_store(struct sketch *sketch, struct random *random)
{
    enum flavour flavour = sketch->flavour;
    outline_copy(sketch, random);
    sketch->kind = JOB_STORE;
    sketch->flavour = flavour;
}

static void outline_computed(struct sketch *sketch, struct random *random)
{
    if (random_one_in(random, 2))
        outline_any_shape(sketch, random);
    else if (random_one_in(random, 5))
        outline_transposed(sketch, random);
    sketch->masked = random_one_in(random, 2);
    sketch->computed = true;
}

/* A tile that is in doubt must be computed again. Those of columns are not adjacent places. */
static void outline_computed_refolds(struct sketch *sketch, struct random *random)
{
    outline_refolded(sketch, random);
    if (random_one_in(random, 2))
        sketch->layout = LAYOUT_COLUMNS;
    sketch->computed = true;
}

static void outline_computed_segments(struct sketch *sketch, struct random *random)
{
    if (random_one_in(random, 4))
        outline_bad_segments(sketch, random);
    else
        outline_segments(sketch, random);
    sketch->computed = true;
}

static void outline_computed_histogram(struct sketch *sketch, struct random *random)
{
    static void (*const outlines[])(struct sketch *, struct random *) = {
        outline_histogram,      outline_histogram,      outline_weighted_histogram,
        outline_row_histograms, outline_row_histograms, outline_bad_edges};
    outlines[random_between(random, 0, 5)](sketch, random);
    sketch->masked = random_one_in(random, 2);
    sketch->computed = true;
}

/* Rows are single elements, a few of them, or so many that a slice takes only part of one. */
static void outline_take(struct sketch *sketch, struct random *random)
{
    static const enum layout layouts[] = {LAYOUT_DENSE, LAYOUT_DENSE, LAYOUT_COLUMNS, LAYOUT_PADDED,
                                          LAYOUT_SCATTERED};
    unsigned row_bits = random_one_in(random, 3) ? 0 : (unsigned)random_between(random, 1, 12);
    *sketch = (struct sketch){JOB_TAKE, .dtype = sketch->dtype, .flavour = sketch->flavour};
    draw_extents(sketch->rows, random_one_in(random, 3) ? 2 : 1, row_bits, random);
    draw_extents(sketch->walk, (unsigned)random_between(random, 1, 3),
                 (unsigned)random_between(random, 11, 15) - (row_bits < 11 ? row_bits : 11),
                 random);
    sketch->layout = layouts[random_between(random, 0, 4)];
    sketch->second_layout = layouts[random_between(random, 0, 4)];
    sketch->computed = row_bits < 8 && random_one_in(random, 3);
    sketch->fails = random_one_in(random, 4);
}

static void outline_compress(struct sketch *sketch, struct random *random)
{
    outline_take(sketch, random);
    sketch->kind = JOB_COMPRESS;
    sketch->positions = random_one_in(random, 4);
    if (random_one_in(random, 20))
        memset(sketch->walk, 0, sizeof sketch->walk);
}

void case_draw(const struct test_case *test_case, struct trial *trial, struct rig *rig,
               uint64_t seed)
{
    trial_start(trial, rig, seed);
    struct sketch sketch = draw_sketch(&trial->random);
    test_case->outline(&sketch, &trial->random);
    sketch_build(&sketch, trial);
}

const struct test_case test_cases[CASE_COUNT] = {
    {"contiguous", outline_contiguous},
    {"order_of_additions", outline_order},
    {"long", outline_long},
    {"short", outline_short},
    {"masks_and_skipped_nans", outline_selected},
    {"special_values_and_ties", outline_special},
    {"strided", outline_strided},
    {"transposed", outline_transposed},
    {"long_rows", outline_long_rows},
    {"short_rows", outline_short_rows},
    {"columns", outline_columns},
    {"row_sums", outline_row_sums},
    {"row_dots", outline_row_dots},
    {"strided_rows", outline_strided_rows},
    {"segments", outline_segments},
    {"bad_segments", outline_bad_segments},
    {"exact_sums", outline_exact},
    {"overflow", outline_overflow},
    {"histograms", outline_histogram},
    {"weighted_histograms", outline_weighted_histogram},
    {"row_histograms", outline_row_histograms},
    {"bad_edges", outline_bad_edges},
    {"copies", outline_copy},
    {"fills", outline_fill},
    {"small_sums", outline_small_sums},
    {"long_exact_sums", outline_long_exact},
    {"long_single_operations", outline_long_single},
    {"several_at_once", .run = run_together},
    {"cancel", .run = run_cancelling},
    {"beside_an_endless_job", .run = run_beside_endless},
    {"program_stores", outline_store},
    {"program_reductions", outline_computed},
    {"program_segments", outline_computed_segments},
    {"program_histograms", outline_computed_histogram},
    {"program_forms", .run = run_every_form},
    {"refolded_tiles", outline_refolded},
    {"program_refolds", outline_computed_refolds},
    {"integer_dots", outline_integer_dots},
    {"takes", outline_take},
    {"compresses", outline_compress},
    {"several_axes", outline_several_axes},
    {"transposing_copies", outline_transposing_copy},
};
