#include "client/ctl/reduce/collapse_axes.h"

#include <assert.h>
#include <string.h>

#include "client/ctl/session/staging.h"

/* One axis of the source, with each operand's stride along it in elements. */
struct dimension {
    uint64_t length;
    uint64_t strides[ELEMENTWISE_ROLES];
    bool reduced;
};

static bool dimensions_join(struct dimension *outer, const struct dimension *inner)
{
    if (outer->reduced || inner->reduced)
        return false;
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        if (outer->strides[role] != inner->strides[role] * inner->length)
            return false;
    outer->length *= inner->length;
    memcpy(outer->strides, inner->strides, sizeof outer->strides);
    return true;
}

/* Returns the number of dimensions that remain, which is at least 1. */
static uint32_t dimensions_collapse(struct dimension *dimensions, const struct operand *operands,
                                    bool backwards, int reduced_axis)
{
    const struct array *source = &operands[ROLE_SOURCE].array;
    uint64_t strides[ELEMENTWISE_ROLES][ARRAY_MAX_RANK] = {0};
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        if (operands[role].buffer)
            array_broadcast(&operands[role].array, source, strides[role]);

    uint32_t count = 0;
    dimensions[0] = (struct dimension){.length = 1};
    for (uint32_t i = 0; i < source->rank; i++) {
        uint32_t axis = backwards ? source->rank - 1 - i : i;
        struct dimension next = {source->shape[axis], .reduced = (int)axis == reduced_axis};
        for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
            next.strides[role] = strides[role][axis];
        if (next.length == 1 && !next.reduced)
            continue;
        if (count == 0 || !dimensions_join(&dimensions[count - 1], &next))
            dimensions[count++] = next;
    }
    return count ?: 1;
}

static struct gpuoffload_view view_make(const struct operand *operand, enum role role,
                                        const struct dimension *dimensions, uint32_t rank)
{
    struct gpuoffload_view view = {operand->buffer, .dtype = operand->array.dtype, .rank = rank};
    for (uint32_t i = 0; i < rank; i++) {
        view.shape[i] = dimensions[i].length;
        view.strides[i] =
            (int64_t)(dimensions[i].strides[role] * gpuoffload_dtype_size(view.dtype));
    }
    return view;
}

bool views_try_collapse(struct views *views, const struct operand *operands, bool backwards,
                        int axis)
{
    struct dimension dimensions[ARRAY_MAX_RANK];
    uint32_t rank = dimensions_collapse(dimensions, operands, backwards, axis);
    *views = (struct views){0};
    if (rank > GPUOFFLOAD_MAX_RANK)
        return false;
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        if (operands[role].buffer)
            views->of[role] = view_make(&operands[role], role, dimensions, rank);
    for (uint32_t i = 0; axis != NO_AXIS && i < rank; i++) {
        if (dimensions[i].reduced)
            views->axis = (int32_t)i;
        else
            views->line_shape[views->line_rank++] = dimensions[i].length;
    }
    const struct operand *segments = &operands[ROLE_SEGMENTS];
    if (segments->buffer) {
        uint64_t count = segments->array.shape[0];
        views->segments = gpuoffload_vector(segments->buffer, segments->array.dtype, count);
        views->line_shape[views->line_rank++] = count - 1;
    }
    return true;
}

const void *operand_elements(const struct operand *operand, struct session *session)
{
    if (gpuoffload_buffer_device(operand->buffer) == GPUOFFLOAD_HOST)
        return gpuoffload_buffer_data(operand->buffer);
    uint64_t size = array_bytes(&operand->array);
    struct gpuoffload_buffer *copy = session_buffer(session, GPUOFFLOAD_HOST, size, operand->label);
    operation_finish(copy_start(session, gpuoffload_bytes(copy, 0, size),
                                gpuoffload_bytes(operand->buffer, 0, size)));
    return gpuoffload_buffer_data(copy);
}

/* Replaces the operand by a copy with the shape and order of `target`. */
static void operand_expand(struct operand *operand, struct session *session, struct array target)
{
    target.dtype = operand->array.dtype;
    size_t size = gpuoffload_dtype_size(target.dtype);
    uint64_t strides[ARRAY_MAX_RANK], subscripts[ARRAY_MAX_RANK] = {0}, position = 0;
    array_broadcast(&operand->array, &target, strides);
    const char *from = operand_elements(operand, session);
    operand->array = target;
    operand->buffer =
        session_buffer(session, GPUOFFLOAD_HOST, array_bytes(&target),
                       text_format("a copy of %s in another order, as it has over %d dimensions",
                                   operand->label, GPUOFFLOAD_MAX_RANK)
                           .chars);
    char *to = gpuoffload_buffer_data(operand->buffer);
    for (uint64_t left = array_count(&target); left > 0; left--, to += size) {
        memcpy(to, from + position * size, size);
        for (uint32_t i = 0; i < target.rank; i++) {
            uint32_t axis = target.fortran_order ? i : target.rank - 1 - i;
            position += strides[axis];
            if (++subscripts[axis] < target.shape[axis])
                break;
            position -= strides[axis] * target.shape[axis];
            subscripts[axis] = 0;
        }
    }
}

void views_collapse(struct views *views, struct session *session, struct operand *operands,
                    bool backwards, int axis)
{
    struct array target = operands[ROLE_SOURCE].array;
    target.fortran_order = backwards;
    /* Once every operand matches the target, at most three axes remain. So the loop ends before the
     * roles run out. */
    for (enum role role = 0; !views_try_collapse(views, operands, backwards, axis); role++) {
        assert(role < ELEMENTWISE_ROLES);
        if (operands[role].buffer && !array_matches(&operands[role].array, &target))
            operand_expand(&operands[role], session, target);
    }
}
