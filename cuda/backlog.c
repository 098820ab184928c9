#include "cuda/backlog.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cuda/job_kinds.h"
#include "cuda/knobs.h"

/* A spare may keep some KiB from its last job, so a burst must not leave all of its own. */
#define MAX_SPARES 256

static void entry_free(struct backlog_entry *entry)
{
    gpu_job_end(&entry->gpu_job, false);
    free(entry);
}

void backlog_init(struct backlog *backlog, const struct gpu *gpu,
                  const struct backend_options *options)
{
    backlog->gpu = gpu;
    backlog->options = options;
    pthread_mutex_init(&backlog->lock, NULL);
    pthread_cond_init(&backlog->wake, NULL);
    list_init(&backlog->entries);
    list_init(&backlog->spares);
    for (enum channel channel = 0; channel < CHANNEL_END; channel++)
        fair_queue_init(&backlog->queues[channel]);
}

void backlog_destroy(struct backlog *backlog)
{
    list_splice(&backlog->spares, &backlog->entries);
    list_for_each_safe(link, &backlog->spares) {
        struct backlog_entry *entry = container_of(link, struct backlog_entry, link);
        if (entry->queued)
            fair_queue_remove(&backlog->queues[entry->gpu_job.strategy.channel], &entry->node);
        entry_free(entry);
    }
    for (enum channel channel = 0; channel < CHANNEL_END; channel++)
        fair_queue_destroy(&backlog->queues[channel]);
    pthread_cond_destroy(&backlog->wake);
    pthread_mutex_destroy(&backlog->lock);
}

static void entry_retire(struct backlog *backlog, struct backlog_entry *entry)
{
    list_remove(&entry->link);
    if (backlog->spare_count == MAX_SPARES) {
        entry_free(entry);
        return;
    }
    gpu_job_end(&entry->gpu_job, true);
    list_append(backlog->spares.next, &entry->link);
    backlog->spare_count++;
}

/*
 * With the lock held, puts an entry where its gpu_job's pace says: in its queue, or out of it. Once
 * the job is over, returns its submission for the caller to complete.
 */
static struct submission *entry_settle(struct backlog *backlog, struct backlog_entry *entry)
{
    struct gpu_job *gpu_job = &entry->gpu_job;
    struct submission *submission = entry->submission;
    struct fair_queue *queue = &backlog->queues[gpu_job->strategy.channel];
    bool idle = entry->in_flight == 0;
    if (entry->cancelled && gpu_job->pace != PACE_ISSUED)
        gpu_job_stop(gpu_job, OUTCOME_CANCELLED, 0);
    bool ready = gpu_job->pace == PACE_READY || (gpu_job->pace == PACE_WAITING && idle);
    if (ready && !entry->queued) {
        ready = fair_queue_push(queue, &entry->node, submission->user, submission->client) == 0;
        if (!ready)
            gpu_job_stop(gpu_job, OUTCOME_NO_MEMORY, 0);
    } else if (!ready && entry->queued) {
        fair_queue_remove(queue, &entry->node);
    }
    entry->queued = ready;
    if (gpu_job->pace != PACE_ISSUED || !idle)
        return NULL;
    entry_retire(backlog, entry);
    return submission;
}

static struct submission *entry_admit(struct backlog *backlog, struct submission *submission)
{
    struct list *spare = list_pop(&backlog->spares);
    backlog->spare_count -= spare != NULL;
    struct backlog_entry *entry = spare ? container_of(spare, struct backlog_entry, link)
                                        : calloc(1, sizeof(struct backlog_entry));
    if (!entry) {
        submission->outcome = (struct outcome){.code = OUTCOME_NO_MEMORY};
        return submission;
    }
    entry->submission = submission;
    entry->cancelled = false;
    struct tuning tuning = gpu_tuning(backlog->gpu, &submission->knobs);
    gpu_job_start(&entry->gpu_job, &tuning, submission->job, &submission->outcome);
    list_append(&backlog->entries, &entry->link);
    return entry_settle(backlog, entry);
}

static void submission_complete(const struct backlog *backlog, struct submission *submission)
{
    if (submission)
        backlog->options->complete(backlog->options->context, &submission, 1);
}

void backlog_submit(struct backlog *backlog, struct submission *const *submissions, size_t count)
{
    pthread_mutex_lock(&backlog->lock);
    for (size_t i = 0; i < count; i++)
        submission_complete(backlog, entry_admit(backlog, submissions[i]));
    atomic_store(&backlog->has_news, true);
    pthread_mutex_unlock(&backlog->lock);
    pthread_cond_signal(&backlog->wake);
}

void backlog_cancel(struct backlog *backlog, uint64_t client)
{
    pthread_mutex_lock(&backlog->lock);
    list_for_each_safe(link, &backlog->entries) {
        struct backlog_entry *entry = container_of(link, struct backlog_entry, link);
        if (entry->submission->client != client)
            continue;
        entry->cancelled = true;
        if (entry->in_flight == 0) {
            submission_complete(backlog, entry_settle(backlog, entry));
        } else if (entry->queued) {
            fair_queue_remove(&backlog->queues[entry->gpu_job.strategy.channel], &entry->node);
            entry->queued = false;
        }
    }
    pthread_mutex_unlock(&backlog->lock);
}

void backlog_stop(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->stopping = true;
    pthread_mutex_unlock(&backlog->lock);
    pthread_cond_signal(&backlog->wake);
}

struct backlog_entry *backlog_take(struct backlog *backlog, enum channel channel)
{
    pthread_mutex_lock(&backlog->lock);
    struct fair_node *node = fair_queue_peek(&backlog->queues[channel]);
    struct backlog_entry *entry = node ? container_of(node, struct backlog_entry, node) : NULL;
    if (entry)
        entry->in_flight++;
    pthread_mutex_unlock(&backlog->lock);
    return entry;
}

void backlog_note_issued(struct backlog *backlog, struct backlog_entry *entry, uint32_t cost)
{
    pthread_mutex_lock(&backlog->lock);
    if (entry->queued)
        fair_queue_charge(&entry->node, cost);
    entry_settle(backlog, entry);
    pthread_mutex_unlock(&backlog->lock);
}

struct submission *backlog_note_retired(struct backlog *backlog, struct backlog_entry *entry)
{
    pthread_mutex_lock(&backlog->lock);
    entry->in_flight--;
    struct submission *ended = entry_settle(backlog, entry);
    pthread_mutex_unlock(&backlog->lock);
    return ended;
}

bool backlog_sleep(struct backlog *backlog, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_from_ns(deadline_ns);
    pthread_mutex_lock(&backlog->lock);
    if (!atomic_load(&backlog->has_news) && !backlog->stopping) {
        if (deadline_ns)
            pthread_cond_clockwait(&backlog->wake, &backlog->lock, CLOCK_MONOTONIC, &deadline);
        else
            pthread_cond_wait(&backlog->wake, &backlog->lock);
    }
    bool stopping = backlog->stopping;
    pthread_mutex_unlock(&backlog->lock);
    return !stopping;
}
