/* Notes what is doubtful in a configuration file while it is read, and logs that afterwards. */
#ifndef DAEMON_CONFIG_WARNINGS_H
#define DAEMON_CONFIG_WARNINGS_H

#include "daemon/config/config.h"

/* These two are about the line that is being read, and do nothing if all is well. `earlier_line`
 * is where the key was set before, or 0. */
void config_warn_of_repeat(struct config_source *source, const char *key, int earlier_line);
void config_warn_beyond_memory(struct config_source *source, const char *key,
                               struct size_limit limit);

void config_warn_of_user(struct config_source *source, const char *user);

/* Returns whether there were any. */
bool config_log_warnings(const struct config *config);

/* Logs the limits that are beyond the largest device, or beyond all devices together. */
void config_log_device_warnings(const struct config *config, uint64_t largest_bytes,
                                uint64_t total_bytes);

#endif
