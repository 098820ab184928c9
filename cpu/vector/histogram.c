/*
 * Counts elements where binning_element_cell() puts them, in loops that the compiler vectorises. A
 * cell is always found from a private copy or clamped, so a client that rewrites values cannot
 * forge one.
 */
#include <wchar.h>
#ifdef __F16C__
#include <immintrin.h>
#endif

#include "cpu/histogram_loops.h"
#include "cpu/program/numbering.h"
#include "cpu/walk.h"

#define BLOCK 512
#define STEP 64               /* elements are counted this many at a time */
#define GUESS_ONE 65536       /* a guess is a cell's number in fixed point */
#define ROUNDER 0x1.8p52      /* adding it rounds a small value to an integer */
#define MAX_UNSURE 12         /* in a block; with more, guessing does not pay */
#define NEAR_SLOTS 65536      /* a larger index overflows the nearer caches */
#define MAX_COPIED_CELLS 2560 /* with their copies, which then fit the nearest cache */

#define CONVERT(type, value)                                                                       \
    for (size_t i = 0; i < count; i++) {                                                           \
        type x = ((const type *)from)[i];                                                          \
        to[i] = (__typeof__(*to))(value);                                                          \
    }                                                                                              \
    break

/* Exact for types of up to 16 bits. Only zero gives zero. */
static void floats_from(float *restrict to, const void *restrict from, uint32_t dtype, size_t count)
{
#ifdef __F16C__
    for (; dtype == DTYPE_FLOAT16 && count >= 8;
         count -= 8, to += 8, from = (const raw16 *)from + 8)
        _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128(from)));
#endif
    switch (dtype) { /* clang-format off */
    case DTYPE_BOOL:     CONVERT(uint8_t, x != 0);
    case DTYPE_INT8:     CONVERT(int8_t, x);
    case DTYPE_INT16:    CONVERT(int16_t, x);
    case DTYPE_INT32:    CONVERT(int32_t, x);
    case DTYPE_INT64:    CONVERT(int64_t, x);
    case DTYPE_UINT8:    CONVERT(uint8_t, x);
    case DTYPE_UINT16:   CONVERT(uint16_t, x);
    case DTYPE_UINT32:   CONVERT(uint32_t, x);
    case DTYPE_UINT64:   CONVERT(uint64_t, x);
    case DTYPE_FLOAT16:  CONVERT(uint16_t, float_from_half(x));
    case DTYPE_BFLOAT16: CONVERT(uint16_t, float_from_bits((uint32_t)x << 16));
    case DTYPE_FLOAT32:  CONVERT(float, x);
    default:             CONVERT(double, x != 0 && fabs(x) < 0x1p-126 ? 0x1p-126 : x);
    } /* clang-format on */
}

static void doubles_from(double *restrict to, const void *restrict from, uint32_t dtype,
                         size_t count)
{
    _Alignas(64) float floats[BLOCK];
    if (dtype_size(dtype) <= 2) {
        floats_from(floats, from, dtype, count);
        from = floats;
    }
    switch (dtype) { /* clang-format off */
    case DTYPE_INT32:   CONVERT(int32_t, x);
    case DTYPE_INT64:   CONVERT(int64_t, x);
    case DTYPE_UINT32:  CONVERT(uint32_t, x);
    case DTYPE_UINT64:  CONVERT(uint64_t, x);
    case DTYPE_FLOAT64: CONVERT(double, x);
    default:            CONVERT(float, x);
    } /* clang-format on */
}

static const void *operand_fetch(const struct job *job, struct evaluator *evaluator,
                                 const struct operand *operand, const struct region *block,
                                 uint64_t *gathered)
{
    if (!operand->dtype)
        return NULL;
    struct walk_view view = {region_origin(block, job, operand), operand->strides,
                             dtype_size(operand->dtype)};
    if (job->program)
        return evaluator_read(evaluator, job_result_of(job, operand),
                              view.address + block->first * view.size, block->length);
    if (job->walk.rank == 1 && operand->strides[0] == view.size)
        return (const void *)(view.address + block->first * view.size);
    walk_gather(&job->walk, gathered, view, block->first, block->length);
    return gathered;
}

static int32_t cell_of(const struct binning *binning, uint32_t dtype, uint64_t wide)
{
    uint32_t cell = binning_element_cell(binning, dtype, wide);
    return (int32_t)(cell < binning->bins ? cell + 1 : cell == binning->bins ? 0 : cell);
}

/* An int64 that has the order of the float64, and is the same for both zeros. */
COMPUTE_INLINE int64_t double_key(double x)
{
    int64_t magnitude = (int64_t)(bits_from_double(x) & ~SIGN_BIT);
    return x < 0 ? -magnitude : magnitude;
}

