#include "client/library/resources/view.h"

#include <inttypes.h>

#include "compute/dtype.h"

/*
 * The helpers that build views cannot return an error. One that fails returns a view with type 0,
 * rank 0 and this offset instead. Its `shape` holds the fault, followed by the numbers listed below
 * for the message. Later helpers pass such a view on unchanged.
 */
#define FAULT_OFFSET UINT64_MAX

enum view_fault {
    FAULT_DTYPE = 1, /* the type */
    FAULT_RANK,      /* the rank */
    FAULT_NO_SHAPE,  /* the rank */
    FAULT_AXIS,      /* the axis, the rank */
    FAULT_INDEX,     /* the index, the axis, its length */
    FAULT_SLICE,     /* the start, the count, the axis's length; the step is in strides[0] */
    FAULT_OVERFLOW,  /* the axis */
};

static struct gpuoffload_view view_fault(struct gpuoffload_buffer *buffer, enum view_fault fault,
                                         uint64_t first, uint64_t second, uint64_t third)
{
    return (struct gpuoffload_view){
        .buffer = buffer, .offset = FAULT_OFFSET, .shape = {fault, first, second, third}};
}

static bool view_is_well_formed(const struct gpuoffload_view *view)
{
    return dtype_is_valid(view->dtype) && view->rank <= GPUOFFLOAD_MAX_RANK;
}

/* Returns the fault of a view that is not well formed, whether a helper or the caller made it. */
static struct gpuoffload_view view_diagnose(const struct gpuoffload_view *view)
{
    if (view->dtype == 0 && view->offset == FAULT_OFFSET)
        return *view;
    if (!dtype_is_valid(view->dtype))
        return view_fault(view->buffer, FAULT_DTYPE, view->dtype, 0, 0);
    return view_fault(view->buffer, FAULT_RANK, view->rank, 0, 0);
}

static int view_report_fault(const struct gpuoffload_view *view)
{
    struct gpuoffload_view fault = view_diagnose(view);
    uint64_t first = fault.shape[1], second = fault.shape[2], third = fault.shape[3];
    switch (fault.shape[0]) {
    case FAULT_RANK:
        return report(-EINVAL, "rank %" PRIu64 " is above the limit of %d", first,
                      GPUOFFLOAD_MAX_RANK);
    case FAULT_NO_SHAPE:
        return report(-EINVAL, "the shape of an array of rank %" PRIu64 " is NULL", first);
    case FAULT_AXIS:
        return report(-EINVAL, "there is no axis %" PRIu64 " in a view of rank %" PRIu64, first,
                      second);
    case FAULT_INDEX:
        return report(-EINVAL,
                      "index %" PRIu64 " is out of range for axis %" PRIu64 " of length %" PRIu64,
                      first, second, third);
    case FAULT_SLICE:
        return report(-EINVAL,
                      "a slice with start %" PRIu64 ", count %" PRIu64 " and step %" PRId64
                      " is out of range for an axis of length %" PRIu64,
                      first, second, fault.strides[0], third);
    case FAULT_OVERFLOW:
        return report(-EINVAL, "the offset or stride overflows along axis %" PRIu64, first);
    default:
        return report(-EINVAL, "type %" PRIu64 " is unknown", first);
    }
}

int view_check_form(const struct gpuoffload_view *view)
{
    return view_is_well_formed(view) ? 0 : view_report_fault(view);
}

struct gpuoffload_view gpuoffload_array(struct gpuoffload_buffer *buffer,
                                        enum gpuoffload_dtype dtype, uint32_t rank,
                                        const uint64_t *shape)
{
    struct gpuoffload_view view = {.buffer = buffer, .dtype = dtype, .rank = rank};
    if (!view_is_well_formed(&view))
        return view_diagnose(&view);
    if (rank > 0 && !shape)
        return view_fault(buffer, FAULT_NO_SHAPE, rank, 0, 0);
    int64_t stride = dtype_size(dtype);
    for (uint32_t axis = rank; axis-- > 0;) {
        view.shape[axis] = shape[axis];
        view.strides[axis] = stride;
        if (shape[axis] > 0 && __builtin_mul_overflow(stride, shape[axis], &stride))
            return view_fault(buffer, FAULT_OVERFLOW, axis, 0, 0);
    }
    return view;
}

