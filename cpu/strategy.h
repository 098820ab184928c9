/*
 * What the CPU back end decides about a job before it reads any data: which loops suit its shape,
 * and how much of it makes a slice. No decision here changes a bit of any result.
 */
#ifndef CPU_STRATEGY_H
#define CPU_STRATEGY_H

#include "base/arithmetic.h"
#include "compute/program.h"

#define LINE_BYTES 64
#define PAGE_BYTES UINT64_C(4096)

/*
 * The hardware streams each page separately, and several streams are faster than one. So memory is
 * best taken in stripes of a few pages, a line from each in turn.
 */
#define STRIPE_PAGES 4
#define STRIPE_BYTES (STRIPE_PAGES * PAGE_BYTES)

/*
 * The most columns that are reduced side by side: in any job, in a plain one without exact sums,
 * and in a plain one that seeks only extrema. Memory gives wide strips faster, but they make long
 * slices. So the widest are only for the extrema of long columns, whose pieces can be shorter.
 */
#define GROUP_ROWS 512
#define PLAIN_GROUP_ROWS 1024
#define COMPARED_GROUP_ROWS 4096
#define WIDE_STRIP_BYTES 4096
#define WIDEST_STRIP_BYTES 16384

/* The most bytes in a copy of a tile of columns or a region of a row, which must stay in a core's
 * own caches. */
#define GATHERED_TILE_BYTES (512 * 1024)

/* Quarters slow down work on narrower elements, unless it only compares a long row. */
#define LEAST_SIZE_FOR_QUARTERS 4

/* The most tiles in a region, counting those of all its rows, unless each row has only one. */
#define MAX_TOTALS 512

/* The longest row that is transposed: with extrema or exact sums, with variances, or else. */
#define LONGEST_SHORT_ROW 128
#define LONGEST_SHORT_VARIANCE 60
#define LONGEST_SHORT_SUM 40

/* The most elements in a block: as many of the longest short rows as a vector has bytes. */
#define MAX_BLOCK_LENGTH (64 * LONGEST_SHORT_ROW)

/* A job with this many results writes them past the caches. */
#define LEAST_STREAMED_RESULTS (UINT64_C(1) << 21)

/* The largest histogram of which each worker keeps a copy. */
#define PRIVATE_TABLE_BYTES (576 * 1024)

/* The same for the cells of a grouped job, whose other way is slower. */
#define PRIVATE_GROUPS_BYTES (2560 * 1024)

#define NEEDS_OF_EXTREMA (NEED_MIN | NEED_MAX)
#define NEEDS_OF_PRODUCTS (NEED_PRODUCTS | NEED_INTEGER_PRODUCTS)

/* Products of integers of up to 16 bits add up exactly in float64. Others are split in two. */
static inline bool recipe_splits_products(const struct recipe *recipe)
{
    return recipe->needs & NEED_INTEGER_PRODUCTS &&
           (dtype_size(recipe->dtype) > 2 || dtype_size(recipe->second_dtype) > 2);
}

/* What keeps memory busy during light work on long rows. Other work always prefetches in order.
 * Tuning steps through the values by doubling. */
enum prefetcher {
    PREFETCHER_HARDWARE = 1,
    PREFETCHER_SOFTWARE = 2,
    PREFETCHER_QUARTERS = 4, /* see cpu/vector/quarters.h */
};

/* What the configuration and the tuning come to for one job. */
struct cpu_settings {
    uint64_t slice_bytes;
    unsigned threads;
    enum prefetcher prefetcher;
};

/* The same places of some rows that lie `row_strides[0]` apart. */
struct region {
    uint64_t row, rows;
    uint64_t start;         /* where a segment begins in the walk; otherwise 0 */
    uint64_t first, length; /* counted from `start` */
};

/* How a reduction goes through its source. docs/internals/cpu.md compares these. */
enum traversal {
    TRAVERSAL_LONG_ROWS,   /* one row at a time, which suits any job */
    TRAVERSAL_MEDIUM_ROWS, /* a few rows of at most a tile at a time */
    TRAVERSAL_SHORT_ROWS,  /* many rows at a time, transposed */
    TRAVERSAL_SEGMENTS,    /* many segments at a time; one longer than a tile is a long row */
    TRAVERSAL_COLUMNS,     /* a group of rows side by side */
    TRAVERSAL_END
};

/*
 * Where a reduction finds an operand's places. The shape is the job's walk. For short and medium
 * rows, it goes on through the rows as if they were a single long one.
 */
