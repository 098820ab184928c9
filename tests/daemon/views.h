/* Small random views, and the place of each of their elements, worked out one by one. */
#ifndef TESTS_DAEMON_VIEWS_H
#define TESTS_DAEMON_VIEWS_H

#include "compute/dtype.h"
#include "daemon/check/view.h"
#include "tests/unit/unit.h"

static inline uint32_t random_dtype(struct random *random)
{
    return (uint32_t)random_between(random, DTYPE_BOOL, DTYPE_FLOAT64);
}

/* Sets the shape and the count, for a view that has a rank. */
static inline void view_draw_shape(struct view *view, struct random *random)
{
    view->count = 1;
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        view->shape[axis] = random_one_in(random, 30) ? 0 : random_between(random, 1, 4);
        view->count *= view->shape[axis];
    }
}

/* Of either sign, and multiples of `unit`. */
static inline void view_draw_strides(struct view *view, struct random *random, int64_t unit)
{
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        int64_t steps = (int64_t)random_between(random, 0, random_one_in(random, 2) ? 4 : 24);
        view->strides[axis] = (random_one_in(random, 3) ? -steps : steps) * unit;
    }
}

/* The first byte of the element with this number in C order. */
static inline int64_t view_element(const struct view *view, uint64_t number)
{
    int64_t byte = (int64_t)view->offset;
    for (uint32_t axis = view->rank; axis-- > 0; number /= view->shape[axis])
        byte += (int64_t)(number % view->shape[axis]) * view->strides[axis];
    return byte;
}

/* The range of bytes that it touches; an empty one at its offset if it has no elements. */
static inline void view_measure(const struct view *view, int64_t *low, int64_t *high)
{
    *low = *high = (int64_t)view->offset;
    for (uint64_t number = 0; number < view->count; number++) {
        int64_t first = view_element(view, number), end = first + dtype_size(view->dtype);
        *low = first < *low ? first : *low;
        *high = end > *high ? end : *high;
    }
}

#endif
