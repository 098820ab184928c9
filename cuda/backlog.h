/*
 * The jobs that one GPU has been given and has not finished. They wait here, where they can be
 * cancelled and where clients take turns. This is all that the event loop and the GPU's thread
 * share, and its lock is never held across a driver call.
 *
 * Work on a channel cannot be taken back, and a cancelled job must write nothing. So the next job
 * of a chain is issued behind a running one only when that one can no longer fail on its data.
 */
#ifndef CUDA_BACKLOG_H
#define CUDA_BACKLOG_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/free_list.h"
#include "compute/fair_queue.h"
#include "compute/job_chain.h"
#include "cuda/gpu_job.h"

/* A job's record. While it has slices in flight, `gpu_job` belongs to the GPU's thread. */
struct backlog_entry {
    struct fair_node node;
    struct list link; /* among the backlog's entries */
    struct submission *submission;
    enum channel channel;
    uint32_t in_flight;
    bool queued, cancelled;
    bool is_certain; /* all its slices are issued, and none can fail on its data */
    struct gpu_job gpu_job;
};

struct backlog {
    const struct gpu *gpu;
    const struct backend_options *options;
    atomic_bool has_news; /* set by each submission, and cleared by the GPU's thread */

    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct fair_queue queues[CHANNEL_END];
    uint32_t in_flight[CHANNEL_END];
    /* For each ordinary channel, the cost that small jobs may still put ahead of its slices. */
    int64_t overtaking_allowances[ORDINARY_CHANNELS];
    struct list entries;
    struct free_list spares;
    bool stopping;
};

/* `backlog` is all zeros. */
void backlog_init(struct backlog *backlog, const struct gpu *gpu,
                  const struct backend_options *options);

/* Drops the jobs that are left. */
void backlog_destroy(struct backlog *backlog);

/* These are for other threads. A job that ends here is completed here. */
void backlog_submit(struct backlog *backlog, struct submission *const *submissions, size_t count);
void backlog_cancel(struct backlog *backlog, uint64_t client);
void backlog_stop(struct backlog *backlog);

/*
 * The rest are for the GPU's thread, which takes each slice through the first three. Jobs that end
 * are added to `ended`, for it to complete.
 */

/* Returns the job whose turn it is on this channel, with one more slice in flight, or NULL. A job
 * that was cancelled stops instead of taking its turn. */
struct backlog_entry *backlog_take(struct backlog *backlog, enum channel channel,
                                   struct ended_jobs *ended);
void backlog_note_issued(struct backlog *backlog, struct backlog_entry *entry, uint32_t cost,
                         struct ended_jobs *ended);
void backlog_note_retired(struct backlog *backlog, struct backlog_entry *entry, uint32_t cost,
                          struct ended_jobs *ended);

/* Sleeps until there is news, or the deadline unless that is 0. Returns false once stopped. */
bool backlog_sleep(struct backlog *backlog, uint64_t deadline_ns);

#endif
