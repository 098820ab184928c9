/* The scores have the bits of the reductions, and the screen rules out no row that it must keep. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "compute/op.h"
#include "compute/search/screen.h"
#include "compute/tile.h"
#include "compute/tree.h"
#include "tests/backend/search_data.h"

struct pair {
    struct search_vector row, query;
    uint32_t columns;
};

static struct pair pair_make(uint64_t seed, uint32_t most_columns)
{
    static double elements[2][SEARCH_MAX_COLUMNS];
    struct random random = {seed};
    struct search_vector vectors[2];
    struct search_data data = {(uint32_t)(seed % DATA_END),
                               (uint32_t)random_between(&random, 1, most_columns),
                               random_bits(&random)};
    for (int i = 0; i < 2; i++) {
        uint32_t dtype = search_dtype_pick(&random);
        vectors[i] = (struct search_vector){{(uintptr_t)elements[i], dtype_size(dtype)}, dtype};
        search_data_write(&data, &random, vectors[i], i == 0 ? 100 : -1);
    }
    return (struct pair){vectors[0], vectors[1], data.columns};
}

/* OP_SUM stands for the sum of the squared differences. */
static uint64_t pair_reduce(struct pair pair, uint32_t op)
{
    static struct tile tile;
    static struct tree tree;
    bool subtracts = op == OP_SUM;
    struct recipe recipe = recipe_make(1u << op, subtracts ? DTYPE_FLOAT64 : pair.row.dtype,
                                       op == OP_DOT ? pair.query.dtype : DTYPE_NONE, 0);
    tile.dtype = recipe.dtype;
    tile.second_dtype = pair.query.dtype;
    tree.leaves = 0;
    for (uint32_t column = 0; column < pair.columns;) {
        for (tile.length = 0; tile.length < TILE_LENGTH && column < pair.columns; column++) {
            double gap = search_element(pair.row, column) - search_element(pair.query, column);
            uint64_t x = dtype_load(pair.row.dtype, strided_address(pair.row.elements, column));
            tile.wide[tile.length] = subtracts ? bits_from_double(gap * gap) : x;
            tile.second[tile.length] =
                dtype_load(pair.query.dtype, strided_address(pair.query.elements, column));
            tile.unmasked[tile.length++] = true;
        }
        struct state leaf = tile_state(&tile, recipe.needs, NULL);
        tree_append(&tree, &leaf, recipe.needs);
    }
    struct state root = tree_root(&tree, recipe.needs);
    return op_finish(op, &recipe, &root);
}

static double pair_score(struct pair pair, uint32_t metric)
{
    return search_score(metric, pair.row, pair.query, search_norm(pair.query, pair.columns),
                        pair.columns);
}

static void test_scores_have_the_bits_of_the_reductions(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        struct pair pair = pair_make(seed, seed % 16 ? 100 : SEARCH_MAX_COLUMNS);
        assert_int_equal(bits_canonical(pair_score(pair, METRIC_DOT)), pair_reduce(pair, OP_DOT));
        assert_int_equal(bits_canonical(pair_score(pair, METRIC_L2)), pair_reduce(pair, OP_SUM));
        assert_int_equal(bits_canonical(search_norm(pair.row, pair.columns)),
                         pair_reduce(pair, OP_NORM2));
    }
}

static float flushed(float value)
{
    return fabsf(value) < 0x1p-126f ? 0 : value;
}

/* Adding one term after another, unfused and flushed, is the least exact way that is allowed. */
static float rough_product(struct search_vector a, struct search_vector b, uint32_t columns)
{
    float sum = 0;
    for (uint32_t column = 0; column < columns; column++)
        sum = flushed(sum + flushed(flushed((float)search_element(a, column)) *
                                    flushed((float)search_element(b, column))));
    return sum;
}

static bool pair_is_ruled_out(struct pair pair, uint32_t metric, double threshold)
{
    float squares = rough_product(pair.row, pair.row, pair.columns);
    return screen_rules_out(
        screen_make(metric, pair.columns, search_norm(pair.query, pair.columns), threshold),
        rough_product(pair.row, pair.query, pair.columns), squares, screen_row_norm(squares));
}

static void assert_screen_is_sound(struct pair pair)
{
    for (uint32_t metric = 0; metric < METRIC_END; metric++) {
        double score = pair_score(pair, metric);
        assert_false(pair_is_ruled_out(pair, metric, search_worst_score(metric)));
        assert_true(isnan(score) || !pair_is_ruled_out(pair, metric, score));
    }
}

static void test_the_screen_keeps_a_row_that_ties_with_the_threshold(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 10000; seed++)
        assert_screen_is_sound(pair_make(seed, seed % 100 ? 2 + seed % 30 : 4000));
}

/* Every term after the first is just too small to change the float32 sum. */
static void test_the_screen_allows_for_errors_that_all_go_one_way(void **state)
{
    (void)state;
    static double elements[SEARCH_MAX_COLUMNS];
    for (size_t i = 0; i < SEARCH_MAX_COLUMNS; i++)
        elements[i] = i == 0 ? 1 : 0x1.fffp-13;
    struct search_vector vector = {{(uintptr_t)elements, sizeof *elements}, DTYPE_FLOAT64};
    assert_screen_is_sound((struct pair){vector, vector, SEARCH_MAX_COLUMNS});
}

static void test_the_screen_rules_out_an_ordinary_row_that_is_a_little_worse(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 100; round++) {
        struct pair pair = pair_make(round * DATA_END + DATA_PLAIN, 400);
        double row = search_norm(pair.row, pair.columns);
        double query = search_norm(pair.query, pair.columns);
        double gains[METRIC_END] = {row * query, 1, -(row + query) * (row + query)};
        for (uint32_t metric = 0; metric < METRIC_END; metric++)
            assert_true(
                pair_is_ruled_out(pair, metric, pair_score(pair, metric) + gains[metric] * 1e-4));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scores_have_the_bits_of_the_reductions),
        cmocka_unit_test(test_the_screen_keeps_a_row_that_ties_with_the_threshold),
        cmocka_unit_test(test_the_screen_allows_for_errors_that_all_go_one_way),
        cmocka_unit_test(test_the_screen_rules_out_an_ordinary_row_that_is_a_little_worse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
