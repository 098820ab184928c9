/* Small operations through the real library and daemon, with every answer checked. */
#include "bench/probe.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SMALL 1024
#define TINY 64
#define BATCH 64
#define STEPS 32
#define WARM_UP 200

/* A connection with a device buffer full of ones. It lasts until the process ends. */
struct ones {
    struct gpuoffload *gpu;
    struct gpuoffload_stream *stream;
    struct gpuoffload_view view;
};

static const struct gpuoffload_submit blocking = {.size = sizeof blocking,
                                                  .flags = GPUOFFLOAD_BLOCK};

static struct ones ones_open(uint64_t count)
{
    struct ones ones = {connection_open()};
    struct gpuoffload_buffer *buffer;
    const float one = 1;
    require(gpuoffload_device_buffer_new(ones.gpu, GPUOFFLOAD_DEFAULT_DEVICE, count * sizeof one,
                                         &buffer));
    ones.stream = gpuoffload_default_stream(ones.gpu);
    ones.view = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT32, count);
    require(gpuoffload_fill(ones.stream, ones.view, &one, &blocking));
    return ones;
}

static void ones_sum(const struct ones *ones, long times)
{
    for (long i = 0; i < times; i++) {
        struct gpuoffload_result result = {.size = sizeof result};
        require(gpuoffload_reduce_wait(ones->stream, ones->view, GPUOFFLOAD_SUM, NULL, &result));
        insist(result.sum.real == (double)ones->view.shape[0], "a sum is wrong");
    }
}

double probe_sum(long count)
{
    struct ones ones = ones_open(SMALL);
    ones_sum(&ones, WARM_UP);
    uint64_t start = clock_now_ns();
    ones_sum(&ones, count);
    return seconds_since(start) / (double)count;
}

static int seconds_compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* The pauses keep this client from holding a core, so each sum meets the other user's work. */
static double sum_percentile(long count, long percent)
{
    struct ones ones = ones_open(SMALL);
    double *times = calloc((size_t)count, sizeof *times);
    insist(times, "no memory");
    for (long i = 0; i < count; i++) {
        usleep(500);
        uint64_t start = clock_now_ns();
        ones_sum(&ones, 1);
        times[i] = seconds_since(start);
    }
    qsort(times, (size_t)count, sizeof *times, seconds_compare);
    double time = times[count * percent / 100];
    free(times);
    return time;
}

double probe_sum_p99(long count)
{
    return sum_percentile(count, 99);
}

double probe_sum_median(long count)
{
    return sum_percentile(count, 50);
}

static void batch_sum(const struct ones *ones)
{
    struct gpuoffload_operation *operations[BATCH];
    gpuoffload_batch_begin(ones->gpu);
    for (int i = 0; i < BATCH; i++) {
        struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &operations[i]};
        require(gpuoffload_reduce(ones->stream, ones->view, GPUOFFLOAD_SUM, NULL, &submit));
    }
    require(gpuoffload_batch_end(ones->gpu));
    for (int i = 0; i < BATCH; i++) {
        struct gpuoffload_result result = {.size = sizeof result};
        require(gpuoffload_operation_result(operations[i], &result));
        insist(result.sum.real == TINY, "a sum is wrong");
        gpuoffload_operation_free(operations[i]);
    }
}

double probe_batches(long count)
{
    struct ones ones = ones_open(TINY);
    uint64_t start = 0;
    for (long i = -WARM_UP; i < count; i++) {
        start = i == 0 ? clock_now_ns() : start;
        batch_sum(&ones);
    }
    return seconds_since(start) / (double)(count * BATCH);
}

