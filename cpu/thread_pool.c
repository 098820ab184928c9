#include "cpu/thread_pool.h"

#include <errno.h>
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/free_list.h"
#include "base/spinner.h"
#include "compute/job_chain.h"
#include "cpu/cpu_job.h"
#include "cpu/knobs.h"

/* A worker completes the ended jobs, and yields, before its slices cost more than this. */
#define STRETCH_COST (FAIR_TURN / 2)

/* It also completes them once there are this many. */
#define MAX_ENDED_JOBS 64

/* The records of this many ended jobs, about 1 MiB, are kept for reuse. */
#define MAX_SPARE_JOBS 512

struct pool_thread {
    struct thread_pool *pool;
    pthread_t thread;
    struct workspace *workspace;
    struct cpu_job *cpu_job; /* whose slice it is running */
    struct spinner spinner;
    int cpu; /* where it last yielded; -1 until it has, after each time that it was idle */
};

struct thread_pool {
    struct backend_options options;
    const struct kernels *kernels;
    atomic_uint_fast64_t progress;
    atomic_bool has_work; /* mirrors the queue, for those who poll without the lock */

    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct fair_queue queue; /* the jobs that are ready */
    struct free_list spare_cpu_jobs;
    unsigned polling, sleeping;
    bool stopping;
    unsigned worker_count;
    struct pool_thread workers[];
};

static void pool_requeue(struct thread_pool *pool, struct cpu_job *cpu_job)
{
    const struct submission *submission = cpu_job->submission;
    bool ready = cpu_job_is_ready(cpu_job);
    if (!ready && cpu_job->queued)
        fair_queue_remove(&pool->queue, &cpu_job->node);
    if (ready && !cpu_job->queued &&
        fair_queue_push(&pool->queue, &cpu_job->node, submission->user, submission->client) < 0) {
        cpu_job_abandon(cpu_job, OUTCOME_NO_MEMORY);
        ready = false;
    }
    cpu_job->queued = ready;
    atomic_store_explicit(&pool->has_work, fair_queue_peek(&pool->queue), memory_order_relaxed);
}

/*
 * After a change to a job, puts it where it now belongs: in the queue, out of it, or among the
 * ended. Returns the job that may start because this one has ended, if any.
 */
static struct submission *pool_place(struct thread_pool *pool, struct cpu_job *cpu_job,
                                     struct ended_jobs *ended)
{
    pool_requeue(pool, cpu_job);
    if (!cpu_job_conclude(cpu_job))
        return NULL;
    struct submission *next = job_chain_end(cpu_job->submission, ended);
    if (!free_list_push(&pool->spare_cpu_jobs, cpu_job, MAX_SPARE_JOBS))
        free(cpu_job);
    return next;
}

/* Starts a job, unless that is NULL. If it ends at once, its successor starts, and so on. */
static void pool_start_job(struct thread_pool *pool, struct submission *submission,
                           struct ended_jobs *ended)
{
    while (submission) {
        struct cpu_job *cpu_job = free_list_take(&pool->spare_cpu_jobs, sizeof *cpu_job);
        if (cpu_job) {
            cpu_job_init(cpu_job, submission, pool->kernels,
                         knobs_settings(&submission->knobs, &pool->options, submission->job));
            submission = pool_place(pool, cpu_job, ended);
        } else {
            submission->outcome = (struct outcome){.code = OUTCOME_NO_MEMORY};
            submission = job_chain_end(submission, ended);
        }
    }
}

/* Wakes one worker if there is work that none is about to see. That one wakes the next. */
static void pool_unlock_and_wake(struct thread_pool *pool)
{
    bool wake = pool->sleeping > 0 && pool->polling == 0 && fair_queue_peek(&pool->queue);
    pthread_mutex_unlock(&pool->lock);
    if (wake)
        pthread_cond_signal(&pool->wake);
}

