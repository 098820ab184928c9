/*
 * Holds each of the CPU's traversals to the scalar definition, on every instruction set, at the
 * sizes where it changes its ways. These jobs are too large for the suite that the GPU shares.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "cpu/histogram/loops.h"
#include "cpu/strategy.h"
#include "tests/backend/cases.h"
#include "tests/backend/cpu_rig.h"

/* Any type, and mostly one operation alone, since some work is skipped when it is not needed. */
static void sketch_vary(struct sketch *sketch, struct random *random, uint64_t rows,
                        uint64_t length)
{
    sketch->flags &= ~(uint32_t)JOB_WHOLE;
    sketch->rows[0] = rows;
    sketch->walk[0] = length;
    sketch->dtype = (uint32_t)random_between(random, DTYPE_BOOL, DTYPE_FLOAT64);
    if (random_one_in(random, 2))
        sketch->second_dtype = sketch->dtype;
    if (random_one_in(random, 2))
        sketch->ops = 1u << random_between(random, 0, OP_END - 1);
    if (random_one_in(random, 6))
        sketch->ops |= 1u << OP_MEAN | 1u << OP_STD;
    sketch->second_layout = random_one_in(random, 3) ? sketch->layout : LAYOUT_BROADCAST;
}

static void outline_tiny_rows(struct sketch *sketch, struct random *random)
{
    sketch_vary(sketch, random, random_between(random, 200, 900), random_between(random, 1, 9));
}

static void outline_longest_short_rows(struct sketch *sketch, struct random *random)
{
    sketch_vary(sketch, random, random_between(random, 60, 140),
                random_between(random, LONGEST_SHORT_ROW - 2, LONGEST_SHORT_ROW + 2));
}

/* Their strips have every width, and end at every place. */
static void outline_summed_rows(struct sketch *sketch, struct random *random)
{
    uint64_t most = UINT64_C(64) << random_between(random, 0, 4);
    sketch_vary(sketch, random, random_between(random, 2, 12000 / most),
                random_between(random, most / 2, most));
    sketch->ops &= ~OPS_EXTREMA;
    sketch->ops |= sketch->ops ? 0 : 1u << OP_DOT;
    sketch->exact = false;
}

static void outline_rows_near_a_tile(struct sketch *sketch, struct random *random)
{
    sketch_vary(sketch, random, random_between(random, 2, 45),
                random_between(random, TILE_LENGTH - 1, TILE_LENGTH + 1));
}

/* There are often more than are finished together. Some have a vector that is too long to keep. */
static void outline_rows_of_several_tiles(struct sketch *sketch, struct random *random)
{
    bool is_many = random_one_in(random, 3);
    sketch_vary(sketch, random, random_between(random, 2, is_many ? 70 : 6),
                random_between(random, TILE_LENGTH + 1,
                               is_many ? 3 * TILE_LENGTH : MAX_BLOCK_LENGTH + TILE_LENGTH));
    if (random_one_in(random, 3))
        sketch->ops |= 1u << OP_DOT;
}

/* Light work on many blocks, with some left over. Long rows of it can be read in quarters. */
static void outline_quarters(struct sketch *sketch, struct random *random)
{
    static const uint32_t ops[] = {OP_SUM, OP_DOT, OP_NORM2, OP_MAX, OP_ARGMIN, OP_ARGMAX};
    bool is_long = random_one_in(random, 2);
    uint64_t places = random_between(random, 64 * TILE_LENGTH, 150 * TILE_LENGTH);
    uint64_t length =
        is_long ? places : lesser(random_between(random, LONGEST_SHORT_ROW + 1, 1200), TILE_LENGTH);
    sketch->layout = LAYOUT_DENSE;
    sketch_vary(sketch, random, is_long ? random_between(random, 1, 2) : places / length, length);
    sketch->ops = 1u << ops[random_between(random, 0, sizeof ops / sizeof *ops - 1)];
    sketch->flags &= ~(uint32_t)JOB_SKIP_NAN;
    sketch->masked = sketch->computed = sketch->exact = false;
}

