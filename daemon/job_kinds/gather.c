/*
 * The two kinds that gather rows: take picks them by indices, and compress by a mask. Either of
 * those is the selector, which the job has as its source.
 */
#include "daemon/job_kinds/kind.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "daemon/check/program.h"

/* The array has no buffer if positions are wanted. */
struct gather_views {
    struct view destination, count, array, selector;
    struct program_inputs inputs;
};

static int gather_add_sources(struct gather_views *views, struct work *work, const WireView *array,
                              const WireView *selector, const char *role,
                              const WireProgram *program, struct error *error)
{
    if (!selector)
        return error_set(error, -EINVAL, "the request has no %s", role);
    if (work_add_operand(work, &views->array, array, program, "source", error) < 0 ||
        work_add_operand(work, &views->selector, selector, program, role, error) < 0)
        return error->code;
    uint32_t dtype = array ? views->array.dtype : DTYPE_INT64;
    if (views->destination.dtype != dtype)
        return error_set(error, -EINVAL, "the destination must be %s, not %s", dtype_name(dtype),
                         dtype_name(views->destination.dtype));
    if (!view_is_contiguous(&views->destination))
        return error_set(error, -EINVAL, "the destination must be contiguous, in C order");
    return 0;
}

static int gather_check_apart(const struct gather_views *views, const struct view *written,
                              struct error *error)
{
    const struct view *operands[] = {&views->array, &views->selector};
    for (size_t i = 0; i < 2; i++)
        if (!view_is_computed(operands[i]) && work_check_apart(written, operands[i], error) < 0)
            return error->code;
    for (uint32_t i = 0; i < views->inputs.count; i++)
        if (work_check_apart(written, &views->inputs.views[i], error) < 0)
            return error->code;
    return 0;
}

/* An array in memory stays out of the program, so that only its selected rows are read. */
static int gather_check_program(struct gather_views *views, struct work *work,
                                const WireProgram *program, struct error *error)
{
    static const struct view absent;
    const struct view *const operands[PROGRAM_MAX_RESULTS] = {
        &views->selector, view_is_computed(&views->array) ? &views->array : &absent, &absent};
    views->inputs.count = 0;
    if (program && program_check(work, &views->inputs, program, operands, error) < 0)
        return error->code;
    return gather_check_apart(views, &views->destination, error);
}

/* Makes a shape of the view's axes from `first` up to `end`, to be walked in C order. */
static void axes_lay_out(struct shape *shape, const struct view *view, uint32_t first, uint32_t end,
                         const struct stride_map *maps, size_t map_count)
{
    uint32_t axes[MAX_RANK];
    for (uint32_t i = 0; i < end - first; i++)
        axes[i] = end - 1 - i;
    shape_build(shape, view->shape, axes, end - first, maps, map_count);
}

static void selector_lay_out(struct work *work, const struct gather_views *views)
{
    struct job *job = &work->job;
    struct stride_map maps[PROGRAM_MAX_INPUTS];
    uint32_t count = work->program ? views->inputs.count : 1;
    for (uint32_t i = 0; i < count; i++) {
        const struct view *view = work->program ? &views->inputs.views[i] : &views->selector;
        struct operand *operand = work->program ? &work->program->inputs[i] : &job->source;
        maps[i] = (struct stride_map){view->strides, operand->strides};
        work_bind(work, operand, view);
        work->bytes += view->count * dtype_size(view->dtype);
    }
    axes_lay_out(&job->walk, &views->selector, 0, views->selector.rank, maps, count);
    work_bind(work, &job->destination, &views->destination);
    work->bytes += views->destination.count * dtype_size(views->destination.dtype);
}