/* Holds the lock before and after. Returns when there is work, or the pool is stopping. */
static void worker_idle(struct pool_thread *worker, struct ended_jobs *ended)
{
    struct thread_pool *pool = worker->pool;
    worker->cpu = -1;
    pool->polling++;
    pthread_mutex_unlock(&pool->lock);
    ended_jobs_complete(ended, &pool->options);
    spinner_start(&worker->spinner);
    bool ready;
    while (!(ready = atomic_load_explicit(&pool->has_work, memory_order_relaxed)) &&
           spinner_continue(&worker->spinner))
        ;
    if (ready)
        spinner_succeed(&worker->spinner);
    pthread_mutex_lock(&pool->lock);
    pool->polling--;
    pool->sleeping++;
    while (!ready && !pool->stopping && !fair_queue_peek(&pool->queue))
        pthread_cond_wait(&pool->wake, &pool->lock);
    pool->sleeping--;
}

/* Holds the lock before and after. Returns the slice's cost. */
static uint32_t worker_run_slice(struct pool_thread *worker, struct cpu_job *cpu_job,
                                 struct ended_jobs *ended)
{
    struct thread_pool *pool = worker->pool;
    struct slice slice;
    cpu_job_claim(cpu_job, &slice);
    fair_queue_charge(&cpu_job->node, slice.cost);
    pool_requeue(pool, cpu_job);
    worker->cpu_job = cpu_job;
    pool_unlock_and_wake(pool);

    if (slice.cost >= STRETCH_COST || ended->count >= MAX_ENDED_JOBS)
        ended_jobs_complete(ended, &pool->options);
    slice_run(&slice, worker->workspace);
    atomic_fetch_add_explicit(&pool->progress, 1, memory_order_relaxed);

    pthread_mutex_lock(&pool->lock);
    worker->cpu_job = NULL;
    slice_settle(&slice);
    pool_start_job(pool, pool_place(pool, cpu_job, ended), ended);
    return slice.cost;
}

/* Holds the lock. Gives the CPUs of the other busy workers. */
static void workers_find_others(const struct pool_thread *worker, cpu_set_t *taken)
{
    const struct thread_pool *pool = worker->pool;
    for (unsigned i = 0; i < pool->worker_count; i++)
        if (&pool->workers[i] != worker && pool->workers[i].cpu >= 0)
            CPU_SET(pool->workers[i].cpu, taken);
}

