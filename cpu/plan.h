/*
 * What the CPU back end decides about a job before it reads any data: which loops suit its shape,
 * and how much of it makes a slice. No decision here changes a bit of any result.
 */
#ifndef CPU_PLAN_H
#define CPU_PLAN_H

#include "base/arithmetic.h"
#include "compute/job.h"

#define LINE_BYTES 64
#define PAGE_BYTES UINT64_C(4096)

/*
 * The hardware streams each page separately, and several streams are faster than one. So memory is
 * best taken in stripes of a few pages, a line from each in turn.
 */
#define STRIPE_PAGES 4
#define STRIPE_BYTES (STRIPE_PAGES * PAGE_BYTES)

/* The most rows that are reduced side by side. */
#define GROUP_ROWS 128

/* The largest histogram of which each worker keeps a copy. */
#define PRIVATE_TABLE_BYTES (576 * 1024)

#define NEEDS_OF_EXTREMA (NEED_MIN | NEED_MAX)
#define NEEDS_OF_MOMENTS (NEED_SUM | NEED_DEVIATIONS)

/* What keeps memory busy in the long runs that can be read either way. */
enum prefetcher {
    PREFETCHER_HARDWARE = 1,
    PREFETCHER_SOFTWARE = 2,
};

/* The same places of some rows that are neighbours along the fastest axis of the rows. */
struct run {
    uint64_t row, rows;
    uint64_t start;         /* where a segment begins in the walk; otherwise 0 */
    uint64_t first, length; /* counted from `start` */
};

struct plan {
    const struct job *job;
    const struct kernels *kernels;

    /* Work is counted in places. A row costs `row_cost` more than its length. */
    uint64_t slice_work, row_cost;
    uint64_t slice_rows;   /* about a slice's worth */
    uint64_t piece_length; /* a longer row is cut into pieces of this power of two of tiles */

    /* Reductions. */
    bool across;            /* each lane takes a row, not a share of one row */
    bool lies_ready;        /* long runs are read where they lie, as four streams or ascending */
    bool ascends;           /* their tiles are taken in order, for the hardware to prefetch */
    bool selective;         /* a mask or NaN skipping can leave elements out */
    bool sums_only;         /* rows that need only the plain sum of float32 or float64 */
    bool dots_only;         /* adjacent float32 rows that need only their product with one vector */
    uint32_t direct_needs;  /* accumulators that read the source's own type, with no widened copy */
    uint32_t prefetch_rate; /* sixteenths of a byte for each element of each pass; 0 for none */
    uint64_t source_end;    /* just past the highest element */

    /* Histograms. */
    uint32_t cells, cell_bytes;
    uint64_t
        table_pieces;    /* slices to clear, or to finish, a table in scratch; 0 if none is used */
    bool table_is_large; /* too large to copy, so one slice at a time counts straight into it */
};

void plan_init(struct plan *plan, const struct job *job, const struct kernels *kernels,
               uint64_t slice_bytes, enum prefetcher prefetcher);

/* The work in the whole job, or UINT64_MAX if it is more. */
uint64_t plan_work(const struct plan *plan);

/* Where an operand's walk begins for this run. */
static inline uint64_t run_origin(const struct run *run, const struct job *job,
                                  const struct operand *operand)
{
    if (job->offsets.dtype)
        return operand->address + run->start * (uint64_t)operand->strides[0];
    return operand->address + (uint64_t)shape_offset(&job->rows, operand->row_strides, run->row);
}

/* Part `index` of a run that is cut into parts of `length` places. */
static inline struct run run_part(const struct run *run, uint64_t index, uint64_t length)
{
    struct run part = *run;
    part.first += index * length;
    part.length = lesser(run->length - index * length, length);
    return part;
}

#endif
