/*
 * The rule by which users share anything that can run out. A user may take what the others have
 * left, less an eighth. So a lone user gets most of it, and whoever comes next still finds room.
 * A modest amount is always left free too, and anyone may use that up.
 */
#ifndef DAEMON_QUOTA_SHARE_H
#define DAEMON_QUOTA_SHARE_H

#include "base/arithmetic.h"

/* This is enough to upload 64 MiB and work on it. */
#define SHARE_MODEST_BYTES (UINT64_C(80) << 20)

/* Returns the most that one user may hold of `capacity`, while the others hold `others`. */
static inline uint64_t share_of(uint64_t capacity, uint64_t others, uint64_t modest)
{
    uint64_t left = capacity - lesser(others, capacity);
    return left <= 2 * modest ? lesser(left, modest) : left - greater(left / 8, modest);
}

/* The same for things that are counted, of which a sixteenth is modest. */
static inline uint64_t share_of_count(uint64_t capacity, uint64_t others)
{
    return share_of(capacity, others, capacity / 16);
}

#endif
