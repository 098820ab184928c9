#include "daemon/check/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"

int dtype_check(uint32_t dtype, struct error *error)
{
    if (dtype == DTYPE_NONE)
        return error_set(error, -EINVAL, "it has no dtype");
    if (!dtype_is_valid(dtype))
        return error_set(error, -EOPNOTSUPP, "dtype %u is unsupported", dtype);
    return 0;
}

int view_check_rank(size_t rank, size_t strides, size_t limit, struct error *error)
{
    if (rank > limit)
        return error_set(error, -EINVAL, "rank %zu is over the limit of %zu", rank, limit);
    if (strides != 0 && strides != rank)
        return error_set(error, -EINVAL, "it has %zu strides for %zu axes", strides, rank);
    return 0;
}

/* The product of the other axes is bounded even if one axis is empty, because it can still be the
 * number of rows. */
static int view_take_shape(struct view *view, const WireView *wire, struct error *error)
{
    if (view_check_rank(wire->n_shape, wire->n_strides, MAX_RANK, error) < 0)
        return -EINVAL;
    view->rank = (uint32_t)wire->n_shape;
    uint64_t product = 1;
    bool empty = false;
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        uint64_t length = view->shape[axis] = wire->shape[axis];
        empty = empty || length == 0;
        if (__builtin_mul_overflow(product, length ? length : 1, &product) ||
            product > MAX_ELEMENTS)
            return error_set(error, -EINVAL, "shape %s has more than 2^62 elements",
                             shape_describe(wire->shape, view->rank).text);
    }
    view->count = empty ? 0 : product;
    return 0;
}

static int view_refuse_range(const struct view *view, __int128 low, __int128 high,
                             struct error *error)
{
    char reach[48] = "far outside";
    if (low < 0 && low > INT64_MIN)
        snprintf(reach, sizeof reach, "to byte %" PRId64 " of", (int64_t)low);
    else if (low >= 0 && high <= UINT64_MAX)
        snprintf(reach, sizeof reach, "to byte %" PRIu64 " of", (uint64_t)high);
    return error_set(error, -EINVAL,
                     "out of bounds: %s of shape %s at offset %" PRIu64
                     " reaches %s a buffer of %" PRIu64 " bytes",
                     dtype_name(view->dtype), shape_describe(view->shape, view->rank).text,
                     view->offset, reach, view->buffer->size);
}

static int view_take_range(struct view *view, __int128 low, __int128 high, struct error *error)
{
    if (low < 0 || high > view->buffer->size)
        return view_refuse_range(view, low, high, error);
    view->low = (uint64_t)low;
    view->high = (uint64_t)high;
    return 0;
}

/* A stride can wrap only in a view that is then refused for its range. */
static int view_lay_out_in_c_order(struct view *view, uint64_t size, struct error *error)
{
    uint64_t stride = size;
    for (uint32_t axis = view->rank; axis-- > 0 && view->count > 0; stride *= view->shape[axis])
        view->strides[axis] = view->shape[axis] == 1 ? 0 : (int64_t)stride;
    return view_take_range(view, view->offset, view->offset + (__int128)view->count * size, error);
}

/* The count is at most 2^62, so nothing here overflows 128 bits. */
static int view_take_strides(struct view *view, const WireView *wire, struct error *error)
{
    int64_t size = dtype_size(view->dtype);
    if (view->offset & (uint64_t)(size - 1))
        return error_set(error, -EINVAL,
                         "offset %" PRIu64 " is not aligned to the %" PRId64 " bytes of %s",
                         view->offset, size, dtype_name(view->dtype));
    if (wire->n_strides == 0 || view->count == 0)
        return view_lay_out_in_c_order(view, (uint64_t)size, error);
    __int128 low = view->offset, high = low + size;
    for (uint32_t axis = view->rank; axis-- > 0;) {
        int64_t stride = wire->strides[axis];
        if (view->shape[axis] == 1)
            continue;
        if (stride & (size - 1))
            return error_set(error, -EINVAL,
                             "stride %" PRId64 " is not aligned to the %" PRId64 " bytes of %s",
                             stride, size, dtype_name(view->dtype));
        *(stride < 0 ? &low : &high) += (__int128)stride * (int64_t)(view->shape[axis] - 1);
        view->strides[axis] = stride;
    }
    return view_take_range(view, low, high, error);
}

int view_check(struct view *view, struct client *client, const WireView *wire, const char *role,
               struct error *error)
{
    view->buffer = NULL;
    view->role = role;
    if (!wire)
        return 0;
    *view =
        (struct view){buffer_find(client, wire->buffer, error), role, wire->offset, wire->dtype};
    if (view->buffer && dtype_check(view->dtype, error) == 0 &&
        view_take_shape(view, wire, error) == 0 && view_take_strides(view, wire, error) == 0)
        return 0;
    error_prefix(error, "%s", role);
    return error->code;
}

static struct buffer computed_buffer;

bool view_is_computed(const struct view *view)
{
    return view->buffer == &computed_buffer;
}

int view_check_computed(struct view *view, const WireView *wire, const char *role,
                        struct error *error)
{
    *view = (struct view){&computed_buffer, role, 0, wire->dtype};
    if (wire->offset != 0 || wire->n_strides != 0)
        return error_set(error, -EINVAL, "the %s is computed, so it has no offset or strides",
                         role);
    if (dtype_check(view->dtype, error) == 0 && view_take_shape(view, wire, error) == 0)
        return 0;
    error_prefix(error, "%s", role);
    return error->code;
}

int view_broadcast(struct view *view, const struct view *like, struct error *error)
{
    if (!view->buffer)
        return 0;
    bool fits = view->rank <= like->rank;
    uint32_t added = like->rank - view->rank;
    for (uint32_t axis = 0; fits && axis < view->rank; axis++)
        fits = view->shape[axis] == 1 || view->shape[axis] == like->shape[added + axis];
    if (!fits)
        return error_set(error, -EINVAL, "%s: shape %s does not broadcast to the %s's shape %s",
                         view->role, shape_describe(view->shape, view->rank).text, like->role,
                         shape_describe(like->shape, like->rank).text);
    for (uint32_t axis = like->rank; axis-- > 0;) {
        view->strides[axis] = axis < added ? 0 : view->strides[axis - added];
        view->shape[axis] = like->shape[axis];
    }
    view->rank = like->rank;
    view->count = like->count;
    return 0;
}

bool view_is_contiguous(const struct view *view)
{
    uint64_t packed = dtype_size(view->dtype);
    for (uint32_t axis = view->rank; axis-- > 0 && view->count > 0; packed *= view->shape[axis])
        if (view->shape[axis] > 1 && (uint64_t)view->strides[axis] != packed)
            return false;
    return true;
}

void view_flatten(struct view *view, uint64_t count)
{
    view->rank = 1;
    view->count = view->shape[0] = count;
    view->strides[0] = count > 1 ? dtype_size(view->dtype) : 0;
    view->high = view->low + count * dtype_size(view->dtype);
}

bool strides_order_axes(const int64_t *strides, uint32_t rank, uint32_t axes[MAX_RANK])
{
    bool reordered = false;
    for (uint32_t i = 0; i < rank; i++) {
        axes[i] = rank - 1 - i;
        uint64_t size = stride_distance(strides[axes[i]]);
        /* This is a stable insertion sort that skips the axes with stride 0. */
        for (uint32_t at = i, before = i; size > 0 && before-- > 0;) {
            uint32_t other = axes[before];
            if (stride_distance(strides[other]) <= size)
                continue;
            axes[before] = axes[at];
            axes[at] = other;
            at = before;
            reordered = true;
        }
    }
    return reordered;
}
