/*
 * One thread runs all work, late, choosing among streams by a seed. Finished work keeps its
 * footprint until nothing that could be unordered with it is left to run. So a conflict is found
 * whenever the host had not seen one operation finish before it issued the other, however far
 * apart the two really ran.
 */
#include "tests/sim/driver/queue.h"

#include <fenv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/arithmetic.h"
#include "base/clock.h"

static struct list pending = {&pending, &pending}; /* in order of issue, including what runs */
static struct list finished = {&finished, &finished};
static pthread_cond_t submitted = PTHREAD_COND_INITIALIZER, progressed = PTHREAD_COND_INITIALIZER;
static uint64_t random_state;
static unsigned contexts;
static bool worker_running;

static struct operation *operation_at(struct list *node)
{
    return container_of(node, struct operation, node);
}

static uint64_t oldest_pending(void)
{
    return list_is_empty(&pending) ? UINT64_MAX : operation_at(pending.next)->issued;
}

static void operation_free(struct operation *operation)
{
    list_remove(&operation->node);
    footprint_free(&operation->footprint);
    free(operation);
}

static void finished_prune(void)
{
    list_for_each_safe(node, &finished) {
        struct operation *operation = operation_at(node);
        if (operation->observed && operation->observed < oldest_pending())
            operation_free(operation);
    }
}

static void conflicts_check(const struct operation *operation)
{
    list_for_each(node, &finished) {
        const struct operation *other = operation_at(node);
        bool ordered = other->stream == operation->stream ||
                       (other->observed && other->observed < operation->issued);
        if (ordered || !footprint_conflicts(&operation->footprint, &other->footprint))
            continue;
        if (!operation->stream)
            sim_abort("%s: the memory is in use by %s, whose completion was not observed",
                      operation->call, other->call);
        sim_abort("%s and %s touch the same bytes from two streams, with no observed completion "
                  "between them",
                  other->call, operation->call);
    }
}

/* Only kernels of a set time heed priorities. They also let events and copies go first. */
static int operation_urgency(const struct operation *operation)
{
    return operation->stream && operation->takes_set_time ? operation->stream->has_priority : 2;
}

/* Picks among the heads of streams that are due. Otherwise says when the next will be. */
static struct operation *operation_choose(uint64_t *next_due)
{
    static uint64_t turn;
    struct operation *chosen = NULL;
    uint64_t now = clock_now_ns(), candidates = 0;
    turn++;
    *next_due = UINT64_MAX;
    list_for_each(node, &pending) {
        struct operation *operation = operation_at(node);
        struct stream *stream = operation->stream;
        bool first = stream ? stream->turn != turn : node == pending.next;
        if (stream)
            stream->turn = turn;
        if (!first || operation->hangs)
            continue;
        if (operation->due > now) {
            *next_due = lesser(operation->due, *next_due);
            continue;
        }
        int lead = chosen ? operation_urgency(operation) - operation_urgency(chosen) : 0;
        if (lead > 0)
            candidates = 0;
        if (lead >= 0 && random_next(&random_state) % ++candidates == 0)
            chosen = operation;
    }
    return chosen;
}

/*
 * A kernel of a set time starts when it has been issued and the one before it has ended. These
 * times do not depend on how promptly this thread is scheduled, so any gap is the host's doing.
 */
static void set_time_pass(const struct operation *operation)
{
    struct device *device = operation->stream->object.device;
    uint64_t start = greater(operation->issued_ns, device->busy_until_ns);
    uint64_t end = device->busy_until_ns = start + settings.kernel_us * NS_PER_US;
    pthread_mutex_unlock(&driver.lock);
    statistics_append(
        "timed %s issued_ns=%" PRIu64 " start_ns=%" PRIu64 " end_ns=%" PRIu64 " priority=%d\n",
        operation->call, operation->issued_ns, start, end, operation->stream->has_priority);
    struct timespec until = timespec_from_ns(end);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    pthread_mutex_lock(&driver.lock);
}

