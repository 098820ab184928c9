/*
 * The parameter of the kernel that runs programs, compiled by both the host compiler and nvcc.
 *
 * An evaluation covers a rectangle of outer by inner indices, which are rows and places in either
 * order. Its elements are numbered `outer * pitch + inner`. Each run of 32 threads takes one tile
 * of those numbers, a stripe at a time, and runs each instruction over the whole stripe.
 *
 * A block's shared memory holds the program's image, and then a register file for each thread. A
 * register holds the thread's STRIPE_SLOTS values, or one bit for each if they are bools.
 */
#ifndef CUDA_PROGRAM_LAUNCH_H
#define CUDA_PROGRAM_LAUNCH_H

#include "compute/program.h"
#include "cuda/launch.h"

#define EVALUATION_THREADS 128
#define MAX_SHARED_BYTES 49152 /* that every GPU gives a block without being asked */

#define STRIPE_SLOTS 8
#define STRIPE_LENGTH (STRIPE_SLOTS * WARP_THREADS)
#define ALL_SLOTS ((1u << STRIPE_SLOTS) - 1)

/* Registers have these sizes, which keep them all aligned for vector loads. */
#define BOOL_REGISTER_BYTES VECTOR_BYTES
#define NARROW_REGISTER_BYTES (STRIPE_SLOTS * 4)
#define WIDE_REGISTER_BYTES (STRIPE_SLOTS * 8)

/* The accumulators that the kernel can keep itself, so that nothing is stored for each element. */
#define FUSED_NEEDS (NEED_SUM | NEED_INTEGER_SUM | NEED_NONZERO | NEED_NANS)

/* An image ends with one of these. */
enum image_form {
    FORM_ACCUMULATE = FORM_END, /* operands[0] under the mask operands[1] */
    FORM_STOP,
};

/* Thread t finds an operand at `offset + t * step`. A constant has no step. */
struct image_operand {
    uint16_t offset, step;
};

/*
 * The target is an offset in the thread's file. A load or a store has its access as operands[1]. A
 * comparison's result is ANDed with operands[2], which saves most filters half their instructions.
 */
struct image_instruction {
    uint16_t form, target;
    struct image_operand operands[3];
};

enum access_flag {
    ACCESS_LINEAR = 1 << 0,   /* The elements of a tile are all one inner stride apart. */
    ACCESS_ADJACENT = 1 << 1, /* That stride is the element's size too. */
    ACCESS_PREFETCHED = 1 << 2,
};

/* How to reach an input or a result. Each wrap is what a step in a later dimension adds. */
struct access {
    uint64_t address;
    uint8_t dtype, size, flags, unused[5];
    int64_t inner_stride, outer_stride;
    int64_t inner_wraps[MAX_RANK - 1], outer_wraps[MAX_RANK - 1];
};

/* The start of an image. Its instructions follow the accesses, and the constants come last. */
struct image_header {
    uint32_t warnings, zero, unused[2];
};

#define MAX_IMAGE_BYTES                                                                            \
    (sizeof(struct image_header) +                                                                 \
     (PROGRAM_MAX_INPUTS + PROGRAM_MAX_RESULTS) * sizeof(struct access) +                          \
     (PROGRAM_MAX_INSTRUCTIONS + 1) * sizeof(struct image_instruction) +                           \
     (size_t)(PROGRAM_MAX_CONSTANTS + 1) *                                                         \
         (BOOL_REGISTER_BYTES + NARROW_REGISTER_BYTES + WIDE_REGISTER_BYTES))

/* Most images are this small, and travel with the launch. */
#define INLINE_IMAGE_BYTES 2560

#define WARNING_COUNT 3

/* One side of the rectangle. */
struct evaluation_side {
    uint64_t first;
    uint32_t count, rank;
    struct divisor divisors[MAX_RANK - 1];
};

struct evaluation {
    struct evaluation_side inner, outer;
    uint32_t tiles; /* With none, the kernel does nothing. */
    uint32_t pitch; /* either `inner.count` or a multiple of TILE_LENGTH */
    /* For n below 2^31, n / pitch is the upper half of 2n * multiplier, shifted right. */
    uint32_t pitch_multiplier, pitch_shift;
    uint32_t input_count;
    uint32_t prefetch_length; /* how much of a tile is asked for at once: a power of two */
    uint32_t image_bytes, instructions_offset, file_bytes;
    uint32_t needs, dtype, skips_nan; /* of what is accumulated */

    /* Addresses, or 0. */
    uint64_t spans;    /* for each outer index, where its inputs start and how long they are */
    uint64_t states;   /* one for each tile */
    uint64_t warnings; /* a word for each warning, which is set if it arises */
    uint64_t image;    /* in place of `inline_image` */
    uint64_t inline_image[INLINE_IMAGE_BYTES / sizeof(uint64_t)];
};

/* The driver cannot tell if the two compilers disagree. */
static_assert(sizeof(struct evaluation) == 208 + INLINE_IMAGE_BYTES, "there is no padding");
static_assert(sizeof(struct access) % VECTOR_BYTES == 0, "what follows an access is aligned");
static_assert(WARNING_NEGATIVE_POWER == 1 << (WARNING_COUNT - 1), "each warning has a word");

#endif
