#include "cuda/backlog.h"

#include <stdlib.h>

#include "base/arithmetic.h"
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
    for (enum channel channel = 0; channel < CHANNEL_END; channel++)
        fair_queue_init(&backlog->queues[channel]);
    for (enum channel channel = 0; channel < ORDINARY_CHANNELS; channel++)
        backlog->overtaking_allowances[channel] = FAIR_TURN;
}

void backlog_destroy(struct backlog *backlog)
{
    for (struct backlog_entry *spare; (spare = free_list_pop(&backlog->spares));)
        entry_free(spare);
    list_for_each_safe(link, &backlog->entries) {
        struct backlog_entry *entry = container_of(link, struct backlog_entry, link);
        if (entry->queued)
            fair_queue_remove(&backlog->queues[entry->channel], &entry->node);
        entry_free(entry);
    }
    for (enum channel channel = 0; channel < CHANNEL_END; channel++)
        fair_queue_destroy(&backlog->queues[channel]);
    pthread_cond_destroy(&backlog->wake);
    pthread_mutex_destroy(&backlog->lock);
}

/* The functions from here to backlog_submit() are called with the lock held. */

/* Returns the job that may start because this one has ended, if any. */
static struct submission *entry_end(struct backlog *backlog, struct backlog_entry *entry,
                                    struct ended_jobs *ended)
{
    struct submission *next = job_chain_end(entry->submission, ended);
    list_remove(&entry->link);
    gpu_job_end(&entry->gpu_job, true);
    if (!free_list_push(&backlog->spares, entry, MAX_SPARES))
        entry_free(entry);
    return next;
}

/* Puts an entry where its job's pace says: in its queue, or out of it. Returns true if it is over.
 */
static bool entry_place(struct backlog *backlog, struct backlog_entry *entry)
{
    struct gpu_job *gpu_job = &entry->gpu_job;
    const struct submission *submission = entry->submission;
    struct fair_queue *queue = &backlog->queues[entry->channel];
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
    entry->is_certain = gpu_job_is_certain(gpu_job);
    return gpu_job->pace == PACE_ISSUED && idle;
}

/*
 * Starts a job, unless that is NULL, on `channel`, or on its own for CHANNEL_END. If it ends at
 * once, its successor starts, and so on.
 */
static void job_start(struct backlog *backlog, struct submission *submission, enum channel channel,
                      struct ended_jobs *ended)
{
    for (; submission; channel = CHANNEL_END) {
        struct backlog_entry *entry = free_list_pop(&backlog->spares) ?: calloc(1, sizeof *entry);
        if (!entry) {
            submission->outcome = (struct outcome){.code = OUTCOME_NO_MEMORY};
            submission = job_chain_end(submission, ended);
            continue;
        }
        struct tuning tuning = gpu_tuning(backlog->gpu, &submission->knobs);
        gpu_job_start(&entry->gpu_job, &tuning, submission->job, &submission->outcome);
        submission->record = entry;
        entry->submission = submission;
        entry->cancelled = false;
        entry->channel = channel != CHANNEL_END
                             ? channel
                             : strategy_channel(&entry->gpu_job.strategy, submission->job);
        list_append(&backlog->entries, &entry->link);
        submission = entry_place(backlog, entry) ? entry_end(backlog, entry, ended) : NULL;
    }
}

/*
 * Starts the entry's successor before the entry has ended, if the order of one channel can keep
 * them apart. A small job gives up its priority for this only when nobody else is waiting there.
 */
static void successor_start_early(struct backlog *backlog, struct backlog_entry *entry,
                                  struct ended_jobs *ended)
{
    struct submission *next = entry->is_certain ? job_chain_successor(entry->submission) : NULL;
    if (!next)
        return;
    struct tuning tuning = gpu_tuning(backlog->gpu, &next->knobs);
    struct strategy strategy = strategy_choose(&tuning, next->job);
    bool joins =
        strategy.channel == entry->channel && !fair_queue_peek(&backlog->queues[entry->channel]);
    if (!joins && strategy_channel(&strategy, next->job) != entry->channel)
        return;
    job_chain_pass_early(entry->submission);
    job_start(backlog, next, entry->channel, ended);
}

/* Acts on a change to an entry, whose `gpu_job` the caller may touch. */
static void entry_settle(struct backlog *backlog, struct backlog_entry *entry,
                         struct ended_jobs *ended)
{
    if (entry_place(backlog, entry))
        job_start(backlog, entry_end(backlog, entry, ended), CHANNEL_END, ended);
    else
        successor_start_early(backlog, entry, ended);
}

/*
 * Small jobs go ahead of the slices on an ordinary channel, and must not starve them. So each of
 * those slices, as it ends, earns the small jobs as much time for each of their users as it took
 * for each of its channel's.
 */