static CUresult operation_run(struct operation *operation)
{
    if (operation->faults) {
        sim_log("%s: injected fault", operation->call);
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    if (operation->takes_set_time)
        set_time_pass(operation);
    if (!operation->run || operation->takes_set_time)
        return CUDA_SUCCESS;
    pthread_mutex_unlock(&driver.lock);
    CUresult result = operation->run(operation);
    pthread_mutex_lock(&driver.lock);
    return result;
}

static void operation_finish(struct operation *operation)
{
    conflicts_check(operation);
    if (operation->stream) {
        operation->stream->completed = operation->issued;
        operation->stream->depth--;
        list_remove(&operation->node);
        list_append(&finished, &operation->node);
    } else {
        operation_free(operation);
    }
    finished_prune();
}

static void work_wait(uint64_t until)
{
    if (until == UINT64_MAX) {
        pthread_cond_wait(&submitted, &driver.lock);
        return;
    }
    struct timespec time = {(time_t)(until / NS_PER_SECOND), (long)(until % NS_PER_SECOND)};
    pthread_cond_clockwait(&submitted, &driver.lock, CLOCK_MONOTONIC, &time);
}

static void *worker_main(void *unused)
{
    fesetenv(FE_DFL_ENV);
    if (settings.kernel_us)
        prctl(PR_SET_TIMERSLACK, NS_PER_US);
    pthread_mutex_lock(&driver.lock);
    while (!driver.sticky_error && (contexts || !list_is_empty(&pending))) {
        uint64_t next_due;
        struct operation *operation = operation_choose(&next_due);
        if (!operation) {
            work_wait(next_due);
            continue;
        }
        driver.sticky_error = operation_run(operation);
        if (!driver.sticky_error)
            operation_finish(operation);
        pthread_cond_broadcast(&progressed);
    }
    worker_running = false;
    pthread_mutex_unlock(&driver.lock);
    return unused;
}

void queue_attach(void)
{
    contexts++;
    if (worker_running)
        return;
    pthread_t worker;
    random_state = settings.seed;
    worker_running = true;
    if (pthread_create(&worker, NULL, worker_main, NULL) || pthread_detach(worker))
        sim_abort("cannot start the thread that runs work");
}

void queue_detach(void)
{
    contexts--;
    pthread_cond_signal(&submitted);
}

static void progress_wait(void)
{
    const char *call = driver.call;
    pthread_cond_wait(&progressed, &driver.lock);
    driver.call = call;
}

CUresult queue_wait_for_room(const struct stream *stream)
{
    while (!driver.sticky_error && stream->depth >= settings.queue_depth)
        progress_wait();
    return driver.sticky_error;
}

void queue_submit(struct stream *stream, struct operation *operation)
{
    if (!operation->call)
        operation->call = driver.call;
    operation->stream = stream;
    operation->issued = ++driver.clock;
    if (stream) {
        stream->issued = operation->issued;
        stream->depth++;
    }
    list_append(&pending, &operation->node);
    pthread_cond_signal(&submitted);
}

void queue_submit_work(struct stream *stream, struct operation *operation)
{
    operation->faults = trigger_fires(&settings.fault);
    operation->hangs = trigger_fires(&settings.hang);
    operation->issued_ns = clock_now_ns();
    operation->due =
        operation->issued_ns + random_next(&random_state) % (settings.delay_us * NS_PER_US + 1);
    queue_submit(stream, operation);
}

CUresult queue_observe(struct stream *stream, uint64_t clock, bool wait)
{
    while (wait && !driver.sticky_error && stream->completed < clock)
        progress_wait();
    if (driver.sticky_error)
        return driver.sticky_error;
    if (stream->completed < clock)
        return CUDA_ERROR_NOT_READY;
    list_for_each(node, &finished) {
        struct operation *operation = operation_at(node);
        if (operation->stream == stream && operation->issued <= clock && !operation->observed)
            operation->observed = ++driver.clock;
    }
    finished_prune();
    return CUDA_SUCCESS;
}

/* The wait is an operation on no stream, which writes all of the doomed region. */
CUresult queue_drain(const struct region *doomed)
{
    struct operation *operation = sim_allocate(sizeof *operation);
    if (doomed)
        footprint_append(&operation->footprint, ACCESS_WRITE, doomed->bytes, doomed->size);
    queue_submit(NULL, operation);
    for (uint64_t issued = operation->issued; !driver.sticky_error && oldest_pending() <= issued;)
        progress_wait();
    return driver.sticky_error;
}