/* Never falls as x rises, which is all that makes the index right. A NaN gives 0. */
COMPUTE_INLINE int32_t slot_of(const struct cell_index *index, double x)
{
    double slot = (x - index->origin) * index->scale + 1.5, last = index->slot_count - 1;
    slot = slot > 0 ? slot : 0;
    return (int32_t)(slot < last ? slot : last);
}

/* Each pass halves every element's window, so the loads of different elements overlap. */
static void cells_search(const struct job *job, struct cell_index index, const raw64 *restrict from,
                         const double *restrict values, int32_t *restrict cells, size_t count)
{
    _Alignas(64) int64_t keys[BLOCK];
    const struct binning *binning = &job->histogram.binning;
    uint32_t dtype = job->source.dtype, left = index.window;
    bool has_integers = binning_compares_integers(binning, dtype);
    for (size_t i = 0; i < count; i++) {
        keys[i] = has_integers ? integer_key(dtype, from[i]) : double_key(values[i]);
        cells[i] = slot_of(&index, values[i]);
    }
    for (size_t i = 0; index.slot_count > NEAR_SLOTS && i < count; i++)
        __builtin_prefetch(index.bounds + index.slots[cells[i]]);
    /* Gathering with vectors would be slower than these volatile loads. */
    const volatile int64_t *middle = index.bounds + left / 2 - 1;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t first = index.slots[cells[i]];
        cells[i] = (int32_t)(first + (left / 2 & -(uint32_t)(keys[i] >= middle[first])));
    }
    for (left -= left / 2; left > 1; left -= left / 2) {
        middle = index.bounds + left / 2 - 1;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            cells[i] += (int32_t)(left / 2 & -(uint32_t)(keys[i] >= middle[cells[i]]));
    }
    int32_t nan = (int32_t)binning->bins + 2, most = (int32_t)index.reachable;
    for (size_t i = 0; i < count; i++)
        cells[i] = isnan(values[i]) ? nan : cells[i] < most ? cells[i] : most;
}

/* The estimate is well within half a bin, so it rounds to one of the edges of the right bin. */
static void cells_compute(struct binning binning, const double *restrict values,
                          int32_t *restrict cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double x = values[i], last = binning.bins - 1;
        double edge = (x - binning.low) * binning.scale + ROUNDER - ROUNDER;
        edge = edge > 0 ? edge : 0;
        edge = edge < last ? edge : last;
        double cell = x >= binning_equal_edge(&binning, edge) ? edge + 1 : edge;
        cells[i] = (int32_t)(x <= binning.last ? cell : x > binning.last ? last + 2 : last + 3);
    }
}

static void cells_find(const struct job *job, const struct cell_index *index,
                       const void *restrict from, int32_t *restrict cells, size_t count)
{
    _Alignas(64) double values[BLOCK];
    const struct binning binning = job->histogram.binning;
    uint32_t dtype = job->source.dtype, size = dtype_size(dtype);
    if (index->patterns) {
        const volatile uint32_t *patterns = index->patterns;
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            cells[i] = (int32_t)
                patterns[size == 1 ? ((const uint8_t *)from)[i] : ((const raw16 *)from)[i]];
        return;
    }
    doubles_from(values, from, dtype, count);
    for (size_t i = 0; binning.integer_ends && i < count; i++)
        values[i] = binning_confine(&binning, ((const raw64 *)from)[i], values[i]);
    if (index->bounds)
        cells_search(job, *index, from, values, cells, count);
    else if (binning.scale != 0)
        cells_compute(binning, values, cells, count);
    else
        for (size_t i = 0; i < count; i++)
            cells[i] = cell_of(&binning, dtype, dtype_load(dtype, (uintptr_t)from + i * size));
}

/* Whatever a client makes of the edges meanwhile, every window stays inside the bounds. */
static void bounds_fill(const struct job *job, uint64_t entries, struct cell_index *index)
{
    const struct binning *binning = &job->histogram.binning;
    uint32_t bins = binning->bins, dtype = job->source.dtype, slot = 0;
    index->slot_count = (uint32_t)lesser(entries, lesser(UINT64_C(16) * bins, MAX_SLOTS)) + 1;
    /* The outer edges are often far away, so only the inner ones share out the slots. */
    index->origin = binning_edge(binning, bins > 2);
    index->scale =
        (index->slot_count - 3.0) / (binning_edge(binning, bins - (bins > 2)) - index->origin);
    if (!(index->scale > 0 && isfinite(index->scale)))
        index->slot_count = 1;
    for (uint32_t edge = 0; edge <= bins; edge++) {
        double x = binning_edge(binning, edge);
        index->bounds[edge] = double_key(x) + (edge == bins);
        if (binning_compares_integers(binning, dtype) &&
            !binning_integer_bound(binning, dtype, edge, &index->bounds[edge]))
            index->reachable = (uint32_t)lesser(index->reachable, edge);
        uint32_t own = (uint32_t)slot_of(index, x);
        while (slot <= own)
            index->slots[slot++] = edge;
        index->window = (uint32_t)greater(index->window, edge + 2 - index->slots[own]);
    }
    for (uint32_t i = 0; i < index->slot_count; i++)
        index->slots[i] =
            (uint32_t)lesser(i < slot ? index->slots[i] : bins, bins + 2 - index->window);
}

