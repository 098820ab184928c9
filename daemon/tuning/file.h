/*
 * Reads and writes the tuning file, which is versioned JSON with one entry for each device, as
 * docs/tuning.md describes. Both block, so they run on a worker.
 */
#ifndef DAEMON_TUNING_FILE_H
#define DAEMON_TUNING_FILE_H

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/*
 * Gives the array of entries, whose members are still unchecked. Fails with -ENOENT if there is no
 * file, -EINVAL if it is damaged, foreign or newer, and -EACCES, -ENOMEM or -EMFILE if it cannot be
 * read.
 */
int tuning_file_read(const char *path, json_t **entries, struct error *error);

/*
 * Replaces the entry for the same device with this one or, if this one has no values, removes it.
 * A file that reads as -EINVAL is kept as PATH.rejected. After a failure PATH is as it was.
 */
int tuning_file_store(const char *path, json_t *entry, struct error *error);

bool entries_share_device(const json_t *a, const json_t *b);

/* Tells whether the driver and the kernels are the same too. */
bool entries_share_key(const json_t *a, const json_t *b);

#endif
