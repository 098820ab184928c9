/*
 * A probe times real jobs on a device for the tuner. The jobs take the same path as any client's,
 * one in each turn of the loop. The probe's data is charged to the client that asked. It doubles
 * until a job lasts long enough to time or memory is short, so that tuning takes about as long on
 * any device.
 */
#ifndef DAEMON_TUNING_PROBE_H
#define DAEMON_TUNING_PROBE_H

#include "daemon/device/arena_memory.h"
#include "daemon/run/run.h"

struct probe {
    /* The owner sets these, and zeroes the rest. */
    struct client *client;
    struct device *device;
    uint64_t wanted_ns;  /* how long a sum of all the data should take */
    struct error *error; /* gets a code on failure, and if the client leaves or the daemon stops */

    void (*done)(struct probe *probe);
    struct arena_memory host;
    struct charge host_charge;
    struct worker_task task;
    struct slab_request request;
    struct hold *hold;
    uint64_t capacity, bytes; /* of the device's memory, and of the data in it */

    struct work work;
    struct run run;
    struct call resume;
    void (*then)(struct probe *probe);
    const struct knob *knob;
    struct knob_values values;
    uint32_t step;
    uint64_t started_ns, job_ns;

    /* These are valid after a sample. */
    uint64_t sample_ns, digest;
};

/* Each of these calls `done`, perhaps before it returns. Close it even if opening failed. */
void probe_open(struct probe *probe, void (*done)(struct probe *probe));
void probe_sample(struct probe *probe, const struct knob *knob, const struct knob_values *values,
                  void (*done)(struct probe *probe));
void probe_close(struct probe *probe, void (*done)(struct probe *probe));

#endif
