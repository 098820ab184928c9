#include "daemon/check/rows.h"

#include <inttypes.h>

#include "base/arithmetic.h"

#define LEAST_SCATTERED_ROW_BYTES 64

static int rows_take_axes(struct rows *rows, const struct rows_request *request,
                          struct error *error)
{
    const struct view *source = &rows->source;
    int32_t rank = (int32_t)source->rank, axis = request->axis;
    if (rows->segments.buffer)
        return error_set(error, -EINVAL, "give an axis or segments, not both");
    if (axis != 0 && request->axes)
        return error_set(error, -EINVAL, "give either the axis, %d, or the axes, %#" PRIx64, axis,
                         request->axes);
    if (request->axes >> rank)
        return error_set(error, -EINVAL,
                         "axes %#" PRIx64 " are out of range for a source of rank %d",
                         request->axes, rank);
    if (axis < -rank || axis >= rank)
        return error_set(error, -EINVAL, "axis %d is out of range for a source of rank %d", axis,
                         rank);
    rows->axes = (uint32_t)request->axes ?: 1u << (axis < 0 ? axis + rank : axis);
    rows->length = 1;
    for (uint32_t i = 0; i < source->rank; i++) {
        if (rows->axes >> i & 1)
            rows->length *= source->shape[i];
        else
            rows->shape[rows->rank++] = source->shape[i];
    }
    return 0;
}

static int rows_take_segments(struct rows *rows, struct error *error)
{
    const struct view *offsets = &rows->segments;
    if (rows->source.rank != 1)
        return error_set(error, -EINVAL, "segments need a source of rank 1, not %u",
                         rows->source.rank);
    if (dtype_is_float(offsets->dtype) || offsets->dtype == DTYPE_BOOL)
        return error_set(error, -EINVAL, "segments: offsets are integers, not %s",
                         dtype_name(offsets->dtype));
    if (offsets->rank != 1 || offsets->count == 0)
        return error_set(error, -EINVAL, "segments: n segments need shape (n + 1,), not %s",
                         shape_describe(offsets->shape, offsets->rank).text);
    rows->shape[rows->rank++] = offsets->count - 1;
    return 0;
}

static int rows_add_others(struct rows *rows, struct work *work, const struct rows_request *request,
                           struct error *error)
{
    const WireProgram *program = request->program;
    if (work_add_operand(work, &rows->second, request->second, program, request->second_role,
                         error) < 0 ||
        work_add_operand(work, &rows->mask, request->mask, program, "mask", error) < 0 ||
        work_add_source(work, &rows->segments, request->segments, "segments", error) < 0 ||
        view_broadcast(&rows->second, &rows->source, error) < 0 ||
        view_broadcast(&rows->mask, &rows->source, error) < 0)
        return error->code;
    if (rows->mask.buffer && dtype_size(rows->mask.dtype) != 1)
        return error_set(error, -EINVAL, "a mask is bool, int8 or uint8, not %s",
                         dtype_name(rows->mask.dtype));
    const struct view *operands[PROGRAM_MAX_RESULTS] = {&rows->source, &rows->second, &rows->mask};
    for (uint32_t i = 0; i < FURTHER_RESULTS && request->further[i]; i++) {
        struct view *further = &rows->further[rows->further_count++];
        if (work_add_operand(work, further, request->further[i], program, "array of coordinates",
                             error) < 0 ||
            view_broadcast(further, &rows->source, error) < 0)
            return error->code;
        operands[RESULT_END + i] = further;
    }
    return program ? program_check(work, &rows->inputs, program, operands, error) : 0;
}

