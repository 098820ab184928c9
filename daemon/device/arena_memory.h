/*
 * The life of the memfd behind an arena. The daemon creates it and seals its size; the client
 * maps and fills it, so that the pages count against the client's cgroup; then the daemon maps
 * it, seals it against holes, checks that it is full, and pins it.
 */
#ifndef DAEMON_DEVICE_ARENA_MEMORY_H
#define DAEMON_DEVICE_ARENA_MEMORY_H

#include "daemon/device/device.h"

struct arena_memory {
    int fd; /* -1 once it has been mapped */
    uint64_t size;
    char *mapping;
    const struct devices *pinned_for; /* NULL unless it is pinned */
    /* False on a kernel without F_SEAL_FUTURE_WRITE: touching it can then fault, which is slow. */
    bool is_sealed;
    uint64_t addresses[MAX_DEVICES];
};

/* Quick enough for the loop. */
int arena_memory_create(struct arena_memory *memory, uint64_t size, struct error *error);

/* These are for a worker. Pinning maps it first, and destroying undoes as much as was done. */
int arena_memory_map(struct arena_memory *memory, struct error *error);
int arena_memory_pin(struct arena_memory *memory, const struct devices *devices,
                     struct error *error);
int arena_memory_destroy(struct arena_memory *memory, struct error *error);

#endif
