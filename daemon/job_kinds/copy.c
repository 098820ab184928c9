/* Checks copies and fills, and lays them out as jobs. */
#include "daemon/check/work.h"

#include <inttypes.h>

#include "daemon/check/overlap.h"
#include "daemon/device/device.h"

/* Walks in the destination's memory order. `source` is NULL for a fill. */
static void work_lay_out(struct work *work, const struct view *destination,
                         const struct view *source)
{
    struct job *job = &work->job;
    uint32_t axes[MAX_RANK];
    view_order_axes(destination, axes);
    struct stride_map maps[] = {{destination->strides, job->destination.strides},
                                {source ? source->strides : NULL, job->source.strides}};
    shape_build(&job->walk, destination->shape, axes, destination->rank, maps, source ? 2 : 1);
    work_bind(work, &job->destination, destination);
    if (source)
        work_bind(work, &job->source, source);
    if (job->walk.count == 1) {
        job->destination.strides[0] = dtype_size(destination->dtype);
        job->source.strides[0] = source ? dtype_size(source->dtype) : 0;
    }
    work->is_empty = job->walk.count == 0;
    work->bytes = job->walk.count * dtype_size(destination->dtype);
}

/* Flat memory on either side, or fewer of the same rows. Anything else would scramble rows. */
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

int work_prepare_copy(struct work *work, const WireCopy *copy, struct error *error)
{
    struct view destination, source;
    if (work_add_destination(work, &destination, copy->destination, "destination", error) < 0)
        return error->code;
    if (!copy->source)
        return error_set(error, -EINVAL, "the source is missing");
    if (work_add_source(work, &source, copy->source, "source", error) < 0 ||
        copy_match_shapes(&destination, &source, error) < 0)
        return error->code;
    work->job.kind = JOB_COPY;
    work->is_empty = views_are_same(&destination, &source);
    if (work->is_empty)
        return 0;
    if (work_check_apart(&destination, &source, error) < 0)
        return error->code;
    if (!buffer_device(destination.buffer) && !buffer_device(source.buffer))
        work->device = devices.cpu;
    work_lay_out(work, &destination, &source);
    return 0;
}

int work_prepare_fill(struct work *work, const WireFill *fill, struct error *error)
{
    struct view destination;
    if (work_add_destination(work, &destination, fill->destination, "destination", error) < 0)
        return error->code;
    uint32_t size = dtype_size(destination.dtype);
    if (size < 8 && fill->value >> 8 * size)
        return error_set(error, -EINVAL, "the value %#" PRIx64 " has more bits than %s",
                         fill->value, dtype_name(destination.dtype));
    work->job.kind = JOB_FILL;
    work->job.fill.value = fill->value;
    work_lay_out(work, &destination, NULL);
    return 0;
}

void work_prepare_clear(struct work *work, struct buffer *buffer)
{
    work_init(work, buffer->object.client, buffer_device(buffer));
    struct view words = {.buffer = buffer, .dtype = DTYPE_UINT64};
    view_flatten(&words, size_round_up(buffer->size, 8) / 8); /* its piece is rounded up further */
    work->job.kind = JOB_FILL;
    work_lay_out(work, &words, NULL);
}