int rows_check(struct rows *rows, struct work *work, const struct rows_request *request,
               struct error *error)
{
    if (!request->source)
        return error_set(error, -EINVAL, "the source is missing");
    bool has_others = request->second || request->mask || request->segments || request->program ||
                      request->further[0];
    rows->inputs.count = rows->further_count = 0;
    rows->second.buffer = rows->mask.buffer = rows->segments.buffer = NULL;
    if (work_add_operand(work, &rows->source, request->source, request->program,
                         request->source_role ?: "source", error) < 0 ||
        (has_others && rows_add_others(rows, work, request, error) < 0))
        return error->code;
    if (request->flags & REDUCE_FLAG(SKIP_NAN))
        work->job.flags |= JOB_SKIP_NAN;
    bool along_axis = request->flags & REDUCE_FLAG(ALONG_AXIS);
    rows->is_whole = !along_axis && !rows->segments.buffer;
    rows->walks_in_c_order = !rows->is_whole;
    rows->axes = (1u << rows->source.rank) - 1;
    rows->length = rows->source.count;
    rows->rank = 0;
    rows->position_strides = rows->number_strides = NULL;
    if (along_axis)
        return rows_take_axes(rows, request, error);
    if (request->axes)
        return error_set(error, -EINVAL, "axes %#" PRIx64 " are given without the ALONG_AXIS flag",
                         request->axes);
    if (request->axis != 0)
        return error_set(error, -EINVAL, "axis %d is given without the ALONG_AXIS flag",
                         request->axis);
    return rows->is_whole ? 0 : rows_take_segments(rows, error);
}

bool rows_match_lists(const struct rows *rows, const struct view *view)
{
    return view->rank == rows->rank + 1 &&
           memcmp(view->shape, rows->shape, rows->rank * sizeof *rows->shape) == 0;
}

int rows_check_apart(const struct rows *rows, const struct view *destination, struct error *error)
{
    if (work_check_apart(destination, &rows->source, error) < 0 ||
        work_check_apart(destination, &rows->second, error) < 0 ||
        work_check_apart(destination, &rows->mask, error) < 0 ||
        work_check_apart(destination, &rows->segments, error) < 0)
        return error->code;
    for (uint32_t i = 0; i < rows->further_count; i++)
        if (work_check_apart(destination, &rows->further[i], error) < 0)
            return error->code;
    for (uint32_t i = 0; i < rows->inputs.count; i++)
        if (work_check_apart(destination, &rows->inputs.views[i], error) < 0)
            return error->code;
    return 0;
}

/* The views that the job reads at each place, each with its place in the job. */
struct sources {
    size_t count;
    const struct view *views[PROGRAM_MAX_INPUTS];
    struct operand *operands[PROGRAM_MAX_INPUTS];
};

static void sources_add(struct sources *sources, struct work *work, const struct view *view,
                        struct operand *operand)
{
    if (!view->buffer)
        return;
    work_bind(work, operand, view);
    work->bytes += view->count * dtype_size(view->dtype);
    sources->views[sources->count] = view;
    sources->operands[sources->count++] = operand;
}

static void sources_bind(struct sources *sources, const struct rows *rows, struct work *work)
{
    sources->count = 0;
    for (uint32_t i = 0; i < rows->inputs.count; i++)
        sources_add(sources, work, &rows->inputs.views[i], &work->program->inputs[i]);
    if (work->program)
        return;
    sources_add(sources, work, &rows->source, &work->job.source);
    sources_add(sources, work, &rows->second, &work->job.second);
    sources_add(sources, work, &rows->mask, &work->job.mask);
    for (uint32_t i = 0; i < rows->further_count; i++)
        sources_add(sources, work, &rows->further[i], &rows->further_operands[i]);
}

static void c_order_strides(const uint64_t *shape, uint32_t rank, int64_t *strides)
{
    int64_t step = 1;
    for (uint32_t axis = rank; axis-- > 0; step *= (int64_t)shape[axis])
        strides[axis] = step;
}

/* If a walk in memory order is not in C order, positions need strides of their own. */
static void walk_lay_out(const struct rows *rows, const struct sources *sources, struct job *job)
{
    const struct view *source = &rows->source;
    struct stride_map maps[PROGRAM_MAX_INPUTS + 1];
    size_t count = 0;
    for (; count < sources->count; count++)
        maps[count] =
            (struct stride_map){sources->views[count]->strides, sources->operands[count]->strides};
    uint32_t axes[MAX_RANK], rank = 0;
    int64_t positions[MAX_RANK];
    if (rows->walks_in_c_order) {
        for (uint32_t i = 0; i < source->rank; i++)
            axes[i] = source->rank - 1 - i;
    } else if (strides_order_axes(source->strides, source->rank, axes) && rows->position_strides) {
        c_order_strides(source->shape, source->rank, positions);
        maps[count++] = (struct stride_map){positions, rows->position_strides};
        job->flags |= JOB_TRANSPOSED;
    }
    for (uint32_t i = 0; i < source->rank; i++)
        if (rows->axes >> axes[i] & 1)
            axes[rank++] = axes[i];
    shape_build(&job->walk, source->shape, axes, rank, maps, count);
    for (size_t i = 0; i < sources->count && job->walk.count <= 1; i++)
        sources->operands[i]->strides[0] = dtype_size(sources->views[i]->dtype);
}

