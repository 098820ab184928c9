/* Reduces arrays that are whole in buffers: over everything, along an axis, or by segments. */
#ifndef CLIENT_CTL_REDUCE_WHOLE_H
#define CLIENT_CTL_REDUCE_WHOLE_H

#include "client/ctl/reduce/reduction.h"

void reduce_whole(struct reduction *reduction);

#endif
