#include "base/cgroup.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

#define MAX_CPUS 8192

/* Reads the limit that one group's folder sets. */
typedef uint64_t limit_reader(const char *folder);

static uint64_t limit_lower(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static FILE *file_open(const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return NULL;
    }
    return fopen(path, "re");
}

/* A file that cannot be opened sets no limit, unless memory or descriptors ran out. */
static uint64_t limit_without_file(void)
{
    return error_shortage_or(errno, 0) < 0 ? CGROUP_UNKNOWN : CGROUP_UNLIMITED;
}

/* Reads word `index` of a file. Anything but a number above 0, such as "max" or "-1", is no
 * limit. */
static uint64_t file_number(const char *folder, const char *name, int index)
{
    FILE *file = file_open(folder, name);
    if (!file)
        return limit_without_file();
    char words[2][32];
    int count = fscanf(file, "%31s %31s", words[0], words[1]);
    fclose(file);
    if (count <= index || !isdigit((unsigned char)words[index][0]))
        return CGROUP_UNLIMITED;
    return strtoull(words[index], NULL, 10) ?: CGROUP_UNLIMITED;
}

static uint64_t quota_to_cpus(uint64_t quota, uint64_t period)
{
    if (quota == CGROUP_UNKNOWN || period == CGROUP_UNKNOWN)
        return CGROUP_UNKNOWN;
    if (quota == CGROUP_UNLIMITED || period == CGROUP_UNLIMITED)
        return CGROUP_UNLIMITED;
    return (quota - 1) / period + 1;
}

static uint64_t folder_cpu_limit(const char *folder)
{
    return limit_lower(
        quota_to_cpus(file_number(folder, "cpu.max", 0), file_number(folder, "cpu.max", 1)),
        quota_to_cpus(file_number(folder, "cpu.cfs_quota_us", 0),
                      file_number(folder, "cpu.cfs_period_us", 0)));
}

static uint64_t folder_memory_limit(const char *folder)
{
    return limit_lower(file_number(folder, "memory.max", 0),
                       file_number(folder, "memory.limit_in_bytes", 0));
}

static bool names_include(char *names, const char *wanted)
{
    for (const char *name; (name = strsep(&names, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

/* Finds this process's group under `controller`, which is empty for the hierarchy of version 2.
 * Sets errno if it finds none. */
static bool group_find(const char *root, const char *controller, char group[PATH_MAX])
{
    FILE *file = file_open(root, "proc/self/cgroup");
    if (!file)
        return false;
    bool found = false;
    for (char line[PATH_MAX]; !found && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        found = rest && names_include(controllers, controller);
        if (found)
            snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
    errno = ENOENT;
    return found;
}

/* Returns the lowest limit from `group` up, if this line of mountinfo mounts its hierarchy. */
static uint64_t mount_limit(const char *root, const char *line, const char *controller,
                            const char *group, limit_reader *read_limit)
{
    char top[1024], point[1024], type[16], options[256], folder[PATH_MAX];
    const char *tail = strstr(line, " - ");
    if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", top, point) != 2 ||
        sscanf(tail, " - %15s %*s %255s", type, options) != 2)
        return CGROUP_UNLIMITED;
    if (*controller ? strcmp(type, "cgroup") != 0 || !names_include(options, controller)
                    : strcmp(type, "cgroup2") != 0)
        return CGROUP_UNLIMITED;

    /* A container mounts only the part of the hierarchy from `top` down. */
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, hidden) != 0 || (group[hidden] != '/' && group[hidden] != '\0'))
        return CGROUP_UNLIMITED;
    if (snprintf(folder, sizeof folder, "%s%s%s", root, point, group + hidden) >= PATH_MAX)
        return CGROUP_UNLIMITED;
    uint64_t limit = read_limit(folder);
    for (char *slash; (slash = strrchr(folder + strlen(root) + strlen(point), '/'));) {
        *slash = '\0';
        limit = limit_lower(limit, read_limit(folder));
    }
    return limit;
}

static uint64_t hierarchy_limit(const char *root, const char *controller, limit_reader *read_limit)
{
    char group[PATH_MAX];
    FILE *file =
        group_find(root, controller, group) ? file_open(root, "proc/self/mountinfo") : NULL;
    if (!file)
        return limit_without_file();
    uint64_t limit = CGROUP_UNLIMITED;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);)
        limit = limit_lower(limit, mount_limit(root, line, controller, group, read_limit));
    fclose(file);
    return limit;
}

uint64_t cgroup_cpu_limit(const char *root)
{
    return limit_lower(hierarchy_limit(root, "", folder_cpu_limit),
                       hierarchy_limit(root, "cpu", folder_cpu_limit));
}

uint64_t cgroup_memory_limit(const char *root)
{
    return limit_lower(hierarchy_limit(root, "", folder_memory_limit),
                       hierarchy_limit(root, "memory", folder_memory_limit));
}

unsigned cgroup_usable_cpus(void)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    long cpus = sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)limit_lower(cpus > 0 ? (uint64_t)cpus : 1, cgroup_cpu_limit(""));
}

uint64_t cgroup_usable_memory(void)
{
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return limit_lower(machine, cgroup_memory_limit(""));
}
