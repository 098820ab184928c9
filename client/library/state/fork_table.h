/*
 * The forks whose children may still have our host buffers mapped. A buffer that is freed while
 * such a child lives is held back, so that its memory is not handed out again.
 *
 * Each fork has a small file that only the child keeps mapped. The mapping lasts just as long as
 * those of the arenas: it passes to grandchildren, survives the closing of descriptors, and ends at
 * exit or exec. The kernel refuses to seal the file against writing until then.
 */
#ifndef CLIENT_LIBRARY_STATE_FORK_TABLE_H
#define CLIENT_LIBRARY_STATE_FORK_TABLE_H

#include <stdint.h>

#include "base/list.h"

struct fork_table {
    struct list forks; /* oldest first */
    uint64_t count;    /* of the forks so far */
    bool
        is_unchanged; /* no host buffer was made or freed since the latest, so the next shares it */
    uint64_t buffer_count; /* the host buffers that the program has */
    void *mapping;         /* during a fork, and for good in its child */

    /* If a fork could not be watched, the buffers up to this handle are held until the end. */
    uint64_t unwatched_handle;
    struct list unwatched;
    struct list released; /* held buffers that no child has any more */
};

/* This is part of each buffer. */
struct fork_hold {
    struct list node;
    uint64_t handle;
    uint64_t fork_count; /* when it was freed; later children cannot reach it */
};

void fork_table_init(struct fork_table *table);

/* Call this just before a fork. `last_handle` is that of the connection's newest object. */
void fork_table_prepare(struct fork_table *table, uint64_t last_handle);

/* The parent calls this just after the fork, and the child once it has none of the buffers left. */
void fork_table_unmap(struct fork_table *table);

/* Counts a host buffer that the program has been given. */
static inline void fork_table_add_buffer(struct fork_table *table)
{
    table->buffer_count++;
    table->is_unchanged = false;
}

/* Takes a host buffer that the program has freed. fork_table_take_released() gives it back. */
void fork_table_hold(struct fork_table *table, struct fork_hold *hold, uint64_t handle);

/* Looks for children that have gone, among those for which buffers are held. */
void fork_table_refresh(struct fork_table *table);

/* Stops watching, and releases all buffers. The daemon must be placing no more of them. */
void fork_table_end(struct fork_table *table);

/* Returns a buffer that no child has, or NULL. */
struct fork_hold *fork_table_take_released(struct fork_table *table);

#endif
