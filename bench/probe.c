#include "bench/probe.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define NOBODY 65534

static const struct mode {
    const char *name;
    double (*measure)(long count);
} modes[] = {
    {"sum", probe_sum},
    {"sum-p99", probe_sum_p99},
    {"sum-median", probe_sum_median},
    {"batches", probe_batches},
    {"plan", probe_plan},
    {"steps", probe_steps},
    {"pinned", probe_pinned},
    {"busy", probe_busy},
    {"idle", probe_idle},
    {"saturate", probe_saturate},
    {"crowd", probe_crowd},
    {"status", probe_status},
    {"ping-pong", probe_ping_pong},
    {"spin-pong", probe_spin_pong},
    {"memfd", probe_memfd},
};

void require(int status)
{
    if (status >= 0)
        return;
    fprintf(stderr, "bench_probe: %s\n", gpuoffload_error());
    exit(1);
}

void insist(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "bench_probe: %s (errno: %s)\n", what, strerror(errno));
    exit(1);
}

struct gpuoffload *connection_open(void)
{
    struct gpuoffload_connect_options options = {
        .size = sizeof options,
        .flags = getenv("BENCH_NO_POLLING") ? GPUOFFLOAD_CONNECT_NO_POLLING : 0};
    struct gpuoffload *gpu;
    require(gpuoffload_connect(&options, &gpu));
    return gpu;
}

bool input_has_ended(int timeout_ms)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, timeout_ms) > 0;
}

void say_ready(void)
{
    insist(puts("ready") >= 0 && fflush(stdout) == 0, "cannot write");
}

void descriptors_raise_limit(void)
{
    struct rlimit limit;
    insist(getrlimit(RLIMIT_NOFILE, &limit) == 0, "no descriptor limit");
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void become_another_user(void)
{
    insist(geteuid() != 0 || setuid(NOBODY) == 0, "cannot become another user");
}

int main(int count, char **arguments)
{
    long number = count == 3 ? strtol(arguments[2], NULL, 10) : 0;
    for (size_t i = 0; number > 0 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(arguments[1], modes[i].name) == 0) {
            printf("%.6g\n", modes[i].measure(number));
            return 0;
        }
    }
    fputs("Usage: bench_probe MODE COUNT (see bench/probe.h; scripts/bench runs it)\n", stderr);
    return 2;
}