static void overtaking_allow(struct backlog *backlog, enum channel channel, uint32_t cost)
{
    uint64_t small_users = greater(backlog->queues[priority_channel(channel)].user_count, 1);
    uint64_t ordinary_users = greater(backlog->queues[channel].user_count, 1);
    int64_t *allowance = &backlog->overtaking_allowances[channel];
    int64_t most = (int64_t)(FAIR_TURN * small_users);
    *allowance += (int64_t)divide_up(cost * small_users, ordinary_users);
    if (*allowance > most || backlog->in_flight[channel] == 0)
        *allowance = most;
}

/* Returns the allowance that a slice on this channel would spend now, or NULL if it is free. */
static int64_t *overtaking_allowance(struct backlog *backlog, enum channel channel)
{
    if (channel < ORDINARY_CHANNELS || backlog->in_flight[ordinary_channel(channel)] == 0)
        return NULL;
    return &backlog->overtaking_allowances[ordinary_channel(channel)];
}

static struct backlog_entry *entry_in_turn(struct backlog *backlog, enum channel channel)
{
    const int64_t *allowance = overtaking_allowance(backlog, channel);
    struct fair_node *node =
        allowance && *allowance <= 0 ? NULL : fair_queue_peek(&backlog->queues[channel]);
    return node ? container_of(node, struct backlog_entry, node) : NULL;
}

void backlog_submit(struct backlog *backlog, struct submission *const *submissions, size_t count)
{
    struct ended_jobs ended = {0};
    pthread_mutex_lock(&backlog->lock);
    for (size_t i = 0; i < count; i++) {
        const struct job_chain *chain = submissions[i]->chain;
        if (job_chain_arrive(submissions[i], &ended))
            job_start(backlog, submissions[i], CHANNEL_END, &ended);
        else if (chain->current)
            successor_start_early(backlog, chain->current->record, &ended);
    }
    atomic_store(&backlog->has_news, true);
    pthread_mutex_unlock(&backlog->lock);
    pthread_cond_signal(&backlog->wake);
    ended_jobs_complete(&ended, backlog->options);
}

void backlog_cancel(struct backlog *backlog, uint64_t client)
{
    struct ended_jobs ended = {0};
    pthread_mutex_lock(&backlog->lock);
    list_for_each_safe(link, &backlog->entries) {
        struct backlog_entry *entry = container_of(link, struct backlog_entry, link);
        if (entry->submission->client != client)
            continue;
        entry->cancelled = true;
        if (entry->submission->chain) /* A job that is all issued still ends as done. */
            job_chain_break(entry->submission->chain);
        if (entry->in_flight == 0) {
            entry_settle(backlog, entry, &ended);
        } else if (entry->queued) {
            fair_queue_remove(&backlog->queues[entry->channel], &entry->node);
            entry->queued = false;
        }
    }
    pthread_mutex_unlock(&backlog->lock);
    ended_jobs_complete(&ended, backlog->options);
}

void backlog_stop(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->stopping = true;
    pthread_mutex_unlock(&backlog->lock);
    pthread_cond_signal(&backlog->wake);
}

struct backlog_entry *backlog_take(struct backlog *backlog, enum channel channel,
                                   struct ended_jobs *ended)
{
    pthread_mutex_lock(&backlog->lock);
    struct backlog_entry *entry;
    while ((entry = entry_in_turn(backlog, channel)) && submission_must_stop(entry->submission)) {
        entry->cancelled = true;
        entry_settle(backlog, entry, ended);
    }
    if (entry) {
        entry->submission->has_started = true;
        entry->in_flight++;
        backlog->in_flight[channel]++;
    }
    pthread_mutex_unlock(&backlog->lock);
    return entry;
}

void backlog_note_issued(struct backlog *backlog, struct backlog_entry *entry, uint32_t cost,
                         struct ended_jobs *ended)
{
    pthread_mutex_lock(&backlog->lock);
    int64_t *allowance = overtaking_allowance(backlog, entry->channel);
    if (allowance)
        *allowance -= cost;
    if (entry->queued)
        fair_queue_charge(&entry->node, cost);
    entry_settle(backlog, entry, ended);
    pthread_mutex_unlock(&backlog->lock);
}

void backlog_note_retired(struct backlog *backlog, struct backlog_entry *entry, uint32_t cost,
                          struct ended_jobs *ended)
{
    pthread_mutex_lock(&backlog->lock);
    entry->in_flight--;
    backlog->in_flight[entry->channel]--;
    if (entry->channel < ORDINARY_CHANNELS)
        overtaking_allow(backlog, entry->channel, cost);
    entry_settle(backlog, entry, ended);
    pthread_mutex_unlock(&backlog->lock);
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
