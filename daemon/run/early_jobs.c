#include "daemon/run/early_jobs.h"

#include <assert.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/free_list.h"
#include "daemon/device/device.h"
#include "daemon/session/client.h"

/* Even with kernels of a few microseconds, this many last until the loop has sent more. */
#define MAX_IN_A_CHAIN 16

/* Early jobs are not charged to a quota, so this bounds their memory. */
#define MAX_FOR_A_CLIENT 256

struct early_job {
    struct early_job *next;
    struct early_jobs *owner;
    struct client *client;
    const struct work *work;
    bool is_back, is_timed;
    uint64_t sent_ns, returned_ns; /* only if it is timed */
    struct device_job device_job;
    struct job timed_job;
};

static struct free_list spares;

static void early_job_on_returned(struct device_job *device_job)
{
    struct early_job *job = container_of(device_job, struct early_job, device_job);
    job->is_back = true;
    job->returned_ns = job->is_timed ? clock_now_ns() : 0;
    job->owner->count_on_device--;
    job->owner->on_return(job->owner);
}

/* Scratch memory and the right to accumulate are taken in turn, so that none is held for long. */
static bool work_may_go_early(const struct work *work)
{
    const struct device *device = work->device;
    if (work->is_empty || work->job.flags & JOB_ACCUMULATE || work->job.kind == JOB_SEARCH)
        return false;
    /* A job that may run inline in its turn is quicker so than on any other thread. */
    if (device->ops->run_inline && work->may_run_inline && work->bytes <= BACKEND_MAX_INLINE_BYTES)
        return false;
    return device->ops->scratch_bytes(device->backend, device->local_index, &work->job,
                                      &device->knobs) == 0;
}

bool early_jobs_send(struct early_jobs *jobs, struct client *client, const struct work *work,
                     bool is_timed)
{
    if (jobs->count == MAX_IN_A_CHAIN || client->early_job_count == MAX_FOR_A_CLIENT ||
        client_is_closed(client) || !work_may_go_early(work))
        return false;
    struct early_job *job = free_list_take(&spares, sizeof *job);
    if (!job)
        return false;
    job->next = NULL;
    job->owner = jobs;
    job->client = client;
    job->work = work;
    job->is_back = false;
    job->is_timed = is_timed;
    *(jobs->count++ == 0 ? &jobs->first : &jobs->last->next) = job;
    jobs->last = job;
    jobs->count_on_device++;
    client->early_job_count++;

    job->device_job = (struct device_job){.submission = {.device = work->device->local_index,
                                                         .user = client->user->uid,
                                                         .client = client->id,
                                                         .job = &work->job,
                                                         .knobs = work->device->knobs,
                                                         .chain = &jobs->chain},
                                          .device = work->device,
                                          .done = early_job_on_returned};
    if (is_timed) {
        job->timed_job = work->job;
        job->timed_job.flags |= JOB_TIMED;
        job->device_job.submission.job = &job->timed_job;
        job->sent_ns = clock_now_ns();
    }
    device_submit(&job->device_job, client->user);
    return true;
}

const struct work *early_jobs_last_work(const struct early_jobs *jobs)
{
    return jobs->last->work;
}

bool early_jobs_first_is_back(const struct early_jobs *jobs)
{
    return jobs->first->is_back;
}

static void first_remove(struct early_jobs *jobs)
{
    struct early_job *job = jobs->first;
    assert(job->is_back);
    jobs->first = job->next;
    jobs->count--;
    job->client->early_job_count--;
    if (!free_list_push(&spares, job, MAX_FOR_A_CLIENT))
        free(job);
}

void early_jobs_cancel(struct early_jobs *jobs, const struct work *work)
{
    for (struct early_job *job = jobs->first; job; job = job->next)
        if (!work || job->work == work)
            atomic_store(&job->device_job.submission.is_cancelled, true);
}

void early_jobs_take(struct early_jobs *jobs, const struct work *work, struct submission *result,
                     uint64_t *started_ns)
{
    const struct early_job *job = jobs->first;
    assert(job->work == work);
    result->outcome = job->device_job.submission.outcome;
    result->has_started = job->device_job.submission.has_started;
    if (job->is_timed)
        *started_ns =
            greater(job->sent_ns, lesser(*started_ns, job->returned_ns - result->outcome.busy_ns));
    first_remove(jobs);
}

void early_jobs_discard(struct early_jobs *jobs)
{
    while (jobs->count > 0) {
        assert(jobs->first->device_job.submission.outcome.code == OUTCOME_CANCELLED);
        first_remove(jobs);
    }
}
