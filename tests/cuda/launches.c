#include "tests/cuda/launches.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static char path[64];

void launches_start(void)
{
    int descriptor = memfd_create("statistics", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    if (descriptor < 0 || setenv("GPUOFFLOAD_SIM_STATS", path, 1) != 0)
        abort();
}

static FILE *statistics_open(long position, int whence)
{
    FILE *file = fopen(path, "r");
    if (!file || fseek(file, position, whence) != 0)
        abort();
    return file;
}

long launches_mark(void)
{
    FILE *file = statistics_open(0, SEEK_END);
    long mark = ftell(file);
    fclose(file);
    return mark;
}

static uint64_t field_read(const char *line, const char *label)
{
    const char *field = strstr(line, label);
    if (!field)
        abort();
    return strtoull(field + strlen(label), NULL, 10);
}

struct traffic launches_since(long mark, const char *kernel)
{
    struct traffic traffic = {0};
    uint64_t most_loaded = 0;
    char line[512], name[64];
    FILE *file = statistics_open(mark, SEEK_SET);
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "launch %63s", name) != 1 || (kernel && strcmp(name, kernel) != 0))
            continue;
        traffic.launches++;
        uint64_t loaded = field_read(line, " loaded=");
        if (loaded > most_loaded) {
            most_loaded = loaded;
            traffic.in_flight = field_read(line, " in_flight=");
        }
        traffic.loaded += loaded;
        traffic.instructions += field_read(line, " instructions=");
        traffic.float64_operations += field_read(line, " float64=");
        traffic.distinct += field_read(line, " distinct=");
        traffic.by_vectors += field_read(line, " width16=");
        traffic.uncoalesced += field_read(line, " uncoalesced=");
    }
    fclose(file);
    return traffic;
}

unsigned launches_count_idle_kernels(long mark)
{
    unsigned listed = 0, idle = 0;
    char line[512], name[64];
    FILE *file = statistics_open(0, SEEK_SET);
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "kernel %63s", name) != 1)
            continue;
        listed++;
        if (launches_since(mark, name).launches == 0) {
            fprintf(stderr, "no test launches %s\n", name);
            idle++;
        }
    }
    fclose(file);
    if (listed == 0)
        abort();
    return idle;
}
