#include "client/ctl/reduce/streamed.h"

#include <inttypes.h>

#include "client/ctl/reduce/expressions.h"
#include "client/ctl/reduce/first_zero.h"
#include "client/ctl/session/staging.h"
#include "client/ctl/terminal/progress.h"
#include "client/ctl/terminal/report.h"

/* Level k holds the merge of 2^k pieces whenever bit k of `pieces` is set. */
struct merger {
    uint64_t pieces;
    struct gpuoffload_partial levels[64];
    const struct array *transposed; /* the source, if it is in Fortran order */
    struct first_zero first_zero;
};

struct piece {
    struct gpuoffload_operation *reduce, *histogram;
    struct views views;
    uint64_t position; /* of its first element in the source */
};

static void merger_append(struct merger *merger, const struct gpuoffload_partial *partial)
{
    unsigned level = 0;
    for (; merger->pieces >> level & 1; level++) {
        check(gpuoffload_partial_merge(&merger->levels[level], partial));
        partial = &merger->levels[level];
    }
    merger->levels[level] = *partial;
    merger->pieces++;
}

static int merger_finish(struct merger *merger, struct gpuoffload_result *result)
{
    const struct gpuoffload_partial *right = NULL;
    for (unsigned level = 0; merger->pieces >> level; level++) {
        if (merger->pieces >> level & 1) {
            if (right)
                check(gpuoffload_partial_merge(&merger->levels[level], right));
            right = &merger->levels[level];
        }
    }
    int status = gpuoffload_partial_finish(right, result);
    first_zero_apply(&merger->first_zero, result);
    return status;
}

/* Reads the next piece of every input, side by side in its slot. Returns its length. */
static uint64_t piece_read(struct reduction *reduction, const struct staging *staging,
                           uint64_t number, struct views *views)
{
    struct input *inputs = reduction->inputs;
    enum role leader = request_leading_role(&reduction->request);
    uint64_t offset = 0;
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++) {
        if (!inputs[role].label)
            continue;
        struct gpuoffload_view *view = &views->of[role];
        *view = staging_view(staging, number, inputs[role].array.dtype, staging->capacity);
        view->offset += offset;
        offset += staging->capacity * gpuoffload_dtype_size(view->dtype);
        view->shape[0] = input_read(&inputs[role], view_data(*view), staging->capacity);
    }
    uint64_t length = views->of[leader].shape[0];
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        if (inputs[role].label && views->of[role].shape[0] != length)
            fail("%s %s has %" PRIu64 " elements, but %s has %s",
                 role_name(&reduction->request, role), inputs[role].label,
                 array_count(&inputs[role].array), inputs[leader].label,
                 views->of[role].shape[0] < length ? "more" : "fewer");
    expressions_bind(reduction, views);
    return length;
}

static struct piece piece_submit(struct reduction *reduction, struct pass pass,
                                 const struct views *views)
{
    struct piece piece = {.views = *views};
    if (pass.ops) {
        struct gpuoffload_reduce_options options = pass_options(reduction, pass, views);
        options.flags |= GPUOFFLOAD_PARTIAL;
        struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &piece.reduce};
        check(gpuoffload_reduce(reduction->session.stream, views->of[ROLE_SOURCE], pass.ops,
                                &options, &submit));
    }
    if (pass.histogram)
        piece.histogram = histogram_start(&reduction->results.histogram, &reduction->session, views,
                                          pass.flags | GPUOFFLOAD_ACCUMULATE);
    return piece;
}

/* If the whole array's minimum or maximum is zero, so is that of every piece that holds a zero. */
static bool piece_may_hold_first_zero(const struct gpuoffload_partial *partial)
{
    struct gpuoffload_result result = {.size = sizeof result};
    return gpuoffload_partial_finish(partial, &result) == 0 && zero_extrema(&result);
}

static void piece_finish(struct piece piece, struct merger *merger)
{
    if (piece.reduce) {
        struct gpuoffload_partial partial;
        check(gpuoffload_operation_partial(piece.reduce, &partial));
        gpuoffload_operation_free(piece.reduce);
        if (merger->transposed && piece_may_hold_first_zero(&partial))
            first_zero_search(&merger->first_zero, merger->transposed, piece.position,
                              &piece.views);
        merger_append(merger, &partial);
    }
    operation_finish(piece.histogram);
}

/* Returns the status of finishing the operations, which is -EDOM for the extremum of nothing. */
static int pass_stream(struct reduction *reduction, const struct staging *staging, struct pass pass,
                       struct gpuoffload_result *result)
{
    const struct array *source =
        &reduction->inputs[request_leading_role(&reduction->request)].array;
    struct merger merger = {.transposed = array_is_transposed(source) ? source : NULL,
                            .first_zero = FIRST_ZERO_NONE};
    struct piece pending = {NULL};
    progress_begin(array_bytes(source));
    for (uint64_t number = 0, length = staging->capacity; length == staging->capacity; number++) {
        struct views views = {0};
        length = piece_read(reduction, staging, number, &views);
        if (length == 0 && number > 0)
            break;
        struct piece submitted = piece_submit(reduction, pass, &views);
        piece_finish(pending, &merger);
        pending = submitted;
        pending.position = number * staging->capacity;
        progress_advance(length * gpuoffload_dtype_size(source->dtype));
    }
    piece_finish(pending, &merger);
    progress_end();
    return pass.ops ? merger_finish(&merger, result) : 0;
}

static void range_find(struct reduction *reduction, const struct staging *staging)
{
    struct gpuoffload_result range = {.size = sizeof range};
    int status = pass_stream(reduction, staging, PASS_FOR_RANGE, &range);
    histogram_adopt_range(&reduction->results.histogram, status, &range);
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        if (reduction->inputs[role].label)
            input_rewind(&reduction->inputs[role]);
}

void reduce_streamed(struct reduction *reduction)
{
    const struct request *request = &reduction->request;
    const struct input *source = &reduction->inputs[request_leading_role(&reduction->request)];
    if (request->histogram)
        histogram_allocate(&reduction->results.histogram, &reduction->session, 1);

    size_t width = 0;
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        width += gpuoffload_dtype_size(reduction->inputs[role].array.dtype);
    struct staging staging;
    staging_open(&staging, &reduction->session, width,
                 source->length_unknown ? UINT64_MAX : array_count(&source->array));
    if (histogram_needs_range(request))
        range_find(reduction, &staging);

    struct gpuoffload_result result = {.size = sizeof result};
    struct pass pass = {request->ops, request->flags, request->histogram};
    check(pass_stream(reduction, &staging, pass, &result));
    results_take(&reduction->results, request->ops, &result);
    staging_close(&staging);
}
