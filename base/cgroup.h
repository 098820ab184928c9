/*
 * How much of the machine this process may use. A control group (version 1 or 2) can allow less
 * than the machine has, and so can any of that group's ancestors.
 */
#ifndef BASE_CGROUP_H
#define BASE_CGROUP_H

#include <stdint.h>

#define CGROUP_UNLIMITED UINT64_MAX

/* Any function here returns this if a lack of memory or descriptors hid a limit. */
#define CGROUP_UNKNOWN 0

/* Returns the CPUs of the affinity mask, or the quota rounded up if that is lower. */
unsigned cgroup_usable_cpus(void);

/* Returns the machine's memory in bytes, or the group's limit if that is lower. */
uint64_t cgroup_usable_memory(void);

/* These return the group's own limits, or CGROUP_UNLIMITED. `root` is put before every path, and is
 * empty except in tests. */
uint64_t cgroup_cpu_limit(const char *root);
uint64_t cgroup_memory_limit(const char *root);

#endif
