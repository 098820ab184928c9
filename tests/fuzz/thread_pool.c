/*
 * Stands in for the threads of cpu/thread_pool.c. Slices run on the loop, a few in each turn, so
 * the input alone decides what is in flight when, and a fault can be replayed.
 */
#include <stdlib.h>

#include "compute/job_chain.h"
#include "cpu/cpu_job.h"
#include "cpu/knobs.h"
#include "cpu/thread_pool.h"
#include "daemon/runtime/loop.h"

struct thread_pool {
    struct backend_options options;
    const struct kernels *kernels;
    struct list cpu_jobs;
    struct ended_jobs ended;
    struct call turn;
    uint64_t progress;
    struct workspace workspace;
};

/* Returns the job that may start because this one has ended, if any. */
static struct submission *pool_place(struct thread_pool *pool, struct cpu_job *cpu_job)
{
    if (!cpu_job_conclude(cpu_job)) {
        list_append(&pool->cpu_jobs, &cpu_job->node.link);
        loop_later(&pool->turn);
        return NULL;
    }
    struct submission *next = job_chain_end(cpu_job->submission, &pool->ended);
    free(cpu_job);
    return next;
}

static void pool_start_job(struct thread_pool *pool, struct submission *submission)
{
    while (submission) {
        struct cpu_job *cpu_job = malloc(sizeof *cpu_job);
        cpu_job_init(cpu_job, submission, pool->kernels,
                     knobs_settings(&submission->knobs, &pool->options, submission->job));
        submission = pool_place(pool, cpu_job);
    }
    ended_jobs_complete(&pool->ended, &pool->options);
}

/* Two slices of one job, which end in the opposite order, as on two threads. */
static void pool_take_turn(struct call *call)
{
    struct thread_pool *pool = container_of(call, struct thread_pool, turn);
    struct cpu_job *cpu_job = container_of(list_pop(&pool->cpu_jobs), struct cpu_job, node.link);
    struct slice slices[2];
    size_t count = 0;
    if (submission_must_stop(cpu_job->submission))
        cpu_job_abandon(cpu_job, OUTCOME_CANCELLED);
    while (count < 2 && cpu_job_is_ready(cpu_job))
        cpu_job_claim(cpu_job, &slices[count++]);
    /* A piece of a selection waits for the count of the one before, so those run in order. */
    bool is_ordered = cpu_job->submission->job->kind == JOB_COMPRESS;
    for (size_t i = 0; is_ordered && i < count; i++)
        slice_run(&slices[i], &pool->workspace);
    while (count-- > 0) {
        if (!is_ordered)
            slice_run(&slices[count], &pool->workspace);
        slice_settle(&slices[count]);
    }
    pool->progress++;
    pool_start_job(pool, pool_place(pool, cpu_job));
    if (!list_is_empty(&pool->cpu_jobs))
        loop_later(call);
}

int thread_pool_start(const struct backend_options *options, const struct kernels *kernels,
                      struct thread_pool **started, struct error *error)
{
    (void)error;
    static struct thread_pool pool;
    pool.options = *options;
    pool.kernels = kernels;
    list_init(&pool.cpu_jobs);
    call_init(&pool.turn, pool_take_turn);
    *started = &pool;
    return 0;
}

void thread_pool_stop(struct thread_pool *pool)
{
    (void)pool;
}

void thread_pool_submit(struct thread_pool *pool, struct submission *const *submissions,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        pool_start_job(pool, job_chain_arrive(submissions[i], &pool->ended));
}

void thread_pool_cancel(struct thread_pool *pool, uint64_t client)
{
    list_for_each(link, &pool->cpu_jobs) {
        struct cpu_job *cpu_job = container_of(link, struct cpu_job, node.link);
        if (cpu_job->submission->client == client)
            cpu_job_abandon(cpu_job, OUTCOME_CANCELLED);
    }
}

uint64_t thread_pool_progress(const struct thread_pool *pool)
{
    return pool->progress;
}
