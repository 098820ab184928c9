#include "client/library/state/followers.h"

#include "base/clock.h"

struct follower {
    struct list node;
    wait_condition *is_met;
    const void *subject;
    pthread_cond_t wake;
};

void followers_init(struct followers *followers)
{
    list_init(&followers->asleep);
}

void follower_sleep(struct followers *followers, pthread_mutex_t *lock, wait_condition *is_met,
                    const void *subject, uint64_t deadline)
{
    struct follower follower = {.is_met = is_met, .subject = subject};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&follower.wake, &attributes);
    pthread_condattr_destroy(&attributes);
    list_append(&followers->asleep, &follower.node);
    struct timespec until = timespec_from_ns(deadline);
    if (deadline == DEADLINE_NEVER)
        pthread_cond_wait(&follower.wake, lock);
    else
        pthread_cond_timedwait(&follower.wake, lock, &until);
    list_remove(&follower.node);
    pthread_cond_destroy(&follower.wake);
}

void followers_wake(struct followers *followers, const struct gpuoffload *gpu,
                    bool connection_has_failed, bool has_reader)
{
    bool needs_reader = !has_reader;
    list_for_each(node, &followers->asleep) {
        struct follower *follower = container_of(node, struct follower, node);
        bool is_over = connection_has_failed || follower->is_met(gpu, follower->subject);
        if (is_over || needs_reader)
            pthread_cond_signal(&follower->wake);
        if (!is_over)
            needs_reader = false;
    }
}
