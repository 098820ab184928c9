/*
 * Counts elements where binning_cell() puts them, in loops that the compiler vectorises. A cell is
 * always found from a private copy or clamped, so a client that rewrites values cannot forge one.
 */
#include <wchar.h>

#include "cpu/histogram_loops.h"
#include "cpu/program/numbering.h"
#include "cpu/walk.h"

#define BLOCK 512
#define PLACES_FOR_AN_ENTRY 8 /* of an index; in a shorter row it would not repay its filling */
#define SEARCHES 8            /* that step together, so that their loads overlap */
#define GUESS_ONE 65536       /* a guess is a cell's number in fixed point */
#define ROUNDER 0x1.8p52      /* adding it rounds a small value to an integer */
#define NEAR_ENTRIES 65536    /* a larger index and its edges overflow the nearer caches */
#define UNSURE (-1)
#define MAX_UNSURE (BLOCK / 32)
#define WIDEN(type, value)                                                                         \
    for (size_t i = 0; i < count; i++) {                                                           \
        type x = ((const type *)from)[i];                                                          \
        to[i] = (double)(value);                                                                   \
    }                                                                                              \
    break

static void widen(double *restrict to, const void *restrict from, uint32_t dtype, size_t count)
{
    switch (dtype) { /* clang-format off */
    case DTYPE_BOOL:     WIDEN(uint8_t, x != 0);
    case DTYPE_INT8:     WIDEN(int8_t, x);
    case DTYPE_INT16:    WIDEN(int16_t, x);
    case DTYPE_INT32:    WIDEN(int32_t, x);
    case DTYPE_INT64:    WIDEN(int64_t, x);
    case DTYPE_UINT8:    WIDEN(uint8_t, x);
    case DTYPE_UINT16:   WIDEN(uint16_t, x);
    case DTYPE_UINT32:   WIDEN(uint32_t, x);
    case DTYPE_UINT64:   WIDEN(uint64_t, x);
    case DTYPE_FLOAT16:  WIDEN(uint16_t, float_from_half(x));
    case DTYPE_BFLOAT16: WIDEN(uint16_t, float_from_bits((uint32_t)x << 16));
    case DTYPE_FLOAT32:  WIDEN(float, x);
    default:             WIDEN(double, x);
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

/* Never falls as x rises, which is all that makes the index right. A NaN gives 0. */
COMPUTE_INLINE int32_t slot_of(double x, double origin, double scale, double last)
{
    double slot = (x - origin) * scale;
    slot = slot > 0 ? slot : 0;
    return (int32_t)(slot < last ? slot : last);
}

/* Both arrays have room for whole sets of searches. What lies past `count` does no harm. */
static void cells_search(const struct binning *binning, const struct cell_index *index,
                         const double *restrict values, int32_t *restrict cells, size_t count)
{
    const volatile double *edges = (const double *)binning->edges;
    count = divide_up(count, SEARCHES) * SEARCHES;
    for (size_t i = 0; i < count; i++)
        cells[i] = index ? slot_of(values[i], index->origin, index->scale, index->size - 1) : 0;
    for (size_t i = 0; index && index->size > NEAR_ENTRIES && i < count; i++)
        __builtin_prefetch((const double *)binning->edges + index->entries[cells[i]] + 1);
    for (size_t i = 0; i < count; i += SEARCHES) {
        size_t found[SEARCHES];
        for (size_t j = 0; j < SEARCHES; j++)
            found[j] = index ? index->entries[cells[i + j]] : 0;
        for (size_t left = index ? index->window : binning->bins; left > 1; left -= left / 2)
            for (size_t j = 0; j < SEARCHES; j++)
                found[j] += left / 2 & -(size_t)(values[i + j] >= edges[found[j] + left / 2]);
        for (size_t j = 0; j < SEARCHES; j++)
            cells[i + j] = (int32_t)found[j];
    }
    double low = edges[0], high = edges[binning->bins], over = binning->bins + 1;
    for (size_t i = 0; i < count; i++) {
        double cell = values[i] >= low ? cells[i] + 1 : 0;
        cells[i] = (int32_t)(values[i] <= high ? cell : values[i] > high ? over : over + 1);
    }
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
        double cell = x >= edge * binning.step + binning.low ? edge + 1 : edge;
        cells[i] = (int32_t)(x <= binning.high ? cell : x > binning.high ? last + 2 : last + 3);
    }
}

static int32_t cell_of(const struct binning *binning, double x)
{
    uint32_t cell = binning_cell(binning, x);
    return (int32_t)(cell < binning->bins ? cell + 1 : cell == binning->bins ? 0 : cell);
}

/*
 * Finds equal bins in float32, which has twice the lanes. The five roundings stay within `doubt`.
 * A value that near an edge is looked up again, except zero, which is often on one. Returns false
 * if many are, or if float32 is too coarse for these bins.
 */
static bool cells_guess(const struct binning *binning, const void *restrict from, uint32_t dtype,
                        int32_t *restrict cells, size_t count)
{
    double scale = binning->scale * GUESS_ONE, top = (binning->bins + 1.5) * GUESS_ONE;
    double reach = (binning->high > -binning->low ? binning->high : -binning->low) * scale;
    double doubt = (4 * reach + top) * 0x1p-24 + 3;
    if (!(doubt < GUESS_ONE / 128.0 && scale > 1e-20 && scale < 1e20))
        return false;
    float factor = (float)scale, offset = (float)(GUESS_ONE + doubt - binning->low * scale);
    int32_t zero = cell_of(binning, 0), nan = (int32_t)binning->bins + 2, unsure = 0;
    const double *wide = from;
    for (size_t i = 0; i < count; i++) {
        float x = dtype == DTYPE_INT32     ? (float)((const int32_t *)from)[i]
                  : dtype == DTYPE_FLOAT32 ? ((const float *)from)[i]
                                           : (float)wide[i];
        float guess = x * factor + offset;
        guess = guess > GUESS_ONE / 2.0F ? guess : GUESS_ONE / 2.0F;
        int32_t fixed = (int32_t)(guess < (float)top ? guess : (float)top);
        int32_t cell = (fixed & (GUESS_ONE - 1)) < 2 * (int32_t)doubt ? UNSURE : fixed >> 16;
        cell = (dtype == DTYPE_FLOAT64 ? wide[i] == 0 : x == 0) ? zero : cell;
        cells[i] = isnan(x) ? nan : cell;
        unsure += cells[i] == UNSURE;
    }
    for (int32_t left = unsure, *cell = cells; left > 0 && unsure <= MAX_UNSURE; left--) {
        cell = (int32_t *)wmemchr((wchar_t *)cell, UNSURE, count - (size_t)(cell - cells));
        uint64_t address = (uintptr_t)from + (size_t)(cell - cells) * dtype_size(dtype);
        *cell = cell_of(binning, dtype_to_double(dtype, dtype_load(dtype, address)));
    }
    return unsure <= MAX_UNSURE;
}

/* Whatever a client makes of the edges meanwhile, every window stays inside the bins. */
static void index_fill(const struct job *job, uint64_t length, struct cell_index *index)
{
    const struct binning *binning = &job->histogram.binning;
    uint32_t dtype = job->source.dtype, bins = binning->bins, slot = 0;
    uint32_t slots = (uint32_t)lesser(cell_index_size(job), length / PLACES_FOR_AN_ENTRY);
    bool has_patterns =
        dtype_size(dtype) <= 2 && !job->second.dtype && slots == cell_index_size(job);
    *index = (struct cell_index){.size = has_patterns || binning->edges ? slots : 0, !has_patterns};
    for (; has_patterns && slot < slots; slot++)
        index->entries[slot] = cell_of(binning, dtype_to_double(dtype, dtype_widen(dtype, slot)));
    if (has_patterns || index->size == 0)
        return;
    index->origin = binning_explicit_edge(binning, 1);
    index->scale = slots / (binning_explicit_edge(binning, bins - 1) - index->origin);
    for (uint32_t edge = 1; edge < bins; edge++) {
        double x = binning_explicit_edge(binning, edge);
        uint32_t own = (uint32_t)slot_of(x, index->origin, index->scale, slots - 1);
        while (slot <= own)
            index->entries[slot++] = edge - 1;
        index->window = (uint32_t)greater(index->window, edge + 1 - index->entries[own]);
    }
    for (uint32_t i = 0; i < slots; i++)
        index->entries[i] =
            (uint32_t)lesser(i < slot ? index->entries[i] : bins, bins - index->window);
}

/* Counting leaves memory idle, so it also fetches the source of a later block. */
#define COUNT(cell, weight)                                                                        \
    for (; i + 8 <= count; ahead += 8 * step) {                                                    \
        __builtin_prefetch(ahead);                                                                 \
        for (size_t j = 0; j < 8; j++, i++)                                                        \
            counts[cell] += (weight);                                                              \
    }                                                                                              \
    for (; i < count; i++)                                                                         \
    counts[cell] += (weight)

/* Without `keys`, `entries` are the cells. With them, they are the cell of each bit pattern. */
__attribute__((noinline)) static void cells_count(uint64_t *counts, const uint32_t *entries,
                                                  const void *keys, const uint8_t *kept,
                                                  size_t count, const char *ahead, size_t step)
{
    size_t i = 0;
    /* clang-format off */
    if (!keys && kept)          { COUNT(entries[i], kept[i]); }
    else if (!keys)             { COUNT(entries[i], 1); }
    else if (step == 1 && kept) { COUNT(entries[((const uint8_t *)keys)[i]], kept[i]); }
    else if (step == 1)         { COUNT(entries[((const uint8_t *)keys)[i]], 1); }
    else if (kept)              { COUNT(entries[((const raw16 *)keys)[i]], kept[i]); }
    else                        { COUNT(entries[((const raw16 *)keys)[i]], 1); }
    /* clang-format on */
}

static void count_run(const struct job *job, struct evaluator *evaluator,
                      const struct region *region, const struct cell_index *index, void *table)
{
    _Alignas(64) uint64_t gathered[BLOCK];
    _Alignas(64) double values[BLOCK];
    _Alignas(64) int32_t cells[BLOCK];
    _Alignas(64) uint8_t kept[BLOCK];
    const struct binning *binning = &job->histogram.binning;
    uint32_t dtype = job->source.dtype;
    bool has_patterns = index && index->window == 0, guesses = !has_patterns && !binning->edges;
    bool in_place = dtype == DTYPE_INT32 || dtype >= DTYPE_FLOAT32;
    for (uint64_t number = 0; number * BLOCK < region->length; number++) {
        struct region block = region_part(region, number, BLOCK);
        size_t count = block.length;
        const uint8_t *mask = operand_fetch(job, evaluator, &job->mask, &block, gathered);
        for (size_t i = 0; mask && i < count; i++)
            kept[i] = mask[i] != 0;
        const char *from = operand_fetch(job, evaluator, &job->source, &block, gathered);
        if (guesses && in_place)
            guesses = cells_guess(binning, from, dtype, cells, count);
        if (!has_patterns && !(guesses && in_place)) {
            widen(values, from, dtype, count);
            guesses = guesses && cells_guess(binning, values, DTYPE_FLOAT64, cells, count);
            if (binning->edges)
                cells_search(binning, index, values, cells, count);
            else if (!guesses)
                cells_compute(*binning, values, cells, count);
        }
        if (job->second.dtype) {
            from = operand_fetch(job, evaluator, &job->second, &block, gathered);
            widen(values, from, job->second.dtype, count);
            for (size_t i = 0; i < count; i++)
                if ((!mask || kept[i]) && !(job->flags & JOB_SKIP_NAN && isnan(values[i])))
                    exact_add((struct exact *)table + cells[i], values[i]);
        } else {
            cells_count(table, has_patterns ? index->entries : (uint32_t *)cells,
                        has_patterns ? from : NULL, mask ? kept : NULL, count,
                        from + BLOCK * sizeof(double), dtype_size(dtype));
        }
    }
}

const struct histogram_loops HISTOGRAM_LOOPS(KERNELS) = {index_fill, count_run};
