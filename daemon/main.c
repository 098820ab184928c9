/* gpuoffloadd: owns a machine's GPUs and pinned memory, and lends them to its clients. */
#include "daemon/runtime/log.h"
#include "daemon/server/server.h"

int main(int count, char **arguments)
{
    struct options options;
    struct error error;
    options_parse(&options, count, arguments);
    log_init(options.command ? LOG_WARNING : LOG_INFO);
    int status = options_load(&options, &settings, &error) < 0;
    const char *path = options_config_path(&options);
    if (*settings.warning)
        log_message(LOG_WARNING, "%s: %s", path, settings.warning);
    if (status != 0)
        log_message(LOG_ERR, "%s", error.message);
    else if (options.check_config)
        log_message(LOG_INFO, "%s: %s", path ? path : CONFIG_DEFAULT_PATH,
                    path ? "no errors" : "not there, so the defaults apply");
    else
        status = server_run(&options);
    config_destroy(&settings);
    return status;
}
