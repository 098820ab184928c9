/*
 * Some cores get memory faster from four places that lie far apart than from one, if they ask for a
 * line of each in turn. So a long run of blocks is cut into quarters, which take turns at being
 * worked on, and all the while the lookahead goes round all four.
 */
#ifndef CPU_VECTOR_QUARTERS_H
#define CPU_VECTOR_QUARTERS_H

#include "cpu/vector/elements.h"

#define QUARTERS 4
#define QUARTER_PACE (LINE_BYTES / QUARTERS)

/* Each quarter starts with a block that nothing has asked for, so shorter ones do not pay. */
#define LEAST_QUARTER_BLOCKS 8

struct quarters {
    uint64_t length; /* the blocks in each; 0 once they have all been taken */
    uint64_t taken;  /* the blocks so far, of all the quarters and then of those that follow them */
};

INLINE struct quarters quarters_start(const struct cpu_strategy *strategy, uint64_t blocks)
{
    bool pays = strategy->reads_in_quarters && blocks >= QUARTERS * LEAST_QUARTER_BLOCKS;
    return (struct quarters){pays ? blocks / QUARTERS : 0};
}

/* Returns the number of the next block. */
INLINE uint64_t quarters_take(struct quarters *quarters)
{
    uint64_t turn = quarters->taken++;
    if (turn >= QUARTERS * quarters->length) {
        quarters->length = 0;
        return turn;
    }
    return turn % QUARTERS * quarters->length + turn / QUARTERS;
}

/*
 * Gives the block that was taken last its lookahead, which moves 16 bytes for each line
 * that is read. A later quarter lags by a fourth of a block, since it is needed that much later.
 */
INLINE struct elements quarters_look_ahead(struct quarters quarters, struct elements x)
{
    if (quarters.length == 0 || x.ahead.pace == 0)
        return x;
    uint64_t bytes = (uint64_t)x.count * dtype_size(x.dtype),
             turn = (quarters.taken - 1) % QUARTERS;
    uint64_t gap = quarters.length * bytes - bytes / QUARTERS;
    x.ahead = (struct lookahead){(uintptr_t)x.bytes - turn * gap + bytes, QUARTER_PACE,
                                 gap / QUARTER_PACE};
    return x;
}

/*
 * lookahead_step() for a pass that may be given quarters. The others are spared the test. It asks
 * for the start of each line, since on Zen 3 quarters are otherwise a tenth slower.
 */
INLINE void quarters_step(bool may_spread, struct lookahead *ahead, size_t bytes)
{
    if (!may_spread || ahead->spread == 0) {
        lookahead_step(ahead, bytes);
        return;
    }
    UNROLLED
    for (size_t line = 0; line * LINE_BYTES < bytes; line++) {
        uint64_t address = ahead->address + line * ahead->pace, within = address % LINE_BYTES;
        __builtin_prefetch(
            (const void *)(address - within + (within & -QUARTER_PACE) * ahead->spread));
    }
    ahead->address += ahead->pace * bytes / LINE_BYTES;
}

#endif
