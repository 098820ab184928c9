/* The kernel's limits on what the daemon's process can have open and mapped. */
#ifndef DAEMON_RUNTIME_PROCESS_LIMITS_H
#define DAEMON_RUNTIME_PROCESS_LIMITS_H

#include <stdint.h>

/* Raises the limit on descriptors as far as allowed, and notes how many the daemon itself has.
 * Until this is called, the functions below answer as if on a default system. */
void process_limits_survey(void);

/* Returns how many descriptors can be open besides those that the daemon had at the survey. */
uint64_t process_descriptor_room(void);

uint64_t process_mapping_limit(void);

#endif
