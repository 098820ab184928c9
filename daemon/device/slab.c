#include "daemon/device/slab.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "daemon/device/device.h"
#include "daemon/device/slab_share.h"
#include "daemon/quota/share.h"
#include "daemon/runtime/process_limits.h"
#include "daemon/runtime/shortage.h"
#include "daemon/runtime/worker.h"

struct slab {
    struct pool_area area;
    struct slab_pool *owner;
    struct worker_task task;
    uint64_t address, size;
    bool leaves_room;
    struct standing standing; /* of its user, without this slab */
    uint64_t available;       /* what the GPU had free, or UINT64_MAX if it was not asked */
    uint64_t ignored_bytes;   /* what others have there, if that does not lessen the user's share */
    struct error error;
};

static void release_work(struct worker_task *task)
{
    struct slab *slab = container_of(task, struct slab, task);
    struct device *device = slab->owner->device;
    device->ops->release(device->backend, device->local_index, slab->address, slab->size);
}

static void release_finish(struct worker_task *task)
{
    free(container_of(task, struct slab, task));
}

static void slab_retire(struct pool *pool, struct pool_area *area)
{
    (void)pool;
    struct slab *slab = container_of(area, struct slab, area);
    worker_run(WORKER_DEVICE, &slab->task, release_work, release_finish);
}

void slab_pool_init(struct slab_pool *slabs, struct device *device)
{
    pool_init(&slabs->pool, device->devices->settings, slab_retire);
    slabs->device = device;
    list_init(&slabs->line);
}

uint64_t slab_portion_address(const struct pool_portion *portion)
{
    return container_of(portion->area, struct slab, area)->address + portion->offset;
}

static uint64_t slab_pool_room(const struct slab_pool *slabs)
{
    uint64_t reserved = slabs->pool.reserved_bytes;
    return reserved < slabs->limit_bytes ? slabs->limit_bytes - reserved : 0;
}

/* Other processes, and the driver itself, can leave a GPU with less room than its pool's limit. So
 * the share is checked against what is really free too. If the slab cannot fit, the driver says so.
 */
static int fetch_check_share(struct slab *slab)
{
    const struct device *device = slab->owner->device;
    slab->available = device->ops->free_bytes(device->backend, device->local_index);
    if (slab->available == UINT64_MAX || slab->available < slab->size)
        return 0;
    uint64_t own = slab->standing.own, wanted = own + slab->size;
    uint64_t share =
        standing_allowance(slab->standing, own + slab->ignored_bytes + slab->available, 0);
    return wanted <= share ? 0 : slab_share_refuse(device, share, wanted, &slab->error);
}

static void fetch_work(struct worker_task *task)
{
    struct slab *slab = container_of(task, struct slab, task);
    struct device *device = slab->owner->device;
    if (slab->leaves_room && fetch_check_share(slab) < 0)
        return;
    slab->error.code = device->ops->allocate(device->backend, device->local_index, slab->size,
                                             &slab->address, &slab->error);
}

static void fetch_finish(struct worker_task *task);

/* Returns 1 if a slab is on its way, or an error. */
static int slab_pool_grow(struct slab_pool *slabs, const struct slab_request *request)
{
    struct pool *pool = &slabs->pool;
    uint64_t needed = pool_area_size(request->size, 0);
    pool_make_way(pool, needed);
    if (needed > slab_pool_room(slabs))
        pool_trim(pool, 0);
    if (needed > slab_pool_room(slabs))
        return error_set(request->error, -ENOMEM,
                         "device %u has no room for %s: its pool is limited to %s, with %s in use",
                         slabs->device->index, size_describe(request->size).text,
                         size_describe(slabs->limit_bytes).text,
                         size_describe(pool->reserved_bytes).text);
    struct slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return error_no_memory(request->error);
    slab->owner = slabs;
    /* An integrated GPU does not count the kernel's caches as free. */
    slab->leaves_room = request->user->leaves_room[QUOTA_DEVICE_BYTES] &&
                        slabs->device->ops->free_bytes && !slabs->device->info->is_integrated;
    slab->size = pool_area_size(request->size, slab_pool_room(slabs));
    slab->available = UINT64_MAX;
    if (slab->leaves_room)
        slab->standing = slab_share_standing(slabs, request, slab->size);
    if (request->is_returning)
        slab->ignored_bytes =
            pool->reserved_bytes - lesser(pool->reserved_bytes, slab->standing.own);
    worker_run(WORKER_DEVICE, &slab->task, fetch_work, fetch_finish);
    return 1;
}

/* Only portions are charged, so a user who keeps a few in each of many slabs gets no further slab
 * once their gaps exceed the quota. */
