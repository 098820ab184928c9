/*
 * The commands that a slice is made of. They return nothing: the first failure stays in the
 * slice and turns the rest into no-ops, so a job's steps read as a plain list.
 */
#ifndef CUDA_SLICE_H
#define CUDA_SLICE_H

#include "cuda/gpu.h"

void slice_begin(struct gpu_slice *slice, bool timed);

/* Records the event that tells when all the commands have run, even if one of them failed. */
CUresult slice_end(struct gpu_slice *slice, bool timed);

/* CUDA_SUCCESS once the slice has run, when its time is added to `busy_ns` unless that is NULL. */
CUresult slice_query(const struct gpu_slice *slice, uint64_t *busy_ns);

/* Runs whole blocks, with at least `threads` threads in all. */
void slice_launch(struct gpu_slice *slice, enum kernel kernel, const struct launch *launch,
                  uint64_t threads);

/* The same for a kernel whose blocks vary in size. It takes its parameter from `parameter`. */
void slice_launch_blocks(struct gpu_slice *slice, enum kernel kernel, const void *parameter,
                         uint32_t blocks, uint32_t block_threads, uint32_t shared_bytes);

void slice_upload(struct gpu_slice *slice, uint64_t device, const void *host, uint64_t size);
void slice_download(struct gpu_slice *slice, void *host, uint64_t device, uint64_t size);
void slice_copy(struct gpu_slice *slice, uint64_t destination, uint64_t source, uint64_t size);
void slice_fill(struct gpu_slice *slice, uint64_t address, uint8_t byte, uint64_t size);

#endif
