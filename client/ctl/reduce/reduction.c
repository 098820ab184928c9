#include "client/ctl/reduce/reduction.h"

#include <stdlib.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/session/load.h"
#include "client/ctl/terminal/report.h"

struct gpuoffload_reduce_options pass_options(const struct reduction *reduction, struct pass pass,
                                              const struct views *views)
{
    bool sums = pass.ops & (GPUOFFLOAD_SUM | GPUOFFLOAD_MEAN);
    struct gpuoffload_reduce_options options = {
        .size = sizeof options,
        .flags = sums ? pass.flags : pass.flags & ~(uint32_t)GPUOFFLOAD_EXACT,
        .axis = pass.flags & GPUOFFLOAD_ALONG_AXIS ? views->axis : 0,
        .ddof = pass.ops & (GPUOFFLOAD_VAR | GPUOFFLOAD_STD) ? reduction->request.ddof : 0,
        .mask = views->of[ROLE_MASK],
    };
    if (pass.ops & GPUOFFLOAD_DOT)
        options.second = views->of[ROLE_SECOND];
    return options;
}

static void operand_open(struct reduction *reduction, enum role role)
{
    const char *path = reduction->request.paths[role];
    enum gpuoffload_dtype dtype = role == ROLE_SOURCE ? reduction->request.dtype : 0;
    struct operand *operand = &reduction->operands[role];
    if (path[0] != '@') {
        struct input *input = &reduction->inputs[role];
        input_open(input, path, dtype,
                   role == ROLE_SOURCE ? INPUT_HINT_DTYPE
                                       : "to use raw elements here, put them and give @NAME");
        *operand = (struct operand){input->label, input->array};
        return;
    }
    struct gpuoffload_buffer *buffer = session_open_name(&reduction->session, path + 1);
    *operand = (struct operand){path, array_from_layout(gpuoffload_buffer_layout(buffer)), buffer};
    if (dtype && dtype != operand->array.dtype)
        fail("%s holds %s, but --dtype says %s; leave --dtype out", path,
             gpuoffload_dtype_name(operand->array.dtype), gpuoffload_dtype_name(dtype));
}

static void mask_check(const struct operand *mask)
{
    if (gpuoffload_dtype_size(mask->array.dtype) != 1)
        fail("--mask must be bool, int8 or uint8, but %s is %s", mask->label,
             gpuoffload_dtype_name(mask->array.dtype));
}

static void segments_check(const struct operand *segments, const struct operand *source)
{
    const struct array *array = &segments->array;
    if (array->dtype < GPUOFFLOAD_INT8 || array->dtype > GPUOFFLOAD_UINT64 || array->rank != 1 ||
        array->shape[0] == 0)
        fail("--segments must be a list of one or more integer offsets, but %s is %s of shape %s",
             segments->label, gpuoffload_dtype_name(array->dtype), array_shape_text(array).chars);
    if (source->array.rank != 1)
        fail("--segments cuts an array of one dimension, but %s has shape %s", source->label,
             array_shape_text(&source->array).chars);
}

static void axis_resolve(struct request *request, const struct operand *source)
{
    int rank = (int)source->array.rank;
    if (rank == 0)
        fail("--axis %d is out of range: %s is a scalar", request->axis, source->label);
    if (request->axis < -rank || request->axis >= rank)
        fail("--axis %d is out of range: %s has shape %s, so its axes are %d to %d", request->axis,
             source->label, array_shape_text(&source->array).chars, -rank, rank - 1);
    if (request->axis < 0)
        request->axis += rank;
}

static void shapes_check(const struct reduction *reduction)
{
    const struct operand *source = &reduction->operands[ROLE_SOURCE];
    uint64_t strides[ARRAY_MAX_RANK];
    for (enum role role = ROLE_SECOND; role < ELEMENTWISE_ROLES; role++) {
        const struct operand *operand = &reduction->operands[role];
        if (operand->label && !array_broadcast(&operand->array, &source->array, strides))
            fail("%s %s has shape %s, which does not broadcast to the shape %s of %s",
                 role_option_name(role), operand->label, array_shape_text(&operand->array).chars,
                 array_shape_text(&source->array).chars, source->label);
    }
}

static void operands_open(struct reduction *reduction)
{
    struct request *request = &reduction->request;
    const struct operand *operands = reduction->operands;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (request->paths[role])
            operand_open(reduction, role);
    if (request->paths[ROLE_MASK])
        mask_check(&operands[ROLE_MASK]);
    if (request->paths[ROLE_SEGMENTS])
        segments_check(&operands[ROLE_SEGMENTS], &operands[ROLE_SOURCE]);
    if (request->flags & GPUOFFLOAD_ALONG_AXIS)
        axis_resolve(request, &operands[ROLE_SOURCE]);
    if (!reduction->inputs[ROLE_SOURCE].length_unknown)
        shapes_check(reduction);
}

/* Whether an array can be read in step with the source. */
static bool operand_keeps_step(const struct reduction *reduction, enum role role)
{
    const struct input *source = &reduction->inputs[ROLE_SOURCE], *input = &reduction->inputs[role];
    if (!input->label)
        return !reduction->request.paths[role];
    if (source->length_unknown)
        return input->array.rank == 1 && input->array.shape[0] != 1;
    return array_matches(&input->array, &source->array);
}