static void array_lay_out(struct work *work, const struct view *array, uint32_t leading_axes)
{
    struct gather_job *gather = &work->job.gather;
    work_bind(work, &gather->array, array);
    axes_lay_out(&gather->leading, array, 0, leading_axes,
                 &(struct stride_map){array->strides, gather->array.strides}, 1);
    axes_lay_out(&gather->row, array, leading_axes, array->rank,
                 &(struct stride_map){array->strides, gather->array.row_strides}, 1);
    if (gather->row.count <= 1)
        gather->array.row_strides[0] = dtype_size(array->dtype);
}

static struct shape vector_shape(uint64_t count)
{
    return (struct shape){count, {count, 1, 1, 1}, 1};
}

/* ---- Take ---- */

static int take_check(const struct gather_views *views, struct error *error)
{
    if (!views->array.buffer || view_is_computed(&views->array))
        return error_set(error, -EINVAL, "indices need a source that lies in memory");
    if (views->array.rank == 0)
        return error_set(error, -EINVAL, "a source of rank 0 has no axis to index");
    if (dtype_is_float(views->selector.dtype) || views->selector.dtype == DTYPE_BOOL)
        return error_set(error, -EINVAL, "indices are integers, not %s",
                         dtype_name(views->selector.dtype));
    return 0;
}

static int take_prepare(struct work *work, const ProtobufCMessage *message, struct error *error)
{
    const WireTake *take = (const WireTake *)message;
    struct gather_views views;
    work->job.gather = (struct gather_job){.group = 1};
    if (work_add_destination(work, &views.destination, take->destination, "destination", error) <
            0 ||
        gather_add_sources(&views, work, take->source, take->indices, "indices", take->program,
                           error) < 0 ||
        take_check(&views, error) < 0 ||
        gather_check_program(&views, work, take->program, error) < 0)
        return error->code;
    array_lay_out(work, &views.array, 1);
    uint64_t width = work->job.gather.row.count, elements;
    if (__builtin_mul_overflow(views.selector.count, width, &elements) ||
        elements != views.destination.count)
        return error_set(error, -EINVAL,
                         "the destination has %" PRIu64 " elements, but the result is %" PRIu64
                         " rows of %" PRIu64,
                         views.destination.count, views.selector.count, width);
    selector_lay_out(work, &views);
    work->is_empty = views.selector.count == 0;
    return 0;
}

static void take_read_outcome(const struct work *work, const struct outcome *outcome,
                              struct job_values *values, struct error *error)
{
    (void)values;
    if (outcome->code != OUTCOME_BAD_INDEX)
        return;
    bool is_negative = !dtype_is_unsigned(work->job.source.dtype) && outcome->value & SIGN_BIT;
    error_format(error, -ERANGE,
                 "index %s%" PRIu64 ", at position %" PRIu64
                 " of the indices, is out of range for an axis of length %" PRIu64,
                 is_negative ? "-" : "", is_negative ? 0 - outcome->value : outcome->value,
                 outcome->index, work->job.gather.leading.count);
}

const struct job_kind_handlers take_handlers = {.prepare = take_prepare,
                                                .read_outcome = take_read_outcome};

/* ---- Compress ---- */

static int mask_check(const struct gather_views *views, uint32_t row_axes, struct error *error)
{
    const struct view *mask = &views->selector, *array = &views->array;
    if (dtype_size(mask->dtype) != 1)
        return error_set(error, -EINVAL, "a mask is bool, int8 or uint8, not %s",
                         dtype_name(mask->dtype));
    if (row_axes > (view_is_computed(array) ? array->rank : 0))
        return error_set(error, -EINVAL, "this source cannot have %u row axes", row_axes);
    if (array->buffer &&
        (mask->rank > array->rank || (view_is_computed(array) && mask->rank < array->rank) ||
         memcmp(mask->shape, array->shape, mask->rank * sizeof *mask->shape) != 0))
        return error_set(
            error, -EINVAL,
            "a mask of shape %s does not match the leading axes of a source of shape %s",
            shape_describe(mask->shape, mask->rank - lesser(row_axes, mask->rank)).text,
            shape_describe(array->shape, array->rank).text);
    return 0;
}

