/* The pool's bookkeeping, against a plain list of the portions that are out. */
#include "daemon/device/pool.h"

#include <stdlib.h>

#include "daemon/config/config.h"
#include "tests/unit/unit.h"

#define MIB (UINT64_C(1) << 20)
#define PORTIONS 48

static struct config settings;
static struct pool pool;
static uint64_t system_bytes;

static void area_free(struct pool *owner, struct pool_area *area)
{
    assert_ptr_equal(owner, &pool);
    assert_int_equal(area->used, 0);
    system_bytes -= area->size;
    free(area);
}

static int pool_set_up(void **state)
{
    (void)state;
    struct error error;
    int status = loop_open(&error);
    pool_init(&pool, &settings, area_free);
    return status;
}

static int pool_tear_down(void **state)
{
    (void)state;
    pool_trim(&pool, 0);
    loop_close();
    return system_bytes == 0 && list_is_empty(&pool.areas) ? 0 : -1;
}

static void pool_grow(uint64_t size, struct pool_portion *portion, bool is_open)
{
    uint64_t area_size = pool_area_size(size, POOL_SHARED_AREA);
    pool_make_way(&pool, area_size);
    struct pool_area *area = malloc(sizeof *area);
    if (!area)
        abort();
    system_bytes += area_size;
    pool_add(&pool, area, area_size, size, portion);
    area->is_open = is_open;
}

static bool range_is_free(const struct pool_portion *portions, const struct pool_area *area,
                          uint64_t offset, uint64_t size)
{
    for (const struct pool_portion *portion = portions; portion < portions + PORTIONS; portion++)
        if (portion->area == area && portion->offset < offset + size &&
            offset < portion->offset + portion->size)
            return false;
    return offset + size <= area->size;
}

/* A gap starts at the start of an area or at the end of a portion. */
static bool some_gap_fits(const struct pool_portion *portions, uint64_t size)
{
    bool fits = false;
    list_for_each(link, &pool.areas) {
        const struct pool_area *area = container_of(link, struct pool_area, link);
        fits = fits || (area->is_shared && range_is_free(portions, area, 0, size));
    }
    for (const struct pool_portion *portion = portions; portion < portions + PORTIONS; portion++)
        fits =
            fits || (portion->area && portion->area->is_shared &&
                     range_is_free(portions, portion->area, portion->offset + portion->size, size));
    return fits;
}

static void test_portions_never_overlap_and_no_gap_is_missed(void **state)
{
    (void)state;
    struct random random = {1};
    struct pool_portion portions[PORTIONS] = {0};
    uint64_t used = 0;
    for (unsigned trial = 0; trial < 30000; trial++) {
        struct pool_portion *slot = &portions[random_between(&random, 0, PORTIONS - 1)], portion;
        used -= slot->area ? slot->size : 0;
        portion_give_back(slot);
        uint64_t size = random_between(&random, 0, UINT64_C(1) << random_between(&random, 8, 21));
        bool taken = pool_take(&pool, 0, size, &portion);
        if (size <= POOL_LARGEST_SHARED_PORTION)
            assert_int_equal(taken, some_gap_fits(portions, portion_size_for(size)));
        if (!taken)
            pool_grow(size, &portion, true);
        assert_in_range(portion.size, size ? size : 1, size + POOL_UNIT);
        assert_int_equal(portion.offset % POOL_UNIT, 0);
        assert_true(range_is_free(portions, portion.area, portion.offset, portion.size));
        *slot = portion;
        used += portion.size;
        assert_int_equal(pool.used_bytes, used);
        assert_int_equal(pool.reserved_bytes, system_bytes);
        if (random_one_in(&random, 100))
            pool_trim(&pool, 0);
    }
    for (struct pool_portion *portion = portions; portion < portions + PORTIONS; portion++)
        portion_give_back(portion);
    assert_int_equal(pool.idle_bytes, system_bytes);
}

static void test_a_large_area_is_kept_for_its_own_size_and_does_not_pile_up(void **state)
{
    (void)state;
    struct pool_portion portion;
    for (uint64_t size = 2 * MIB; size <= 40 * MIB; size += MIB) {
        assert_false(pool_take(&pool, 0, size, &portion));
        pool_grow(size, &portion, true);
        portion_give_back(&portion);
        assert_true(pool_take(&pool, 0, size - 1, &portion));
        portion_give_back(&portion);
        assert_in_range(system_bytes, size, size + 64 * MIB);
    }
}

static void test_a_area_that_is_not_open_serves_nobody_else(void **state)
{
    (void)state;
    struct pool_portion first, second;
    pool_grow(1, &first, false);
    assert_false(pool_take(&pool, 0, 1, &second));
    portion_give_back(&first);
    assert_int_equal(system_bytes, 0);
}

static bool at_once(void)
{
    return true;
}

static void test_idle_areas_age_out_down_to_what_is_kept(void **state)
{
    (void)state;
    struct pool_portion portions[3];
    settings.idle_seconds = 3600;
    for (size_t i = 0; i < 3; i++)
        pool_grow((4 - i) * MIB, &portions[i], true);
    for (size_t i = 0; i < 3; i++)
        portion_give_back(&portions[i]);
    loop_run(at_once);
    assert_int_equal(system_bytes, 9 * MIB);
    settings.idle_seconds = 0;
    pool_keep(&pool, 6 * MIB);
    loop_run(at_once);
    assert_int_equal(system_bytes, 5 * MIB);
}

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, pool_set_up, pool_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_portions_never_overlap_and_no_gap_is_missed),
        POOL_TEST(test_a_large_area_is_kept_for_its_own_size_and_does_not_pile_up),
        POOL_TEST(test_a_area_that_is_not_open_serves_nobody_else),
        POOL_TEST(test_idle_areas_age_out_down_to_what_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
