/*
 * The bookkeeping that pinned and device memory share. A pool is a set of areas, each of which is
 * one allocation from the system, and a portion is the part of an area that one buffer gets. A
 * large portion has an area to itself, which is then kept for a while for another portion of that
 * size. Small portions share areas through a bitmap, so giving a portion back cannot fail. None of
 * this is stored in the memory itself.
 */
#ifndef DAEMON_DEVICE_POOL_H
#define DAEMON_DEVICE_POOL_H

#include <sys/types.h>

#include "compute/backend.h"
#include "daemon/config/config.h"
#include "daemon/runtime/loop.h"

#define POOL_UNIT BACKEND_ALIGNMENT
#define POOL_LARGEST_SHARED_PORTION (UINT64_C(1) << 20)
#define POOL_SHARED_AREA (UINT64_C(2) << 20)

/* No request is larger, so that rounding and adding sizes cannot overflow. */
#define POOL_LARGEST_PORTION (UINT64_C(1) << 56)

struct pool;

struct pool_area {
    struct list link, idle_link;
    struct pool *pool;
    uint64_t size, used;
    uint64_t idle_since_ns;
    bool is_shared;
    uid_t tenant;                 /* the user who has its portions, while any are taken */
    bool is_open;                 /* pool_take() may use it */
    uint32_t smallest_failed_run; /* No free run has this many units. */
    uint64_t taken[POOL_SHARED_AREA / POOL_UNIT / 64];
};

struct pool_portion {
    struct pool_area *area; /* NULL if the portion is empty */
    uint64_t offset, size;
};

struct pool {
    const struct config *settings;
    struct list areas;
    struct list idle; /* the areas with no portion taken, longest idle first */
    uint64_t reserved_bytes, used_bytes, idle_bytes;
    uint64_t area_count;
    uint64_t kept_bytes; /* This much may stay idle for ever. */
    struct watch ageing;
    /* Takes over an area that has left the pool, and gives its memory back. */
    void (*retire)(struct pool *pool, struct pool_area *area);
};

void pool_init(struct pool *pool, const struct config *settings,
               void (*retire)(struct pool *pool, struct pool_area *area));

/* Takes a portion from an existing area, if one has room. Users never share an area, so that the
 * gaps in each can be held against one user. */
bool pool_take(struct pool *pool, uid_t tenant, uint64_t size, struct pool_portion *portion);

/* The areas in which one tenant has portions. */
struct pool_tenancy {
    uint64_t area_count, bytes;
    uint64_t gaps; /* the bytes that are free in them */
};

struct pool_tenancy pool_tenancy(const struct pool *pool, uid_t tenant);

/* Returns the size of a new area for a portion. That is what the portion needs or, for an area that
 * will be shared, `preferred` if that is more. */
uint64_t pool_area_size(uint64_t portion_size, uint64_t preferred);

/* Retires idle areas before a new one of this size is added, so that a series of different sizes
 * does not pile them up. */
void pool_make_way(struct pool *pool, uint64_t area_size);

/* Adds an area and takes the first portion; the caller sets `tenant`. If that portion comes back
 * before `is_open` has been set, the area is retired. */
void pool_add(struct pool *pool, struct pool_area *area, uint64_t area_size, uint64_t portion_size,
              struct pool_portion *portion);

/* Does nothing for an empty portion. */
void portion_give_back(struct pool_portion *portion);

/* Retires idle areas until at most `idle_bytes` are left. With 0 it also stops its timer. */
void pool_trim(struct pool *pool, uint64_t idle_bytes);

/* Sets how much may stay idle. Areas beyond that are retired after idle_seconds. */
void pool_keep(struct pool *pool, uint64_t kept_bytes);

/* Returns how much of an area a request of this size takes up. */
uint64_t portion_size_for(uint64_t size);

#endif