/* Shorter rows are read in quarters only if their matrix is large. */
static void outline_quarters_of_a_matrix(struct sketch *sketch, struct random *random)
{
    static const uint32_t ops[] = {OP_SUM, OP_DOT, OP_ARGMAX};
    uint32_t dtype = random_one_in(random, 3) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
    uint64_t length = lesser(random_between(random, 1600 / dtype_size(dtype), 1200), TILE_LENGTH);
    *sketch = (struct sketch){JOB_REDUCE,
                              .walk = {length},
                              .rows = {(33 << 20) / (length * dtype_size(dtype))},
                              .dtype = dtype,
                              .second_dtype = dtype,
                              .second_layout = LAYOUT_BROADCAST,
                              .ops = 1u << ops[random_between(random, 0, 2)]};
}

static void outline_streamed_results(struct sketch *sketch, struct random *random)
{
    uint64_t rows = LEAST_STREAMED_RESULTS / 8 + random_between(random, 0, 100);
    sketch->segments = random_one_in(random, 2) ? SEGMENTS_RAGGED : SEGMENTS_NONE;
    sketch_vary(sketch, random, rows, sketch->segments ? 2 * rows : 2);
    sketch->ops = OPS_ALL;
}

static void outline_long_columns(struct sketch *sketch, struct random *random)
{
    bool is_wide = random_one_in(random, 8);
    sketch->layout = LAYOUT_COLUMNS;
    sketch_vary(sketch, random,
                is_wide ? random_between(random, 129, 300) : random_between(random, 2, 9),
                random_between(random, TILE_LENGTH, is_wide ? TILE_LENGTH + 40 : 6 * TILE_LENGTH));
}

/* One fold of plain elements, whose blocks make runs. The last tile has any number of strips. */
static void outline_runs_of_columns(struct sketch *sketch, struct random *random)
{
    static const enum op ops[] = {OP_SUM, OP_STD, OP_DOT, OP_DOT, OP_NORM1, OP_NORM2};
    uint64_t width = random_between(random, 2, random_one_in(random, 3) ? 300 : 20);
    sketch->layout = LAYOUT_COLUMNS;
    sketch_vary(sketch, random, width,
                random_between(random, TILE_LENGTH / 2, TILE_LENGTH + 30000 / width));
    if (random_one_in(random, 4))
        sketch->walk[0] = power_ceiling(sketch->walk[0] / 2);
    sketch->ops = 1u << ops[random_between(random, 0, sizeof ops / sizeof *ops - 1)];
    sketch->second_layout = LAYOUT_BROADCAST;
    sketch->flags &= ~(uint32_t)JOB_SKIP_NAN;
    sketch->masked = sketch->computed = sketch->exact = false;
}

/* One band of groups or two, in two or three pieces. */
static void outline_bands_of_columns(struct sketch *sketch, struct random *random)
{
    sketch->layout = LAYOUT_COLUMNS;
    sketch_vary(sketch, random, random_between(random, GROUP_ROWS + 1, 5 * PLAIN_GROUP_ROWS),
                random_between(random, TILE_LENGTH + 1, 2 * TILE_LENGTH + 100));
    sketch->ops |= 1u << OP_MEAN;
}

/* The widest strips, in one group or several. Those of long columns make the shortest pieces. */
static void outline_wide_extrema(struct sketch *sketch, struct random *random)
{
    bool is_long = random_one_in(random, 4);
    sketch->layout = LAYOUT_COLUMNS;
    sketch_vary(
        sketch, random, 0,
        random_between(random, is_long ? TILE_LENGTH + 1 : 9, is_long ? TILE_LENGTH + 400 : 150));
    uint64_t bytes = is_long ? WIDEST_STRIP_BYTES : WIDE_STRIP_BYTES;
    uint64_t widest = lesser(bytes / dtype_size(sketch->dtype), COMPARED_GROUP_ROWS);
    sketch->rows[0] = random_between(random, widest - 9, is_long ? widest + 9 : 2 * widest + 9);
    sketch->ops = 1u << (random_one_in(random, 2) ? OP_ARGMAX : OP_MAX) |
                  (random_one_in(random, 2) ? 1u << OP_ARGMIN : 0);
    sketch->masked = sketch->computed = false;
}

