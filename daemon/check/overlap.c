#include "daemon/check/overlap.h"

#include "base/arithmetic.h"

/* Views whose axes nest take a few dozen trials. Any that take more count as overlapping. */
#define MAX_TRIALS 512

/* A multiple of `step`, from `least` times to `greatest` times. */
struct stride_term {
    int64_t step, least, greatest;
};

struct stride_sum {
    struct stride_term terms[MAX_RANK]; /* the greatest step first */
    uint32_t count;
    unsigned trials;
};

bool view_may_overlap_itself(const struct view *view)
{
    uint32_t axes[MAX_RANK];
    strides_order_axes(view->strides, view->rank, axes);
    uint64_t span = dtype_size(view->dtype);
    for (uint32_t i = 0; i < view->rank && view->count > 0; i++) {
        uint64_t length = view->shape[axes[i]], step = stride_distance(view->strides[axes[i]]);
        if (length > 1 && step < span)
            return true;
        span += (length - 1) * step;
    }
    return false;
}

static int64_t divide_rounding_down(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

/* Tells whether the terms from `first` on can add up to something from `low` to `high`. */
static bool sum_reaches(struct stride_sum *sum, uint32_t first, int64_t low, int64_t high)
{
    if (first == sum->count)
        return low <= 0 && high >= 0;
    int64_t rest_least = 0, rest_greatest = 0;
    for (uint32_t i = first + 1; i < sum->count; i++) {
        rest_least += sum->terms[i].step * sum->terms[i].least;
        rest_greatest += sum->terms[i].step * sum->terms[i].greatest;
    }
    const struct stride_term *term = &sum->terms[first];
    int64_t from = -divide_rounding_down(rest_greatest - low, term->step);
    int64_t to = divide_rounding_down(high - rest_least, term->step);
    from = from > term->least ? from : term->least;
    for (int64_t times = from; times <= to && times <= term->greatest; times++)
        if (++sum->trials > MAX_TRIALS ||
            sum_reaches(sum, first + 1, low - times * term->step, high - times * term->step))
            return true;
    return false;
}

static void sum_add(struct stride_sum *sum, struct stride_term term)
{
    uint32_t at = sum->count++;
    for (; at > 0 && sum->terms[at - 1].step < term.step; at--)
        sum->terms[at] = sum->terms[at - 1];
    sum->terms[at] = term;
}

bool views_may_overlap(const struct view *a, const struct view *b)
{
    if (a->buffer != b->buffer || a->count == 0 || b->count == 0 || a->high <= b->low ||
        b->high <= a->low)
        return false;
    if (a->rank != b->rank)
        return true;
    struct stride_sum sum = {0};
    for (uint32_t axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] > 1 && b->shape[axis] > 1 && a->strides[axis] != b->strides[axis])
            return true;
        int64_t step = (int64_t)stride_distance((a->shape[axis] > 1 ? a : b)->strides[axis]);
        if (step > 0)
            sum_add(&sum, (struct stride_term){step, 1 - (int64_t)b->shape[axis],
                                               (int64_t)a->shape[axis] - 1});
    }
    /* An element of `a` starts at a->low + i * step, one of `b` at b->low + j * step. The terms
     * are the values of i - j. */
    int64_t gap = (int64_t)b->low - (int64_t)a->low;
    return sum_reaches(&sum, 0, gap + 1 - dtype_size(a->dtype), gap - 1 + dtype_size(b->dtype));
}

bool views_are_same(const struct view *a, const struct view *b)
{
    return a->buffer == b->buffer && a->offset == b->offset && a->dtype == b->dtype &&
           a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0 &&
           memcmp(a->strides, b->strides, a->rank * sizeof *a->strides) == 0;
}
