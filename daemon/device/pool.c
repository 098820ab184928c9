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

static void portion_flip_bits(const struct pool_portion *portion)
{
    if (!portion->area->is_shared)
        return;
    uint64_t end = (portion->offset + portion->size) / POOL_UNIT;
    for (uint64_t unit = portion->offset / POOL_UNIT; unit < end; unit = (unit / 64 + 1) * 64) {
        uint64_t ones = end - unit < 64 ? (UINT64_C(1) << (end - unit)) - 1 : UINT64_MAX;
        portion->area->taken[unit / 64] ^= ones << unit % 64;
    }
}

static bool area_find_run(struct pool_area *area, uint64_t size, uint64_t *offset)
{
    uint32_t units = (uint32_t)(size / POOL_UNIT), end = (uint32_t)(area->size / POOL_UNIT);
    if (units >= area->smallest_failed_run)
        return false;
    for (uint32_t start, stop = 0; stop < end;) {
        start = bitmap_find(area->taken, stop, end, false);
        stop = bitmap_find(area->taken, start, end, true);
        *offset = (uint64_t)start * POOL_UNIT;
        if (stop - start >= units)
            return true;
    }
    area->smallest_failed_run = units;
    return false;
}

static void area_end_idleness(struct pool_area *area)
{
    if (!list_is_empty(&area->idle_link))
        area->pool->idle_bytes -= area->size;
    list_remove(&area->idle_link);
}

static void area_take(struct pool_area *area, uint64_t offset, uint64_t size,
                      struct pool_portion *portion)
{
    assert(offset + size <= area->size && area->used + size <= area->size);
    *portion = (struct pool_portion){area, offset, size};
    portion_flip_bits(portion);
    area_end_idleness(area);
    area->used += size;
    area->pool->used_bytes += size;
    list_remove(&area->link);
    list_append(area->pool->areas.next, &area->link); /* The next search starts here. */
}

static void area_retire(struct pool_area *area)
{
    struct pool *pool = area->pool;
    assert(area->used == 0);
    area_end_idleness(area);
    list_remove(&area->link);
    pool->reserved_bytes -= area->size;
    pool->area_count--;
    pool->retire(pool, area);
}

static struct pool_area *pool_longest_idle(const struct pool *pool)
{
    return container_of(pool->idle.next, struct pool_area, idle_link);
}

static void pool_age(struct call *call)
{
    struct pool *pool = container_of(call, struct pool, ageing.call);
    uint64_t now = clock_now_ns();
    while (pool->idle_bytes > pool->kept_bytes) {
        struct pool_area *area = pool_longest_idle(pool);
        uint64_t due = area->idle_since_ns + pool->settings->idle_seconds * NS_PER_SECOND;
        if (due > now) {
            watch_start_timer(&pool->ageing, due - now);
            return;
        }
        area_retire(area);
    }
}

void pool_init(struct pool *pool, const struct config *settings,
               void (*retire)(struct pool *pool, struct pool_area *area))
{
    *pool = (struct pool){.settings = settings, .retire = retire};
    list_init(&pool->areas);
    list_init(&pool->idle);
    watch_init(&pool->ageing, -1, 0, pool_age);
}

uint64_t portion_size_for(uint64_t size)
{
    return size_round_up(size ? size : 1, POOL_UNIT);
}

uint64_t pool_area_size(uint64_t portion_size, uint64_t preferred)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t needed = size_round_up(portion_size_for(portion_size), page);
    preferred = (preferred < POOL_SHARED_AREA ? preferred : POOL_SHARED_AREA) / page * page;
    return portion_size <= POOL_LARGEST_SHARED_PORTION && preferred > needed ? preferred : needed;
}

static bool pool_take_whole(struct pool *pool, uid_t tenant, uint64_t size,
                            struct pool_portion *portion)
{
    uint64_t area_size = pool_area_size(size, 0);
    list_for_each(link, &pool->idle) {
        struct pool_area *area = container_of(link, struct pool_area, idle_link);
        if (!area->is_shared && area->size == area_size) {
            area->tenant = tenant;
            area_take(area, 0, size, portion);
            return true;
        }
    }
    return false;
}

bool pool_take(struct pool *pool, uid_t tenant, uint64_t size, struct pool_portion *portion)
{
    size = portion_size_for(size);
    if (size > POOL_LARGEST_SHARED_PORTION)
        return pool_take_whole(pool, tenant, size, portion);
    list_for_each(link, &pool->areas) {
        struct pool_area *area = container_of(link, struct pool_area, link);
        uint64_t offset = 0;
        bool suits = area->is_open && area->is_shared && (area->tenant == tenant || !area->used);
        if (suits && area_find_run(area, size, &offset)) {
            area->tenant = tenant;
            area_take(area, offset, size, portion);
            return true;
        }
    }
    return false;
}

struct pool_tenancy pool_tenancy(const struct pool *pool, uid_t tenant)
{
    struct pool_tenancy tenancy = {0};
    list_for_each(link, &pool->areas) {
        const struct pool_area *area = container_of(link, struct pool_area, link);
        if (area->used == 0 || area->tenant != tenant)
            continue;
        tenancy.area_count++;
        tenancy.bytes += area->size;
        tenancy.gaps += area->size - area->used;
    }
    return tenancy;
}

void pool_make_way(struct pool *pool, uint64_t area_size)
{
    pool_trim(pool, pool->kept_bytes + (area_size > IDLE_ALLOWANCE ? area_size : IDLE_ALLOWANCE));
}

void pool_add(struct pool *pool, struct pool_area *area, uint64_t area_size, uint64_t portion_size,
              struct pool_portion *portion)
{
    *area = (struct pool_area){.pool = pool,
                               .size = area_size,
                               .is_shared = portion_size <= POOL_LARGEST_SHARED_PORTION,
                               .smallest_failed_run = UINT32_MAX};
    list_init(&area->link);
    list_init(&area->idle_link);
    pool->reserved_bytes += area_size;
    pool->area_count++;
    area_take(area, 0, portion_size_for(portion_size), portion);
}

void portion_give_back(struct pool_portion *portion)
{
    struct pool_area *area = portion->area;
    if (!area)
        return;
    struct pool *pool = area->pool;
    assert(portion->size <= area->used);
    portion_flip_bits(portion);
    portion->area = NULL;
    area->smallest_failed_run = UINT32_MAX;
    area->used -= portion->size;
    pool->used_bytes -= portion->size;
    if (area->used > 0)
        return;
    if (!area->is_open) {
        area_retire(area);
        return;
    }
    area->idle_since_ns = clock_now_ns();
    list_append(&pool->idle, &area->idle_link);
    pool->idle_bytes += area->size;
    if (!watch_is_started(&pool->ageing))
        loop_soon(&pool->ageing.call);
}

void pool_trim(struct pool *pool, uint64_t idle_bytes)
{
    while (pool->idle_bytes > idle_bytes)
        area_retire(pool_longest_idle(pool));
    if (idle_bytes == 0)
        watch_stop(&pool->ageing);
}

void pool_keep(struct pool *pool, uint64_t kept_bytes)
{
    pool->kept_bytes = kept_bytes;
    loop_soon(&pool->ageing.call);
}