static void index_fill(const struct job *job, uint64_t length, struct cell_index *index)
{
    const struct binning *binning = &job->histogram.binning;
    uint32_t size = dtype_size(job->source.dtype), bins = binning->bins;
    uint32_t *room = (uint32_t *)((int64_t *)(index + 1) + bins + 1);
    uint64_t entries = length / PLACES_FOR_AN_ENTRY;
    *index = (struct cell_index){.reachable = bins + 1, .slots = room};
    if (binning->scale == 0 && length > bins / PLACES_FOR_AN_ENTRY) {
        index->bounds = (int64_t *)(index + 1);
        bounds_fill(job, entries, index);
    }
    if (size > 2 || entries >> 8 * size == 0)
        return;
    room += index->slot_count;
    for (uint32_t first = 0; first >> 8 * size == 0; first += 256) {
        uint8_t bytes[256];
        uint16_t pairs[256];
        for (uint32_t i = 0; i < 256; i++)
            bytes[i] = (uint8_t)(pairs[i] = (uint16_t)(first + i));
        cells_find(job, index, size == 1 ? (void *)bytes : pairs, (int32_t *)room + first, 256);
    }
    index->patterns = room;
}

/*
 * Finds equal bins in float32, which has twice the lanes. The five roundings and an edge's drift
 * stay within `doubt`. A value that near an edge is looked up again, except zero, which often is.
 */
struct guess {
    float factor, offset;
    float under, over, nan; /* the middles of those cells */
    int32_t doubt, zero;
};

/* The doubt is 0 if float32 is too coarse for these bins. */
static struct guess guess_prepare(const struct binning *binning)
{
    double scale = binning->scale * GUESS_ONE, top = (binning->bins + 1.5) * GUESS_ONE;
    double reach = (binning->last > -binning->first ? binning->last : -binning->first) * scale;
    double doubt = (4 * reach + top) * 0x1p-24 + binning->drift * GUESS_ONE + 2;
    if (!(doubt < GUESS_ONE / 128.0 && scale > 1e-20 && scale < 1e20))
        return (struct guess){0};
    return (struct guess){(float)scale,
                          (float)(GUESS_ONE + doubt - binning->low * scale),
                          GUESS_ONE / 2.0F,
                          (float)top,
                          (float)top + GUESS_ONE,
                          (int32_t)(2 * doubt) + 1,
                          cell_of(binning, DTYPE_INT8, 0)};
}

/* Where a cell's count is. A few cells have 2^shift copies each, so that adds seldom wait. */
struct tally {
    uint64_t *counts;
    int32_t shift, spare;
    struct guess guess;
};

COMPUTE_INLINE void step_count(uint64_t *counts, const int32_t *cells)
{
#pragma GCC unroll 64
    for (size_t j = 0; j < STEP; j++)
        counts[((const volatile uint32_t *)cells)[j]]++;
}

/*
 * Counts `cells`, or the guesses for `floats`, and replaces each cell by where it was counted. The
 * arrays have whole steps. Counting leaves the vector units and memory idle, so it overlaps with
 * guessing, and fetches the source of a later block.
 */
COMPUTE_INLINE void block_count(struct tally tally, const float *restrict floats,
                                int32_t *restrict cells, const uint8_t *restrict mask, size_t count,
                                const char *ahead, size_t size)
{
    const struct guess guess = tally.guess;
    for (size_t i = 0; i < count; i += STEP, ahead += STEP * size) {
        for (size_t line = 0; line < STEP * size; line += LINE_BYTES)
            __builtin_prefetch(ahead + line);
#pragma GCC unroll 1
        for (int32_t j = 0; j < STEP; j++) {
            int32_t cell = floats ? 0 : cells[i + j], fixed = GUESS_ONE - 1;
            if (floats) {
                /* A NaN passes the first two limits, and the third puts it in its cell. */
                float x = floats[i + j] * guess.factor + guess.offset;
                x = guess.under > x ? guess.under : x;
                x = guess.over < x ? guess.over : x;
                fixed = (int32_t)(x < guess.nan ? x : guess.nan);
                fixed = floats[i + j] == 0 ? guess.zero * GUESS_ONE + GUESS_ONE / 2 : fixed;
                cell = fixed >> 16;
            }
            cell = (cell << tally.shift) + (j & ((1 << tally.shift) - 1));
            cell = floats && (fixed & (GUESS_ONE - 1)) < guess.doubt ? tally.spare : cell;
            cells[i + j] = mask[i + j] ? cell : tally.spare + 1 + (j & 15);
        }
        /* Counting lags a step behind, so that its loads need not wait for these stores. */
        if (i > 0)
            step_count(tally.counts, cells + i - STEP);
    }
    step_count(tally.counts, cells + (count - 1) / STEP * STEP);
}

