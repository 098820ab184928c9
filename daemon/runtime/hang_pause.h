/*
 * The driver pins and unpins a range in one call, at about a GiB a second, and may hold up its
 * other calls meanwhile. Unmapping is only a few times faster. So while either runs, and for as
 * long as its size excuses, time does not count towards any hang. For any thread.
 */
#ifndef DAEMON_RUNTIME_HANG_PAUSE_H
#define DAEMON_RUNTIME_HANG_PAUSE_H

#include <stdbool.h>
#include <stdint.h>

/* These go around the call. */
void hang_pause_begin(uint64_t bytes);
void hang_pause_end(void);

bool hang_pause_is_in_force(void);

#endif
