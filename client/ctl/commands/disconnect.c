/* The `disconnect` command has the daemon drop a client. */
#include <stdlib.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/session/session.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

static int disconnect_run(const struct invocation *invocation)
{
    int64_t client;
    if (!number_parse_integer(invocation->arguments[0], &client) || client < 0)
        fail_usage("ID must be a number from the CLIENT column of status, not '%s'",
                   invocation->arguments[0]);
    struct session session;
    session_open(&session, invocation, SESSION_WORK_TIMEOUT_MS);
    check(gpuoffload_evict(session.gpu, (uint64_t)client));
    session_close(&session);
    return EXIT_SUCCESS;
}

const struct command disconnect_command = {
    .name = "disconnect",
    .arguments = "ID",
    .summary = "Drop a client and take back its memory",
    .help = "For root and the daemon's own user. ID is in the CLIENT column of status.\n\n"
            "Examples:\n"
            "  sudo gpuoffloadctl disconnect 42\n",
    .run = disconnect_run,
};