struct reader {
    struct shape shape;
    int64_t strides[MAX_RANK];
    uint64_t end;        /* just past the highest element */
    uint32_t dtype;      /* DTYPE_NONE if the operand is absent */
    uint32_t lead;       /* how many bytes ahead to prefetch; 0 if later blocks lie elsewhere */
    int64_t gather_lead; /* the same while a block is gathered: see walk_lead() */
    uint32_t result; /* the enum program_result that it is, or RESULT_END if it lies in memory */
};

struct cpu_strategy {
    const struct job *job;
    const struct kernels *kernels;
    struct cpu_settings settings;

    /* Work is counted in places. A row costs `row_cost` more than its length. */
    uint64_t slice_work, row_cost;
    uint64_t place_length; /* what a place of the walk counts for in a region; 1 but in a gather */
    uint64_t group_rows;   /* how many rows make a region; 1 except for columns */
    uint64_t even_rows;    /* no region leaves a run of this many rows, which lie evenly apart */
    uint64_t band_groups;  /* the groups whose pieces take turns; 1 if rows may be run whole */
    uint64_t slice_rows;   /* about a slice's worth */
    uint64_t piece_length; /* a longer row is cut into pieces of this power of two of places */
    bool checks_first;     /* the job reads something that it must check before it writes */

    /* Reductions. */
    enum traversal traversal;
    struct reader source, second, mask;
    /* These read the copies of the operands whose regions long rows gather whole. The others have
     * no type. */
    struct reader gathered[RESULT_END];
    bool selective;              /* a mask or NaN skipping can leave elements out */
    bool is_plain;               /* no element is left out or computed, and none is a bool */
    bool shares_second;          /* every row has the same second operand */
    bool keeps_factors;          /* and long rows widen all of that once for a slice */
    bool factors_have_same_type; /* so whole tiles need no widened copy of the second */
    bool reads_in_quarters;      /* see cpu/vector/quarters.h */
    bool streams_results;        /* they are too many to stay in a cache, so they go past it */
    uint32_t block_length;       /* about how many elements make a block of rows */

    /* Histograms. */
    uint32_t cells;
    uint64_t table_pieces; /* slices to clear, or to finish, a table in scratch; 0 for none */
    uint32_t table_copies; /* in scratch; unless it is 0, no more slices than this run at once */
    uint32_t tally_bytes;  /* with each copy, to count the patterns of a 16-bit type; or 0 */
    bool table_is_large; /* too large for a workspace, so even a short row is counted in scratch */

    /* With a program, `job` points here: see cpu/program/numbering.h. This must come last. */
    struct job numbered_job;
};

/* Gives the reader the job's walk, joined where this operand allows, and its type and end. */
void reader_describe(struct reader *reader, const struct job *job, const struct operand *operand);

/* Adds an axis after the reader's others, joining it to the last if it follows without a gap. */
void reader_append_axis(struct reader *reader, uint64_t extent, int64_t stride);

/* The memory that one more place of the job brings into the cache. */
uint64_t strategy_place_bytes(const struct cpu_strategy *strategy);

/*
 * Sizes the slices, once the cost of a row and the size of a group are set. A place's weight is the
 * bytes that a plain sum reads in the time that this job spends on it.
 */
void strategy_cut_slices(struct cpu_strategy *strategy, uint64_t place_weight);

/* The work in the whole job, or UINT64_MAX if it is more. */
uint64_t strategy_work(const struct cpu_strategy *strategy);

/* How many columns can be gathered a tile at a time. */
static inline uint64_t gathered_columns_most(const struct job *job)
{
    uint64_t bytes = lesser(job->walk.count, TILE_LENGTH) * dtype_size(job->source.dtype);
    return GATHERED_TILE_BYTES / greater(bytes, 1);
}

/* Where an operand's walk begins for this region. */
static inline uint64_t region_origin(const struct region *region, const struct job *job,
                                     const struct operand *operand)
{
    if (job->offsets.dtype)
        return operand->address + region->start * (uint64_t)operand->strides[0];
    return operand->address + (uint64_t)shape_offset(&job->rows, operand->row_strides, region->row);
}

/* Part `index` of a region that is cut into parts of `length` places. */
static inline struct region region_part(const struct region *region, uint64_t index,
                                        uint64_t length)
{
    struct region part = *region;
    part.first += index * length;
    part.length = lesser(region->length - index * length, length);
    return part;
}

#endif
