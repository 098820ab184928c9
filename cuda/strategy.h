/*
 * How a job is to be run: its stream, its kernel, and how much of it fits one slice. Each kind of
 * job chooses its strategy from the job and the tuning alone, with the help of this file.
 */
#ifndef CUDA_STRATEGY_H
#define CUDA_STRATEGY_H

#include "cuda/gpu.h"

/* These limits keep a slice's states within the scratch memory, and its threads within 32 bits. */
#define MAX_TYPED_PLACES ((uint64_t)MAX_STATES * 2 * TILE_LENGTH)
#define MAX_GENERAL_PLACES ((uint64_t)MAX_STATES * TILE_LENGTH / 2)
#define MAX_SLICE_ROWS (UINT64_C(1) << 21)

struct strategy {
    enum channel channel;
    enum kernel typed;     /* for rows with one stride; KERNEL_END if none serves */
    bool columns;          /* rows lie closer together than places */
    uint64_t slice_places; /* a power of two, and at least a tile */
    uint64_t turn_places;  /* that take the time of a full slice; more only if a piece is small */
    uint64_t row_places;   /* the least that a row counts for, however short */
    uint64_t max_rows;     /* whose results fit the scratch memory */
    uint64_t cell_bytes;   /* of one row's exact sum or histogram */
    uint32_t bad_data;     /* the outcome when a kernel reports bad data, other than a segment */
    bool repeats_scans;    /* a segment may be computed twice, since its results are only stored */
    bool bounds_scans;     /* the kernel that scans segments stops after a slice's places */
};

/* The bytes that each place of a job moves. Even with a zero stride, an element counts once. */
struct traffic {
    uint64_t bytes, device_bytes, host_bytes;
};

/* Does nothing for an absent operand. With `columns`, neighbouring threads take adjacent rows. */
void traffic_add(struct traffic *traffic, const struct operand *operand, bool columns);

/* The traffic of the source, the second operand and the mask. */
struct traffic traffic_of_inputs(const struct job *job, bool columns);

/*
 * How many places fit one slice, up to `most`. `time_as_bytes` is the time that the kernel spends
 * on a place, as the bytes that would stream from device memory meanwhile. `passes` is how often
 * it reads the place.
 */
uint64_t places_that_fit(const struct tuning *tuning, struct traffic traffic,
                         uint64_t time_as_bytes, uint64_t passes, uint64_t most);

/* The `time_as_bytes` of this many float64 operations or conversions. */
uint64_t float64_time_as_bytes(const struct tuning *tuning, uint64_t operations);

bool operand_is_contiguous(const struct operand *operand);

/* Whether a typed kernel can read every input in aligned groups (cuda/kernels/share.cuh). */
bool job_can_pack(const struct job *job);

/* Makes one for each extent but the last. */
void divisors_make(struct divisor *divisors, const struct shape *shape);

/* Makes a launch of no rows, which all of a job's launches start from. */
void launch_init(struct launch *launch, const struct job *job);

#endif
