/*
 * A device's pool of memory, which all clients share. Its areas are slabs from the back end. A
 * worker fetches them one at a time, while the requests that need them wait in line. Users take
 * turns in that line.
 */
#ifndef DAEMON_DEVICE_SLAB_H
#define DAEMON_DEVICE_SLAB_H

#include "daemon/device/pool.h"
#include "daemon/quota/user.h"

struct device;

struct slab_pool {
    struct pool pool;
    struct device *device;
    uint64_t limit_bytes;
    uint64_t found_bytes; /* the most that it could have had when a GPU was last asked, or 0 */
    struct list line;     /* of each user's oldest request; a slab is on its way for the first */
};

struct slab_request {
    struct list link;
    struct list followers; /* the same user's later requests, while this one is in the line */
    struct user *user;
    uint64_t size;
    /* It was on a device before a restart. The order in which users come back must not matter, so
     * its user has the share of one who came first. */
    bool is_returning;
    struct pool_portion *portion;
    struct error *error;
    void (*done)(struct slab_request *request, int status);
};

void slab_pool_init(struct slab_pool *slabs, struct device *device);

/* Returns 0 if the portion is there, 1 if `done` will follow, or an error. The portion is not
 * cleared. */
int slab_pool_take(struct slab_pool *slabs, struct slab_request *request);

uint64_t slab_portion_address(const struct pool_portion *portion);

#endif
