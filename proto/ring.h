/*
 * A ring carries one direction of a connection through shared memory. It is open only while its
 * receiver is sure to look at it before sleeping, so nobody is ever woken for it. Whatever it
 * cannot take goes through the socket as usual.
 *
 * A position counts the direction's bytes since connecting, whichever way they went. The sender
 * adds to the ring only where the receiver has opened it, which is after all earlier bytes. The
 * receiver closes and empties it before it reads the socket. So the bytes keep their order.
 *
 * Neither end trusts the shared memory: the other can write anything there, at any moment.
 */
#ifndef PROTO_RING_H
#define PROTO_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define RING_CAPACITY 7936

/* docs/internals/protocol.md gives this layout to other clients. */
struct ring {
    _Atomic uint64_t end;  /* twice the position after its last byte, plus 1 while it is open */
    _Atomic uint64_t sent; /* the position after the socket's last byte; 0 until the sender joins */
    uint8_t padding[112];  /* so that the two ends seldom write to one cache line */
    _Atomic uint64_t taken;
    uint8_t more_padding[120];
    uint8_t bytes[RING_CAPACITY];
};

struct ring_pair {
    struct ring requests, replies;
};

/* Both ends start zeroed. Without a `ring`, they only count the bytes that go through the
 * socket. */
struct ring_sender {
    struct ring *ring;
    uint64_t position;
};

struct ring_receiver {
    struct ring *ring;
    uint64_t position;
    uint64_t end; /* as last seen */
    bool is_open;
};

void ring_join(struct ring_sender *sender, struct ring *ring);

/* Adds all of the bytes, or returns false and adds none. */
bool ring_put(struct ring_sender *sender, const uint8_t *bytes, size_t size);

/* Counts bytes that have gone through the socket. */
void ring_bypass(struct ring_sender *sender, size_t size);

/* These do nothing to a ring that is open, or closed, already. Closing may leave bytes to take. */
void ring_open(struct ring_receiver *receiver);
void ring_close(struct ring_receiver *receiver);

bool ring_has_input(struct ring_receiver *receiver);

/* Tells whether the ring is empty and the sender says that the socket is too. A hang-up goes
 * unnoticed. */
bool ring_is_silent(struct ring_receiver *receiver);

/* Returns the number of bytes, or -EPROTO if the ring claims more than it can hold. */
ssize_t ring_take(struct ring_receiver *receiver, uint8_t *bytes, size_t room);

#endif
