#include "daemon/runtime/hang_pause.h"

#include <assert.h>
#include <pthread.h>

#include "base/arithmetic.h"
#include "base/clock.h"

/* A call is allowed eight seconds for each GiB. */
#define NS_PER_MIB (8 * NS_PER_SECOND / 1024)

static struct {
    pthread_mutex_t mutex;
    unsigned calls;
    uint64_t until_ns;
} pause_state = {PTHREAD_MUTEX_INITIALIZER};

/* The driver may make calls one after another, so their times add up. */
void hang_pause_begin(uint64_t bytes)
{
    pthread_mutex_lock(&pause_state.mutex);
    pause_state.calls++;
    pause_state.until_ns =
        greater(pause_state.until_ns, clock_now_ns()) + (bytes >> 20) * NS_PER_MIB;
    pthread_mutex_unlock(&pause_state.mutex);
}

void hang_pause_end(void)
{
    pthread_mutex_lock(&pause_state.mutex);
    assert(pause_state.calls > 0);
    if (--pause_state.calls == 0)
        pause_state.until_ns = 0;
    pthread_mutex_unlock(&pause_state.mutex);
}

bool hang_pause_is_in_force(void)
{
    pthread_mutex_lock(&pause_state.mutex);
    bool is_in_force = clock_now_ns() < pause_state.until_ns;
    pthread_mutex_unlock(&pause_state.mutex);
    return is_in_force;
}
