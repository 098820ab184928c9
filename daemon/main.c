/* gpuoffloadd owns a machine's GPUs and pinned memory, and lends them to its clients. */
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

#include "base/utf8.h"
#include "daemon/config/warnings.h"
#include "daemon/runtime/log.h"
#include "daemon/server/listener.h"
#include "daemon/server/server.h"
#include "daemon/server/systemd.h"

/* Returns the exit status. A restart cannot cure a bad file, so a service gets a status of its own,
 * which the units name in RestartPreventExitStatus=. */
static int configuration_fail(const struct options *options, const struct error *error)
{
    log_message(LOG_ERR, "%s", error->message);
    if (options->check_config || options->command || !getenv("NOTIFY_SOCKET"))
        return 1;
    systemd_failed(error->message);
    struct error reason = {-ESHUTDOWN}, cause;
    error_format(&cause, -ESHUTDOWN, "the daemon cannot start: %s", error->message);
    utf8_escape(reason.message, sizeof reason.message, cause.message, strlen(cause.message));
    listener_refuse_waiting(&reason);
    return error_shortage_or(-error->code, 0) < 0 ? 1 : EX_CONFIG;
}

int main(int count, char **arguments)
{
    struct options options;
    struct config settings;
    struct error error;
    options_parse(&options, count, arguments);
    log_init(options.command ? LOG_WARNING : LOG_INFO);
    bool is_loaded = options_load(&options, &settings, &error) == 0;
    const char *path = options_config_path(&options);
    bool has_warnings = config_log_warnings(&settings);
    if (is_loaded && !options.check_config)
        return server_run(&options, &settings);
    config_destroy(&settings);
    if (!is_loaded)
        return configuration_fail(&options, &error);
    const char *verdict = has_warnings ? "usable, but see the warnings above" : "no errors";
    log_message(LOG_INFO, "%s: %s", path ? path : CONFIG_DEFAULT_PATH,
                path ? verdict : "not there, so the defaults apply");
    return 0;
}