static int count_bind(struct work *work, const struct gather_views *views, struct error *error)
{
    const struct view *count = &views->count;
    if (!count->buffer)
        return 0;
    if (count->dtype != DTYPE_INT64 || count->count != 1)
        return error_set(error, -EINVAL, "the count is one int64, not %s of shape %s",
                         dtype_name(count->dtype), shape_describe(count->shape, count->rank).text);
    if (gather_check_apart(views, count, error) < 0 ||
        work_check_apart(count, &views->destination, error) < 0)
        return error->code;
    work->job.gather.count_address = buffer_address(count->buffer, work->device) + count->offset;
    return 0;
}

static int positions_lay_out(struct gather_job *gather, const struct gather_views *views,
                             struct error *error)
{
    const struct view *destination = &views->destination, *mask = &views->selector;
    bool is_flat = destination->rank == 1;
    if (!is_flat && (destination->rank != 2 || destination->shape[1] != mask->rank))
        return error_set(error, -EINVAL,
                         "positions need a destination of shape (n,) or (n, %u), not %s",
                         mask->rank, shape_describe(destination->shape, destination->rank).text);
    gather->leading = vector_shape(mask->count);
    gather->row = vector_shape(is_flat ? 1 : mask->rank);
    for (uint32_t i = 0; !is_flat && i < mask->rank; gather->leading.rank = ++i)
        gather->leading.extents[i] = mask->shape[mask->rank - 1 - i];
    gather->capacity = destination->shape[0];
    return 0;
}

/* A computed source is selected element by element, so each of its rows is a group of places. */
static void source_lay_out(struct work *work, const struct gather_views *views, uint32_t row_axes)
{
    struct gather_job *gather = &work->job.gather;
    const struct view *array = &views->array;
    if (view_is_computed(array))
        gather->leading = gather->row = vector_shape(1);
    else
        array_lay_out(work, array, views->selector.rank);
    for (uint32_t axis = array->rank - row_axes; axis < array->rank; axis++)
        gather->group *= greater(array->shape[axis], 1);
    uint64_t width = gather->row.count * gather->group;
    gather->capacity = width ? views->destination.count / width * gather->group : MAX_ELEMENTS;
}

static int compress_prepare(struct work *work, const ProtobufCMessage *message, struct error *error)
{
    const WireCompress *compress = (const WireCompress *)message;
    struct gather_views views;
    struct error ignored;
    work->job.gather = (struct gather_job){.group = 1};
    views.count.buffer = NULL;
    int status =
        work_add_destination(work, &views.destination, compress->destination, "destination", error);
    if (compress->count && work_add_destination(work, &views.count, compress->count, "count",
                                                status < 0 ? &ignored : error) < 0)
        status = -EINVAL;
    if (status < 0 ||
        gather_add_sources(&views, work, compress->source, compress->mask, "mask",
                           compress->program, error) < 0 ||
        mask_check(&views, compress->row_axes, error) < 0 ||
        gather_check_program(&views, work, compress->program, error) < 0 ||
        count_bind(work, &views, error) < 0)
        return error->code;
    work->written[0].is_room = true;
    selector_lay_out(work, &views);
    if (!compress->source)
        return positions_lay_out(&work->job.gather, &views, error);
    source_lay_out(work, &views, compress->row_axes);
    return 0;
}

static void compress_read_outcome(const struct work *work, const struct outcome *outcome,
                                  struct job_values *values, struct error *error)
{
    const struct gather_job *gather = &work->job.gather;
    (void)values;
    if (outcome->code == OUTCOME_NO_ROOM)
        error_format(error, -ENOBUFS,
                     "the mask selects %" PRIu64 ", but the destination has room for %" PRIu64,
                     outcome->index, gather->capacity / gather->group);
}

const struct job_kind_handlers compress_handlers = {.prepare = compress_prepare,
                                                    .read_outcome = compress_read_outcome};
