#include "daemon/tuning/tuning.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "daemon/runtime/log.h"
#include "daemon/runtime/shortage.h"
#include "daemon/tuning/file.h"

static struct {
    char path[CONFIG_TEXT_SIZE + 16];
    json_t *entries;
    struct error error;
} file;

void tuning_load(const struct startup_config *config, bool is_private)
{
    /* A private daemon may have inherited the state directory of some other service. */
    const char *state = is_private ? NULL : getenv("STATE_DIRECTORY");
    size_t length = state ? strcspn(state, ":") : 0;
    if (strcasecmp(config->tuning_file, "none") == 0)
        return;
    if (*config->tuning_file)
        snprintf(file.path, sizeof file.path, "%s", config->tuning_file);
    else if (length > 0 && length < CONFIG_TEXT_SIZE)
        snprintf(file.path, sizeof file.path, "%.*s/tuning.json", (int)length, state);
    if (*file.path)
        tuning_file_read(file.path, &file.entries, &file.error);
}

const char *tuning_path(void)
{
    return *file.path ? file.path : NULL;
}

int tuning_check_file(struct error *error)
{
    char path[PATH_MAX];
    json_t *entries;
    struct error unusable;
    int status = tuning_file_read(file.path, &entries, &unusable);
    json_decref(entries);
    if (status == -EACCES)
        return error_set(error, status, "%s", unusable.message);
    if (!realpath(file.path, path))
        snprintf(path, sizeof path, "%s", file.path);
    return access(dirname(path), W_OK | X_OK) < 0 ? error_set(error, -EACCES, "%s", strerror(errno))
                                                  : 0;
}

/* Takes over `member`. After any failure `*object` is NULL. */
static void json_add_member(json_t **object, const char *key, json_t *member)
{
    if (json_object_set_new(*object, key, member) < 0) {
        json_decref(*object);
        *object = NULL;
    }
}

json_t *tuning_entry(const struct device *device, const struct knob_values *values)
{
    const struct device_info *info = device->info;
    json_t *entry = json_pack("{ss ss ss ss ss}", "backend", device->ops->name, "name", info->name,
                              "uuid", info->uuid, "driver", info->detail, "kernels", info->build);
    if (!values)
        return entry;
    json_t *members = json_object();
    for (uint32_t i = 0; i < info->knob_count; i++)
        if (!info->knobs[i].is_fixed)
            json_add_member(&members, info->knobs[i].name, json_integer((json_int_t)values->of[i]));
    json_add_member(&entry, "values", members);
    return entry;
}

static int value_read(const struct device_info *info, const char *name, const json_t *given,
                      struct knob_values *values, struct error *error)
{
    const struct knob *knob = info->knobs, *end = knob + info->knob_count;
    while (knob < end && strcmp(knob->name, name) != 0)
        knob++;
    if (knob == end)
        return error_set(error, -EINVAL, "there is no value called \"%s\"", name);
    if (knob->is_fixed)
        return 0;
    if (!json_is_integer(given))
        return error_set(error, -EINVAL, "%s is not a whole number", name);
    long long value = json_integer_value(given);
    if (value < (long long)knob->least || value > (long long)knob->greatest)
        return error_set(error, -EINVAL, "%s is %lld, not from %" PRIu64 " to %" PRIu64, name,
                         value, knob->least, knob->greatest);
    values->of[knob - info->knobs] = (uint64_t)value;
    return 0;
}

/* Values that were timed on another build are still a better guess than the defaults. Those that
 * this build has dropped, or whose range has moved, are left out. */
static void entry_apply_old(struct device *device, const json_t *entry, const json_t *key)
{
    struct error unusable;
    json_t *members = json_object_get(entry, "values"), *given;
    const char *name;
    json_object_foreach(members, name, given)
    {
        if (value_read(device->info, name, given, &device->knobs, &unusable) < 0)
            log_message(LOG_WARNING, "leaving out an old tuned value of device %u: %s",
                        device->index, unusable.message);
    }
    device->knobs_source = "old file";
    bool same_driver = json_equal(json_object_get(entry, "driver"), json_object_get(key, "driver"));
    const char *member = same_driver ? "kernels" : "driver";
    log_message(
        LOG_NOTICE,
        "the values in %s for device %u are old: it was tuned with another driver or kernel "
        "build, \"%s\" and not \"%s\"; gpuoffloadctl tune may find better ones",
        file.path, device->index, json_string_value(json_object_get(entry, member)) ?: "",
        json_string_value(json_object_get(key, member)));
}

/* Applies all of an entry's values or none, since they were timed together. */
static int entry_apply(struct device *device, const json_t *entry, struct error *error)
{
    struct knob_values values = {0};
    json_t *members = json_object_get(entry, "values"), *given;
    const char *name;
    if (!json_is_object(members))
        return error_set(error, -EINVAL, "its entry has no values");
    json_object_foreach(members, name, given)
    {
        if (value_read(device->info, name, given, &values, error) < 0)
            return -EINVAL;
    }
    device->knobs = values;
    device->knobs_source = "file";
    return 0;
}

/* Returns false if the file is known to have no entry for this device, usable or not. */
static bool device_load(struct device *device)
{
    json_t *key = tuning_entry(device, NULL);
    const json_t *entry = NULL;
    for (size_t i = 0; i < json_array_size(file.entries) && !entries_share_key(entry, key); i++)
        if (entries_share_device(json_array_get(file.entries, i), key))
            entry = json_array_get(file.entries, i);
    struct error error = {0};
    if (!key)
        error_no_memory(&error);
    else if (entries_share_key(entry, key))
        entry_apply(device, entry, &error);
    else if (entry)
        entry_apply_old(device, entry, key);
    if (error.code < 0)
        log_message(LOG_WARNING,
                    "ignoring the tuning file %s for device %u: %s; run gpuoffloadctl tune",
                    file.path, device->index, error.message);
    json_decref(key);
    return entry || error.code < 0;
}

void tuning_start(struct devices *devices)
{
    bool is_foreign = json_array_size(file.entries) > 0;
    for (struct device *device = devices->all; device < devices->all + devices->count; device++)
        if (file.entries && device_is_usable(device) && device_load(device))
            is_foreign = false;
    if (is_foreign)
        error_format(&file.error, -EINVAL, "it is for other devices");
    if (file.error.code < 0 && file.error.code != -ENOENT)
        log_message(LOG_WARNING, "ignoring the tuning file %s: %s", file.path, file.error.message);
    json_decref(file.entries);
    file.entries = NULL;
}

json_t *tuning_to_json(const struct device *device)
{
    json_t *object = json_object();
    for (uint32_t i = 0; i < device->info->knob_count; i++) {
        const struct knob *knob = &device->info->knobs[i];
        const char *source = device->knobs.of[i] ? device->knobs_source : "default";
        json_add_member(&object, knob->name,
                        json_pack("{sI ss}", "value",
                                  (json_int_t)knob_resolve(knob, device->knobs.of[i]), "source",
                                  knob->is_fixed ? "configuration" : source));
    }
    return object;
}
