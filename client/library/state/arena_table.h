/*
 * The arenas: the shared memory that host buffers are cut from. An arena is retired once the daemon
 * will place no more buffers in it. It stays mapped until it is retired and its last buffer is
 * gone.
 */
#ifndef CLIENT_LIBRARY_STATE_ARENA_TABLE_H
#define CLIENT_LIBRARY_STATE_ARENA_TABLE_H

#include "base/list.h"
#include "client/library/transport/descriptor_queue.h"
#include "proto/wire.h"

struct arena_table {
    struct list active; /* the arenas that are not retired */
    struct list unused; /* retired and empty, and waiting to be unmapped outside the lock */
};

struct arena {
    struct list node; /* in one of the table's lists, or in none while retired but still in use */
    uint64_t id;
    uint8_t *base;
    size_t size;
    size_t buffer_count;
    bool
        is_single_use; /* It is to be retired once it is pinned, so that it goes with its buffer. */
};

void arena_table_init(struct arena_table *table);

/*
 * Finds the arena of a placement, or maps it from the oldest of `descriptors`. Checks that `size`
 * bytes fit there, and counts one more buffer in it. Returns 1 for a new arena, which has yet to be
 * filled and pinned, and 0 for a known one.
 */
int arena_enter(struct arena_table *table, struct descriptor_queue *descriptors,
                const WirePlacement *placement, uint64_t size, struct arena **arena,
                struct error *error);

/* Counts one buffer less in the arena. */
void arena_leave(struct arena_table *table, struct arena *arena);

/* Gives a new arena some more of its pages, after the first `*done` bytes, or reports why it
 * cannot. Call it without the lock. */
int arena_fill_more(const struct arena *arena, size_t *done);

/* An unknown id is ignored. */
void arena_retire_by_id(struct arena_table *table, uint64_t id);

void arena_table_retire_all(struct arena_table *table);

static inline bool arena_table_has_unused(const struct arena_table *table)
{
    return !list_is_empty(&table->unused);
}

/* Moves the unused arenas to the new list `arenas`, to be given to arenas_unmap(). */
void arena_table_take_unused(struct arena_table *table, struct list *arenas);

/* Unmaps and frees each arena of the list. Call it without the lock. */
void arenas_unmap(struct list *arenas);

#endif
