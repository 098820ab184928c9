/*
 * The bytes of a buffer that a cancelled write left behind. They hold a mixture of old and new, so
 * the buffer cannot be published until they have been written again. One range stands for them all.
 */
#ifndef DAEMON_BUFFER_UNWRITTEN_H
#define DAEMON_BUFFER_UNWRITTEN_H

#include <stdbool.h>
#include <stdint.h>

/* The bytes of a view: `size` of those from `low` up to `high`. Zeroed, it is empty. */
struct byte_range {
    uint64_t low, high, size;
    bool is_room; /* Its write takes only as many of them as it needs, as a compress does. */
};

void unwritten_add(struct byte_range *unwritten, const struct byte_range *range);

/* Takes out what a finished write covered, if that is the same view, or has no gaps and covers
 * either end. A write that was only given room mends nothing but another such to the same view. */
void unwritten_remove(struct byte_range *unwritten, const struct byte_range *range);

#endif
