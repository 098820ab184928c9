/* The `store` command computes or selects values, and saves them in a file or under a name. */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/names.h"
#include "client/ctl/commands/put.h"
#include "client/ctl/reduce/expressions.h"
#include "client/ctl/reduce/operands.h"
#include "client/ctl/reduce/variables.h"
#include "client/ctl/session/named.h"
#include "client/ctl/session/staging.h"
#include "client/ctl/terminal/report.h"

static const struct gpuoffload_submit blocking = {.size = sizeof blocking,
                                                  .flags = GPUOFFLOAD_BLOCK};

static struct gpuoffload_view result_allocate(struct session *session, const struct array *result)
{
    uint64_t bytes = gpuoffload_dtype_size(result->dtype);
    for (uint32_t axis = 0; axis < result->rank; axis++)
        if (__builtin_mul_overflow(bytes, result->shape[axis] ?: 1, &bytes) || bytes > INT64_MAX)
            fail("the result's shape %s is too large", array_shape_text(result).chars);
    return gpuoffload_vector(
        session_buffer(session, session->device, array_bytes(result), "the values"), result->dtype,
        array_count(result));
}

static struct gpuoffload_buffer *values_copy(struct session *session, struct gpuoffload_view source,
                                             const struct array *result)
{
    struct gpuoffload_buffer *buffer = result_allocate(session, result).buffer;
    operation_finish(copy_start(
        session, gpuoffload_array(buffer, source.dtype, source.rank, source.shape), source));
    return buffer;
}

/* Gives positions if the source has no buffer. */
static struct gpuoffload_buffer *values_compress(struct session *session,
                                                 struct gpuoffload_view source,
                                                 struct gpuoffload_view mask, struct array *result)
{
    struct gpuoffload_result counted = {.size = sizeof counted};
    check(gpuoffload_reduce_wait(session->stream, mask, GPUOFFLOAD_COUNT_NONZERO, NULL, &counted));
    *result = (struct array){source.buffer ? source.dtype : GPUOFFLOAD_INT64, 1,
                             .shape = {(uint64_t)counted.count_nonzero}};
    struct gpuoffload_view to = result_allocate(session, result), no_count = {0};
    check(source.buffer
              ? gpuoffload_compress(session->stream, to, no_count, source, mask, &blocking)
              : gpuoffload_nonzero(session->stream, to, no_count, mask, &blocking));
    return to.buffer;
}

static struct gpuoffload_buffer *positions_find(struct session *session,
                                                struct gpuoffload_view source, struct array *result)
{
    struct gpuoffload_expression *truths;
    check(gpuoffload_expression_new("x != 0", &(struct gpuoffload_variable){"x", source}, 1,
                                    &truths));
    struct gpuoffload_buffer *buffer = values_compress(session, (struct gpuoffload_view){0},
                                                       gpuoffload_expression_view(truths), result);
    gpuoffload_expression_free(truths);
    return buffer;
}

static struct gpuoffload_buffer *rows_take(struct reduction *reduction,
                                           struct gpuoffload_view source, struct array *result)
{
    struct session *session = &reduction->session;
    const struct operand *whole = &reduction->operands[ROLE_SOURCE];
    struct operand indices[ROLE_COUNT] = {reduction->operands[ROLE_INDICES]};
    struct array row = whole->array;
    if (row.rank == 0 || indices->array.rank + row.rank - 1 > ARRAY_MAX_RANK)
        fail("indices of shape %s cannot select from %s, which has shape %s",
             array_shape_text(&indices->array).chars, whole->label, array_shape_text(&row).chars);
    bool lies_in_order = whole->buffer && !array_is_transposed(&row);
    struct gpuoffload_buffer *rows =
        lies_in_order ? whole->buffer : values_copy(session, source, result);
    result->rank = indices->array.rank + row.rank - 1;
    memcpy(result->shape, indices->array.shape, indices->array.rank * sizeof *row.shape);
    memcpy(result->shape + indices->array.rank, row.shape + 1, (row.rank - 1) * sizeof *row.shape);
    row.shape[0] = 1;
    source = gpuoffload_array(rows, row.dtype, 2,
                              (uint64_t[]){whole->array.shape[0], array_count(&row)});
    struct views views;
    views_collapse(&views, session, indices, false, NO_AXIS);
    struct gpuoffload_view to = result_allocate(session, result);
    check(gpuoffload_take(session->stream, to, source, views.of[ROLE_SOURCE], &blocking));
    return to.buffer;
}

