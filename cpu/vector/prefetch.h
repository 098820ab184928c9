/*
 * Many folds read their tile out of order, and most jobs make several passes over it, so the
 * hardware seldom keeps memory busy by itself. Unless the plan `ascends`, each pass asks for its
 * share of later data as it goes, in bursts of a line from each of four places. Those are the pages
 * of a stripe or, better still, the quarters of a long run. A prefetch never faults, so it may run
 * past the operand.
 */
#ifndef CPU_VECTOR_PREFETCH_H
#define CPU_VECTOR_PREFETCH_H

#include "cpu/plan.h"
#include "cpu/vector/vector.h"

#define QUARTERS STRIPE_PAGES
#define BURST_BYTES (QUARTERS * LINE_BYTES)

/* All of a stripe has been asked for a page before any of it is read. */
#define PREFETCH_DISTANCE (STRIPE_BYTES + PAGE_BYTES)

struct lookahead {
    uint64_t address; /* for quarters, four times the address in the first */
    uint32_t rate;    /* sixteenths of a byte for each element */
    uint32_t spacing; /* between the places in the quarters; 0 for stripes */
};

INLINE void line_prefetch(uint64_t address)
{
    __builtin_prefetch((const void *)address);
}

/* Four quarters, each of `count` tiles or rows of `bytes`, are read one from each in turn. */
INLINE uint64_t quarters_index(uint64_t turn, uint64_t count)
{
    return turn % QUARTERS * count + turn / QUARTERS;
}

/*
 * Each quarter's next tile arrives just before its turn: any sooner, and the four would push one
 * another out of the nearest cache. So a later quarter has less of a lead than an earlier one.
 */
INLINE struct lookahead quarters_lookahead(uint64_t first, uint64_t count, uint64_t bytes,
                                           uint32_t rate)
{
    uint64_t share = bytes / QUARTERS, lead = bytes - share + 2 * LINE_BYTES;
    return (struct lookahead){(first + lead) * QUARTERS, rate,
                              (uint32_t)(count * bytes - share - LINE_BYTES)};
}

/* Gives one pass over `length` elements its share. */
INLINE struct lookahead lookahead_take(struct lookahead *lookahead, uint64_t length)
{
    struct lookahead share = *lookahead;
    lookahead->address += length * lookahead->rate / 16;
    return share;
}

/* `bytes` is at most BURST_BYTES. */
INLINE void lookahead_advance(struct lookahead *lookahead, uint64_t bytes)
{
    uint64_t before = lookahead->address, after = lookahead->address += bytes;
    if ((before ^ after) < BURST_BYTES)
        return;
    uint64_t first = after / QUARTERS, spacing = lookahead->spacing;
    if (spacing == 0) {
        first = after - after % STRIPE_BYTES + after % STRIPE_BYTES / STRIPE_PAGES;
        spacing = PAGE_BYTES;
    }
    UNROLLED
    for (uint64_t i = 0; i < QUARTERS; i++)
        line_prefetch(first + i * spacing);
}

/* Keeps pace with a pass that has read `count` more elements. Both numbers are constants. */
INLINE void lookahead_step(struct lookahead *lookahead, uint32_t count, uint32_t size)
{
    uint32_t bursts = (count * size + BURST_BYTES - 1) / BURST_BYTES;
    UNROLLED
    for (uint32_t i = 0; i < bursts; i++)
        lookahead_advance(lookahead, (count / bursts * lookahead->rate + 15) / 16);
}

/* Over quarters, one of `parts` even shares of whole bursts, with no branch. All are constants. */
INLINE void lookahead_part(struct lookahead *lookahead, size_t bytes, size_t part, size_t parts)
{
    uint64_t first = lookahead->address / QUARTERS, spacing = lookahead->spacing;
    size_t lines = bytes / LINE_BYTES;
    UNROLLED
    for (size_t line = lines * part / parts; line < lines * (part + 1) / parts; line++)
        line_prefetch(first + line % QUARTERS * spacing + line / QUARTERS * LINE_BYTES);
    if (part + 1 == parts)
        lookahead->address += bytes;
}

#endif
