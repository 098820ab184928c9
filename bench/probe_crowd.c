/* Another user's many busy connections, and the status as seen beside them. */
#include "bench/probe.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FLOATS 1024
#define REPLAYS_IN_FLIGHT 4

struct replayer {
    struct gpuoffload *gpu;
    struct gpuoffload_plan *plan;
};

static struct replayer replayer_open(long steps)
{
    struct replayer replayer = {connection_open()};
    struct gpuoffload_buffer *buffer;
    struct gpuoffload_stream *recorder;
    const float one = 1;
    require(gpuoffload_device_buffer_new(replayer.gpu, GPUOFFLOAD_DEFAULT_DEVICE,
                                         FLOATS * sizeof one, &buffer));
    require(gpuoffload_plan_new(replayer.gpu, &replayer.plan));
    require(gpuoffload_plan_stream(replayer.plan, GPUOFFLOAD_DEFAULT_DEVICE, &recorder));
    struct gpuoffload_view view = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT32, FLOATS);
    for (long step = 0; step < steps; step++)
        require(gpuoffload_fill(recorder, view, &one, NULL));
    require(gpuoffload_plan_finish(replayer.plan));
    return replayer;
}

/* Waits for the earlier replays, and sends more. */
static void replayer_refill(const struct replayer *replayer)
{
    struct gpuoffload_stream *stream = gpuoffload_default_stream(replayer->gpu);
    require(gpuoffload_stream_wait(stream, GPUOFFLOAD_FOREVER));
    gpuoffload_batch_begin(replayer->gpu);
    for (int i = 0; i < REPLAYS_IN_FLIGHT; i++)
        require(gpuoffload_plan_run(stream, replayer->plan, NULL));
    require(gpuoffload_batch_end(replayer->gpu));
}

/* The plans are as long as the user's default quota of handles allows, up to the limit. */
double probe_crowd(long clients)
{
    descriptors_raise_limit();
    become_another_user();
    long steps = 64000 / clients < 4096 ? 64000 / clients : 4096;
    struct replayer *replayers = calloc((size_t)clients, sizeof *replayers);
    insist(replayers, "no memory");
    for (long i = 0; i < clients; i++)
        replayers[i] = replayer_open(steps);
    for (long round = 0; !input_has_ended(0); round++) {
        for (long i = 0; i < clients; i++)
            replayer_refill(&replayers[i]);
        if (round == 0)
            say_ready();
    }
    free(replayers);
    return 0;
}

double probe_status(long count)
{
    uint64_t start = clock_now_ns();
    for (long i = 0; i < count; i++) {
        struct gpuoffload *gpu = connection_open();
        char *json;
        require(gpuoffload_status(gpu, GPUOFFLOAD_FOREVER, &json));
        insist(strstr(json, "\"totals\""), "the status is wrong");
        free(json);
        gpuoffload_disconnect(gpu);
    }
    return seconds_since(start) / (double)count;
}
