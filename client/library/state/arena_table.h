/*
 * The shared memory that host buffers are cut from. An arena stays mapped while the daemon may
 * place another buffer in it, and for as long as any buffer there is alive.
 */
#ifndef CLIENT_LIBRARY_STATE_ARENA_TABLE_H
#define CLIENT_LIBRARY_STATE_ARENA_TABLE_H

#include "client/library/connection/connection.h"

struct arena {
    struct list node; /* in the connection's `arenas` until it is retired */
    uint64_t id;
    uint8_t *base;
    size_t size;
    size_t buffer_count;
};

/* Maps the start of a file from the daemon, shared and writable. */
int sealed_file_map(int fd, uint64_t size, void **base, struct error *error);

/*
 * Finds or maps the arena of a placement, checks that `size` bytes fit there, and counts one more
 * buffer in it. Returns 1 for a new arena, which has yet to be filled and pinned.
 */
int arena_enter(struct gpuoffload *gpu, const WirePlacement *placement, uint64_t size,
                struct arena **arena, struct error *error);

void arena_leave(struct gpuoffload *gpu, struct arena *arena);

/* Gives a new arena its pages, or reports why not. Call it without the lock. */
int arena_fill(const struct arena *arena);

void arena_retire_by_id(struct gpuoffload *gpu, uint64_t id);
void arenas_retire(struct gpuoffload *gpu);

/* Unmaps and frees a list taken from `unused_arenas`. Call it without the lock. */
void arenas_unmap(struct list *arenas);

#endif
