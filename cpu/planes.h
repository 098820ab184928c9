/* The loops of walk_gather(), which bring many whole lines together at a time. */
#ifndef CPU_PLANES_H
#define CPU_PLANES_H

#include "cpu/walk.h"

/* Takes lines that are neighbours on the second axis, in planes that are neighbours on the third.
 */
void planes_gather(uint64_t to, const struct walk_view *view, uint64_t offset, uint64_t length,
                   uint64_t lines, uint64_t planes);

#endif
