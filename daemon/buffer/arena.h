/*
 * Each client has a pool of pinned memory, whose areas are arenas. An arena is shared with the
 * client through a descriptor. It serves that one client for life, because a mapping cannot be
 * taken back, and all of it is charged.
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
int arena_place(struct buffer *buffer, uint64_t request_id, struct error *error);

int arena_handle_pin(struct client *client, const WireRequest *request, struct error *error);

/* Returns pinned_limit in bytes. It applies to all clients together. */
uint64_t arenas_limit_bytes(const struct clients *clients);

/* Returns how much more the client's user may pin, under both their quota and pinned_limit. */
uint64_t arenas_room(const struct client *client);

/* These count, and stop counting, pinned memory that is in no client's pool against both limits. */
int arenas_charge(struct charge *charge, struct client *client, uint64_t size, struct error *error);
void arenas_discharge(struct charge *charge, struct clients *clients);

static inline struct arena *arena_of_portion(const struct pool_portion *portion)
{
    return container_of(portion->area, struct arena, area);
}

#endif