/* Moves this thread to another of the process's CPUs, if there is one, but does not tie it. */
static void thread_leave_cpus(const cpu_set_t *taken)
{
    cpu_set_t allowed, vacant;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) < 0)
        return;
    CPU_XOR(&vacant, &allowed, taken);
    CPU_AND(&vacant, &vacant, &allowed);
    if (sched_setaffinity(0, sizeof vacant, &vacant) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

/*
 * Holds the lock before and after. The kernel may wake two workers on one CPU, and leave them there
 * for milliseconds while another is idle. So the second moves, but only at its first yield: if
 * the kernel later puts them together, it is because the other CPUs are busy.
 */
static void worker_yield(struct pool_thread *worker, struct ended_jobs *ended)
{
    struct thread_pool *pool = worker->pool;
    cpu_set_t taken = {0};
    if (worker->cpu < 0)
        workers_find_others(worker, &taken);
    worker->cpu = sched_getcpu();
    pool_unlock_and_wake(pool);
    ended_jobs_complete(ended, &pool->options);
    if (CPU_ISSET(worker->cpu, &taken))
        thread_leave_cpus(&taken);
    else
        sched_yield();
    pthread_mutex_lock(&pool->lock);
}

static void *worker_main(void *argument)
{
    struct pool_thread *worker = argument;
    struct thread_pool *pool = worker->pool;
    struct ended_jobs ended = {0};
    uint32_t stretch = 0;
    fesetenv(FE_DFL_ENV); /* a thread inherits its creator's rounding and flushing to zero */
    pthread_setname_np(pthread_self(), "cpu-worker");

    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        struct fair_node *node = fair_queue_peek(&pool->queue);
        struct cpu_job *cpu_job = node ? container_of(node, struct cpu_job, node) : NULL;
        if (!cpu_job) {
            worker_idle(worker, &ended);
            stretch = 0;
        } else if (stretch >= STRETCH_COST) {
            worker_yield(worker, &ended);
            stretch = 0;
        } else if (submission_must_stop(cpu_job->submission)) {
            cpu_job_abandon(cpu_job, OUTCOME_CANCELLED);
            pool_start_job(pool, pool_place(pool, cpu_job, &ended), &ended);
        } else {
            stretch += worker_run_slice(worker, cpu_job, &ended);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Workers take no signal that is meant for the process. Returns an errno value. */
static int worker_start(struct pool_thread *worker, struct thread_pool *pool)
{
    *worker = (struct pool_thread){
        .pool = pool, .spinner = {.limit_ns = pool->options.poll_ns}, .cpu = -1};
    worker->workspace = aligned_alloc(_Alignof(struct workspace), sizeof(struct workspace));
    if (!worker->workspace)
        return ENOMEM;
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int result = pthread_create(&worker->thread, NULL, worker_main, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result != 0)
        free(worker->workspace);
    return result;
}

int thread_pool_start(const struct backend_options *options, const struct kernels *kernels,
                      struct thread_pool **started, struct error *error)
{
    struct thread_pool *pool =
        calloc(1, sizeof *pool + options->threads * sizeof(struct pool_thread));
    if (!pool)
        return error_set(error, -ENOMEM, "no memory for %u CPU threads", options->threads);
    pool->options = *options;
    pool->kernels = kernels;
    pool->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    pool->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    fair_queue_init(&pool->queue);
    for (unsigned i = 0; i < options->threads; i++) {
        int result = worker_start(&pool->workers[i], pool);
        if (result != 0) {
            thread_pool_stop(pool);
            return error_set(error, -result, "cannot start CPU thread %u of %u: %s", i + 1,
                             options->threads, strerror(result));
        }
        pool->worker_count++;
    }
    *started = pool;
    return 0;
}

void thread_pool_stop(struct thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->worker_count; i++) {
        pthread_join(pool->workers[i].thread, NULL);
        free(pool->workers[i].workspace);
    }
    for (void *spare; (spare = free_list_pop(&pool->spare_cpu_jobs));)
        free(spare);
    fair_queue_destroy(&pool->queue);
    free(pool);
}

void thread_pool_submit(struct thread_pool *pool, struct submission *const *submissions,
                        size_t count)
{
    struct ended_jobs ended = {0};
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < count; i++)
        pool_start_job(pool, job_chain_arrive(submissions[i], &ended), &ended);
    pool_unlock_and_wake(pool);
    ended_jobs_complete(&ended, &pool->options);
}

/* An abandoned job never ends as done, so the rest of its chain is cancelled with it. */
void thread_pool_cancel(struct thread_pool *pool, uint64_t client)
{
    struct ended_jobs cancelled = {0};
    pthread_mutex_lock(&pool->lock);
    for (struct fair_node *node; (node = fair_queue_find(&pool->queue, client));) {
        struct cpu_job *cpu_job = container_of(node, struct cpu_job, node);
        cpu_job_abandon(cpu_job, OUTCOME_CANCELLED);
        pool_place(pool, cpu_job, &cancelled);
    }
    /* A job that is not in the queue has a slice running, which may hand work back. */
    for (unsigned i = 0; i < pool->worker_count; i++) {
        struct cpu_job *cpu_job = pool->workers[i].cpu_job;
        if (cpu_job && cpu_job->submission->client == client)
            cpu_job_abandon(cpu_job, OUTCOME_CANCELLED);
    }
    pthread_mutex_unlock(&pool->lock);
    ended_jobs_complete(&cancelled, &pool->options);
}

uint64_t thread_pool_progress(const struct thread_pool *pool)
{
    return atomic_load_explicit(&pool->progress, memory_order_relaxed);
}
