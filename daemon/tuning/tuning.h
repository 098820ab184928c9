/*
 * Applies the tuning file to the devices' knobs at the start, and describes the knobs' values as
 * JSON.
 */
#ifndef DAEMON_TUNING_TUNING_H
#define DAEMON_TUNING_TUNING_H

#include <jansson.h>

#include "daemon/device/device.h"

/* Finds and reads the file, on the worker that opens the devices. */
void tuning_load(const struct startup_config *config, bool is_private);

/* Checks and applies what was read, or logs a warning. This runs on the loop, once the devices are
 * open. */
void tuning_start(struct devices *devices);

/* Returns the file's path, or NULL if results last only until the daemon stops. */
const char *tuning_path(void);

/* Fails with -EACCES if tuning_path() cannot be read, or no file can be made beside it. Blocks, so
 * it is for a worker. */
int tuning_check_file(struct error *error);

/* Returns the device's entry for the file, or only its key if `values` is NULL. Returns NULL if
 * memory runs out. */
json_t *tuning_entry(const struct device *device, const struct knob_values *values);

/* Describes the values for the status. Returns NULL if memory runs out. */
json_t *tuning_to_json(const struct device *device);

#endif
