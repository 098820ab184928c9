/*
 * Reduces files of any length through two pinned slots. Each piece is a power of two of tiles, and
 * the pieces' partial results merge as the bits of a binary counter carry. That is the order in
 * which the daemon merges, so the result has the bits of one call, whatever the size of the slots.
 */
#ifndef CLIENT_CTL_REDUCE_STREAMED_H
#define CLIENT_CTL_REDUCE_STREAMED_H

#include "client/ctl/reduce/reduction.h"

void reduce_streamed(struct reduction *reduction);

#endif
