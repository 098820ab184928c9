/*
 * Pauses hang detection while a large range of memory is pinned, unpinned or unmapped. The driver
 * may take a second for each GiB, and may hold up its other calls meanwhile. The pause ends with
 * the work, or when the time allowed for its size has passed. Any thread may use these functions.
 */
#ifndef DAEMON_RUNTIME_HANG_PAUSE_H
#define DAEMON_RUNTIME_HANG_PAUSE_H

#include <stdbool.h>
#include <stdint.h>

/* Call these before and after the slow call. */
void hang_pause_begin(uint64_t bytes);
void hang_pause_end(void);

bool hang_pause_is_in_force(void);

#endif
