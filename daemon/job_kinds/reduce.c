/*
 * The reduction: it applies a set of operations, such as sum and min, to each row of a source. The
 * results go to outputs in buffers or, for a whole array, into the reply.
 */
#include "daemon/job_kinds/kind.h"

#include <inttypes.h>

#include "compute/summary.h"
#include "daemon/check/outputs.h"
#include "daemon/check/rows.h"

_Static_assert(WIRE(OP__OP_COUNT) == 1 << OP_COUNT && OP_COUNT + 1 == OP_END,
               "the wire's operations");
_Static_assert((int)WIRE(DTYPE__DTYPE_FLOAT64) == DTYPE_FLOAT64, "the wire's types");

static int reduce_check_request(const WireReduce *reduce, struct error *error)
{
    uint32_t known =
        REDUCE_FLAG(SKIP_NAN) | REDUCE_FLAG(ALONG_AXIS) | REDUCE_FLAG(EXACT) | REDUCE_FLAG(PARTIAL);
    bool dot = reduce->ops & 1u << OP_DOT;
    if (reduce->flags & REDUCE_FLAG(ACCUMULATE))
        return error_set(error, -EINVAL, "only a histogram can accumulate");
    if (reduce->flags & ~known)
        return error_set(error, -EOPNOTSUPP, "flags %#x are unsupported in a reduction",
                         reduce->flags & ~known);
    if (reduce->ops & ~OPS_ALL)
        return error_set(error, -EOPNOTSUPP, "operations %#x are unsupported",
                         reduce->ops & ~OPS_ALL);
    if (reduce->ops == 0)
        return error_set(error, -EINVAL, "a reduction needs at least one operation");
    if (dot != (reduce->second != NULL))
        return error_set(error, -EINVAL, "%s",
                         dot ? "dot needs a second operand" : "only dot takes a second operand");
    if (reduce->flags & REDUCE_FLAG(EXACT) && !(reduce->ops & (1u << OP_SUM | 1u << OP_MEAN)))
        return error_set(error, -EINVAL, "the exact option applies only to sum and mean");
    if (reduce->ddof > UINT32_MAX)
        return error_set(
            error, -EINVAL,
            "ddof %" PRIu64
            " is over the limit of %u; give a larger or negative one as the correction",
            reduce->ddof, UINT32_MAX);
    if (!isfinite(reduce->correction))
        return error_set(error, -EINVAL, "ddof, or the correction, must be finite, not %g",
                         reduce->correction);
    if (reduce->ddof != 0 && reduce->correction != 0)
        return error_set(error, -EINVAL, "give either ddof, %" PRIu64 ", or the correction, %g",
                         reduce->ddof, reduce->correction);
    return 0;
}

/* An integer dot may also go to an output of 64-bit integers, where it wraps. */
static bool output_wraps(const struct rows *rows, const struct view *view, uint32_t op)
{
    return op == OP_DOT && (view->dtype == DTYPE_INT64 || view->dtype == DTYPE_UINT64) &&
           !dtype_is_float(rows->source.dtype) && !dtype_is_float(rows->second.dtype);
}

static int output_check(const struct rows *rows, const struct view *view, uint32_t op,
                        struct error *error)
{
    uint32_t dtype = op_result_dtype(op, rows->source.dtype);
    if (view->dtype != dtype && !output_wraps(rows, view, op))
        return error_set(error, -EINVAL, "the output for %s of %s must be %s, not %s", op_name(op),
                         dtype_name(rows->source.dtype), dtype_name(dtype),
                         dtype_name(view->dtype));
    bool fits = view->rank == rows->rank &&
                memcmp(view->shape, rows->shape, rows->rank * sizeof *rows->shape) == 0;
    if (rows->rank == 0 ? view->count != 1 : !fits)
        return error_set(error, -EINVAL, "the output for %s must have shape %s, not %s",
                         op_name(op), shape_describe(rows->shape, rows->rank).text,
                         shape_describe(view->shape, view->rank).text);
    return rows_check_apart(rows, view, error);
}

