/* The `store` command computes an expression, and saves its values in a file or under a name. */
#include <stdlib.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/names.h"
#include "client/ctl/reduce/expressions.h"
#include "client/ctl/reduce/operands.h"
#include "client/ctl/session/staging.h"
#include "client/ctl/terminal/report.h"

/* Returns a device buffer with the values in C order. */
static struct gpuoffload_buffer *values_compute(struct reduction *reduction)
{
    struct session *session = &reduction->session;
    operands_open(reduction);
    operands_load(reduction, NULL);
    struct views views;
    views_collapse(&views, session, reduction->operands, false, NO_AXIS);
    expressions_bind(reduction, &views);
    struct gpuoffload_view source = views.of[ROLE_SOURCE];
    struct gpuoffload_buffer *buffer =
        session_buffer(session, session->device,
                       array_bytes(&reduction->operands[ROLE_SOURCE].array), "the values");
    operation_finish(copy_start(
        session, gpuoffload_array(buffer, source.dtype, source.rank, source.shape), source));
    return buffer;
}

static int store_run(const struct invocation *invocation)
{
    const char *const *options = invocation->options;
    const char *destination = invocation->arguments[0];
    bool publishes = destination[0] == '@';
    if (!options[OPTION_EXPRESSION])
        fail_usage("store needs --expression TEXT");
    if (options[publishes ? OPTION_RAW : OPTION_ACCESS])
        fail_usage("%s", publishes ? "--raw needs a FILE to write" : "--access needs an @NAME");
    struct gpuoffload_publish_options access = access_parse(options[OPTION_ACCESS]);
    struct reduction reduction = {0};
    request_parse_arrays(&reduction.request, invocation);
    session_open(&reduction.session, invocation, SESSION_WORK_TIMEOUT_MS);
    struct output output;
    if (!publishes)
        output_open(&output, destination);

    struct gpuoffload_buffer *buffer = values_compute(&reduction);
    const struct array *array = &reduction.operands[ROLE_SOURCE].array;
    if (publishes)
        array_publish(buffer, array, destination + 1, &access);
    else
        array_save(&reduction.session, buffer, *array, "the expression", options[OPTION_RAW],
                   &output);
    operands_close(&reduction);
    session_close(&reduction.session);
    request_release(&reduction.request);
    return EXIT_SUCCESS;
}

const struct command store_command = {
    .name = "store",
    .arguments = "FILE|-|@NAME [NAME=FILE...]",
    .summary = "Compute an expression, and save or name its values",
    .help = "Each NAME=FILE gives a variable of the expression, as for reduce. The values go\n"
            "to a .npy file, or stay on the device under a name, as with put.\n\n"
            "Examples:\n"
            "  gpuoffloadctl store @net --expression 'price * (1 - off)' price=@p off=d.npy\n"
            "  gpuoffloadctl store small.npy --expression 'float16(v)' v=@vectors\n",
    .options =
        TAKES(EXPRESSION) | TAKES(DTYPE) | TAKES(RAW) | TAKES(ACCESS) | TAKES(DEVICE) | TAKES(WAIT),
    .run = store_run,
};
