/*
 * The worker threads and the queue that they share. Each takes one slice at a time from whichever
 * job's turn it is, so all of them work on one large job and none is long held from a small one.
 */
#ifndef CPU_THREAD_POOL_H
#define CPU_THREAD_POOL_H

#include "compute/backend.h"
#include "cpu/kernels.h"

struct thread_pool;

/* `options` has the number of threads filled in. */
int thread_pool_start(const struct backend_options *options, const struct kernels *kernels,
                      struct thread_pool **started, struct error *error);

/* No job is pending. */
void thread_pool_stop(struct thread_pool *pool);

void thread_pool_submit(struct thread_pool *pool, struct submission *const *submissions,
                        size_t count);
void thread_pool_cancel(struct thread_pool *pool, uint64_t client);

/* How many slices have ended. */
uint64_t thread_pool_progress(const struct thread_pool *pool);

#endif
