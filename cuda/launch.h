/*
 * The one parameter of every kernel but `evaluate`, compiled by both the host compiler and nvcc.
 *
 * A launch covers `rows` rows from `first_place` on. Each row is cut into `chunks` chunks, and a
 * team of `team` threads takes one chunk of one row. A chunk is an aligned power of two of tiles,
 * so its state is a subtree of compute/state.h whatever these numbers are.
 */
#ifndef CUDA_LAUNCH_H
#define CUDA_LAUNCH_H

#include <assert.h>

#include "compute/job.h"

#define BLOCK_THREADS 256
#define WARP_THREADS 32
#define VECTOR_BYTES 16
#define SECTOR_BYTES 32 /* the least that one access moves from device memory */

/* A thread holds up to TILE_SLOTS elements of a tile, in groups (cuda/kernels/share.cuh). */
#define TILE_SLOTS (TILE_LENGTH / WARP_THREADS)
#define GROUP_SLOTS 4
#define SHORT_ROW_PLACES 16

/* The most that a warp asks for at once, and the most segments that it sorts. */
#define MAX_PREFETCHED_BYTES 8192
#define MAX_WARP_SEGMENTS 128

/* How many elements a thread of the general loader, or of a copy, loads before it uses one. */
#define BATCH_LENGTH 8

/* Every accumulator that needs nothing but the source, and fits a state. */
#define STATISTICS_NEEDS ((NEED_EXACT - 1) & ~NEED_PRODUCTS)

/* What the lean general kernels serve. They leave room for more warps than general_all. */
#define GENERAL_SUM_NEEDS (NEED_SUM | NEED_INTEGER_SUM)
#define GENERAL_EXTREMA_NEEDS (NEED_MIN | NEED_MAX | NEED_NONZERO | NEED_NANS)
#define GENERAL_FOLDS_NEEDS (FOLDED_NEEDS | NEED_INTEGER_SUM)

#define MAX_SPANS 8192

/* What fits shared memory in histogram_shared, and in the typed kernels and their table of edges.
 */
#define MAX_SHARED_BINS 2048
#define MAX_TYPED_BINS 4096
#define MAX_TABLE_BYTES 16384

/* For n below 2^63, n / d is the upper half of 2n * multiplier, shifted right by `shift`. */
struct divisor {
    uint64_t multiplier, shift;
};

/* A row's places. Those of a segment have been checked, and a client cannot reach them. */
struct span {
    uint64_t row, start, length;
};

/* What the kernels of a grouped job found, beside bad edges and segments. */
struct group_report {
    uint64_t bad_key[2];   /* its complemented place in the slice, above each half of the key */
    uint64_t start, end;   /* the offsets that the pass's segments lie between */
    uint32_t below, above; /* a struct exponent_range */
    uint32_t has_negative_zero, unused;
};

/* What kernels found in the data. Indices are complemented: 0 is none, and the first is greatest.
 */
struct report {
    struct group_report group;
    uint64_t gather[2]; /* as cuda/gather/launch.h says */
    uint64_t bad;       /* a segment or a bin */
    uint64_t refused;   /* a row, by recipe_refuses_row() */
    uint64_t deferred;  /* how many segments are longer than a tile; at most MAX_SPANS are listed */
    uint64_t unscanned; /* the segment at which a scan went beyond its reach */
};

enum prefetch {
    PREFETCH_SOURCE = 1 << 0,
    PREFETCH_SECOND = 1 << 1,
    PREFETCH_MASK = 1 << 2,
    PREFETCH_OFFSETS = 1 << 3,
};

struct launch {
    struct job job;
    struct divisor row_divisors[MAX_RANK - 1], walk_divisors[MAX_RANK - 1];

    uint64_t first_row, first_place;
    uint64_t places;       /* how many of each row, from `first_place` on */
    uint64_t reach;        /* how many places a scan of segments may span */
    uint32_t rows, chunks; /* with no rows, a kernel does nothing */
    uint32_t team;         /* a power of two */
    uint32_t lane_stride;  /* from one thread of a team to the next */
    uint32_t tiles;        /* that a team, or each warp of a larger one, takes in turn */
    uint32_t finish;       /* whether to write the job's results */
    uint32_t written_ops;  /* the operations that have an output */
    uint32_t warp_rows;    /* how many rows a warp takes: a power of two */
    uint32_t packs;        /* whether groups of four elements are adjacent and aligned */
    uint32_t prefetches;   /* enum prefetch: the operands whose rows follow each other densely */
    uint32_t source_size, second_size; /* of an element */

    /* Whether (x - bins_low) * bins_scale, in float32, is within half a bin of the truth. */
    uint32_t estimates_bins;
    float bins_low, bins_scale;
    uint32_t unused;

    /* Addresses, or 0. */
    uint64_t spans;    /* the rows to cover, in place of those from `first_row` on */
    uint64_t deferred; /* where to list long segments */
    uint64_t window;   /* a span: the only places that a scan finds in its operands */
    uint64_t report;
    uint64_t states; /* one for each chunk of each row */
    uint64_t merged; /* what reduce_merge makes of those */
    uint64_t cells;  /* for each row, its exact sum or its histogram */
    uint64_t edges;  /* where the job's bin edges, if it has any, are copied */
};

/* The driver cannot tell if the two compilers disagree. */
static_assert(sizeof(struct launch) == sizeof(struct job) + 256, "a launch has no padding");
static_assert(sizeof(struct launch) <= 4096, "a launch fits a kernel's parameter space");

#endif
