/*
 * The devices of all back ends are kept in one table, with the GPUs first and the CPU last. This
 * file carries jobs to them, in one batch for each turn of the loop, brings the outcomes back to
 * the loop, and watches each device for hangs.
 */
#ifndef DAEMON_DEVICE_DEVICE_H
#define DAEMON_DEVICE_DEVICE_H

#include <stdatomic.h>

#include "compute/backend.h"
#include "daemon/config/config.h"
#include "daemon/device/slab.h"
#include "daemon/device/throughput.h"

#define MAX_DEVICES (BACKEND_MAX_DEVICES + 1)

struct device {
    uint32_t index;       /* as clients number it */
    uint32_t local_index; /* as its back end numbers it */
    const struct backend_ops *ops;
    struct backend *backend;
    const struct device_info *info;
    struct devices *devices; /* the table that it is in */
    struct slab_pool slabs;
    struct knob_values knobs; /* Each job takes a copy as it starts. */
    const char *knobs_source; /* where those that are not 0 came from */

    uint64_t clients; /* the open clients that have used it */
    uint64_t running_jobs, jobs, bytes_processed;
    struct throughput throughput;
    struct list outgoing; /* of struct device_job, not yet given to the back end */
    struct call send;

    struct watch hang_watch;
    uint64_t progress, stalled_ns, looked_ns;
};

struct devices {
    const struct config *settings;
    struct device all[MAX_DEVICES];
    uint32_t count;
    struct device *cpu, *preferred;
    bool has_integrated_gpu;
    uint64_t pinned_limit_bytes;              /* for all clients together */
    char fallback_reason[ERROR_MESSAGE_SIZE]; /* why "auto" prefers the CPU; otherwise empty */

    /* The first fatal error, which any thread can raise. */
    struct {
        void (*report)(const char *message);
        atomic_bool has_happened;
        char message[ERROR_MESSAGE_SIZE];
        struct call call;
    } fatal;
};

/* One job's trip to a device and back. */
struct device_job {
    struct submission submission;
    struct device *device;
    struct line *line;
    struct call call;
    void (*done)(struct device_job *device_job);
};

/*
 * These open and close the back ends. They block and call drivers, so they run on a worker while
 * the loop leaves the table alone. The table starts zeroed, and `settings` must outlive it. `fail`
 * is called on the loop after a fatal error or a hang.
 */
int devices_open(struct devices *devices, const struct config *settings,
                 void (*fail)(const char *message), struct error *error);
void devices_close(struct devices *devices);

/* Makes open devices ready for jobs. This and all below run on the loop, unless they say not. */
void devices_start(struct devices *devices);

/* Takes the pools' limits from the settings. */
void devices_configure(struct devices *devices);

/* Gives back idle memory: all of it, or all but the configured reserve. */
void devices_trim(struct devices *devices, bool keep_reserve);

/* Returns a usable device, or NULL with -ENODEV. */
struct device *device_find(struct devices *devices, uint32_t index, struct error *error);

struct device *devices_least_loaded(struct devices *devices);

/* Returns the memory of all usable GPUs or, if there are none, of the CPU device. */
uint64_t devices_main_memory(const struct devices *devices);

/* Returns the longest time that any device has had jobs without finishing a slice. */
uint64_t devices_stalled_ns(struct devices *devices);

static inline bool device_is_usable(const struct device *device)
{
    return !*device->info->problem;
}

/* Sends a job to its device. `device_job->done` follows, in one of the user's later turns. */
void device_submit(struct device_job *device_job, struct user *user);

/* Cancels a client's jobs on every device. Their `done` still follows. */
void devices_cancel(struct devices *devices, uint64_t client);

/* These run on a worker. Pinning is for every GPU, and gives the address on each device. */
int devices_pin(const struct devices *devices, void *memory, uint64_t size,
                uint64_t addresses[MAX_DEVICES], struct error *error);
int devices_unpin(const struct devices *devices, void *memory, uint64_t size, struct error *error);

#endif
