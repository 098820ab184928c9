/*
 * A client's pool of pinned memory. Its regions are arenas, shared with that client by
 * descriptor. An arena serves one client for life, because a mapping cannot be taken back, and
 * is charged whole.
 */
#ifndef DAEMON_BUFFER_ARENA_H
#define DAEMON_BUFFER_ARENA_H

#include "daemon/device/arena_memory.h"
#include "daemon/session/reply.h"

struct buffer;
struct clients;

struct arena {
    struct pool_region region;
    struct clients *clients;
    uint64_t id;
    struct arena_memory memory;
    struct charge charge;
    struct user *unpinning_for;  /* once it is retired, held while the worker runs */
    struct buffer *first_buffer; /* until pinning starts */
    struct buffer *pinning_for;  /* that buffer, held while the worker runs */
    struct pending pin;
    struct worker_task task;
    struct error error;
};

void arenas_init(struct client *client);

/* Places a host buffer, and replies. */
int arena_place(struct buffer *buffer, uint64_t request_id, struct error *error);

int arena_handle_pin(struct client *client, const WireRequest *request, struct error *error);

/* Over all clients. */
uint64_t arenas_limit_bytes(const struct clients *clients);

/* How much more this user may pin, by their quota and by pinned_limit. */
uint64_t arenas_room(const struct client *client);

/* Counts pinned memory that is in no client's pool against both, and stops counting it. */
int arenas_charge(struct charge *charge, struct client *client, uint64_t size, struct error *error);
void arenas_discharge(struct charge *charge, struct clients *clients);

static inline struct arena *arena_of_piece(const struct pool_piece *piece)
{
    return container_of(piece->region, struct arena, region);
}

#endif
