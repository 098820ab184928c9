#include "cuda/gpu_thread.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/spinner.h"
#include "cuda/job_kinds.h"
#include "cuda/slice.h"

/* A nap is an eighth of the time waited so far, within these bounds. */
#define MIN_NAP_NS (20 * NS_PER_US)
#define MAX_NAP_NS (10 * NS_PER_MS)

struct issued_slice {
    struct backlog_entry *entry;
    struct slice_scope scope;
    uint64_t number; /* counts the slices of all channels */
};

/* The slices of one stream, which end in the order of their issue. */
struct channel_state {
    struct issued_slice issued[CHANNEL_SLICES];
    uint32_t oldest, count, cost;
    uint64_t since_ns; /* when the oldest reached the front */
    /* A slice is expected to last as long as the one before, if it costs as much. */
    uint32_t last_cost;
    uint64_t last_ns;
};

struct gpu_thread {
    struct gpu *gpu;
    const struct backend_options *options;
    pthread_t handle;
    atomic_bool failed;
    _Atomic uint64_t progress;
    struct backlog backlog;

    /* The thread's own. */
    struct channel_state channels[CHANNEL_END];
    uint64_t issued_count, active_ns;
    struct spinner spinner;
    struct ended_jobs ended;
};

void gpu_thread_fail(struct gpu_thread *thread, const struct error *error)
{
    if (atomic_exchange(&thread->failed, true))
        return;
    struct error named = *error;
    const struct gpu *gpu = thread->gpu;
    /* CUDA's numbers need not be those of nvidia-smi. */
    error_prefix(&named, "GPU %d (%s, %s)", gpu->index, gpu->info.name, gpu->info.uuid);
    thread->options->fail(thread->options->context, named.message);
}

bool gpu_thread_has_failed(const struct gpu_thread *thread)
{
    return atomic_load(&thread->failed);
}

struct backlog *gpu_thread_backlog(struct gpu_thread *thread)
{
    return &thread->backlog;
}

uint64_t gpu_thread_progress(const struct gpu_thread *thread)
{
    return atomic_load_explicit(&thread->progress, memory_order_relaxed);
}

/* On this thread, any unexpected result leaves the streams in a state that we cannot know. */
static bool gpu_thread_check(struct gpu_thread *thread, CUresult result, const char *action)
{
    struct error error;
    if (driver_check(thread->gpu->driver, result, action, &error) < 0)
        gpu_thread_fail(thread, &error);
    return result == CUDA_SUCCESS;
}

/* Returns whether it issued a slice, or has jobs to complete. */
static bool channel_issue(struct gpu_thread *thread, enum channel channel)
{
    struct channel_state *state = &thread->channels[channel];
    if (state->count == CHANNEL_SLICES || state->cost > FAIR_TURN)
        return false;
    struct backlog_entry *entry = backlog_take(&thread->backlog, channel, &thread->ended);
    if (!entry)
        return thread->ended.count > 0;

    uint32_t slot = (state->oldest + state->count) % CHANNEL_SLICES;
    struct gpu_slice *slice = &thread->gpu->slices[channel][slot];
    struct issued_slice *issued = &state->issued[slot];
    bool timed = entry->gpu_job.job->flags & JOB_TIMED;
    issued->entry = entry;
    issued->number = thread->issued_count++;
    slice_begin(slice, timed);
    gpu_job_issue(&entry->gpu_job, slice, &issued->scope);
    if (slice->result == CUDA_ERROR_OUT_OF_MEMORY)
        gpu_job_stop(&entry->gpu_job, OUTCOME_NO_MEMORY, 0);
    else if (!gpu_thread_check(thread, slice->result, slice->action))
        return false;
    if (!gpu_thread_check(thread, slice_end(slice, timed), "recording an event"))
        return false;
    if (state->count++ == 0)
        state->since_ns = clock_now_ns();
    state->cost += issued->scope.cost;
    backlog_note_issued(&thread->backlog, entry, issued->scope.cost, &thread->ended);
    return true;
}

/* A scan's report says where the job goes on, so with an impossible one it might never end. */
static bool scan_check(struct gpu_thread *thread, const struct gpu_job *gpu_job,
                       const struct gpu_slice *slice, const struct slice_scope *scope)
{
    if (!scope->scans_segments || slice->result) /* A slice that was cut short has no report. */
        return true;
    const struct report *report = &slice->mailbox->report;
    uint64_t first = gpu_job->row - scope->rows, stop = ~report->unscanned;
    bool stops_inside = report->unscanned == 0 || (stop > first && stop < gpu_job->row);
    if (report->deferred <= scope->rows && stops_inside)
        return true;
    struct error error;
    error_format(&error, -EIO,
                 "it corrupts data: its report on %u segments is impossible; look for Xid lines "
                 "in dmesg, and run gpuoffloadctl selftest",
                 (unsigned)scope->rows);
    gpu_thread_fail(thread, &error);
    return false;
}

