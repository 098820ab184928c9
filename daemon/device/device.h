/*
 * The devices of all back ends in one table, GPUs first and the CPU last, and the traffic with
 * them: jobs out in one batch a turn, completions back, and a watch for hangs.
 */
#ifndef DAEMON_DEVICE_DEVICE_H
#define DAEMON_DEVICE_DEVICE_H

#include "compute/backend.h"
#include "daemon/config/config.h"
#include "daemon/device/slab.h"

#define MAX_DEVICES (BACKEND_MAX_DEVICES + 1)

struct device {
    uint32_t index;
    uint32_t local_index; /* in its back end */
    const struct backend_ops *ops;
    struct backend *backend;
    const struct device_info *info;
    struct slab_pool slabs;
    struct knob_values knobs; /* each job takes a copy as it starts */
    const char *knobs_source; /* of those that are not 0 */

    uint64_t clients; /* that have used it */
    uint64_t running_jobs, jobs, bytes_processed;
    struct list outgoing;
    struct call send;

    struct watch hang_watch;
    uint64_t progress, stalled_ns, looked_ns;
};

/* One job's trip to a device and back. */
struct device_job {
    struct submission submission;
    struct device *device;
    struct call call;
    void (*done)(struct device_job *device_job);
};

extern struct devices {
    struct device all[MAX_DEVICES];
    uint32_t count;
    struct device *cpu, *preferred;
    char fallback_reason[ERROR_MESSAGE_SIZE]; /* why "auto" prefers the CPU; otherwise empty */
} devices;

/*
 * Opens and closes the back ends. These block, and call drivers, so they run on a worker while
 * the loop leaves the devices alone. `fail` is called on the loop after a fatal error or a hang.
 */
int devices_open(const struct startup_config *config, void (*fail)(const char *message),
                 struct error *error);
void devices_close(void);

/* On the loop, once they are open. */
void devices_start(void);

/* Takes the pools' limits from the settings again. */
void devices_configure(void);

/* Gives back idle memory: all of it, or all but the configured reserve. */
void devices_trim(bool keep_reserve);

/* A usable device, or NULL with -ENODEV. */
struct device *device_find(uint32_t index, struct error *error);

struct device *devices_least_loaded(void);

/* The memory of all usable GPUs or, if there are none, of the CPU device. */
uint64_t devices_main_memory(void);

/* The longest that any device has gone without finishing a slice of its pending work. */
uint64_t devices_stalled_ns(void);

static inline bool device_is_usable(const struct device *device)
{
    return !*device->info->problem;
}

/* `device_job->done` follows, in a later call from the loop. */
void device_submit(struct device_job *device_job);

void devices_cancel(uint64_t client);

/* Pins host memory for every GPU, and gives its address on each device. For a worker. */
int devices_pin(void *memory, uint64_t size, uint64_t addresses[MAX_DEVICES], struct error *error);
int devices_unpin(void *memory, struct error *error);

#endif
