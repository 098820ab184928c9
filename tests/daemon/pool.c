/* The pool's bookkeeping, against a plain list of the pieces that are out. */
#include "daemon/device/pool.h"

#include <stdlib.h>

#include "daemon/config/config.h"
#include "tests/unit/unit.h"

#define MIB (UINT64_C(1) << 20)
#define PIECES 48

static struct config settings;
static struct pool pool;
static uint64_t system_bytes;

static void region_free(struct pool *owner, struct pool_region *region)
{
    assert_ptr_equal(owner, &pool);
    assert_int_equal(region->used, 0);
    system_bytes -= region->size;
    free(region);
}

static int pool_set_up(void **state)
{
    (void)state;
    struct error error;
    int status = loop_open(&error);
    pool_init(&pool, &settings, region_free);
    return status;
}

static int pool_tear_down(void **state)
{
    (void)state;
    pool_trim(&pool, 0);
    loop_close();
    return system_bytes == 0 && list_is_empty(&pool.regions) ? 0 : -1;
}

static void pool_grow(uint64_t size, struct pool_piece *piece, bool is_open)
{
    uint64_t region_size = pool_region_size(size, POOL_SHARED_REGION);
    pool_make_way(&pool, region_size);
    struct pool_region *region = malloc(sizeof *region);
    if (!region)
        abort();
    system_bytes += region_size;
    pool_add(&pool, region, region_size, size, piece);
    region->is_open = is_open;
}

static bool range_is_free(const struct pool_piece *pieces, const struct pool_region *region,
                          uint64_t offset, uint64_t size)
{
    for (const struct pool_piece *piece = pieces; piece < pieces + PIECES; piece++)
        if (piece->region == region && piece->offset < offset + size &&
            offset < piece->offset + piece->size)
            return false;
    return offset + size <= region->size;
}

/* A gap starts at the start of a region or at the end of a piece. */
static bool some_gap_fits(const struct pool_piece *pieces, uint64_t size)
{
    bool fits = false;
    list_for_each(link, &pool.regions) {
        const struct pool_region *region = container_of(link, struct pool_region, link);
        fits = fits || (region->is_shared && range_is_free(pieces, region, 0, size));
    }
    for (const struct pool_piece *piece = pieces; piece < pieces + PIECES; piece++)
        fits = fits || (piece->region && piece->region->is_shared &&
                        range_is_free(pieces, piece->region, piece->offset + piece->size, size));
    return fits;
}

static void test_pieces_never_overlap_and_no_gap_is_missed(void **state)
{
    (void)state;
    struct random random = {1};
    struct pool_piece pieces[PIECES] = {0};
    uint64_t used = 0;
    for (unsigned trial = 0; trial < 30000; trial++) {
        struct pool_piece *slot = &pieces[random_between(&random, 0, PIECES - 1)], piece;
        used -= slot->region ? slot->size : 0;
        piece_give_back(slot);
        uint64_t size = random_between(&random, 0, UINT64_C(1) << random_between(&random, 8, 21));
        bool taken = pool_take(&pool, 0, size, &piece);
        if (size <= POOL_LARGEST_SHARED_PIECE)
            assert_int_equal(taken, some_gap_fits(pieces, piece_size_for(size)));
        if (!taken)
            pool_grow(size, &piece, true);
        assert_in_range(piece.size, size ? size : 1, size + POOL_UNIT);
        assert_int_equal(piece.offset % POOL_UNIT, 0);
        assert_true(range_is_free(pieces, piece.region, piece.offset, piece.size));
        *slot = piece;
        used += piece.size;
        assert_int_equal(pool.used_bytes, used);
        assert_int_equal(pool.reserved_bytes, system_bytes);
        if (random_one_in(&random, 100))
            pool_trim(&pool, 0);
    }
    for (struct pool_piece *piece = pieces; piece < pieces + PIECES; piece++)
        piece_give_back(piece);
    assert_int_equal(pool.idle_bytes, system_bytes);
}

static void test_a_large_region_is_kept_for_its_own_size_and_does_not_pile_up(void **state)
{
    (void)state;
    struct pool_piece piece;
    for (uint64_t size = 2 * MIB; size <= 40 * MIB; size += MIB) {
        assert_false(pool_take(&pool, 0, size, &piece));
        pool_grow(size, &piece, true);
        piece_give_back(&piece);
        assert_true(pool_take(&pool, 0, size - 1, &piece));
        piece_give_back(&piece);
        assert_in_range(system_bytes, size, size + 64 * MIB);
    }
}

static void test_a_region_that_is_not_open_serves_nobody_else(void **state)
{
    (void)state;
    struct pool_piece first, second;
    pool_grow(1, &first, false);
    assert_false(pool_take(&pool, 0, 1, &second));
    piece_give_back(&first);
    assert_int_equal(system_bytes, 0);
}

static bool at_once(void)
{
    return true;
}

static void test_idle_regions_age_out_down_to_what_is_kept(void **state)
{
    (void)state;
    struct pool_piece pieces[3];
    settings.idle_seconds = 3600;
    for (size_t i = 0; i < 3; i++)
        pool_grow((4 - i) * MIB, &pieces[i], true);
    for (size_t i = 0; i < 3; i++)
        piece_give_back(&pieces[i]);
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
        POOL_TEST(test_pieces_never_overlap_and_no_gap_is_missed),
        POOL_TEST(test_a_large_region_is_kept_for_its_own_size_and_does_not_pile_up),
        POOL_TEST(test_a_region_that_is_not_open_serves_nobody_else),
        POOL_TEST(test_idle_regions_age_out_down_to_what_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