static int outputs_bind(struct work *work, const struct rows *rows, const struct view *views,
                        size_t count, struct stride_map *maps, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct output *output = &work->job.reduce.outputs[i];
        if (output_check(rows, &views[i], output->op, error) < 0)
            return error->code;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (work_check_apart(&views[i], &views[earlier], error) < 0)
                return error->code;
        if (output_wraps(rows, &views[i], output->op))
            work->job.reduce.recipe.options |= RECIPE_WRAP_DOT;
        output->address = buffer_address(views[i].buffer, work->device) + views[i].offset;
        output->is_on_host = !buffer_device(views[i].buffer);
        maps[i] = (struct stride_map){views[i].strides, output->row_strides};
    }
    return 0;
}

static struct recipe recipe_of_request(const WireReduce *reduce, const struct rows *rows)
{
    uint32_t options = (reduce->flags & REDUCE_FLAG(SKIP_NAN) ? RECIPE_SKIP_NAN : 0) |
                       (reduce->flags & REDUCE_FLAG(EXACT) ? RECIPE_EXACT : 0) |
                       (rows->is_whole ? 0 : RECIPE_BY_ROW);
    uint32_t second_dtype = reduce->ops & 1u << OP_DOT ? rows->second.dtype : DTYPE_NONE;
    struct recipe recipe = recipe_make(reduce->ops, rows->source.dtype, second_dtype, options);
    recipe.ddof = (double)reduce->ddof + reduce->correction;
    return recipe;
}

/* Besides positions, the sign of a zero and a partial result show which of the ties came first. */
static bool reduce_shows_first_tie(const WireReduce *reduce, const struct recipe *recipe)
{
    if (reduce->flags & REDUCE_FLAG(PARTIAL))
        return recipe->needs & (NEED_MIN | NEED_MAX);
    return recipe->ops & (dtype_is_float(recipe->dtype) ? OPS_EXTREMA : OPS_POSITIONS);
}

static int extrema_check_axes(const WireReduce *reduce, const struct rows *rows,
                              struct error *error)
{
    for (int32_t axis = 0; axis < MAX_RANK; axis++)
        if (rows->axes >> axis & 1 && rows->source.shape[axis] == 0)
            return error_set(error, -EDOM, "%s is undefined: axis %d is empty",
                             op_name((uint32_t)__builtin_ctz(reduce->ops & OPS_EXTREMA)),
                             reduce->axes ? axis : reduce->axis);
    return 0;
}

static int reduce_prepare(struct work *work, const ProtobufCMessage *message, struct error *error)
{
    const WireReduce *reduce = (const WireReduce *)message;
    struct view outputs[OP_END];
    struct rows rows;
    struct rows_request request = {.source = reduce->source,
                                   .second = reduce->second,
                                   .mask = reduce->mask,
                                   .segments = reduce->segments,
                                   .second_role = "second operand",
                                   .flags = reduce->flags,
                                   .axis = reduce->axis,
                                   .axes = reduce->axes,
                                   .program = reduce->program};
    struct outputs_request asked = {reduce->outputs, reduce->n_outputs, reduce->ops};
    int stored =
        asked.count ? outputs_add(work, outputs, work->job.reduce.outputs, &asked, error) : 0;
    if (stored < 0 || reduce_check_request(reduce, error) < 0 ||
        rows_check(&rows, work, &request, error) < 0)
        return error->code;
    uint32_t unstored = reduce->ops & ~(uint32_t)stored;
    work->request_flags = reduce->flags;
    work->job.reduce.output_count = (uint32_t)reduce->n_outputs;
    if (reduce->flags & REDUCE_FLAG(PARTIAL) && (!rows.is_whole || stored))
        return error_set(error, -EINVAL, "a partial result is of a whole array, with no outputs");
    if (!rows.is_whole && unstored)
        return error_set(error, -EINVAL, "along an axis or over segments, %s needs an output",
                         op_name((uint32_t)__builtin_ctz(unstored)));
    if (reduce->flags & REDUCE_FLAG(ALONG_AXIS) && reduce->ops & OPS_EXTREMA &&
        extrema_check_axes(reduce, &rows, error) < 0)
        return error->code;

    struct job *job = &work->job;
    struct stride_map maps[OP_END];
    job->reduce.recipe = recipe_of_request(reduce, &rows);
    if (outputs_bind(work, &rows, outputs, reduce->n_outputs, maps, error) < 0)
        return error->code;
    job->flags |= rows.is_whole ? JOB_WHOLE : 0;
    if (reduce_shows_first_tie(reduce, &job->reduce.recipe))
        rows.position_strides = job->reduce.position_strides;
    else if (!(job->reduce.recipe.needs & FOLDED_NEEDS))
        rows.walks_in_c_order = false;
    rows.number_strides = job->reduce.position_strides;
    rows_lay_out(&rows, work, maps, job->reduce.output_count);
    return 0;
}

