/* Clients of the daemon in host.c, which speak the wire protocol directly and check its replies. */
#ifndef TESTS_FUZZ_PEER_H
#define TESTS_FUZZ_PEER_H

#include "proto/frame_reader.h"
#include "tests/fuzz/ledger.h"

#define PEER_COUNT 3
#define BUFFER_SIZE (32 << 10)

/* What peer_furnish() makes, and room for more. */
enum handle {
    HANDLE_SOURCE = 1,
    HANDLE_DESTINATION,
    HANDLE_HOST,
    HANDLE_SPARE_BUFFERS,
    HANDLE_STREAM = HANDLE_SPARE_BUFFERS + 2,
    HANDLE_EVENT = HANDLE_STREAM + 2,
    HANDLE_PLAN = HANDLE_EVENT + 2,
};

struct peer {
    int fd; /* or -1 */
    bool was_dismissed;
    uint64_t client;
    struct frame_reader reader;
    int passed_fds[8]; /* of new arenas, ahead of their replies */
    size_t passed_count;
    struct ring_sender sender;
    struct ring_pair *rings; /* or NULL */
    uint64_t latest_arena;
    uint8_t *memory; /* that arena's, which the first buffer in it begins */
    size_t memory_size;
    struct ledger ledger;
};

/* Number 0 is root, 1 is a user with a name and tight quotas, and 2 is one with neither. */
struct peer *peer_connect(uint32_t number);

/* The connected peer with that number, or NULL. */
struct peer *peer_find(uint32_t number);

/* Says hello, and makes two device buffers, a host buffer, two streams and an event. Even
 * numbers also take to rings. The first time, a bystander of the same user then takes the memory
 * next to those. */
void peer_furnish(struct peer *peer);

/* A request with the peer's next id, and in it an empty message of this kind. */
WireRequest *peer_request(struct peer *peer, unsigned kind);

void peer_send(struct peer *peer, const WireRequest *request);
void peer_write(struct peer *peer, const void *bytes, size_t size);
void peer_pin(struct peer *peer);
void peer_close(struct peer *peer);

/* Runs the loop until every reply that is owed has come. Returns false if it gave up on a job that
 * is too long. */
bool peers_wait(void);

/* Likewise, until the daemon closes this peer's socket. */
void peer_wait_for_close(struct peer *peer);

/* Disconnects all, and requires that the bystander is unharmed and the daemon empty. */
void peers_finish(void);

#endif
