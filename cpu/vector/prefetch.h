/*
 * Keeps memory busy while a block is worked on. A reduction may make several passes over a block,
 * and during all but the first the hardware would fetch nothing. So each pass asks for an equal
 * share of a later block as it goes. A prefetch never faults, so it may run past an operand.
 */
#ifndef CPU_VECTOR_PREFETCH_H
#define CPU_VECTOR_PREFETCH_H

#include "cpu/vector/vector.h"
#include "cpu/workspace.h"

/* How far ahead a contiguous operand is asked for, beyond what the passes over a block need. */
#define PREFETCH_DISTANCE 4096

struct lookahead {
    uint64_t address;
    uint32_t pace;   /* how far the address moves for each line that the pass reads; 0 for none */
    uint32_t spread; /* 0, unless it goes round four places as in quarters.h */
};

/* Keeps up with a pass that reads this many more bytes, which is a constant. */
INLINE void lookahead_step(struct lookahead *ahead, size_t bytes)
{
    if (ahead->pace == 0)
        return;
    UNROLLED
    for (size_t line = 0; line * LINE_BYTES < bytes; line++)
        __builtin_prefetch((const void *)(ahead->address + line * ahead->pace));
    ahead->address += ahead->pace * bytes / LINE_BYTES;
}

#endif