/* Returns a device buffer with the values in C order, and describes them in `result`. */
static struct gpuoffload_buffer *values_compute(struct reduction *reduction, bool wants_positions,
                                                struct array *result)
{
    struct session *session = &reduction->session;
    operands_open(reduction);
    operands_load(reduction, NULL);
    struct views views;
    views_collapse(&views, session, reduction->operands, false, NO_AXIS);
    expressions_bind(reduction, &views);
    struct gpuoffload_view source = views.of[ROLE_SOURCE];
    *result = reduction->operands[ROLE_SOURCE].array;
    result->fortran_order = false;
    if (wants_positions)
        return positions_find(session, source, result);
    if (reduction->request.paths[ROLE_MASK])
        return values_compress(session, source, views.of[ROLE_MASK], result);
    if (reduction->request.paths[ROLE_INDICES])
        return rows_take(reduction, source, result);
    return values_copy(session, source, result);
}

static void usage_check(const struct invocation *invocation)
{
    const char *const *options = invocation->options;
    int selections = !!options[OPTION_WHERE] + !!options[OPTION_MASK] + !!options[OPTION_INDICES] +
                     !!options[OPTION_NONZERO];
    if (selections > 1)
        fail_usage("give only one of --where, --mask, --indices and --nonzero");
    if (options[OPTION_EXPRESSION])
        return;
    for (int i = 1; i < invocation->argument_count && selections > 0; i++)
        if (!options[OPTION_WHERE] || !argument_is_variable(invocation->arguments[i]))
            return;
    fail_usage("store needs --expression TEXT, or a FILE and an option that selects from it");
}

static int store_run(const struct invocation *invocation)
{
    const char *const *options = invocation->options;
    const char *destination = invocation->arguments[0];
    bool publishes = destination[0] == '@';
    usage_check(invocation);
    if (publishes && options[OPTION_RAW])
        fail_usage("--raw needs a FILE to write");
    for (enum option_id option = 0; option < OPTION_COUNT; option++)
        if (!publishes && options[option] && OPTIONS_PUBLISHING >> option & 1)
            fail_usage("%s needs an @NAME", option_name(option));
    struct gpuoffload_publish_options publishing = publish_options_parse(invocation);
    struct reduction reduction = {0};
    request_parse_arrays(&reduction.request, invocation);
    session_open(&reduction.session, invocation, SESSION_WORK_TIMEOUT_MS);
    struct output output;
    if (!publishes)
        output_open_npy(&output, destination);

    struct array array;
    struct gpuoffload_buffer *buffer = values_compute(&reduction, options[OPTION_NONZERO], &array);
    const char *unit = options[OPTION_NONZERO] ? NULL : reduction.operands[ROLE_SOURCE].unit;
    if (publishes) {
        name_check_is_no_key(&reduction.session, destination + 1);
        array_publish(buffer, &array, unit, destination + 1, &publishing);
    } else {
        array_save(&reduction.session, buffer, (struct saved_array){"the result", array, unit},
                   options[OPTION_RAW], &output);
    }
    operands_close(&reduction);
    session_close(&reduction.session);
    request_release(&reduction.request);
    return EXIT_SUCCESS;
}

const struct command store_command = {
    .name = "store",
    .arguments = "FILE|-|@NAME [NAME=FILE...]",
    .summary = "Compute or select values, and save or name them",
    .help = "Each NAME=FILE gives a variable of the expression, as for reduce. The values go\n"
            "to a .npy file, or stay on the device under a name, as with put.\n\n"
            "--where and --mask give a vector of the selected elements, and --nonzero one of\n"
            "positions, both in C order. --indices takes rows along the first axis. They select\n"
            "from the expression or, without one, from a FILE.\n\n"
            "Examples:\n"
            "  gpuoffloadctl store @net --expression 'price * (1 - off)' price=@p off=d.npy\n"
            "  gpuoffloadctl store small.npy --expression 'float16(v)' v=@vectors\n"
            "  gpuoffloadctl store high.npy data.npy --where 'x > 100'\n"
            "  gpuoffloadctl store rows.npy @vectors --indices chosen.npy\n",
    .options = TAKES(EXPRESSION) | TAKES(WHERE) | TAKES(MASK) | TAKES(INDICES) | TAKES(NONZERO) |
               TAKES(KEY) | TAKES(DTYPE) | TAKES(RAW) | OPTIONS_PUBLISHING | TAKES(DEVICE) |
               TAKES(WAIT),
    .run = store_run,
};
