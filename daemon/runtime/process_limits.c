#include "daemon/runtime/process_limits.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/arithmetic.h"

/* Descriptors are given out lowest first, so the daemon's own lie below this. */
#define SURVEYED_DESCRIPTORS 1024

static uint64_t own_descriptors, mapping_limit = 65530;

static void mapping_limit_read(void)
{
    char text[32] = "";
    int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (read(fd, text, sizeof text - 1) > 0)
        mapping_limit = strtoull(text, NULL, 10);
    close(fd);
}

void process_limits_survey(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    for (int fd = 0; fd < SURVEYED_DESCRIPTORS; fd++)
        own_descriptors += fcntl(fd, F_GETFD) >= 0;
    mapping_limit_read();
}

/* The limit is read each time, because an administrator can change it with prlimit. */
uint64_t process_descriptor_room(void)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur - lesser(own_descriptors, limit.rlim_cur);
}

uint64_t process_mapping_limit(void)
{
    return mapping_limit;
}