/* Returns whether few enough guesses were unsure for guessing to go on. */
static bool block_guess(const struct job *job, struct tally tally, const char *from,
                        const uint8_t *mask, size_t count)
{
    _Alignas(64) float floats[BLOCK];
    _Alignas(64) int32_t cells[BLOCK];
    uint32_t dtype = job->source.dtype, size = dtype_size(dtype);
    bool in_place = dtype == DTYPE_FLOAT32 && count % STEP == 0;
    if (!in_place) {
        memset(floats + (count - 1) / STEP * STEP, 0, STEP * sizeof *floats);
        floats_from(floats, from, dtype, count);
    }
    tally.counts[tally.spare] = 0;
    block_count(tally, in_place ? (const float *)from : floats, cells, mask, count,
                from + 8 * BLOCK, size);
    uint64_t unsure = tally.counts[tally.spare];
    for (size_t left = unsure, i = 0; left > 0; left--, i++) {
        i = (size_t)((int32_t *)wmemchr((wchar_t *)cells + i, tally.spare, count - i) - cells);
        uint64_t wide = dtype_load(dtype, (uintptr_t)from + i * size);
        tally.counts[cell_of(&job->histogram.binning, dtype, wide) << tally.shift]++;
    }
    return unsure <= MAX_UNSURE;
}

static void count_run(const struct job *job, struct evaluator *evaluator,
                      const struct region *region, const struct cell_index *index, void *table)
{
    _Alignas(64) uint64_t gathered[BLOCK];
    _Alignas(64) double weights[BLOCK];
    _Alignas(64) int32_t cells[BLOCK];
    _Alignas(64) uint8_t kept[BLOCK];
    uint32_t cell_count = job->histogram.binning.bins + HISTOGRAM_EXTRAS;
    struct tally tally = {table};
    uint64_t room = job->second.dtype ? 0 : lesser(MAX_COPIED_CELLS, region->length / 16);
    while (tally.shift < 4 && (uint64_t)cell_count << (tally.shift + 1) <= room)
        tally.shift++;
    tally.spare = (int32_t)cell_count << tally.shift;
    memset(tally.counts + cell_count, 0, ((size_t)tally.spare - cell_count) * sizeof(uint64_t));
    if (room > 0)
        tally.guess = guess_prepare(&job->histogram.binning);
    bool guesses = tally.guess.doubt > 0;
    memset(kept, 1, sizeof kept);
    for (uint64_t number = 0; number * BLOCK < region->length; number++) {
        struct region block = region_part(region, number, BLOCK);
        size_t count = block.length;
        const uint8_t *mask = operand_fetch(job, evaluator, &job->mask, &block, gathered);
        if (mask)
            memcpy(kept, mask, count);
        for (size_t i = count; i % STEP; i++)
            cells[i] = kept[i] = 0;
        const char *from = operand_fetch(job, evaluator, &job->source, &block, gathered);
        if (guesses) {
            guesses = block_guess(job, tally, from, kept, count);
            continue;
        }
        cells_find(job, index, from, cells, count);
        if (!job->second.dtype) {
            block_count(tally, NULL, cells, kept, count, from + 8 * BLOCK,
                        dtype_size(job->source.dtype));
            continue;
        }
        from = operand_fetch(job, evaluator, &job->second, &block, gathered);
        doubles_from(weights, from, job->second.dtype, count);
        for (size_t i = 0; i < count; i++)
            if (kept[i] && !(job->flags & JOB_SKIP_NAN && isnan(weights[i])))
                exact_add((struct exact *)table + cells[i], weights[i]);
    }
    for (uint32_t cell = 0; tally.shift > 0 && cell < cell_count; cell++) {
        uint64_t sum = 0;
        for (uint32_t copy = cell << tally.shift; copy < (cell + 1) << tally.shift; copy++)
            sum += tally.counts[copy];
        tally.counts[cell] = sum;
    }
}

const struct histogram_loops HISTOGRAM_LOOPS(KERNELS) = {index_fill, count_run};
