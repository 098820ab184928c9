/* The order of additions, against recursive statements of it, and results against plain loops. */
#include "compute/tree.h"

#include "compute/op.h"
#include "compute/tile.h"
#include "tests/unit/unit.h"

#define MAX_LEAVES 300

static struct state tree_by_recursion(const struct state *leaves, size_t count, uint32_t needs)
{
    if (count <= 1)
        return count ? leaves[0] : state_empty();
    size_t split = 1;
    while (2 * split < count)
        split *= 2;
    struct state left = tree_by_recursion(leaves, split, needs);
    struct state right = tree_by_recursion(leaves + split, count - split, needs);
    state_merge(&left, &right, needs);
    return left;
}

static void test_the_tree_splits_at_the_greatest_power_of_two(void **state)
{
    (void)state;
    const uint32_t needs = NEED_SUM | NEED_DEVIATIONS;
    struct random random = {1};
    struct state leaves[MAX_LEAVES];
    struct tree tree = {0};
    for (size_t count = 0; count < MAX_LEAVES; count++) {
        struct state root = tree_root(&tree, needs),
                     expected = tree_by_recursion(leaves, count, needs);
        assert_int_equal(root.count, expected.count);
        assert_same_double(root.sum, expected.sum);
        assert_same_double(root.deviations, expected.deviations);
        leaves[count] = state_empty();
        leaves[count].count = random_between(&random, 1, TILE_LENGTH);
        leaves[count].sum = random_double(&random, 1010, 1030);
        tree_append(&tree, &leaves[count], needs);
    }
}

/* The last addition joins the even places with the odd ones, and so on down. */
static double fold_by_recursion(const double *values, size_t length, size_t first, size_t step)
{
    if (step == TILE_LENGTH)
        return first < length ? values[first] : 0;
    return fold_by_recursion(values, length, first, 2 * step) +
           fold_by_recursion(values, length, first + step, 2 * step);
}

static struct state state_of(const double *values, uint32_t length, uint64_t first, uint32_t needs)
{
    struct tile tile = {DTYPE_FLOAT64, length};
    for (uint32_t i = 0; i < length; i++) {
        tile.wide[i] = bits_from_double(values[i]);
        tile.position[i] = first + i;
        tile.unmasked[i] = true;
    }
    struct exact unused = {0};
    return tile_state(&tile, needs, &unused);
}

static void test_a_tile_folds_by_halves(void **state)
{
    (void)state;
    struct random random = {2};
    double values[TILE_LENGTH];
    for (uint32_t length = 1; length <= TILE_LENGTH; length++) {
        values[length - 1] = random_double(&random, 1000, 1040);
        assert_same_double(state_of(values, length, 0, NEED_SUM).sum + 0.0,
                           fold_by_recursion(values, length, 0, 1) + 0.0);
    }
}

/* The values go in two tiles, so that their states have to merge. */
static uint64_t result_of(uint32_t op, const double *values, uint32_t length, uint32_t split)
{
    struct recipe recipe = recipe_make(1u << op, DTYPE_FLOAT64, DTYPE_NONE, 0);
    recipe.ddof = 1;
    struct state left = state_of(values, split, 0, recipe.needs);
    struct state right = state_of(values + split, length - split, split, recipe.needs);
    state_merge(&left, &right, recipe.needs);
    return op_finish(op, &recipe, &left);
}

static void test_the_first_nan_or_the_first_of_a_tie_wins(void **state)
{
    (void)state;
    static const double choices[] = {-INFINITY, -1, -0x1p-1074, -0.0, 0.0, 1, INFINITY, NAN, -NAN};
    struct random random = {3};
    for (int round = 0; round < 5000; round++) {
        double values[4];
        uint32_t least = 0, greatest = 0, split = (uint32_t)random_between(&random, 0, 4);
        for (uint32_t i = 0; i < 4; i++) {
            values[i] = choices[random_between(&random, 0, 8)];
            least = !isnan(values[least]) && !(values[i] >= values[least]) ? i : least;
            greatest = !isnan(values[greatest]) && !(values[i] <= values[greatest]) ? i : greatest;
        }
        assert_int_equal(result_of(OP_ARGMIN, values, 4, split), least);
        assert_int_equal(result_of(OP_ARGMAX, values, 4, split), greatest);
        assert_int_equal(result_of(OP_MIN, values, 4, split), bits_canonical(values[least]));
        assert_int_equal(result_of(OP_MAX, values, 4, split), bits_canonical(values[greatest]));
    }
}

static void test_results_of_a_small_row_and_of_an_empty_one(void **state)
{
    (void)state;
    const double values[] = {-6, 0, 2, 8};
    const double expected[][3] = {
        {OP_SUM, 4, 0},     {OP_MEAN, 1, NAN}, {OP_VAR, 100.0 / 3, NAN}, {OP_NORM1, 16, 0},
        {OP_NORMINF, 8, 0}, {OP_MIN, -6, NAN}, {OP_NORM2, sqrt(104), 0}};
    for (size_t i = 0; i < sizeof expected / sizeof expected[0]; i++) {
        uint32_t op = (uint32_t)expected[i][0];
        assert_int_equal(result_of(op, values, 4, 2), bits_canonical(expected[i][1]));
        assert_int_equal(result_of(op, values, 0, 0), bits_canonical(expected[i][2]));
    }
    assert_int_equal(result_of(OP_COUNT_NONZERO, values, 4, 1), 3);
    assert_int_equal(result_of(OP_ALL, values, 4, 1), false);
    assert_int_equal(result_of(OP_ALL, values, 0, 0), true);
    assert_int_equal(result_of(OP_ARGMAX, values, 0, 0), UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_tree_splits_at_the_greatest_power_of_two),
        cmocka_unit_test(test_a_tile_folds_by_halves),
        cmocka_unit_test(test_the_first_nan_or_the_first_of_a_tie_wins),
        cmocka_unit_test(test_results_of_a_small_row_and_of_an_empty_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