struct gpuoffload_view gpuoffload_vector(struct gpuoffload_buffer *buffer,
                                         enum gpuoffload_dtype dtype, uint64_t count)
{
    return gpuoffload_array(buffer, dtype, 1, &count);
}

struct gpuoffload_view gpuoffload_bytes(struct gpuoffload_buffer *buffer, uint64_t offset,
                                        uint64_t size)
{
    struct gpuoffload_view view = gpuoffload_vector(buffer, GPUOFFLOAD_UINT8, size);
    if (view_is_well_formed(&view))
        view.offset = offset;
    return view;
}

/* An empty view keeps its offset, which might otherwise move beyond the buffer. */
static bool view_advance(struct gpuoffload_view *view, uint32_t axis, uint64_t index)
{
    for (uint32_t other = 0; other < view->rank; other++)
        if (view->shape[other] == 0)
            return true;
    int64_t distance;
    return !__builtin_mul_overflow(view->strides[axis], index, &distance) &&
           !__builtin_add_overflow(view->offset, distance, &view->offset);
}

static bool slice_fits(uint64_t length, uint64_t start, uint64_t count, int64_t step)
{
    if (count == 0)
        return start <= length;
    int64_t span;
    uint64_t last;
    return start < length && !__builtin_mul_overflow(count - 1, step, &span) &&
           !__builtin_add_overflow(start, span, &last) && last < length;
}

struct gpuoffload_view gpuoffload_slice(struct gpuoffload_view view, uint32_t axis, uint64_t start,
                                        uint64_t count, int64_t step)
{
    if (!view_is_well_formed(&view))
        return view_diagnose(&view);
    if (axis >= view.rank)
        return view_fault(view.buffer, FAULT_AXIS, axis, view.rank, 0);
    if (!slice_fits(view.shape[axis], start, count, step)) {
        view = view_fault(view.buffer, FAULT_SLICE, start, count, view.shape[axis]);
        view.strides[0] = step;
        return view;
    }
    view.shape[axis] = count;
    if (!view_advance(&view, axis, start) ||
        (count > 1 && __builtin_mul_overflow(view.strides[axis], step, &view.strides[axis])))
        return view_fault(view.buffer, FAULT_OVERFLOW, axis, 0, 0);
    return view;
}

struct gpuoffload_view gpuoffload_index(struct gpuoffload_view view, uint32_t axis, uint64_t index)
{
    if (view_is_well_formed(&view) && axis < view.rank && index >= view.shape[axis])
        return view_fault(view.buffer, FAULT_INDEX, index, axis, view.shape[axis]);
    view = gpuoffload_slice(view, axis, index, 1, 1);
    if (!view_is_well_formed(&view))
        return view;
    for (view.rank--; axis < view.rank; axis++) {
        view.shape[axis] = view.shape[axis + 1];
        view.strides[axis] = view.strides[axis + 1];
    }
    view.shape[view.rank] = 0;
    view.strides[view.rank] = 0;
    return view;
}

static bool view_is_in_c_order(const struct gpuoffload_view *view)
{
    int64_t stride = dtype_size(view->dtype);
    for (uint32_t axis = view->rank; axis-- > 0;)
        if (view->strides[axis] != stride ||
            __builtin_mul_overflow(stride, view->shape[axis], &stride))
            return false;
    return true;
}

int view_message_init(struct view_message *message, const struct gpuoffload_view *view,
                      const struct gpuoffload *gpu, const char *role)
{
    int status = connection_check_object(gpu, (const struct object *)view->buffer, "its buffer");
    if (status == 0)
        status = view_check_form(view);
    if (status < 0) {
        error_prefix(thread_error(), "the %s", role);
        return status;
    }
    message->view = *view;
    WireView *wire = &message->wire;
    *wire = (WireView)WIRE(VIEW__INIT);
    wire->buffer = view->buffer->object.handle;
    wire->offset = view->offset;
    wire->dtype = (Gpuoffload__Wire__Dtype)view->dtype;
    wire->n_shape = view->rank;
    wire->shape = message->view.shape;
    wire->n_strides = view_is_in_c_order(view) ? 0 : view->rank;
    wire->strides = message->view.strides;
    return 0;
}
