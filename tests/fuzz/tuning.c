/* Applies a tuning file to two made-up devices, then saves new values into it. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/runtime/json.h"
#include "daemon/runtime/log.h"
#include "daemon/tuning/file.h"
#include "daemon/tuning/tuning.h"
#include "tests/fuzz/fuzz.h"

static const struct backend_ops backends[] = {{"cuda"}, {"cpu"}};
static const struct device_info infos[] = {
    {"G", "GPU-1", "d", .build = "k", 2, {{"warps", 8, 2, 64}, {"fixed", 4, 1, 8, true}}},
    {"C", "", "d", .build = "k", 1, {{"slice_bytes", 1024, 256, 4096}}},
};

static char folder[PATH_MAX - 64], rejected[PATH_MAX];
static struct startup_config config;

static void folder_remove(void)
{
    unlink(config.tuning_file);
    unlink(rejected);
    rmdir(folder);
}

static void folder_make(void)
{
    snprintf(folder, sizeof folder, "%s/gpuoffload-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    require(mkdtemp(folder));
    snprintf(config.tuning_file, sizeof config.tuning_file, "%s/tuning.json", folder);
    snprintf(rejected, sizeof rejected, "%s/tuning.json.rejected", folder);
    atexit(folder_remove);
    json_watch_allocations();
    log_init(LOG_ERR);
}

/* Waiting for the disk would take most of the time. */
int fsync(int fd)
{
    (void)fd;
    return 0;
}

static void file_write(const uint8_t *data, size_t size)
{
    unlink(config.tuning_file);
    unlink(rejected);
    FILE *file = fopen(config.tuning_file, "w");
    require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static struct devices devices;

static void devices_load(void)
{
    devices.count = COUNT_OF(infos);
    for (uint32_t i = 0; i < devices.count; i++)
        devices.all[i] = (struct device){i, .ops = &backends[i], .info = &infos[i]};
    tuning_load(&config, true);
    tuning_start(&devices);
    for (const struct device *device = devices.all; device < devices.all + devices.count;
         device++) {
        for (uint32_t i = 0; i < device->info->knob_count; i++) {
            const struct knob *knob = &device->info->knobs[i];
            uint64_t value = knob_resolve(knob, device->knobs.of[i]);
            require(value >= knob->least && value <= knob->greatest);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!*folder)
        folder_make();
    file_write(data, size);
    devices_load();
    uint64_t neighbours = devices.all[1].knobs.of[0];

    struct error error;
    json_t *entry = tuning_entry(&devices.all[0], &(struct knob_values){{32}});
    int status = tuning_file_store(config.tuning_file, entry, &error);
    require_that(status == 0 || strstr(error.message, "over 1 MiB"), "%s", error.message);
    json_decref(entry);
    devices_load();
    require(status < 0 || devices.all[0].knobs.of[0] == 32);
    require(devices.all[1].knobs.of[0] == neighbours);
    return 0;
}
