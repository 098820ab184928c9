/*
 * gpuoffloadd --backend cuda -- gpu_churn
 *
 * Times small sums alone, and then beside clients that come and go. Pinning, unpinning and freeing
 * their memory are driver calls that may pause everyone.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "bench/gpu/client.h"
#include "bench/gpu/fatal.h"

#define COUNT 1024
#define MAX_SUMS 1000000
#define PHASE_NS UINT64_C(2000000000)
#define MIN_VISITS 3

/* Large enough to be an allocation of its own, which is freed when its client leaves. */
#define VISITOR_BYTES (UINT64_C(256) << 20)
#define SIMULATED_VISITOR_BYTES (UINT64_C(64) << 10)

struct shared {
    atomic_bool should_stop;
    atomic_uint visits;
};

/* Returns a vector on the GPU whose values are all `value`. */
static struct gpuoffload_view vector_fill(struct gpuoffload *gpu, uint64_t bytes, float value)
{
    struct gpuoffload_buffer *buffer;
    client_check(gpuoffload_device_buffer_new(gpu, GPUOFFLOAD_DEFAULT_DEVICE, bytes, &buffer));
    struct gpuoffload_view view = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT32, COUNT);
    client_check(gpuoffload_fill(gpuoffload_default_stream(gpu), view, &value, NULL));
    return view;
}

static void sum_check(struct gpuoffload *gpu, struct gpuoffload_view view, double right)
{
    struct gpuoffload_result result = {.size = sizeof result};
    client_check(gpuoffload_reduce_wait(gpuoffload_default_stream(gpu), view, GPUOFFLOAD_SUM, NULL,
                                        &result));
    if (result.sum.real != right)
        fatal("a small sum is %.17g, not %.17g", result.sum.real, right);
}

static void visitors_run(struct shared *shared, uint64_t bytes)
{
    while (!shared->should_stop) {
        struct gpuoffload *gpu = client_connect();
        struct gpuoffload_buffer *pinned;
        client_check(gpuoffload_host_buffer_new(gpu, bytes / 4, 0, &pinned));
        struct gpuoffload_view view = vector_fill(gpu, bytes, 3);
        sum_check(gpu, view, 3 * COUNT);
        gpuoffload_buffer_free(view.buffer);
        gpuoffload_buffer_free(pinned);
        gpuoffload_disconnect(gpu);
        shared->visits++;
    }
}

static int time_compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* With `shared`, it goes on until some visitors have come and gone, or their process has ended. */
static void sums_time(struct gpuoffload *gpu, struct gpuoffload_view view, const char *label,
                      const struct shared *shared)
{
    bool is_simulated = client_gpu_is_simulated(gpu);
    uint64_t *times = allocate(MAX_SUMS, sizeof *times), now = clock_now_ns();
    uint64_t end = now + (is_simulated ? 0 : PHASE_NS);
    siginfo_t ended = {0};
    size_t count = 0;
    do {
        uint64_t start = clock_now_ns();
        sum_check(gpu, view, COUNT);
        now = clock_now_ns();
        times[count++] = now - start;
        if (shared && now >= end)
            waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
    } while (count < MAX_SUMS &&
             (now < end || (shared && shared->visits < MIN_VISITS && !ended.si_pid)));
    qsort(times, count, sizeof *times, time_compare);
    size_t median = count / 2, tail = count - 1 - count / 100;
    if (is_simulated)
        printf("%-32s right answers\n", label);
    else
        printf("%-32s median %.1f us, p99 %.1f us, worst %.1f us, of %zu\n", label,
               (double)times[median] / 1e3, (double)times[tail] / 1e3,
               (double)times[count - 1] / 1e3, count);
    free(times);
}

int main(void)
{
    struct shared *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        fatal("cannot map a shared page: %s", strerror(errno));
    struct gpuoffload *gpu = client_connect();
    struct gpuoffload_view view = vector_fill(gpu, COUNT * sizeof(float), 1);
    uint64_t bytes = client_gpu_is_simulated(gpu) ? SIMULATED_VISITOR_BYTES : VISITOR_BYTES;
    sum_check(gpu, view, COUNT);
    sums_time(gpu, view, "alone", NULL);

    fflush(stdout);
    pid_t child = fork();
    if (child < 0)
        fatal("cannot run a process for the visitors: %s", strerror(errno));
    if (child == 0) {
        visitors_run(shared, bytes);
        _exit(0);
    }
    sums_time(gpu, view, "beside clients that come and go", shared);
    shared->should_stop = true;
    int status;
    if (waitpid(child, &status, 0) != child || status != 0)
        fatal("a client that came and went failed");
    printf("%u clients came and went.\n", shared->visits);
    gpuoffload_buffer_free(view.buffer);
    gpuoffload_disconnect(gpu);
    return 0;
}
