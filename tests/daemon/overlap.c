/* The overlap rules, against marking every byte. */
#include "daemon/check/overlap.h"

#include <string.h>

#include "daemon/buffer/buffer.h"
#include "tests/daemon/views.h"

#define TRIALS 100000
#define BUFFER_SIZE 8192

static struct buffer buffers[2];

/* Completes a view as view_check() would. */
static void view_settle(struct view *view)
{
    int64_t low, high;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] == 1 || view->count == 0)
            view->strides[axis] = 0;
    view_measure(view, &low, &high);
    view->buffer = buffers;
    view->low = (uint64_t)low;
    view->high = (uint64_t)high;
}

static struct view view_draw(struct random *random, const struct view *like)
{
    struct view view = {.dtype = random_dtype(random)};
    view.offset = BUFFER_SIZE / 2 + random_between(random, 0, 30) * dtype_size(view.dtype);
    view.rank = like ? like->rank : (uint32_t)random_between(random, 0, MAX_RANK);
    view_draw_shape(&view, random);
    view_draw_strides(&view, random, like ? 8 : dtype_size(view.dtype));
    return view;
}

/* Returns whether any of the view's bytes had a mark of `earlier`. */
static bool view_mark(const struct view *view, uint8_t *marks, uint8_t mark, uint8_t earlier)
{
    bool met = false;
    for (uint64_t number = 0; number < view->count; number++) {
        uint8_t *element = marks + view_element(view, number);
        for (uint32_t byte = 0; byte < dtype_size(view->dtype); byte++) {
            met = met || element[byte] & earlier;
            element[byte] |= mark;
        }
    }
    return met;
}

static bool views_share_a_byte(const struct view *a, const struct view *b)
{
    uint8_t marks[BUFFER_SIZE] = {0};
    view_mark(a, marks, 1, 0);
    return view_mark(b, marks, 2, 1);
}

static void test_a_view_that_overlaps_itself_never_passes(void **state)
{
    (void)state;
    struct random random = {1};
    unsigned passed = 0, overlapping = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        uint8_t marks[BUFFER_SIZE] = {0};
        struct view view = view_draw(&random, NULL);
        view_settle(&view);
        bool overlaps = view_mark(&view, marks, 1, 1), refused = view_may_overlap_itself(&view);
        assert_true(refused || !overlaps);
        assert_true(view.rank > 1 || refused == overlaps);
        passed += !refused && view.rank > 2 && view.count > 8;
        overlapping += overlaps;
    }
    assert_true(passed > 1000 && overlapping > 1000);
}

static void test_views_with_the_same_strides_are_compared_exactly(void **state)
{
    (void)state;
    struct random random = {2};
    unsigned interleaved = 0, overlapping = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        struct view like = {.rank = (uint32_t)random_between(&random, 0, MAX_RANK)};
        struct view a = view_draw(&random, &like), b = view_draw(&random, &like);
        memcpy(b.strides, a.strides, sizeof b.strides);
        view_settle(&a);
        view_settle(&b);
        bool overlaps = views_share_a_byte(&a, &b);
        assert_int_equal(views_may_overlap(&a, &b), overlaps);
        assert_int_equal(views_may_overlap(&b, &a), overlaps);
        interleaved += !overlaps && a.low < b.high && b.low < a.high;
        overlapping += overlaps;
    }
    assert_true(interleaved > 1000 && overlapping > 1000);
}

static void test_other_views_pass_only_when_apart(void **state)
{
    (void)state;
    struct random random = {3};
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        struct view a = view_draw(&random, NULL), b = view_draw(&random, NULL);
        view_settle(&a);
        view_settle(&b);
        if (views_may_overlap(&a, &b))
            assert_true(a.low < b.high && b.low < a.high);
        else
            assert_false(views_share_a_byte(&a, &b));
        for (uint64_t number = 0; views_are_same(&a, &b) && number < a.count; number++)
            assert_int_equal(view_element(&a, number), view_element(&b, number));
        b = a;
        assert_true(views_are_same(&a, &b));
        b.buffer = buffers + 1;
        assert_false(views_may_overlap(&a, &b) || views_are_same(&a, &b));
    }
}

static struct view face_of_field(uint32_t axis, uint64_t place)
{
    enum {
        SIDE = 2000
    };
    struct view face = {.buffer = buffers,
                        .dtype = DTYPE_FLOAT64,
                        .rank = 3,
                        .shape = {SIDE, SIDE, SIDE},
                        .strides = {8 * SIDE * SIDE, 8 * SIDE, 8},
                        .count = SIDE * SIDE};
    face.offset = place * (uint64_t)face.strides[axis];
    face.shape[axis] = 1;
    view_settle(&face);
    return face;
}

static void test_the_faces_of_a_large_field_are_apart(void **state)
{
    (void)state;
    for (uint32_t axis = 0; axis < 3; axis++) {
        struct view halo = face_of_field(axis, 0), inner = face_of_field(axis, 1998);
        struct view crossing = face_of_field((axis + 1) % 3, 1998);
        assert_false(view_may_overlap_itself(&halo) || views_may_overlap(&halo, &inner));
        assert_true(views_may_overlap(&halo, &crossing));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_view_that_overlaps_itself_never_passes),
        cmocka_unit_test(test_views_with_the_same_strides_are_compared_exactly),
        cmocka_unit_test(test_other_views_pass_only_when_apart),
        cmocka_unit_test(test_the_faces_of_a_large_field_are_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
