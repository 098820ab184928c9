#include "proto/ring.h"

#include <errno.h>
#include <string.h>

#include "base/arithmetic.h"

_Static_assert(sizeof(struct ring) == 8192, "the layout is part of the protocol");

static uint64_t open_at(uint64_t position)
{
    return 2 * position + 1;
}

void ring_join(struct ring_sender *sender, struct ring *ring)
{
    sender->ring = ring;
    ring_bypass(sender, 0);
}

bool ring_put(struct ring_sender *sender, const uint8_t *bytes, size_t size)
{
    struct ring *ring = sender->ring;
    uint64_t end = open_at(sender->position);
    if (!ring || atomic_load_explicit(&ring->end, memory_order_acquire) != end)
        return false;
    uint64_t held = sender->position - atomic_load_explicit(&ring->taken, memory_order_acquire);
    if (held > RING_CAPACITY || size > RING_CAPACITY - held)
        return false;
    size_t at = sender->position % RING_CAPACITY, first = lesser(size, RING_CAPACITY - at);
    memcpy(ring->bytes + at, bytes, first);
    memcpy(ring->bytes, bytes + first, size - first);
    if (!atomic_compare_exchange_strong(&ring->end, &end, open_at(sender->position + size)))
        return false;
    sender->position += size;
    return true;
}

void ring_bypass(struct ring_sender *sender, size_t size)
{
    sender->position += size;
    if (sender->ring)
        atomic_store_explicit(&sender->ring->sent, sender->position, memory_order_release);
}

void ring_open(struct ring_receiver *receiver)
{
    if (!receiver->ring || receiver->is_open)
        return;
    receiver->is_open = true;
    atomic_store_explicit(&receiver->ring->taken, receiver->position, memory_order_release);
    atomic_store_explicit(&receiver->ring->end, open_at(greater(receiver->end, receiver->position)),
                          memory_order_release);
}

void ring_close(struct ring_receiver *receiver)
{
    if (receiver->is_open)
        receiver->end = atomic_exchange(&receiver->ring->end, 0) / 2;
    receiver->is_open = false;
}

bool ring_has_input(struct ring_receiver *receiver)
{
    if (receiver->is_open)
        receiver->end = atomic_load_explicit(&receiver->ring->end, memory_order_acquire) / 2;
    return receiver->end > receiver->position;
}

bool ring_is_silent(struct ring_receiver *receiver)
{
    if (!receiver->ring || ring_has_input(receiver))
        return false;
    uint64_t sent = atomic_load_explicit(&receiver->ring->sent, memory_order_acquire);
    return sent != 0 && sent <= receiver->position;
}

ssize_t ring_take(struct ring_receiver *receiver, uint8_t *bytes, size_t room)
{
    if (!ring_has_input(receiver))
        return 0;
    struct ring *ring = receiver->ring;
    if (receiver->end - receiver->position > RING_CAPACITY)
        return -EPROTO;
    size_t size = lesser(room, receiver->end - receiver->position);
    size_t at = receiver->position % RING_CAPACITY, first = lesser(size, RING_CAPACITY - at);
    memcpy(bytes, ring->bytes + at, first);
    memcpy(bytes + first, ring->bytes, size - first);
    receiver->position += size;
    atomic_store_explicit(&ring->taken, receiver->position, memory_order_release);
    return (ssize_t)size;
}