/* Retires the channel's oldest slice, and returns true, if it has run. */
static bool channel_retire(struct gpu_thread *thread, enum channel channel)
{
    struct channel_state *state = &thread->channels[channel];
    if (state->count == 0)
        return false;
    const struct gpu_slice *slice = &thread->gpu->slices[channel][state->oldest];
    const struct issued_slice *issued = &state->issued[state->oldest];
    struct backlog_entry *entry = issued->entry;
    struct gpu_job *gpu_job = &entry->gpu_job;
    CUresult result =
        slice_query(slice, gpu_job->job->flags & JOB_TIMED ? &gpu_job->outcome->busy_ns : NULL);
    if (result == CUDA_ERROR_NOT_READY || !gpu_thread_check(thread, result, "running a job") ||
        !scan_check(thread, gpu_job, slice, &issued->scope))
        return false;
    gpu_job_retire(gpu_job, slice, &issued->scope);

    uint64_t now = clock_now_ns();
    state->last_cost = issued->scope.cost;
    state->last_ns = now - state->since_ns;
    state->since_ns = now;
    state->cost -= issued->scope.cost;
    state->oldest = (state->oldest + 1) % CHANNEL_SLICES;
    state->count--;

    backlog_note_retired(&thread->backlog, entry, issued->scope.cost, &thread->ended);
    return true;
}

/* Progress is the number of the oldest slice in flight, so one stuck stream stops it. */
static bool channels_retire(struct gpu_thread *thread)
{
    bool retired = false;
    uint64_t oldest = thread->issued_count;
    for (enum channel channel = 0; channel < CHANNEL_END; channel++) {
        const struct channel_state *state = &thread->channels[channel];
        while (channel_retire(thread, channel))
            retired = true;
        if (state->count > 0)
            oldest = lesser(oldest, state->issued[state->oldest].number);
    }
    if (retired)
        atomic_store_explicit(&thread->progress, oldest, memory_order_relaxed);
    if (!gpu_thread_has_failed(thread))
        ended_jobs_complete(&thread->ended, thread->options);
    return retired;
}

/* How long to sleep before looking at this channel again: 0 near the expected end of its slice. */
static uint64_t channel_nap(const struct channel_state *state, uint64_t now, uint64_t poll_ns)
{
    uint64_t waited = now - state->since_ns;
    uint64_t nap = lesser(greater(waited / 8, MIN_NAP_NS), MAX_NAP_NS);
    if (state->issued[state->oldest].scope.cost != state->last_cost ||
        waited >= state->last_ns + poll_ns)
        return nap;
    return waited + poll_ns >= state->last_ns ? 0 : lesser(nap, state->last_ns - poll_ns - waited);
}

static bool gpu_thread_wait_idle(struct gpu_thread *thread)
{
    spinner_start(&thread->spinner);
    while (!atomic_load(&thread->backlog.has_news))
        if (!spinner_continue(&thread->spinner))
            return backlog_sleep(&thread->backlog, 0);
    spinner_succeed(&thread->spinner);
    return true;
}

/* An event cannot wake a thread, so waiting for the GPU is polling with naps in between. */
static bool gpu_thread_wait(struct gpu_thread *thread)
{
    uint64_t now = clock_now_ns(), poll_ns = thread->options->poll_ns, nap = UINT64_MAX;
    for (enum channel channel = 0; channel < CHANNEL_END; channel++)
        if (thread->channels[channel].count > 0)
            nap = lesser(nap, channel_nap(&thread->channels[channel], now, poll_ns));
    if (nap == UINT64_MAX)
        return gpu_thread_wait_idle(thread);
    if (nap > 0 && now - thread->active_ns >= poll_ns)
        return backlog_sleep(&thread->backlog, now + nap);
    sched_yield();
    return true;
}

static void *gpu_thread_run(void *argument)
{
    struct gpu_thread *thread = argument;
    prctl(PR_SET_NAME, "gpuoffload-gpu");
    prctl(PR_SET_TIMERSLACK, NS_PER_US); /* the default would make each nap 50 us longer */
    gpu_thread_check(thread, thread->gpu->driver->context_set_current(thread->gpu->context),
                     "selecting the CUDA context");
    bool issued = false;
    while (!gpu_thread_has_failed(thread)) {
        bool retired = channels_retire(thread);
        bool may_issue = atomic_exchange(&thread->backlog.has_news, false) || retired || issued;
        issued = false;
        for (enum channel channel = 0;
             channel < CHANNEL_END && may_issue && !gpu_thread_has_failed(thread); channel++)
            issued |= channel_issue(thread, channel);
        if (retired || issued)
            thread->active_ns = clock_now_ns();
        else if (!gpu_thread_wait(thread))
            break;
    }
    return NULL;
}

static void gpu_thread_free(struct gpu_thread *thread)
{
    backlog_destroy(&thread->backlog);
    free(thread);
}

int gpu_thread_start(struct gpu *gpu, const struct backend_options *options,
                     struct gpu_thread **started, struct error *error)
{
    struct gpu_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return error_set(error, -ENOMEM, "out of memory for the GPU's thread");
    thread->gpu = gpu;
    thread->options = options;
    thread->spinner.limit_ns = options->poll_ns;
    backlog_init(&thread->backlog, gpu, options);

    int code = pthread_create(&thread->handle, NULL, gpu_thread_run, thread);
    if (code != 0) {
        gpu_thread_free(thread);
        return error_set(error, -code, "cannot start the GPU's thread: %s", strerror(code));
    }
    *started = thread;
    return 0;
}

void gpu_thread_stop(struct gpu_thread *thread)
{
    backlog_stop(&thread->backlog);
    pthread_join(thread->handle, NULL);
    gpu_thread_free(thread);
}
