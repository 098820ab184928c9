/* The copy: it moves the elements of one view into another of the same type. */
#include "daemon/job_kinds/kind.h"

#include <inttypes.h>

#include "daemon/check/overlap.h"
#include "daemon/device/device.h"

/* Tells whether the source may be copied into the front of a destination of another shape. Both
 * must be contiguous, and either one is a vector or they have rows of the same shape. Anything else
 * would scramble the rows. */
static bool copy_fills_front(const struct view *destination, const struct view *source)
{
    if (!view_is_contiguous(source) || !view_is_contiguous(destination))
        return false;
    if (source->rank <= 1 || destination->rank <= 1)
        return true;
    return source->rank == destination->rank &&
           memcmp(source->shape + 1, destination->shape + 1,
                  (source->rank - 1) * sizeof *source->shape) == 0;
}

static int copy_match_shapes(struct view *destination, struct view *source, struct error *error)
{
    uint32_t size = dtype_size(source->dtype);
    if (source->dtype != destination->dtype)
        return error_set(error, -EINVAL,
                         "a copy does not convert: the source is %s, the "
                         "destination %s",
                         dtype_name(source->dtype), dtype_name(destination->dtype));
    if (source->count > destination->count)
        return error_set(error, -EINVAL,
                         "the source, %" PRIu64 " elements (%.0Lf bytes), is larger than the "
                         "destination, %" PRIu64 " elements (%" PRIu64 " bytes)",
                         source->count, (long double)source->count * size, destination->count,
                         destination->count * size);
    if (copy_fills_front(destination, source)) {
        view_flatten(destination, source->count);
        view_flatten(source, source->count);
    }
    if (source->rank != destination->rank ||
        memcmp(source->shape, destination->shape, source->rank * sizeof *source->shape) != 0)
        return error_set(error, -EINVAL,
                         "the source has shape %s and the destination %s; they may differ only if "
                         "both are contiguous, and one is a vector or only their first axes differ",
                         shape_describe(source->shape, source->rank).text,
                         shape_describe(destination->shape, destination->rank).text);
    return 0;
}

static int copy_prepare(struct work *work, const ProtobufCMessage *message, struct error *error)
{
    const WireCopy *copy = (const WireCopy *)message;
    struct view destination, source;
    if (work_add_destination(work, &destination, copy->destination, "destination", error) < 0)
        return error->code;
    if (!copy->source)
        return error_set(error, -EINVAL, "the source is missing");
    if (work_add_source(work, &source, copy->source, "source", error) < 0 ||
        copy_match_shapes(&destination, &source, error) < 0)
        return error->code;

    work->is_empty = views_are_same(&destination, &source);
    if (work->is_empty)
        return 0;
    if (work_check_apart(&destination, &source, error) < 0)
        return error->code;
    if (!buffer_device(destination.buffer) && !buffer_device(source.buffer))
        work->device = work->device->devices->cpu;
    work_lay_out_elements(work, &destination, &source);
    return 0;
}

const struct job_kind_handlers copy_handlers = {.prepare = copy_prepare};
