/*
 * The thread that feeds one GPU. Work on a stream cannot be taken back, so it keeps only about
 * two full slices in flight on each. The rest waits in its backlog.
 */
#ifndef CUDA_GPU_THREAD_H
#define CUDA_GPU_THREAD_H

#include "cuda/backlog.h"

struct gpu_thread;

/* `options` and the open `gpu` outlive the thread. */
int gpu_thread_start(struct gpu *gpu, const struct backend_options *options,
                     struct gpu_thread **started, struct error *error);

/* Jobs that a fatal error left behind are dropped. */
void gpu_thread_stop(struct gpu_thread *thread);

/* These are for the event loop. */
struct backlog *gpu_thread_backlog(struct gpu_thread *thread);
uint64_t gpu_thread_progress(const struct gpu_thread *thread);

/* Reports a fatal error, once, from any thread. No job of this GPU completes as done after it. */
void gpu_thread_fail(struct gpu_thread *thread, const struct error *error);
bool gpu_thread_has_failed(const struct gpu_thread *thread);

#endif
