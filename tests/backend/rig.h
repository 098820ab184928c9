/*
 * An open back end, and mirrored buffers to run jobs on. The reference works on a buffer's model,
 * and the back end on its twin in pinned or device memory. Afterwards the two must be equal in
 * every byte. Failures of the rig itself end the process with a message.
 */
#ifndef TESTS_BACKEND_RIG_H
#define TESTS_BACKEND_RIG_H

#include <pthread.h>

#include "compute/backend.h"

struct rig {
    const struct backend_ops *ops;
    struct backend *backend;
    uint32_t device;
    struct knob_values knobs; /* for the jobs prepared from now on */
    pthread_mutex_t lock;
    pthread_cond_t completed;
};

struct mirror {
    uint64_t size; /* whole pages */
    uint8_t *model;
    uint8_t *host;           /* pinned, between two pages that fault; staging for device memory */
    uint64_t host_address;   /* `host` as the device sees it */
    uint64_t device_address; /* 0 when the twin is `host` itself */
};

struct ticket {
    struct submission submission;
    unsigned completions;
};

void rig_open(struct rig *rig, const struct backend_ops *ops,
              const struct backend_options *options);
void rig_close(struct rig *rig);

/* For the jobs prepared from now on. The device must have a knob of this name. */
void rig_set_knob(struct rig *rig, const char *name, uint64_t value);

/* Poisons the outcome, so that a field which the back end forgets is noticed. */
void rig_prepare(const struct rig *rig, struct ticket *ticket, const struct job *job,
                 uint64_t client);
void rig_submit(struct rig *rig, struct ticket *ticket);
void rig_wait(struct rig *rig, const struct ticket *ticket);

void mirror_create(struct mirror *mirror, struct rig *rig, uint64_t size, bool on_device);
void mirror_destroy(struct mirror *mirror, struct rig *rig);

/* Makes the twin equal to the model. */
void mirror_upload(const struct mirror *mirror, struct rig *rig);

/* Makes `host` equal to the twin. */
void mirror_download(const struct mirror *mirror, struct rig *rig);

#endif