static int slab_pool_check_gaps(const struct slab_pool *slabs, const struct slab_request *request)
{
    const struct user *user = request->user;
    uint64_t limit = user->limits[QUOTA_DEVICE_BYTES];
    if (limit == SIZE_UNLIMITED || request->size > POOL_LARGEST_SHARED_PORTION)
        return 0;
    uint64_t gaps = pool_tenancy(&slabs->pool, user->uid).gaps;
    if (gaps <= limit + 2 * POOL_SHARED_AREA)
        return 0;
    return error_set(request->error, -EDQUOT,
                     "over the device_bytes quota of user %s: the limit is %s, and their scattered "
                     "small buffers leave gaps of %s",
                     user->name, size_describe(limit).text, size_describe(gaps).text);
}

/* Each slab of the CPU device is one of the process's mappings, of which they may take half. */
static int slab_pool_check_mappings(const struct slab_pool *slabs,
                                    const struct slab_request *request)
{
    uint64_t capacity = process_mapping_limit() / 2, count = slabs->pool.area_count;
    if (slabs->device != slabs->device->devices->cpu || count < share_of_count(capacity, 0))
        return 0;
    uint64_t own = pool_tenancy(&slabs->pool, request->user->uid).area_count;
    if (own < share_of_count(capacity, count - own))
        return 0;
    return error_too_many_mappings(request->error, request->user->name, own, "slabs");
}

/* Returns 0 with a portion, 1 if a slab is needed, or an error. */
static int slab_pool_try(struct slab_pool *slabs, const struct slab_request *request)
{
    struct pool_portion *portion = request->portion;
    if (slabs->pool.reserved_bytes > slabs->limit_bytes) /* It has been lowered. */
        pool_trim(&slabs->pool, 0);
    bool taken = pool_take(&slabs->pool, request->user->uid, request->size, portion);
    if (taken && portion->area->used > portion->size)
        return 0;
    uint64_t more = taken ? 0 : pool_area_size(request->size, slab_pool_room(slabs));
    if (slab_pool_check_gaps(slabs, request) == 0 && slab_share_claim(slabs, request, more) == 0 &&
        (taken || slab_pool_check_mappings(slabs, request) == 0))
        return !taken;
    portion_give_back(portion);
    return request->error->code;
}

static struct slab_request *slab_pool_first(const struct slab_pool *slabs)
{
    assert(!list_is_empty(&slabs->line));
    return container_of(slabs->line.next, struct slab_request, link);
}

static void slab_pool_queue(struct slab_pool *slabs, struct slab_request *request)
{
    list_init(&request->followers);
    list_for_each(link, &slabs->line) {
        struct slab_request *oldest = container_of(link, struct slab_request, link);
        if (oldest->user == request->user) {
            list_append(&oldest->followers, &request->link);
            return;
        }
    }
    list_append(&slabs->line, &request->link);
}

/* Sends the user's next request, if there is one, to the back of the line. */
static void slab_pool_promote_follower(struct slab_pool *slabs, struct slab_request *request)
{
    if (list_is_empty(&request->followers))
        return;
    struct slab_request *next =
        container_of(list_pop(&request->followers), struct slab_request, link);
    list_splice(&next->followers, &request->followers);
    list_append(&slabs->line, &next->link);
}

/* Answers the first request with `status`, then those behind it until one needs a slab. */
static void slab_pool_serve(struct slab_pool *slabs, int status)
{
    while (status <= 0) {
        /* Its place stays taken during `done`, so that no new request starts a second fetch. */
        struct slab_request placeholder = {0};
        struct slab_request *request = slab_pool_first(slabs);
        slab_pool_promote_follower(slabs, request);
        list_append(&request->link, &placeholder.link);
        list_remove(&request->link);
        request->done(request, status);
        list_remove(&placeholder.link);
        if (list_is_empty(&slabs->line))
            return;
        request = slab_pool_first(slabs);
        status = slab_pool_try(slabs, request);
        if (status > 0)
            status = slab_pool_grow(slabs, request);
    }
}

static void fetch_finish(struct worker_task *task)
{
    struct slab *slab = container_of(task, struct slab, task);
    struct slab_pool *slabs = slab->owner;
    struct slab_request *request = slab_pool_first(slabs);
    int status = slab->error.code;
    if (slab->available != UINT64_MAX)
        slabs->found_bytes = slabs->pool.reserved_bytes + slab->available;
    if (status == -ENOMEM && slabs->pool.idle_bytes > 0) {
        pool_trim(&slabs->pool, 0);
        worker_run(WORKER_DEVICE, &slab->task, fetch_work, fetch_finish);
        return;
    }
    if (status < 0) {
        *request->error = slab->error;
        free(slab);
    } else {
        pool_add(&slabs->pool, &slab->area, slab->size, request->size, request->portion);
        slab->area.tenant = request->user->uid;
        slab->area.is_open = true;
    }
    slab_pool_serve(slabs, status);
}

int slab_pool_take(struct slab_pool *slabs, struct slab_request *request)
{
    int status = slab_pool_try(slabs, request);
    if (status > 0 && list_is_empty(&slabs->line))
        status = slab_pool_grow(slabs, request);
    if (status > 0)
        slab_pool_queue(slabs, request);
    return status;
}