/* Why the request needs its arrays whole; NULL if it does not. */
static const char *stream_obstacle(const struct reduction *reduction)
{
    const struct request *request = &reduction->request;
    if (!reduction->inputs[ROLE_SOURCE].label)
        return "it goes with a named array";
    if (request->flags & GPUOFFLOAD_ALONG_AXIS)
        return "--axis needs the whole array";
    if (request->paths[ROLE_SEGMENTS])
        return "--segments needs the whole array";
    if (request->paths[ROLE_WEIGHTS])
        return "--weights needs the whole array, to round each bin only once";
    if (request->ops & OPS_POSITIONS &&
        array_is_transposed(&reduction->operands[ROLE_SOURCE].array))
        return "argmin and argmax count in C order, and the file is in Fortran order";
    if (!operand_keeps_step(reduction, ROLE_SECOND) || !operand_keeps_step(reduction, ROLE_MASK))
        return "--with and --mask stream only as files of the same shape and order";
    for (enum role role = 0; role < ELEMENTWISE_ROLES; role++)
        if (histogram_needs_range(request) && reduction->inputs[role].label &&
            !reduction->inputs[role].rewindable)
            return "finding the histogram's range would use up the pipe; give --range LO:HI";
    return NULL;
}

static void operand_load(struct reduction *reduction, enum role role, int place, const char *reason)
{
    struct input *input = &reduction->inputs[role];
    if (input->label) {
        reduction->operands[role].buffer = input_load(input, &reduction->session, place, reason);
        reduction->operands[role].array = input->array;
    }
}

/* Files are reduced in place, except that those which go with a named array join it. */
static void operands_load(struct reduction *reduction, const char *reason)
{
    int place = reduction->inputs[ROLE_SOURCE].label ? GPUOFFLOAD_HOST : reduction->session.device;
    for (enum role role = 0; role < ROLE_EDGES; role++)
        operand_load(reduction, role, place, reason);
    shapes_check(reduction);
}

static void reduction_compute(struct reduction *reduction)
{
    operands_open(reduction);
    session_start_stream(&reduction->session);
    operand_load(reduction, ROLE_EDGES, GPUOFFLOAD_HOST, NULL);
    if (reduction->request.histogram)
        histogram_init(&reduction->results.histogram, &reduction->request, &reduction->session,
                       &reduction->operands[ROLE_EDGES]);
    const char *obstacle = stream_obstacle(reduction);
    if (obstacle) {
        operands_load(reduction, obstacle);
        reduce_whole(reduction);
    } else {
        reduce_stream(reduction);
    }
}

static int reduce_run(const struct invocation *invocation)
{
    struct reduction reduction = {0};
    const struct request *request = &reduction.request;
    request_parse(&reduction.request, invocation);
    session_open(&reduction.session, invocation, SESSION_WORK_TIMEOUT_MS);
    /* Opened first, so that a bad path is not found only after all the work. */
    struct output output;
    if (request->out)
        output_open(&output, request->out);
    bool saves = request->out;

    reduction_compute(&reduction);
    if (saves) {
        results_save(&reduction.results, request, &output);
        output_commit(&output);
    }
    if (request->json)
        results_print_json(&reduction.results, request);
    else if (!saves)
        results_print_text(&reduction.results, request);

    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (reduction.inputs[role].label)
            input_close(&reduction.inputs[role]);
    histogram_release(&reduction.results.histogram);
    session_close(&reduction.session);
    request_release(&reduction.request);
    return EXIT_SUCCESS;
}

const struct command reduce_command = {
    .name = "reduce",
    .arguments = "OP[,OP...] FILE|-|@NAME",
    .summary = "Compute sums, extrema, moments, norms and histograms",
    .help = "Operations:\n"
            "  sum mean var std min max argmin argmax count_nonzero count_nan any all\n"
            "  norm1 norm2 norminf dot histogram\n\n"
            "FILE is a .npy file, - is standard input and @NAME is an array stored by put.\n"
            "The FILE of an option may be any of these, and broadcasts as in NumPy. Files\n"
            "larger than memory are streamed, unless there is an axis, segments or weights.\n\n"
            "Examples:\n"
            "  gpuoffloadctl reduce mean,std,min,max data.npy --skip-nan\n"
            "  gpuoffloadctl reduce sum,argmax table.npy --axis -1 --json\n"
            "  gpuoffloadctl reduce histogram data.npy --bins 20 --range -3:3\n"
            "  gpuoffloadctl reduce dot @vectors --with query.npy --axis 1 --out scores.npy\n"
            "  zcat samples.f32.gz | gpuoffloadctl reduce sum - --dtype float32 --exact\n",
    .options = TAKES(JSON) | TAKES(AXIS) | TAKES(SEGMENTS) | TAKES(DDOF) | TAKES(SKIP_NAN) |
               TAKES(EXACT) | TAKES(WITH) | TAKES(MASK) | TAKES(BINS) | TAKES(RANGE) |
               TAKES(EDGES) | TAKES(WEIGHTS) | TAKES(DTYPE) | TAKES(OUT) | TAKES(DEVICE) |
               TAKES(WAIT),
    .run = reduce_run,
};
