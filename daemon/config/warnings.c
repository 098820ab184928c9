#include "daemon/config/warnings.h"

#include <stdio.h>
#include <string.h>

#include "base/cgroup.h"
#include "daemon/runtime/log.h"

#define BEYOND "%s: %s is more than the %s of %s, so it limits nothing"

static void warning_add(struct config_source *source, const char *text)
{
    size_t used = strlen(source->warnings), room = sizeof source->warnings - used;
    if ((size_t)snprintf(source->warnings + used, room, "%d: %s\n", source->line, text) >= room)
        source->warnings[used] = '\0';
    source->warning_count++;
}

void config_warn_of_repeat(struct config_source *source, const char *key, int earlier_line)
{
    char text[ERROR_MESSAGE_SIZE];
    if (source->line == 0 || earlier_line == 0)
        return;
    snprintf(text, sizeof text, "%s: this replaces the value on line %d", key, earlier_line);
    warning_add(source, text);
}

static bool limit_is_beyond(struct size_limit limit, uint64_t bytes)
{
    return limit.line > 0 && limit.value != SIZE_UNLIMITED && limit.value > bytes;
}

void config_warn_beyond_memory(struct config_source *source, const char *key,
                               struct size_limit limit)
{
    char text[ERROR_MESSAGE_SIZE];
    uint64_t memory = limit_is_beyond(limit, 0) ? cgroup_usable_memory() : CGROUP_UNKNOWN;
    if (memory == CGROUP_UNKNOWN || !limit_is_beyond(limit, memory))
        return;
    snprintf(text, sizeof text, BEYOND, key, size_describe(limit.value).text,
             size_describe(memory).text, "main memory");
    warning_add(source, text);
}

/* Deleting an account must not keep the daemon from starting for everyone else. */
void config_warn_of_user(struct config_source *source, const char *user)
{
    char section[ERROR_MESSAGE_SIZE];
    char *list = source->unknown_users;
    size_t used = strlen(list);
    snprintf(section, sizeof section, "[user %s]", user);
    if (!strstr(list, section))
        snprintf(list + used, sizeof source->unknown_users - used, "%s%s", used ? ", " : "",
                 section);
}

bool config_log_warnings(const struct config *config)
{
    const struct config_source *source = &config->source;
    unsigned left = source->warning_count;
    for (const char *line = source->warnings; *line; line = strchr(line, '\n') + 1, left--)
        log_message(LOG_WARNING, "%s:%.*s", source->path, (int)strcspn(line, "\n"), line);
    if (left > 0)
        log_message(LOG_WARNING, "%s: there are %u more warnings", source->path, left);
    if (*source->unknown_users)
        log_message(LOG_WARNING, "%s: there is no such user, so ignoring %s", source->path,
                    source->unknown_users);
    return source->warning_count > 0 || *source->unknown_users;
}

static void limit_log_if_beyond(const struct config *config, const char *key,
                                struct size_limit limit, uint64_t bytes, const char *what)
{
    if (limit_is_beyond(limit, bytes))
        log_message(LOG_WARNING, "%s:%d: " BEYOND, config->source.path, limit.line, key,
                    size_describe(limit.value).text, size_describe(bytes).text, what);
}

void config_log_device_warnings(const struct config *config, uint64_t largest_bytes,
                                uint64_t total_bytes)
{
    const char *largest = "the largest device", *all = "all devices";
    const char *quota = quota_names[QUOTA_DEVICE_BYTES];
    limit_log_if_beyond(config, "device_limit", config->device_limit, largest_bytes, largest);
    limit_log_if_beyond(config, "device_reserve", config->device_reserve, largest_bytes, largest);
    limit_log_if_beyond(config, quota, config->quotas[QUOTA_DEVICE_BYTES], total_bytes, all);
    for (size_t i = 0; i < config->override_count; i++)
        if (config->overrides[i].quota == QUOTA_DEVICE_BYTES)
            limit_log_if_beyond(config, quota, config->overrides[i].limit, total_bytes, all);
}
