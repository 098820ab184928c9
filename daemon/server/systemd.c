#include "daemon/server/systemd.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "daemon/runtime/spare_descriptor.h"
#include "daemon/session/client.h"

#define FEEDS_A_PERIOD 4

static struct {
    struct clients *clients; /* NULL unless readiness was reported */
    struct watch tick;
    uint64_t tick_ns; /* 0 without a watchdog: an idle daemon then never wakes */
    const char *note;
} manager = {.note = ""};

/* A lost watchdog message gets the daemon killed. So this avoids sd_notifyf(), which allocates, and
 * gives up a spare descriptor if there is none for the socket that each message needs. */
__attribute__((format(printf, 1, 2))) static void manager_tell(const char *format, ...)
{
    char message[2 * ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (error_shortage_or(-sd_notify(false, message), 0) == -EMFILE &&
        spare_descriptor_give_up(SPARE_FOR_MANAGER)) {
        sd_notify(false, message);
        spare_descriptors_keep();
    }
}

static void systemd_notify(const char *state)
{
    if (!manager.clients)
        return;
    const struct clients *clients = manager.clients;
    const struct devices *devices = clients->devices;
    char line[256], gpus[48] = "", client_count[48] = "";
    uint32_t usable = 0;
    for (const struct device *device = devices->all; device < devices->cpu; device++)
        usable += device_is_usable(device);
    if (devices->count > 2)
        snprintf(gpus, sizeof gpus, "; %u of %u GPUs usable", usable, devices->count - 1);
    if (manager.tick_ns) /* Without the tick, nothing would keep the count current. */
        snprintf(client_count, sizeof client_count, "; %zu client%s", clients->alive,
                 clients->alive == 1 ? "" : "s");
    snprintf(line, sizeof line, "Serving on %s%s%s", devices->preferred->info->name, gpus,
             client_count);
    manager_tell("%sSTATUS=%s%s", state, clients->stopping.code ? "Draining" : line, manager.note);
}

/* The watchdog is fed only if the loop gets here and no device has stalled. */
static void systemd_tick(struct call *call)
{
    (void)call;
    systemd_notify(devices_stalled_ns(manager.clients->devices) < manager.tick_ns ? "WATCHDOG=1\n"
                                                                                  : "");
    watch_start_timer(&manager.tick, manager.tick_ns);
}

void systemd_ready(struct clients *clients)
{
    manager.clients = clients;
    uint64_t watchdog_us;
    watch_init(&manager.tick, -1, 0, systemd_tick);
    if (sd_watchdog_enabled(false, &watchdog_us) > 0) {
        manager.tick_ns = watchdog_us * NS_PER_US / FEEDS_A_PERIOD;
        watch_start_timer(&manager.tick, manager.tick_ns);
    }
    systemd_notify("READY=1\n");
}

void systemd_reloading(void)
{
    manager_tell("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now_ns() / NS_PER_US);
}

void systemd_reloaded(bool failed)
{
    manager.note = failed ? "; the last reload failed, see the log" : "";
    systemd_notify("READY=1\n");
}

void systemd_stopping(void)
{
    systemd_notify("STOPPING=1\n");
}

void systemd_extend_stop(uint64_t seconds)
{
    manager_tell("EXTEND_TIMEOUT_USEC=%" PRIu64, seconds * (NS_PER_SECOND / NS_PER_US));
}

void systemd_failed(const char *message)
{
    char line[ERROR_MESSAGE_SIZE];
    utf8_escape(line, sizeof line, message, strlen(message));
    manager_tell("STATUS=Failed: %s", line);
}
