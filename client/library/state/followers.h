/*
 * Of the threads that wait on one connection, one is the reader and watches the socket. The others
 * are its followers. Each sleeps here until its own condition holds, or until the reader has left
 * and it must take over.
 */
#ifndef CLIENT_LIBRARY_STATE_FOLLOWERS_H
#define CLIENT_LIBRARY_STATE_FOLLOWERS_H

#include <gpuoffload.h>
#include <pthread.h>

#include "base/list.h"

#define DEADLINE_NEVER UINT64_MAX

/* Any thread may call this, with the lock held. Only traffic with the daemon may make it true. */
typedef bool wait_condition(const struct gpuoffload *gpu, const void *subject);

struct followers {
    struct list asleep;
};

/* Also used in a forked child, where the threads that were asleep do not exist. */
void followers_init(struct followers *followers);

static inline bool followers_exist(const struct followers *followers)
{
    return !list_is_empty(&followers->asleep);
}

/* Releases `lock` and sleeps until it is woken or the deadline passes. It may also wake early. */
void follower_sleep(struct followers *followers, pthread_mutex_t *lock, wait_condition *is_met,
                    const void *subject, uint64_t deadline);

/* Wakes each follower whose wait is over and, if there is no reader, one more to take that role. */
void followers_wake(struct followers *followers, const struct gpuoffload *gpu,
                    bool connection_has_failed, bool has_reader);

#endif
