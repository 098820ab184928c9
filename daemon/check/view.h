/*
 * Checks the views that clients send. Every element of a `struct view` is aligned and lies inside
 * its buffer. All clients share one address space on a device, so nothing but these checks keeps
 * them apart.
 */
#ifndef DAEMON_CHECK_VIEW_H
#define DAEMON_CHECK_VIEW_H

#include "base/shape_text.h"
#include "compute/job.h"
#include "daemon/buffer/buffer.h"

/* Axes are in the client's order, slowest first. One of length 1 has stride 0. */
struct view {
    struct buffer *buffer; /* NULL if the request left the view out */
    const char *role;      /* what error messages call it */
    uint64_t offset;
    uint32_t dtype, rank;
    uint64_t shape[MAX_RANK];
    int64_t strides[MAX_RANK];
    uint64_t count;
    uint64_t low, high; /* the range of bytes that it touches */
};

_Static_assert(MAX_RANK <= SHAPE_TEXT_MAX_RANK, "the shape of any view can be described");

/* A NULL `wire` gives a view with no buffer. */
int view_check(struct view *view, struct client *client, const WireView *wire, const char *role,
               struct error *error);

/* A view that a program computes has a stand-in for a buffer, which must not be bound or held. Its
 * strides are all 0, so it is walked in C order. */
int view_check_computed(struct view *view, const WireView *wire, const char *role,
                        struct error *error);
bool view_is_computed(const struct view *view);

int dtype_check(uint32_t dtype, struct error *error);
int view_check_rank(size_t rank, size_t strides, size_t limit, struct error *error);

/* Gives `view` the shape of `like`, as NumPy broadcasts. */
int view_broadcast(struct view *view, const struct view *like, struct error *error);

/* Tells whether its elements are adjacent, in C order. */
bool view_is_contiguous(const struct view *view);

/* Makes a contiguous view a vector of its first `count` elements. */
void view_flatten(struct view *view, uint64_t count);

/* Lists the axes fastest first, by the size of their strides. Axes with stride 0 keep their place
 * in C order. Returns whether the order differs from C order. */
bool strides_order_axes(const int64_t *strides, uint32_t rank, uint32_t axes[MAX_RANK]);

#endif
