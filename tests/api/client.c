#include "tests/api/client.h"

#include <stdlib.h>
#include <string.h>

/* One of the pointers is set. */
struct possession {
    struct possession *older;
    void *memory;
    struct gpuoffload_buffer *buffer;
    struct gpuoffload_stream *stream;
    struct gpuoffload_event *event;
    struct gpuoffload_plan *plan;
    struct gpuoffload_expression *expression;
    struct gpuoffload_operation *operation;
};

const struct gpuoffload_submit blocking = {.size = sizeof blocking, .flags = GPUOFFLOAD_BLOCK};

struct client *client_new(struct gpuoffload *gpu, const char *seed)
{
    struct client *client = check_allocate(sizeof *client);
    client->gpu = gpu;
    client->stream = gpuoffload_default_stream(gpu);
    client->device = gpuoffload_stream_device(client->stream);
    client->simulated = strstr(gpuoffload_device_get(gpu, client->device)->name, "Simulated");
    client->longest = client->simulated ? 1 << 14 : THREAD_SANITIZED ? 1 << 16 : 1 << 19;
    client->random = random_seeded(seed);
    return client;
}

void client_release(struct client *client)
{
    while (client->possessions) {
        struct possession *newest = client->possessions;
        client->possessions = newest->older;
        free(newest->memory);
        gpuoffload_buffer_free(newest->buffer);
        gpuoffload_stream_free(newest->stream);
        gpuoffload_event_free(newest->event);
        gpuoffload_plan_free(newest->plan);
        gpuoffload_expression_free(newest->expression);
        gpuoffload_operation_free(newest->operation);
        free(newest);
    }
}

void client_free(struct client *client)
{
    client_release(client);
    gpuoffload_disconnect(client->gpu);
    free(client);
}

int client_setup(void **state)
{
    struct gpuoffload *gpu;
    assert_ok(gpuoffload_connect(NULL, &gpu));
    *state = client_new(gpu, *state);
    return 0;
}

int client_teardown(void **state)
{
    client_free(*state);
    return 0;
}

static struct possession *possession_new(struct client *client)
{
    struct possession *possession = check_allocate(sizeof *possession);
    possession->older = client->possessions;
    client->possessions = possession;
    return possession;
}

struct gpuoffload_view client_expression(struct client *client, const char *text,
                                         const struct gpuoffload_variable *variables, size_t count)
{
    struct possession *possession = possession_new(client);
    assert_ok(gpuoffload_expression_new(text, variables, count, &possession->expression));
    return gpuoffload_expression_view(possession->expression);
}

void *client_allocate(struct client *client, size_t size)
{
    return possession_new(client)->memory = check_allocate(size);
}

struct gpuoffload_buffer *client_buffer(struct client *client, int device, uint64_t size)
{
    struct gpuoffload_buffer **buffer = &possession_new(client)->buffer;
    if (device == GPUOFFLOAD_HOST)
        assert_ok(gpuoffload_host_buffer_new(client->gpu, size, GPUOFFLOAD_ZEROED, buffer));
    else
        assert_ok(gpuoffload_device_buffer_new(client->gpu, device, size, buffer));
    return *buffer;
}

struct gpuoffload_buffer *client_open(struct client *client, const char *name)
{
    struct gpuoffload_buffer **buffer = &possession_new(client)->buffer;
    assert_ok(gpuoffload_open(client->gpu, name, 0, buffer));
    return *buffer;
}

struct gpuoffload_stream *client_stream(struct client *client, int device)
{
    struct gpuoffload_stream **stream = &possession_new(client)->stream;
    assert_ok(gpuoffload_stream_new(client->gpu, device, stream));
    return *stream;
}

struct gpuoffload_event *client_event(struct client *client)
{
    struct gpuoffload_event **event = &possession_new(client)->event;
    assert_ok(gpuoffload_event_new(client->gpu, event));
    return *event;
}

struct gpuoffload_plan *client_plan(struct client *client)
{
    struct gpuoffload_plan **plan = &possession_new(client)->plan;
    assert_ok(gpuoffload_plan_new(client->gpu, plan));
    return *plan;
}

const struct gpuoffload_submit *client_tracked(struct client *client, uint32_t flags)
{
    struct gpuoffload_submit *submit = client_allocate(client, sizeof *submit);
    submit->size = sizeof *submit;
    submit->flags = flags;
    submit->operation = &possession_new(client)->operation;
    return submit;
}

int tracked_wait(const struct gpuoffload_submit *tracked)
{
    return gpuoffload_operation_wait(*tracked->operation, PATIENCE_MS);
}

int client_any_place(struct client *client)
{
    return random_one_in(&client->random, 2) ? GPUOFFLOAD_HOST : client->device;
}
