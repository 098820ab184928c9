/*
 * Each client has a pool of pinned memory, whose areas are arenas. An arena is shared with the
 * client through a descriptor. It serves that one client for life, because a mapping cannot be
 * taken back, and all of it is charged.
 *
 * An idle client runs no code, so it cannot unmap an arena that the daemon has retired. Memory that
 * it has freed therefore goes back in one of two ways. A large buffer's arena is single-use, and
 * the client unmaps it as it frees the buffer. Once the client asks for a size that it has freed
 * before, the arena is worth keeping for reuse, so it is revocable instead. Only a few shared
 * arenas are neither, because small jobs run on the loop only in sealed memory.
 */
#ifndef DAEMON_BUFFER_ARENA_H
#define DAEMON_BUFFER_ARENA_H

#include "daemon/device/arena_memory.h"
#include "daemon/session/reply.h"

struct buffer;
struct clients;

struct arena {
    struct pool_area area;
    struct clients *clients;
    uint64_t id;
    struct arena_memory memory;
    bool is_single_use, is_pinned;
    struct charge charge;
    struct user *unpinning_for;  /* its user, held while a worker destroys it */
    struct buffer *first_buffer; /* the buffer that it was made for, until pinning starts */
    struct buffer *pinning_for;  /* the same buffer, held while a worker pins it */
    struct pending pin;
    struct worker_task task;
    struct error error;
};

void arenas_init(struct client *client);

/* Finds room for a host buffer, and replies with its place. */
int arena_place(struct buffer *buffer, bool is_alone, uint64_t request_id, struct error *error);

int arena_handle_pin(struct client *client, const WireRequest *request, struct error *error);

/* Returns how much more the client's user may pin, under their quota and their share of
 * pinned_limit. */
uint64_t arenas_room(const struct client *client);

/* These count, and stop counting, pinned memory that is in no client's pool against both limits. */
int arenas_charge(struct charge *charge, struct client *client, uint64_t size, struct error *error);
void arenas_discharge(struct charge *charge, struct clients *clients);

static inline struct arena *arena_of_portion(const struct pool_portion *portion)
{
    return container_of(portion->area, struct arena, area);
}

#endif
