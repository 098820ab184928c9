/*
 * A core gets memory faster from four places that lie far apart than from one, if it asks for a
 * line of each in turn. So a long run of blocks is cut into four streams, which take turns at being
 * worked on, and all the while the lookahead goes round all four.
 */
#ifndef CPU_VECTOR_STREAMS_H
#define CPU_VECTOR_STREAMS_H

#include "cpu/vector/elements.h"

#define STREAMS 4
#define STREAM_PACE (LINE_BYTES / STREAMS)

/* Each stream starts with a block that nothing has asked for, so shorter ones do not pay. */
#define LEAST_STREAM_BLOCKS 8

struct streams {
    uint64_t length; /* the blocks in each; 0 once they have all been taken */
    uint64_t taken;  /* the blocks so far, of all the streams and then of those that follow them */
};

INLINE struct streams streams_start(const struct cpu_strategy *strategy, uint64_t blocks)
{
    bool pays = strategy->reads_in_streams && blocks >= STREAMS * LEAST_STREAM_BLOCKS;
    return (struct streams){pays ? blocks / STREAMS : 0};
}

/* Returns the number of the next block. */
INLINE uint64_t streams_take(struct streams *streams)
{
    uint64_t turn = streams->taken++;
    if (turn >= STREAMS * streams->length) {
        streams->length = 0;
        return turn;
    }
    return turn % STREAMS * streams->length + turn / STREAMS;
}

/*
 * Gives the block that was taken last its lookahead, which moves a quarter of a line for each line
 * that is read. A later stream lags by a quarter of a block, since it is needed that much later.
 */
INLINE struct elements streams_look_ahead(struct streams streams, struct elements x)
{
    if (streams.length == 0 || x.ahead.pace == 0)
        return x;
    uint64_t bytes = (uint64_t)x.count * dtype_size(x.dtype), turn = (streams.taken - 1) % STREAMS;
    uint64_t gap = streams.length * bytes - bytes / STREAMS;
    x.ahead =
        (struct lookahead){(uintptr_t)x.bytes - turn * gap + bytes, STREAM_PACE, gap / STREAM_PACE};
    return x;
}

/*
 * lookahead_step() for a pass that may be given streams. The others are spared the test. It asks
 * for the start of each line, since on Zen 3 streams are otherwise a tenth slower.
 */
INLINE void streams_step(bool may_spread, struct lookahead *ahead, size_t bytes)
{
    if (!may_spread || ahead->spread == 0) {
        lookahead_step(ahead, bytes);
        return;
    }
    UNROLLED
    for (size_t line = 0; line * LINE_BYTES < bytes; line++) {
        uint64_t address = ahead->address + line * ahead->pace, within = address % LINE_BYTES;
        __builtin_prefetch(
            (const void *)(address - within + (within & -STREAM_PACE) * ahead->spread));
    }
    ahead->address += ahead->pace * bytes / LINE_BYTES;
}

#endif