/* Each piece is a tile. Its totals may be in doubt when those of its sibling are not. */
static void outline_pieces_of_columns(struct sketch *sketch, struct random *random)
{
    sketch->layout = LAYOUT_COLUMNS;
    sketch_vary(sketch, random, random_between(random, MAX_TOTALS / 2 + 1, MAX_TOTALS / 2 + 9),
                random_between(random, TILE_LENGTH + 1, 4 * TILE_LENGTH + 3));
    if (random_one_in(random, 2))
        sketch->dtype = DTYPE_FLOAT64;
}

/* Wider than a tile that is gathered at once, or rows whose tiny lines lie between each other's. */
static void outline_gathered_columns(struct sketch *sketch, struct random *random)
{
    sketch->layout = random_one_in(random, 3) ? LAYOUT_SCATTERED : LAYOUT_PERMUTED;
    sketch->second_layout = random_one_in(random, 2) ? LAYOUT_BROADCAST : sketch->layout;
    sketch->flags &= ~(uint32_t)JOB_WHOLE;
    sketch->rows[0] = random_between(random, 8, 200);
    sketch->walk[0] = random_between(random, 2, 4);
    sketch->walk[1] = random_between(random, 200, 900);
    sketch->computed = random_one_in(random, 5);
}

/* Long rows whose places cross their memory, in any operand, and may fill several copies. */
static void outline_gathered_regions(struct sketch *sketch, struct random *random)
{
    sketch->layout = random_one_in(random, 4) ? LAYOUT_DENSE : LAYOUT_PERMUTED;
    sketch->second_layout = LAYOUT_PERMUTED;
    for (size_t axis = 0; axis < 3; axis++)
        sketch->walk[axis] = random_between(random, 17, 70);
    if (random_one_in(random, 2)) {
        sketch->flags &= ~(uint32_t)JOB_WHOLE;
        sketch->rows[0] = 2;
    }
}

static void outline_many_segments(struct sketch *sketch, struct random *random)
{
    uint64_t mean = UINT64_C(1) << random_between(random, 0, 8), count = 20 + 1500 / mean;
    sketch->segments = SEGMENTS_RAGGED;
    sketch_vary(sketch, random, count, count * mean);
}

/* With the largest slices, a piece of a row has as many tiles as their totals have room for. */
static void outline_longest_pieces(struct sketch *sketch, struct random *random)
{
    sketch->dtype = random_one_in(random, 2) ? DTYPE_UINT32 : DTYPE_INT64;
    sketch->walk[0] = MAX_TOTALS * TILE_LENGTH + random_between(random, 0, 2 * TILE_LENGTH);
    sketch->flavour = FLAVOUR_SPREAD;
    sketch->ops = 1u << OP_SUM | 1u << OP_VAR | 1u << OP_ARGMAX;
}

static void sketch_count(struct sketch *sketch, struct random *random, enum edges edges)
{
    sketch->kind = JOB_HISTOGRAM;
    sketch->flags &= ~(uint32_t)JOB_WHOLE;
    sketch->edges = edges;
    sketch->bins = (uint32_t)random_between(random, 1, random_one_in(random, 4) ? 5000 : 300);
}

static void outline_integer_edges(struct sketch *sketch, struct random *random)
{
    sketch_count(sketch, random, EDGES_INTEGERS);
    sketch->dtype = (uint32_t)random_between(random, DTYPE_INT8, DTYPE_UINT64);
    sketch->walk[0] = random_between(random, 16, 5000);
}

/* These are long enough to repay a table of every bit pattern. */
static void outline_patterns(struct sketch *sketch, struct random *random)
{
    bool is_searched = !random_one_in(random, 6);
    sketch_count(sketch, random, is_searched ? EDGES_EXPLICIT : EDGES_EQUAL);
    do
        sketch->dtype = (uint32_t)random_between(random, DTYPE_BOOL, DTYPE_FLOAT64);
    while (dtype_size(sketch->dtype) > 2);
    sketch->walk[0] =
        ((is_searched ? 2 : 16) << 8 * dtype_size(sketch->dtype)) + random_between(random, 0, 5000);
}

