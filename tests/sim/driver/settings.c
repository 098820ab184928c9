/* Settings are read once, at the first call. A bad one aborts: it would make a test meaningless. */
#include "tests/sim/driver/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/sim/driver/driver.h"

struct settings settings;

static const char *text_read(const char *name)
{
    char variable[64];
    snprintf(variable, sizeof variable, "GPUOFFLOAD_SIM_%s", name);
    const char *text = getenv(variable);
    return text && *text ? text : NULL;
}

static uint64_t number_read(const char *name, uint64_t fallback, uint64_t least, uint64_t greatest)
{
    const char *text = text_read(name);
    if (!text)
        return fallback;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (*end || number < least || number > greatest)
        sim_abort("GPUOFFLOAD_SIM_%s cannot be '%s'", name, text);
    return number;
}

static struct trigger trigger_read(const char *name)
{
    const char *text = text_read(name);
    if (!text || *text == '/')
        return (struct trigger){name, text};
    char *end;
    uint64_t first = strtoull(text, &end, 10);
    if (!first || (*end && strcmp(end, "+") != 0))
        sim_abort("GPUOFFLOAD_SIM_%s cannot be '%s': give N, N+ or an absolute path", name, text);
    return (struct trigger){name, .first = first, .last = *end ? UINT64_MAX : first};
}

void settings_read(void)
{
    uint64_t seed = number_read("SEED", 1, 0, UINT64_MAX);
    bool in_daemon = !strcmp(program_invocation_short_name, "gpuoffloadd");
    settings = (struct settings){
        .seed = seed,
        .devices = number_read("DEVICES", 1, 0, MAX_DEVICES),
        .memory_mib = number_read("MEMORY_MIB", 16384, 1, 1 << 20),
        .multiprocessors = number_read("SMS", 2 + seed % 3, 1, 1024),
        .capability = number_read("CAPABILITY", 90, 10, 999),
        .driver_version = number_read("DRIVER_VERSION", CUDA_VERSION, 0, 99999),
        .float64_ratio = number_read("FLOAT64_RATIO", 2, 1, 1024),
        .delay_us = number_read("DELAY_US", 100, 0, 10000000),
        .kernel_us = number_read("KERNEL_US", 0, 0, 10000000),
        .queue_depth = number_read("QUEUE_DEPTH", 128, 1, UINT32_MAX),
        .forbid_main_thread = number_read("FORBID_MAIN_THREAD", 0, 0, 1) || in_daemon,
        .stub = number_read("STUB", 0, 0, 1),
        .init_error = number_read("INIT_ERROR", 0, 0, 999),
        .unusable_device = number_read("UNUSABLE_DEVICE", MAX_DEVICES, 0, MAX_DEVICES - 1),
        .pin_error = number_read("PIN_ERROR", CUDA_ERROR_OPERATING_SYSTEM, 1, 999),
        .pin_error_sticks = number_read("PIN_ERROR_STICKS", 0, 0, 1),
        .host_addresses = number_read("HOST_ADDRESSES", 0, 0, 1),
        .host_page_tables = number_read("HOST_PAGE_TABLES", 0, 0, 1),
        .integrated = number_read("INTEGRATED", 0, 0, 1),
        .statistics = text_read("STATS"),
        .pin_release = text_read("PIN_RELEASE"),
        .out_of_memory = trigger_read("OOM"),
        .launch_out_of_memory = trigger_read("LAUNCH_OOM"),
        .pin_fail = trigger_read("PIN_FAIL"),
        .pin_hold = trigger_read("PIN_HOLD"),
        .unpin_hold = trigger_read("UNPIN_HOLD"),
        .fault = trigger_read("FAULT"),
        .hang = trigger_read("HANG"),
        .corrupt_kernel = trigger_read("CORRUPT_KERNEL"),
        .corrupt_copy = trigger_read("CORRUPT_COPY"),
    };
    if ((text_read("PIN_HOLD") || text_read("UNPIN_HOLD")) && !settings.pin_release)
        sim_abort("GPUOFFLOAD_SIM_PIN_HOLD or UNPIN_HOLD needs GPUOFFLOAD_SIM_PIN_RELEASE");
}

bool trigger_fires(struct trigger *trigger)
{
    uint64_t occasion = ++trigger->occasions;
    bool fires = trigger->path ? !access(trigger->path, F_OK)
                               : occasion >= trigger->first && occasion <= trigger->last;
    if (fires)
        statistics_append("injected %s\n", trigger->name);
    return fires;
}

/* One appending write for each line, so that many processes can share the file. */
void statistics_append(const char *format, ...)
{
    if (!settings.statistics)
        return;
    char *line;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&line, format, values);
    va_end(values);
    int file = open(settings.statistics, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (length < 0 || file < 0 || write(file, line, length) != length)
        sim_abort("cannot append to %s: %s", settings.statistics, strerror(errno));
    close(file);
    free(line);
}

uint32_t settings_shared_bytes(void)
{
    uint32_t kib = settings.capability < 80 ? 64 : settings.capability / 10 == 9 ? 227 : 99;
    return kib << 10;
}
