/* Finds the histogram cell of each element of a tile: binning_cell() with no branch on a value. */
#ifndef CPU_VECTOR_CELLS_H
#define CPU_VECTOR_CELLS_H

#include "cpu/vector/along.h"

/* Adding this to a small value rounds it to an integer, which the low bits then hold. */
#define ROUNDER 0x1.8p52

INLINE words cells_finish(words bin, reals x, double low, double high, uint32_t bins)
{
    bin = words_choose(x < low, words_splat(bins + HISTOGRAM_UNDERFLOW), bin);
    bin = words_choose(x > high, words_splat(bins + HISTOGRAM_OVERFLOW), bin);
    return words_choose(reals_are_nan(x), words_splat(bins + HISTOGRAM_NAN), bin);
}

/* The vectors between prefetches. */
#define PACE (32 / LANES)

/*
 * The estimate is well within half a bin, so it rounds to one of the bin's own two edges. What a
 * value outside the range makes of it does not matter. Counting the tile before uses units that
 * would otherwise be idle.
 */
INLINE void cells_find_equal(struct binning binning, const reals *values, uint32_t vectors,
                             words *cells, uint64_t *counts, struct lookahead ahead)
{
    words first = (words)reals_splat(ROUNDER), last = first + (binning.bins - 1);
    words inside = words_splat(-1);
    for (uint32_t i = 0; i < vectors; i++) {
        if (i % PACE == 0)
            lookahead_step(&ahead, PACE * LANES, 8);
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++)
            if (counts)
                counts[((const uint64_t *)(cells + i))[lane]]++;
        reals x = values[i], estimate = (x - binning.low) * binning.scale + ROUNDER;
        words edge = floats_min(DTYPE_FLOAT64, (words)estimate, last);
        words below = x < ((reals)edge - ROUNDER) * binning.step + binning.low;
        cells[i] = (words)((naturals)edge - (naturals)first + (naturals)below);
        inside &= (x >= binning.low) & (x <= binning.high);
    }
    if (words_least(~inside)[0] == 0)
        return;
    for (uint32_t i = 0; i < vectors; i++)
        cells[i] = cells_finish(cells[i], values[i], binning.low, binning.high, binning.bins);
}

/* All searches take each step together, so that their loads overlap. */
static void cells_find_explicit(struct binning binning, const reals *values, uint32_t vectors,
                                words *cells, struct lookahead ahead)
{
    const uint64_t *x = (const uint64_t *)values;
    uint64_t *bins = (uint64_t *)cells;
    memset(cells, 0, vectors * sizeof *cells);
    for (uint32_t length = binning.bins; length > 1; length -= length / 2) {
        for (uint32_t i = 0, half = length / 2; i < vectors * LANES; i++) {
            double edge = binning_explicit_edge(&binning, (uint32_t)bins[i] + half);
            bins[i] += half & (0u - (double_from_bits(x[i]) >= edge));
        }
    }
    double low = binning_explicit_edge(&binning, 0);
    double high = binning_explicit_edge(&binning, binning.bins);
    for (uint32_t i = 0; i < vectors; i++) {
        lookahead_step(&ahead, LANES, 8);
        cells[i] = cells_finish(cells[i], values[i], low, high, binning.bins);
    }
}

/* The values come from a private copy, so a client that rewrites them cannot forge a cell. */
static void find_cells(const struct plan *plan, struct workspace *workspace, const struct run *run,
                       uint64_t *counts)
{
    const struct job *job = plan->job;
    struct tile tile = {plan, workspace};
    struct block block;
    words *cells = (words *)workspace->cells;
    tile_open(&tile, run, 0);
    block_load(&block, plan, workspace, run, tile.elements,
               job->second.dtype ? NEED_PRODUCTS : NEED_SUM, (struct lookahead){0});
    if (job->histogram.binning.edges)
        cells_find_explicit(job->histogram.binning, block.real, block.vectors, cells, tile.ahead);
    else if (counts)
        cells_find_equal(job->histogram.binning, block.real, TILE_LENGTH / LANES, cells, counts,
                         tile.ahead);
    else
        cells_find_equal(job->histogram.binning, block.real, block.vectors, cells, NULL,
                         tile.ahead);
    for (uint32_t i = 0; plan->selective && i < block.vectors; i++) {
        words dropped = ~block_selected(&block, i);
        if (block.second && job->flags & JOB_SKIP_NAN)
            dropped |= reals_are_nan(block.second[i]);
        cells[i] |= dropped;
    }
}

#endif
