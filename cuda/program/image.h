/*
 * Restates a program as the image that the kernel runs (cuda/program/launch.h). Values get
 * registers of their own width, because the size of a thread's file decides how many threads a GPU
 * can hold.
 */
#ifndef CUDA_PROGRAM_IMAGE_H
#define CUDA_PROGRAM_IMAGE_H

#include "cuda/program/launch.h"

struct image_sizes {
    uint32_t bytes, instructions_offset, file_bytes;
    uint32_t block_threads; /* the most whose files fit beside the image: a power of two */
};

/*
 * Writes all of the image but its accesses into MAX_IMAGE_BYTES at `image`. With `accumulates`, the
 * results are accumulated and not stored.
 */
struct image_sizes image_build(void *image, const struct program *program, bool accumulates);

/* There is one for each input, and then one for each result. */
static inline struct access *image_accesses(void *image)
{
    return (struct access *)((struct image_header *)image + 1);
}

#endif