static bool axis_is_fastest(const int64_t *strides, uint32_t rank, uint32_t axis)
{
    for (uint32_t other = 0; other < rank; other++)
        if (strides[other] && stride_distance(strides[other]) < stride_distance(strides[axis]))
            return false;
    return true;
}

/*
 * Lists the axes of the rows in the first source's order, and returns whether to take that instead
 * of C order. It must suit the other sources. It must suit the results too, unless each row is
 * worth the cache line that its scattered result then takes.
 */
static bool rows_follow_source(const struct rows *rows, const struct stride_map *maps,
                               size_t source_count, size_t result_count, uint32_t axes[MAX_RANK])
{
    if (!rows->number_strides || source_count == 0 ||
        !strides_order_axes(maps[0].by_axis, rows->rank, axes))
        return false;
    uint32_t fastest = 0;
    while (maps[0].by_axis[axes[fastest]] == 0)
        fastest++;
    bool is_long = rows->length * dtype_size(rows->source.dtype) >= LEAST_SCATTERED_ROW_BYTES;
    for (size_t i = 1; i < source_count + (is_long ? 0 : result_count); i++)
        if (!axis_is_fastest(maps[i].by_axis, rows->rank, axes[fastest]))
            return false;
    return true;
}

/* The commonest request has nothing to order or join. */
static void vector_lay_out(const struct view *source, struct work *work)
{
    struct job *job = &work->job;
    work_bind(work, &job->source, source);
    work->bytes += source->count * dtype_size(source->dtype);
    job->source.strides[0] = source->strides[0];
    job->walk = (struct shape){source->count, {source->count, 1, 1, 1}, 1};
}

void rows_lay_out(const struct rows *rows, struct work *work, const struct stride_map *results,
                  size_t result_count)
{
    struct job *job = &work->job;
    if (rows->is_whole && rows->source.rank == 1 && rows->source.count > 1 &&
        !rows->second.buffer && !rows->mask.buffer && !rows->further_count && !work->program) {
        vector_lay_out(&rows->source, work);
        return;
    }
    struct sources sources;
    sources_bind(&sources, rows, work);
    walk_lay_out(rows, &sources, job);
    if (rows->is_whole)
        return;

    struct stride_map maps[PROGRAM_MAX_INPUTS + OP_END + 1];
    int64_t kept_strides[PROGRAM_MAX_INPUTS][MAX_RANK];
    size_t count = 0;
    for (; !rows->segments.buffer && count < sources.count; count++) {
        for (uint32_t axis = 0, kept = 0; axis < rows->source.rank; axis++)
            if (!(rows->axes >> axis & 1))
                kept_strides[count][kept++] = sources.views[count]->strides[axis];
        maps[count] =
            (struct stride_map){kept_strides[count], sources.operands[count]->row_strides};
    }
    memcpy(maps + count, results, result_count * sizeof *results);
    uint32_t axes[MAX_RANK];
    int64_t numbers[MAX_RANK];
    bool is_reordered = rows_follow_source(rows, maps, count, result_count, axes);
    count += result_count;
    if (is_reordered) {
        c_order_strides(rows->shape, rows->rank, numbers);
        maps[count++] = (struct stride_map){numbers, rows->number_strides};
    } else {
        for (uint32_t i = 0; i < rows->rank; i++)
            axes[i] = rows->rank - 1 - i;
    }
    shape_build(&job->rows, rows->shape, axes, rows->rank, maps, count);
    work_bind(work, &job->offsets, &rows->segments);
    if (rows->segments.buffer)
        job->offsets.row_strides[0] = rows->segments.strides[0];
    work->is_empty = job->rows.count == 0;
}
