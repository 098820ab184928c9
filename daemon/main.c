/* gpuoffloadd owns a machine's GPUs and pinned memory, and lends them to its clients. */
#include <stdio.h>

#include "base/standard_descriptors.h"
#include "daemon/config/warnings.h"
#include "daemon/runtime/log.h"
#include "daemon/server/server.h"

int main(int count, char **arguments)
{
    struct options options;
    struct config settings;
    struct error error;
    if (!standard_descriptors_fill()) {
        perror("gpuoffloadd: cannot open /dev/null");
        return 1;
    }
    options_parse(&options, count, arguments);
    log_init(options.command ? LOG_WARNING : LOG_INFO);
    bool is_loaded = options_load(&options, &settings, &error) == 0;
    const char *path = options_config_path(&options);
    bool has_warnings = config_log_warnings(&settings);
    if (is_loaded && !options.check_config)
        return server_run(&options, &settings);
    config_destroy(&settings);
    if (!is_loaded)
        return server_refuse_start(&options, &error);
    const char *verdict = has_warnings ? "usable, but see the warnings above" : "no errors";
    log_message(LOG_INFO, "%s: %s", path ? path : CONFIG_DEFAULT_PATH,
                path ? verdict : "not there, so the defaults apply");
    return 0;
}