static int reduce_check_step(const struct work *work, struct error *error)
{
    const struct reduce_job *job = &work->job.reduce;
    if (job->output_count != (uint32_t)__builtin_popcount(job->recipe.ops))
        return error_set(error, -EINVAL, "in a plan, each operation needs an output");
    return 0;
}

static bool reduce_finishes_on_loop(const struct work *work)
{
    return work->job.flags & JOB_WHOLE && !(work->request_flags & REDUCE_FLAG(PARTIAL));
}

static bool reduce_can_fail_when_done(const struct work *work)
{
    const struct job *job = &work->job;
    bool may_skip = job->mask.dtype || job->flags & JOB_SKIP_NAN;
    return reduce_finishes_on_loop(work) &&
           summary_can_fail(&job->reduce.recipe, job->walk.count, may_skip);
}

static uint64_t row_number(const struct job *job, uint64_t row)
{
    const int64_t *strides = job->reduce.position_strides;
    return strides[0] ? (uint64_t)shape_offset(&job->rows, strides, row) : row;
}

static void reduce_read_outcome(const struct work *work, const struct outcome *outcome,
                                struct job_values *values, struct error *error)
{
    const struct job *job = &work->job;
    const struct recipe *recipe = &job->reduce.recipe;
    const char *row = job->offsets.dtype ? "segment" : "row";
    if (outcome->code == OUTCOME_REFUSED_ROW && dtype_is_float(recipe->dtype)) {
        error_format(error, -EDOM, "%s is undefined: %s %" PRIu64 " has only NaNs",
                     op_name((uint32_t)__builtin_ctz(recipe->ops & OPS_POSITIONS)), row,
                     row_number(job, outcome->index));
    } else if (outcome->code == OUTCOME_REFUSED_ROW) {
        error_format(error, -EOVERFLOW, "the sum of %s %" PRIu64 " does not fit %s", row,
                     row_number(job, outcome->index), dtype_name(dtype_wide(recipe->dtype)));
    } else if (reduce_finishes_on_loop(work)) {
        int count = summary_finish(recipe, job->walk.count, &outcome->state, &outcome->exact,
                                   values->bits, error);
        values->count = count < 0 ? 0 : (size_t)count;
    }
}

/* This stays out of line, so that other replies do not pay for its large stack frame. */
__attribute__((noinline)) static void reduce_reply_partial(const struct job *job,
                                                           const struct outcome *outcome,
                                                           job_reply_sender *send, void *context)
{
    struct summary summary = {job->reduce.recipe, job->walk.count, outcome->state, outcome->exact};
    uint8_t bytes[PARTIAL_SIZE];
    summary_encode(&summary, bytes);
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_PARTIAL);
    reply.partial = (ProtobufCBinaryData){sizeof bytes, bytes};
    send(context, &reply);
}

static void reduce_reply(const struct work *work, const struct outcome *outcome,
                         struct job_values *values, job_reply_sender *send, void *context)
{
    if (work->request_flags & REDUCE_FLAG(PARTIAL)) {
        reduce_reply_partial(&work->job, outcome, send, context);
        return;
    }
    WireResults results = WIRE(RESULTS__INIT);
    WireReply reply = WIRE(REPLY__INIT);
    if (work->job.flags & JOB_WHOLE) {
        results.count = outcome->state.count;
        results.n_values = values->count;
        results.values = values->bits;
        reply.kind_case = WIRE(REPLY__KIND_RESULTS);
        reply.results = &results;
    }
    send(context, &reply);
}

const struct job_kind_handlers reduce_handlers = {
    .prepare = reduce_prepare,
    .message = &gpuoffload__wire__reduce__descriptor,
    .precheck = outputs_precheck,
    .check_step = reduce_check_step,
    .read_outcome = reduce_read_outcome,
    .can_fail_when_done = reduce_can_fail_when_done,
    .reply = reduce_reply,
};