/* Plain integers have so few patterns that their tallies carry. A second row reuses the tally. */
static void outline_tallied_patterns(struct sketch *sketch, struct random *random)
{
    static const uint32_t dtypes[] = {DTYPE_INT16, DTYPE_UINT16, DTYPE_FLOAT16, DTYPE_BFLOAT16};
    sketch_count(sketch, random, random_one_in(random, 2) ? EDGES_EXPLICIT : EDGES_EQUAL);
    sketch->dtype = dtypes[random_between(random, 0, 3)];
    sketch->flavour = random_one_in(random, 3) ? FLAVOUR_SPREAD : FLAVOUR_RARE;
    sketch->masked = random_one_in(random, 2);
    sketch->walk[0] = LEAST_LENGTH_FOR_TALLY + random_between(random, 0, 5000);
    sketch->rows[0] = random_one_in(random, 4) ? 2 : 0;
}

struct traversal_case {
    struct test_case test_case;
    unsigned rounds;
    enum prefetcher prefetcher; /* 0 for this CPU's default */
};

static void test_traversal_matches_the_definition(void **state)
{
    static const char *const names[] = {"baseline", "avx2", "avx512"};
    const struct traversal_case *one = *state;
    for (uint64_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct backend_options options = {.threads = 1, .isa = names[i], .slice_bytes = 8 << 20};
        struct rig rig;
        if (!cpu_rig_open(&rig, &options))
            continue;
        rig_set_knob(&rig, "prefetcher", one->prefetcher);
        for (uint64_t seed = i * one->rounds; seed < (i + 1) * one->rounds; seed++) {
            struct trial trial;
            case_draw(&one->test_case, &trial, &rig, seed);
            trial_stage(&trial, 1);
            rig_submit(&rig, &trial.ticket);
            rig_wait(&rig, &trial.ticket);
            assert_true(trial_finish(&trial));
        }
        rig_close(&rig);
    }
}

/* The argument multiplies the number of rounds. */
int main(int argc, char **argv)
{
    static struct traversal_case cases[] = {
        {{"tiny_rows", outline_tiny_rows}, 120},
        {{"longest_short_rows", outline_longest_short_rows}, 60},
        {{"summed_rows", outline_summed_rows}, 200},
        {{"rows_near_a_tile", outline_rows_near_a_tile}, 60},
        {{"rows_of_several_tiles", outline_rows_of_several_tiles}, 100},
        {{"quarters", outline_quarters}, 60, PREFETCHER_QUARTERS},
        {{"quarters_of_a_matrix", outline_quarters_of_a_matrix}, 3, PREFETCHER_QUARTERS},
        {{"streamed_results", outline_streamed_results}, 2},
        {{"long_columns", outline_long_columns}, 60},
        {{"runs_of_columns", outline_runs_of_columns}, 80},
        {{"bands_of_columns", outline_bands_of_columns}, 3},
        {{"wide_extrema", outline_wide_extrema}, 18},
        {{"pieces_of_columns", outline_pieces_of_columns}, 10},
        {{"gathered_columns", outline_gathered_columns}, 40},
        {{"gathered_regions", outline_gathered_regions}, 25},
        {{"many_segments", outline_many_segments}, 120},
        {{"longest_pieces", outline_longest_pieces}, 2},
        {{"integer_edges", outline_integer_edges}, 300},
        {{"patterns", outline_patterns}, 24},
        {{"tallied_patterns", outline_tallied_patterns}, 6},
    };
    struct CMUnitTest tests[sizeof cases / sizeof *cases];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cases[i].rounds *= argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1;
        tests[i] = (struct CMUnitTest){.name = cases[i].test_case.name,
                                       .test_func = test_traversal_matches_the_definition,
                                       .initial_state = &cases[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
