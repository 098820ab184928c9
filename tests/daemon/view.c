/* The checks on views from the wire, against visiting every element. */
#include <errno.h>
#include <string.h>

#include "base/arithmetic.h"
#include "daemon/buffer/buffer.h"
#include "daemon/session/client.h"
#include "tests/daemon/views.h"

#define TRIALS 200000
#define HANDLE 7

static struct users users = {.uncontested[QUOTA_HANDLES] = 1};
static struct user user = {.references = 1, .users = &users, .limits[QUOTA_HANDLES] = 1};
static struct client client = {.references = 1, .user = &user};
static struct buffer *buffer;

static int buffer_set_up(void **state)
{
    (void)state;
    struct error error;
    buffer = buffer_new(&client, HANDLE, &error);
    if (buffer)
        buffer->is_ready = true;
    return buffer ? 0 : -1;
}

static int buffer_tear_down(void **state)
{
    (void)state;
    objects_release_all(&client);
    return 0;
}

static int view_send(struct view *checked, struct view *wanted, bool with_strides)
{
    struct error error;
    WireView wire = WIRE(VIEW__INIT);
    wire.buffer = HANDLE;
    wire.offset = wanted->offset;
    wire.dtype = wanted->dtype;
    wire.n_shape = wanted->rank;
    wire.shape = wanted->shape;
    wire.n_strides = with_strides ? wanted->rank : 0;
    wire.strides = wanted->strides;
    return view_check(checked, &client, &wire, "source", &error);
}

/* Without strides, it gets those of C order. It is sometimes misaligned. */
static struct view view_draw(struct random *random, bool with_strides)
{
    struct view view = {.dtype = random_dtype(random)};
    int64_t packed = dtype_size(view.dtype), unit = random_one_in(random, 8) ? 1 : packed;
    view.rank = (uint32_t)random_between(random, 0, MAX_RANK);
    view.offset = random_between(random, 0, 100) * (uint64_t)unit;
    view_draw_shape(&view, random);
    view_draw_strides(&view, random, unit);
    for (uint32_t axis = view.rank; !with_strides && axis-- > 0;) {
        view.strides[axis] = packed;
        packed *= (int64_t)view.shape[axis];
    }
    return view;
}

static void test_a_view_passes_exactly_when_its_elements_are_aligned_and_inside(void **state)
{
    (void)state;
    struct random random = {1};
    unsigned passed = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        bool with_strides = !random_one_in(&random, 4);
        struct view wanted = view_draw(&random, with_strides), checked;
        int64_t low, high, size = dtype_size(wanted.dtype);
        view_measure(&wanted, &low, &high);
        buffer->size = (uint64_t)high + random_between(&random, high ? 0 : 1, 3) - 1;
        bool aligned = (int64_t)wanted.offset % size == 0, adjacent = true;
        for (uint64_t number = 0; number < wanted.count; number++) {
            int64_t byte = view_element(&wanted, number);
            aligned = aligned && byte % size == 0;
            adjacent = adjacent && byte == (int64_t)wanted.offset + (int64_t)number * size;
        }
        bool good = aligned && low >= 0 && (uint64_t)high <= buffer->size;
        assert_int_equal(view_send(&checked, &wanted, with_strides), good ? 0 : -EINVAL);
        if (!good)
            continue;
        passed++;
        assert_int_equal(checked.count, wanted.count);
        assert_int_equal(checked.low, low);
        assert_int_equal(checked.high, high);
        assert_int_equal(view_is_contiguous(&checked), adjacent);
        for (uint64_t number = 0; number < wanted.count; number++)
            assert_int_equal(view_element(&checked, number), view_element(&wanted, number));
    }
    assert_in_range(passed, TRIALS / 4, TRIALS * 3 / 4);
}

static uint64_t random_near_power_of_two(struct random *random)
{
    uint64_t near = (UINT64_C(1) << random_between(random, 0, 63)) + random_between(random, 0, 2);
    return random_one_in(random, 4) ? 1 - near : near - 1;
}

/* A long double rounds, but it never wraps around. */
static void test_huge_numbers_never_wrap_into_the_buffer(void **state)
{
    (void)state;
    struct random random = {2};
    unsigned passed = 0;
    buffer->size = UINT64_C(1) << 40;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        struct view checked, wanted = {.dtype = random_dtype(&random)};
        wanted.rank = (uint32_t)random_between(&random, 1, MAX_RANK);
        wanted.offset = random_near_power_of_two(&random);
        long double low = wanted.offset, high = low + dtype_size(wanted.dtype), count = 1;
        for (uint32_t axis = 0; axis < wanted.rank; axis++) {
            wanted.shape[axis] = random_near_power_of_two(&random) >> (trial % 2 * 32) | 1;
            wanted.strides[axis] = (int64_t)random_near_power_of_two(&random);
            long double reach = (long double)wanted.strides[axis] * (wanted.shape[axis] - 1);
            *(reach < 0 ? &low : &high) += reach;
            count *= wanted.shape[axis];
        }
        if (view_send(&checked, &wanted, true) < 0)
            continue;
        passed++;
        assert_true(low == checked.low && high == checked.high && count == checked.count);
        assert_true(high <= buffer->size);
    }
    assert_true(passed > 1000);
}

static void test_axes_are_ordered_by_stride_around_those_that_have_none(void **state)
{
    (void)state;
    struct random random = {3};
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        struct view view = view_draw(&random, true);
        uint32_t axes[MAX_RANK], seen = 0, previous_axis = MAX_RANK;
        uint64_t previous = 0;
        bool reordered = strides_order_axes(view.strides, view.rank, axes), moved = false;
        for (uint32_t i = 0; i < view.rank; i++) {
            uint64_t size = stride_distance(view.strides[axes[i]]);
            seen |= 1u << axes[i];
            moved = moved || axes[i] != view.rank - 1 - i;
            if (size == 0) {
                assert_int_equal(axes[i], view.rank - 1 - i);
                continue;
            }
            assert_true(size > previous || (size == previous && axes[i] < previous_axis));
            previous = size;
            previous_axis = axes[i];
        }
        assert_int_equal(seen, (1u << view.rank) - 1);
        assert_int_equal(reordered, moved);
    }
}

static void test_broadcasting_repeats_missing_axes_and_those_of_length_1(void **state)
{
    (void)state;
    struct error error;
    struct view like = {.role = "source", .rank = 3, .shape = {2, 3, 4}, .count = 24};
    struct view column = {.dtype = DTYPE_INT16, .rank = 2, .shape = {3, 1}}, checked;
    buffer->size = 6;
    assert_int_equal(view_send(&checked, &column, false), 0);
    assert_int_equal(view_broadcast(&checked, &like, &error), 0);
    assert_int_equal(checked.count, 24);
    for (uint64_t number = 0; number < 24; number++)
        assert_int_equal(view_element(&checked, number), number / 4 % 3 * 2);

    column.rank = 1;
    assert_int_equal(view_send(&checked, &column, false), 0);
    assert_int_equal(view_broadcast(&checked, &like, &error), -EINVAL);
    assert_non_null(strstr(error.message, "(3,) does not broadcast"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_view_passes_exactly_when_its_elements_are_aligned_and_inside),
        cmocka_unit_test(test_huge_numbers_never_wrap_into_the_buffer),
        cmocka_unit_test(test_axes_are_ordered_by_stride_around_those_that_have_none),
        cmocka_unit_test(test_broadcasting_repeats_missing_axes_and_those_of_length_1),
    };
    return cmocka_run_group_tests(tests, buffer_set_up, buffer_tear_down);
}
