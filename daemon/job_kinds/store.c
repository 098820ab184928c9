/* The store: it writes what a program computes into a view. */
#include "daemon/job_kinds/kind.h"

#include "daemon/check/overlap.h"
#include "daemon/check/program.h"

static int store_match(const struct view *destination, struct view *source, struct error *error)
{
    if (!view_is_computed(source))
        return error_set(error, -EINVAL, "a store needs a program, and a source with no buffer");
    if (source->dtype != destination->dtype)
        return error_set(error, -EINVAL,
                         "a copy does not convert: the expression is %s and the destination %s, so "
                         "write the expression inside %s()",
                         dtype_name(source->dtype), dtype_name(destination->dtype),
                         dtype_name(destination->dtype));
    return view_broadcast(source, destination, error);
}

/* A back end visits the places in any order. So it may overwrite an element that it reads only if
 * it reads it at that very place, and nowhere else. */
static int store_check_overlap(struct work *work, const struct view *destination,
                               const struct program_inputs *inputs, struct error *error)
{
    for (const struct view *input = inputs->views; input < inputs->views + inputs->count; input++) {
        struct view retyped = *input;
        if (dtype_size(input->dtype) == dtype_size(destination->dtype))
            retyped.dtype = destination->dtype;
        if (views_are_same(destination, &retyped)) {
            work->job.flags |= JOB_READS_DESTINATION;
        } else if (work_check_apart(destination, input, error) < 0) {
            error_prefix(error, "an expression can be stored in place only element for element");
            return error->code;
        }
    }
    return 0;
}

static void store_lay_out(struct work *work, const struct view *destination,
                          const struct program_inputs *inputs)
{
    struct job *job = &work->job;
    struct stride_map maps[1 + PROGRAM_MAX_INPUTS];
    maps[0] = (struct stride_map){destination->strides, job->destination.strides};
    work_bind(work, &job->destination, destination);
    for (uint32_t i = 0; i < inputs->count; i++) {
        struct operand *operand = &work->program->inputs[i];
        maps[1 + i] = (struct stride_map){inputs->views[i].strides, operand->strides};
        work_bind(work, operand, &inputs->views[i]);
    }
    uint32_t axes[MAX_RANK];
    strides_order_axes(destination->strides, destination->rank, axes);
    shape_build(&job->walk, destination->shape, axes, destination->rank, maps, 1 + inputs->count);
    if (job->walk.count == 1)
        job->destination.strides[0] = dtype_size(destination->dtype);
    work->is_empty = job->walk.count == 0;
    work->bytes = job->walk.count * (work->program->input_bytes + dtype_size(destination->dtype));
}

static int store_prepare(struct work *work, const ProtobufCMessage *message, struct error *error)
{
    static const struct view absent;
    const WireStore *store = (const WireStore *)message;
    struct view destination, source;
    struct program_inputs inputs;
    const struct view *const operands[PROGRAM_MAX_RESULTS] = {&source, &absent, &absent};
    if (work_add_destination(work, &destination, store->destination, "destination", error) < 0 ||
        work_add_operand(work, &source, store->source, store->program, "expression", error) < 0 ||
        store_match(&destination, &source, error) < 0 ||
        program_check(work, &inputs, store->program, operands, error) < 0 ||
        store_check_overlap(work, &destination, &inputs, error) < 0)
        return error->code;
    store_lay_out(work, &destination, &inputs);
    return 0;
}

const struct job_kind_handlers store_handlers = {.prepare = store_prepare};
