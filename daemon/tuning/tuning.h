/* The values that each device's knobs have, where they came from, and their forms in JSON. */
#ifndef DAEMON_TUNING_TUNING_H
#define DAEMON_TUNING_TUNING_H

#include <jansson.h>

#include "daemon/device/device.h"

/* Finds and reads the file, on the worker that opens the devices. */
void tuning_load(const struct startup_config *config, bool is_private);

/* On the loop, once the devices are open: checks and applies what was read, or warns. */
void tuning_start(struct devices *devices);

/* NULL if results last only until the daemon stops. */
const char *tuning_path(void);

/* Fails with -EACCES if no file can be made beside tuning_path(). Blocks, so it is for a worker. */
int tuning_check_directory(struct error *error);

/* The device's entry for the file: with NULL `values`, only its key. NULL for want of memory. */
json_t *tuning_entry(const struct device *device, const struct knob_values *values);

/* For the status. NULL for want of memory. */
json_t *tuning_to_json(const struct device *device);

#endif
