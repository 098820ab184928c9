/* The search for an extremum's position, as it goes when a client has just rewritten the value. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "cpu/reduction/traversal/row_extrema.h"

static void test_what_lies_past_the_elements_does_not_show(void **state)
{
    (void)state;
    char workspace[2 * BLOCK_STEP] = {0};
    struct elements x = {workspace, DTYPE_UINT8, .count = 5, .strips = 1};
    size_t without = elements_find(x, 77, NULL);
    workspace[x.count] = 77;
    assert_int_equal(elements_find(x, 77, NULL), without);
    workspace[3] = 77;
    assert_int_equal(elements_find(x, 77, NULL), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_lies_past_the_elements_does_not_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
