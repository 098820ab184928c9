/*
 * The life of the memfd behind an arena. The daemon creates it and seals its size; the client
 * maps and fills it, so that the pages count against the client's cgroup; then the daemon maps
 * it, seals it against holes, checks that it is full, and pins it.
 *
 * The pages last as long as any mapping does, and the seal binds the daemon too. So memory that
 * the daemon must be able to take from an idle client is revocable, which means left unsealed.
 */
#ifndef DAEMON_DEVICE_ARENA_MEMORY_H
#define DAEMON_DEVICE_ARENA_MEMORY_H

#include "daemon/device/device.h"

struct arena_memory {
    int fd; /* -1 once it has been mapped */
    uint64_t size;
    char *mapping;
    const struct devices *pinned_for; /* NULL unless it is pinned */
    bool is_revocable;                /* The owner may set this before the memory is mapped. */
    bool must_revoke; /* and this before it is destroyed, to free the client's pages too */
    /* This is false if it is revocable, and on a kernel without F_SEAL_FUTURE_WRITE. The client can
     * then punch holes, and touching one is too slow for the loop. */
    bool is_sealed;
    uint64_t addresses[MAX_DEVICES];
};

/* This is quick enough to run on the loop. */
int arena_memory_create(struct arena_memory *memory, uint64_t size, struct error *error);

/* These run on a worker. Pinning maps the memory first, and destroying undoes as much as was
 * done. */
int arena_memory_map(struct arena_memory *memory, struct error *error);
int arena_memory_pin(struct arena_memory *memory, const struct devices *devices,
                     struct error *error);
int arena_memory_destroy(struct arena_memory *memory, struct error *error);

#endif
