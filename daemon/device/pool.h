/*
 * The bookkeeping that pinned and device memory share. A pool is a set of regions, each of which is
 * one allocation from the system, and a piece is the part of a region that one buffer gets. A large
 * piece has a region to itself, which is then kept for a while for another piece of that size.
 * Small pieces share regions through a bitmap, so giving a piece back cannot fail. None of this is
 * stored in the memory itself.
 */
#ifndef DAEMON_DEVICE_POOL_H
#define DAEMON_DEVICE_POOL_H

#include <sys/types.h>

#include "compute/backend.h"
#include "daemon/config/config.h"
#include "daemon/runtime/loop.h"

#define POOL_UNIT BACKEND_ALIGNMENT
#define POOL_LARGEST_SHARED_PIECE (UINT64_C(1) << 20)
#define POOL_SHARED_REGION (UINT64_C(2) << 20)

/* No request is larger, so that rounding and adding sizes cannot overflow. */
#define POOL_LARGEST_PIECE (UINT64_C(1) << 56)

struct pool;

struct pool_region {
    struct list link, idle_link;
    struct pool *pool;
    uint64_t size, used;
    uint64_t idle_since_ns;
    bool is_shared;
    uid_t tenant;                 /* the user who has its pieces, while any are taken */
    bool is_open;                 /* pool_take() may use it */
    uint32_t smallest_failed_run; /* No free run has this many units. */
    uint64_t taken[POOL_SHARED_REGION / POOL_UNIT / 64];
};

struct pool_piece {
    struct pool_region *region; /* NULL if the piece is empty */
    uint64_t offset, size;
};

struct pool {
    const struct config *settings;
    struct list regions;
    struct list idle; /* the regions with no piece taken, longest idle first */
    uint64_t reserved_bytes, used_bytes, idle_bytes;
    uint64_t kept_bytes; /* This much may stay idle for ever. */
    struct watch ageing;
    /* Takes over a region that has left the pool, and gives its memory back. */
    void (*retire)(struct pool *pool, struct pool_region *region);
};

void pool_init(struct pool *pool, const struct config *settings,
               void (*retire)(struct pool *pool, struct pool_region *region));

/* Takes a piece from an existing region, if one has room. Users never share a region, so that the
 * gaps in each can be held against one user. */
bool pool_take(struct pool *pool, uid_t tenant, uint64_t size, struct pool_piece *piece);

/* Returns the bytes that are free in this tenant's shared regions. */
uint64_t pool_gaps(const struct pool *pool, uid_t tenant);

/* Returns the size of a new region for a piece. That is what the piece needs or, for a region that
 * will be shared, `preferred` if that is more. */
uint64_t pool_region_size(uint64_t piece_size, uint64_t preferred);

/* Retires idle regions before a new one of this size is added, so that a series of different sizes
 * does not pile them up. */
void pool_make_way(struct pool *pool, uint64_t region_size);

/* Adds a region and takes the first piece; the caller sets `tenant`. If that piece comes back
 * before `is_open` has been set, the region is retired. */
void pool_add(struct pool *pool, struct pool_region *region, uint64_t region_size,
              uint64_t piece_size, struct pool_piece *piece);

/* Does nothing for an empty piece. */
void piece_give_back(struct pool_piece *piece);

/* Retires idle regions until at most `idle_bytes` are left. With 0 it also stops its timer. */
void pool_trim(struct pool *pool, uint64_t idle_bytes);

/* Sets how much may stay idle. Regions beyond that are retired after idle_seconds. */
void pool_keep(struct pool *pool, uint64_t kept_bytes);

/* Returns how much of a region a request of this size takes up. */
uint64_t piece_size_for(uint64_t size);

#endif
