/*
 * The bookkeeping that pinned and device memory share. A pool is a set of regions, each one
 * allocation from the system. A large piece has a region to itself, which is kept for a while for
 * another of the same size. Small pieces share regions, through a bitmap, so giving a piece back
 * cannot fail. None of this is stored in the memory itself.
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
    uid_t tenant;                 /* whose its pieces are, while it has any */
    bool is_open;                 /* pool_take() may use it */
    uint32_t smallest_failed_run; /* no run of this many units is free */
    uint64_t taken[POOL_SHARED_REGION / POOL_UNIT / 64];
};

struct pool_piece {
    struct pool_region *region; /* NULL for no piece */
    uint64_t offset, size;
};

struct pool {
    const struct config *settings;
    struct list regions;
    struct list idle; /* the regions with no piece taken, longest idle first */
    uint64_t reserved_bytes, used_bytes, idle_bytes;
    uint64_t kept_bytes; /* this much may stay idle for good */
    struct watch ageing;
    /* Takes over a region that has left the pool, and gives its memory back. */
    void (*retire)(struct pool *pool, struct pool_region *region);
};

void pool_init(struct pool *pool, const struct config *settings,
               void (*retire)(struct pool *pool, struct pool_region *region));

/* Takes a piece from the regions that are there, if one has room. Users do not share a region, so
 * that the gaps in each are somebody's. */
bool pool_take(struct pool *pool, uid_t tenant, uint64_t size, struct pool_piece *piece);

/* The bytes not taken in this tenant's shared regions. */
uint64_t pool_gaps(const struct pool *pool, uid_t tenant);

/* The size of a new region for a piece: if it will be shared, `preferred` or what the piece needs,
 * whichever is more. */
uint64_t pool_region_size(uint64_t piece_size, uint64_t preferred);

/* Retires what a new region of this size makes surplus, so that a run of different sizes does not
 * pile up idle regions. */
void pool_make_way(struct pool *pool, uint64_t region_size);

/* Adds a region and takes the first piece; the caller sets `tenant`. If that piece comes back
 * before `is_open` has been set, the region is retired. */
void pool_add(struct pool *pool, struct pool_region *region, uint64_t region_size,
              uint64_t piece_size, struct pool_piece *piece);

/* Harmless on no piece. */
void piece_give_back(struct pool_piece *piece);

/* Retires idle regions until at most `idle_bytes` are left. With 0 it also stops its timer. */
void pool_trim(struct pool *pool, uint64_t idle_bytes);

/* Lets idle regions above this much age out. */
void pool_keep(struct pool *pool, uint64_t kept_bytes);

/* What a request takes up in a region. */
uint64_t piece_size_for(uint64_t size);

#endif