/* Step i sums the first TINY + i ones into element i of `sums`. */
static void steps_submit(struct gpuoffload_stream *stream, const struct ones *ones,
                         struct gpuoffload_buffer *sums, const struct gpuoffload_submit *submit)
{
    for (uint64_t i = 0; i < STEPS; i++) {
        struct gpuoffload_output output = {
            GPUOFFLOAD_SUM,
            gpuoffload_index(gpuoffload_vector(sums, GPUOFFLOAD_FLOAT64, STEPS), 0, i)};
        struct gpuoffload_reduce_options options = {
            .size = sizeof options, .outputs = &output, .output_count = 1};
        require(gpuoffload_reduce(stream, gpuoffload_slice(ones->view, 0, 0, TINY + i, 1),
                                  GPUOFFLOAD_SUM, &options, submit));
    }
}

static double steps_measure(long count, bool planned)
{
    struct ones ones = ones_open(SMALL);
    struct gpuoffload_buffer *sums;
    struct gpuoffload_plan *plan;
    struct gpuoffload_stream *recorder;
    require(gpuoffload_host_buffer_new(ones.gpu, STEPS * sizeof(double), 0, &sums));
    require(gpuoffload_plan_new(ones.gpu, &plan));
    require(gpuoffload_plan_stream(plan, GPUOFFLOAD_DEFAULT_DEVICE, &recorder));
    steps_submit(recorder, &ones, sums, NULL);
    require(gpuoffload_plan_finish(plan));
    double *results = gpuoffload_buffer_data(sums);
    uint64_t start = 0;
    for (long i = -WARM_UP / 10; i < count; i++) {
        start = i == 0 ? clock_now_ns() : start;
        if (planned)
            require(gpuoffload_plan_run(ones.stream, plan, &blocking));
        else
            steps_submit(ones.stream, &ones, sums, &blocking);
        for (int step = 0; step < STEPS; results[step++] = 0)
            insist(results[step] == TINY + step, "a step's sum is wrong");
    }
    return seconds_since(start) / (double)count;
}

double probe_plan(long count)
{
    return steps_measure(count, true);
}

double probe_steps(long count)
{
    return steps_measure(count, false);
}

double probe_pinned(long count)
{
    struct gpuoffload *gpu = connection_open();
    uint64_t start = 0;
    for (long i = -2; i < count; i++) {
        struct gpuoffload_buffer *buffer;
        start = i == 0 ? clock_now_ns() : start;
        require(gpuoffload_host_buffer_new(gpu, 16 << 20, 0, &buffer));
        gpuoffload_buffer_free(buffer);
    }
    return seconds_since(start) / (double)count;
}

double probe_busy(long clients)
{
    /* All count the sums that end within the same stretch of time. */
    const uint64_t from = clock_now_ns() + 300 * NS_PER_MS, length = 500 * NS_PER_MS;
    long *total =
        mmap(NULL, sizeof *total, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    insist(total != MAP_FAILED, "cannot map");
    for (long i = 0; i < clients; i++) {
        pid_t child = fork();
        insist(child >= 0, "cannot fork");
        if (child > 0)
            continue;
        struct ones ones = ones_open(SMALL);
        long done = 0;
        for (uint64_t now; (now = clock_now_ns()) < from + length; done += now >= from)
            ones_sum(&ones, 1);
        __atomic_fetch_add(total, done, __ATOMIC_RELAXED);
        _exit(0);
    }
    for (int status; wait(&status) > 0;)
        insist(status == 0, "a client failed");
    return (double)length * 1e-9 / (double)*total;
}

double probe_idle(long clients)
{
    descriptors_raise_limit();
    for (long i = 0; i < clients; i++)
        connection_open();
    say_ready();
    input_has_ended(-1);
    return 0;
}

double probe_saturate(long floats)
{
    become_another_user();
    struct ones ones = ones_open((uint64_t)floats);
    say_ready();
    while (!input_has_ended(0)) {
        for (int i = 0; i < 3; i++)
            require(gpuoffload_reduce(ones.stream, ones.view, GPUOFFLOAD_SUM, NULL, NULL));
        ones_sum(&ones, 1);
    }
    return 0;
}
