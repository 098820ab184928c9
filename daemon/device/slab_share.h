/*
 * Applies the rule of daemon/quota/share.h to a device's pool. In each function, `more` is the size
 * of the new slab that the request needs, or 0 if it has its portion already.
 */
#ifndef DAEMON_DEVICE_SLAB_SHARE_H
#define DAEMON_DEVICE_SLAB_SHARE_H

#include "daemon/device/slab.h"

/* What a user has in the pool, and what was promised to them. */
struct standing {
    uint64_t own, promised;
};

/* The most that the user may have of a capacity, while other users have `others` of it. */
uint64_t standing_allowance(struct standing standing, uint64_t capacity, uint64_t others);

struct standing slab_share_standing(const struct slab_pool *slabs,
                                    const struct slab_request *request, uint64_t more);

/* Fails with -ENOMEM if the request would leave too little for others. */
int slab_share_claim(const struct slab_pool *slabs, const struct slab_request *request,
                     uint64_t more);

/* The same for what the user has now. */
int slab_share_check(const struct slab_pool *slabs, struct user *user, struct error *error);

int slab_share_refuse(const struct device *device, uint64_t share, uint64_t wanted,
                      struct error *error);

#endif
