#include "daemon/device/pool.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define IDLE_ALLOWANCE (UINT64_C(64) << 20)

/* Returns the first unit from `from` on whose bit equals `taken`, or `end` if there is none. */
static uint32_t bitmap_find(const uint64_t *bitmap, uint32_t from, uint32_t end, bool taken)
{
    for (; from < end; from = (from / 64 + 1) * 64) {
        uint64_t word = (taken ? bitmap[from / 64] : ~bitmap[from / 64]) >> from % 64;
        if (word) {
            from += (uint32_t)__builtin_ctzll(word);
            break;
        }
    }
    return from < end ? from : end;
}

static void piece_flip_bits(const struct pool_piece *piece)
{
    if (!piece->region->is_shared)
        return;
    uint64_t end = (piece->offset + piece->size) / POOL_UNIT;
    for (uint64_t unit = piece->offset / POOL_UNIT; unit < end; unit = (unit / 64 + 1) * 64) {
        uint64_t ones = end - unit < 64 ? (UINT64_C(1) << (end - unit)) - 1 : UINT64_MAX;
        piece->region->taken[unit / 64] ^= ones << unit % 64;
    }
}

static bool region_find_run(struct pool_region *region, uint64_t size, uint64_t *offset)
{
    uint32_t units = (uint32_t)(size / POOL_UNIT), end = (uint32_t)(region->size / POOL_UNIT);
    if (units >= region->smallest_failed_run)
        return false;
    for (uint32_t start, stop = 0; stop < end;) {
        start = bitmap_find(region->taken, stop, end, false);
        stop = bitmap_find(region->taken, start, end, true);
        *offset = (uint64_t)start * POOL_UNIT;
        if (stop - start >= units)
            return true;
    }
    region->smallest_failed_run = units;
    return false;
}

static void region_end_idleness(struct pool_region *region)
{
    if (!list_is_empty(&region->idle_link))
        region->pool->idle_bytes -= region->size;
    list_remove(&region->idle_link);
}

static void region_take(struct pool_region *region, uint64_t offset, uint64_t size,
                        struct pool_piece *piece)
{
    assert(offset + size <= region->size && region->used + size <= region->size);
    *piece = (struct pool_piece){region, offset, size};
    piece_flip_bits(piece);
    region_end_idleness(region);
    region->used += size;
    region->pool->used_bytes += size;
    list_remove(&region->link);
    list_append(region->pool->regions.next, &region->link); /* The next search starts here. */
}

static void region_retire(struct pool_region *region)
{
    struct pool *pool = region->pool;
    assert(region->used == 0);
    region_end_idleness(region);
    list_remove(&region->link);
    pool->reserved_bytes -= region->size;
    pool->retire(pool, region);
}

static struct pool_region *pool_longest_idle(const struct pool *pool)
{
    return container_of(pool->idle.next, struct pool_region, idle_link);
}

static void pool_age(struct call *call)
{
    struct pool *pool = container_of(call, struct pool, ageing.call);
    uint64_t now = clock_now_ns();
    while (pool->idle_bytes > pool->kept_bytes) {
        struct pool_region *region = pool_longest_idle(pool);
        uint64_t due = region->idle_since_ns + pool->settings->idle_seconds * NS_PER_SECOND;
        if (due > now) {
            watch_start_timer(&pool->ageing, due - now);
            return;
        }
        region_retire(region);
    }
}

void pool_init(struct pool *pool, const struct config *settings,
               void (*retire)(struct pool *pool, struct pool_region *region))
{
    *pool = (struct pool){.settings = settings, .retire = retire};
    list_init(&pool->regions);
    list_init(&pool->idle);
    watch_init(&pool->ageing, -1, 0, pool_age);
}

uint64_t piece_size_for(uint64_t size)
{
    return size_round_up(size ? size : 1, POOL_UNIT);
}

uint64_t pool_region_size(uint64_t piece_size, uint64_t preferred)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t needed = size_round_up(piece_size_for(piece_size), page);
    preferred = (preferred < POOL_SHARED_REGION ? preferred : POOL_SHARED_REGION) / page * page;
    return piece_size <= POOL_LARGEST_SHARED_PIECE && preferred > needed ? preferred : needed;
}

static bool pool_take_whole(struct pool *pool, uint64_t size, struct pool_piece *piece)
{
    uint64_t region_size = pool_region_size(size, 0);
    list_for_each(link, &pool->idle) {
        struct pool_region *region = container_of(link, struct pool_region, idle_link);
        if (!region->is_shared && region->size == region_size) {
            region_take(region, 0, size, piece);
            return true;
        }
    }
    return false;
}

bool pool_take(struct pool *pool, uid_t tenant, uint64_t size, struct pool_piece *piece)
{
    size = piece_size_for(size);
    if (size > POOL_LARGEST_SHARED_PIECE)
        return pool_take_whole(pool, size, piece);
    list_for_each(link, &pool->regions) {
        struct pool_region *region = container_of(link, struct pool_region, link);
        uint64_t offset = 0;
        bool suits =
            region->is_open && region->is_shared && (region->tenant == tenant || !region->used);
        if (suits && region_find_run(region, size, &offset)) {
            region->tenant = tenant;
            region_take(region, offset, size, piece);
            return true;
        }
    }
    return false;
}

uint64_t pool_gaps(const struct pool *pool, uid_t tenant)
{
    uint64_t gaps = 0;
    list_for_each(link, &pool->regions) {
        const struct pool_region *region = container_of(link, struct pool_region, link);
        if (region->is_shared && region->used > 0 && region->tenant == tenant)
            gaps += region->size - region->used;
    }
    return gaps;
}

void pool_make_way(struct pool *pool, uint64_t region_size)
{
    pool_trim(pool,
              pool->kept_bytes + (region_size > IDLE_ALLOWANCE ? region_size : IDLE_ALLOWANCE));
}

void pool_add(struct pool *pool, struct pool_region *region, uint64_t region_size,
              uint64_t piece_size, struct pool_piece *piece)
{
    *region = (struct pool_region){.pool = pool,
                                   .size = region_size,
                                   .is_shared = piece_size <= POOL_LARGEST_SHARED_PIECE,
                                   .smallest_failed_run = UINT32_MAX};
    list_init(&region->link);
    list_init(&region->idle_link);
    pool->reserved_bytes += region_size;
    region_take(region, 0, piece_size_for(piece_size), piece);
}

void piece_give_back(struct pool_piece *piece)
{
    struct pool_region *region = piece->region;
    if (!region)
        return;
    struct pool *pool = region->pool;
    assert(piece->size <= region->used);
    piece_flip_bits(piece);
    piece->region = NULL;
    region->smallest_failed_run = UINT32_MAX;
    region->used -= piece->size;
    pool->used_bytes -= piece->size;
    if (region->used > 0)
        return;
    if (!region->is_open) {
        region_retire(region);
        return;
    }
    region->idle_since_ns = clock_now_ns();
    list_append(&pool->idle, &region->idle_link);
    pool->idle_bytes += region->size;
    if (!watch_is_started(&pool->ageing))
        loop_soon(&pool->ageing.call);
}

void pool_trim(struct pool *pool, uint64_t idle_bytes)
{
    while (pool->idle_bytes > idle_bytes)
        region_retire(pool_longest_idle(pool));
    if (idle_bytes == 0)
        watch_stop(&pool->ageing);
}

void pool_keep(struct pool *pool, uint64_t kept_bytes)
{
    pool->kept_bytes = kept_bytes;
    loop_soon(&pool->ageing.call);
}
