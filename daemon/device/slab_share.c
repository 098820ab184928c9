#include "daemon/device/slab_share.h"

#include <errno.h>

#include "daemon/device/device.h"
#include "daemon/quota/share.h"

static uint64_t slab_pool_held_bytes(const struct slab_pool *slabs)
{
    return slabs->pool.reserved_bytes - slabs->pool.idle_bytes;
}

/* A replaced version lies in its maker's slabs, but counts for those who keep it. A request is
 * charged before it has a slab. */
struct standing slab_share_standing(const struct slab_pool *slabs,
                                    const struct slab_request *request, uint64_t more)
{
    const struct user_on_device *here = &request->user->on_devices[slabs->device->index];
    struct pool_tenancy tenancy = pool_tenancy(&slabs->pool, request->user->uid);
    uint64_t charged = here->charged_bytes - (more ? portion_size_for(request->size) : 0);
    uint64_t held = slab_pool_held_bytes(slabs);
    uint64_t own =
        lesser(held, lesser(tenancy.bytes + here->inherited_bytes, charged + tenancy.gaps));
    return (struct standing){own, here->promised_bytes};
}

/* A promise covers no large step, and leaves half the modest amount for newcomers. */
uint64_t standing_allowance(struct standing standing, uint64_t capacity, uint64_t others)
{
    uint64_t most = lesser(capacity - lesser(capacity, others + SHARE_MODEST_BYTES / 2),
                           standing.own + SHARE_MODEST_BYTES);
    return greater(share_of(capacity, others, SHARE_MODEST_BYTES), lesser(standing.promised, most));
}

int slab_share_refuse(const struct device *device, uint64_t share, uint64_t wanted,
                      struct error *error)
{
    return error_set(error, -ENOMEM,
                     "device %u keeps the rest of its room for other users: this user may have %s "
                     "there for now, and would have %s; a device_bytes quota overrides this",
                     device->index, size_describe(share).text, size_describe(wanted).text);
}

/*
 * What others take can leave a user's share below what that user has, and so with no memory to work
 * in. So each request within the share promises a modest amount beyond it, if the share has that.
 */
static uint64_t promise_renew(struct standing now, uint64_t more, uint64_t share)
{
    if (now.own + more > share)
        return lesser(now.promised, now.own + SHARE_MODEST_BYTES);
    return lesser(greater(now.promised, share), now.own + more + SHARE_MODEST_BYTES);
}

int slab_share_claim(const struct slab_pool *slabs, const struct slab_request *request,
                     uint64_t more)
{
    struct user_on_device *here = &request->user->on_devices[slabs->device->index];
    uint64_t limit = slabs->limit_bytes, held = slab_pool_held_bytes(slabs);
    bool is_uncontested = held + more <= share_of(limit, 0, SHARE_MODEST_BYTES);
    bool is_promised = here->promised_bytes >= here->charged_bytes + SHARE_MODEST_BYTES / 2;
    /* If the pool itself has no room, it says so. The last test spares most jobs the search. */
    if (!request->user->leaves_room[QUOTA_DEVICE_BYTES] || held + more > limit ||
        (more == 0 && is_uncontested && is_promised))
        return 0;
    struct standing now = slab_share_standing(slabs, request, more);
    uint64_t others = request->is_returning ? 0 : held - now.own;
    uint64_t capacity = lesser(limit, slabs->found_bytes ?: limit);
    here->promised_bytes = promise_renew(now, more, share_of(capacity, others, SHARE_MODEST_BYTES));
    uint64_t allowed = standing_allowance(now, limit, others), wanted = now.own + more;
    if (is_uncontested || wanted <= allowed)
        return 0;
    return slab_share_refuse(slabs->device, allowed, wanted, request->error);
}

int slab_share_check(const struct slab_pool *slabs, struct user *user, struct error *error)
{
    return slab_share_claim(slabs, &(struct slab_request){.user = user, .error = error}, 0);
}
