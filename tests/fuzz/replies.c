/* Calls the library while the daemon in actor.c answers rightly, wrongly or not at all. */
#include <errno.h>
#include <fcntl.h>
#include <gpuoffload.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/actor.h"

#define MOST_CALLS 64
#define WATCHED_DESCRIPTORS 32
#define PATIENCE_MS 600000

static struct {
    struct choices choices;
    struct gpuoffload *gpu;
    struct gpuoffload_stream *stream;
    struct gpuoffload_buffer *buffers[2];
    struct gpuoffload_event *events[2];
    struct gpuoffload_plan *plan;
    struct gpuoffload_operation *operation;
    int callbacks_due;
} caller;

static uint32_t pick(uint32_t count)
{
    return choose(&caller.choices, count);
}

static bool succeeded(int status)
{
    require(status >= 0 || (status > -4096 && *gpuoffload_error()));
    return status >= 0;
}

static struct gpuoffload_stream *pick_stream(void)
{
    return caller.stream && pick(2) ? caller.stream : gpuoffload_default_stream(caller.gpu);
}

static struct gpuoffload_buffer **buffer_vacate(void)
{
    struct gpuoffload_buffer **slot = &caller.buffers[pick(2)];
    gpuoffload_buffer_free(*slot);
    *slot = NULL;
    return slot;
}

/* Host memory is written from end to end, so a mapping that is wrong or gone is a fault. */
static struct gpuoffload_buffer *pick_buffer(void)
{
    struct gpuoffload_buffer **slot = &caller.buffers[pick(2)];
    if (!*slot)
        succeeded(gpuoffload_device_buffer_new(caller.gpu, GPUOFFLOAD_DEFAULT_DEVICE, 4096, slot));
    if (gpuoffload_buffer_data(*slot))
        memset(gpuoffload_buffer_data(*slot), 1, gpuoffload_buffer_size(*slot));
    return *slot;
}

static void call_host_buffer(void)
{
    struct gpuoffload_buffer **slot = buffer_vacate();
    uint64_t size = 64 * pick(160);
    if (succeeded(gpuoffload_host_buffer_new(caller.gpu, size, GPUOFFLOAD_ZEROED, slot)))
        memset(gpuoffload_buffer_data(*slot), 1, size);
}

static void call_open(void)
{
    struct gpuoffload_buffer **slot = buffer_vacate();
    if (!succeeded(gpuoffload_open(caller.gpu, "name", 0, slot)))
        return;
    struct gpuoffload_view view = gpuoffload_buffer_view(*slot);
    double bytes = (double)gpuoffload_dtype_size(view.dtype);
    for (uint32_t axis = 0; axis < view.rank; axis++)
        bytes *= (double)view.shape[axis];
    require(!view.buffer || bytes <= (double)gpuoffload_buffer_size(*slot));
    require(gpuoffload_device_get(caller.gpu, gpuoffload_buffer_device(*slot)));
    int is_current = gpuoffload_buffer_is_current(*slot);
    require(!succeeded(is_current) || is_current <= 1);
}

static void call_publish(void)
{
    struct gpuoffload_layout layout = {.size = sizeof layout, .dtype = GPUOFFLOAD_UINT8};
    if (succeeded(gpuoffload_publish(pick_buffer(), "name", &layout, NULL)))
        succeeded(gpuoffload_unpublish(caller.gpu, "name"));
}

static void call_transfer(void)
{
    uint8_t bytes[300] = {0};
    struct gpuoffload_stream *stream = pick_stream();
    struct gpuoffload_buffer *buffer = pick_buffer();
    succeeded(pick(2) ? gpuoffload_upload(stream, buffer, 0, bytes, sizeof bytes)
                      : gpuoffload_download(stream, buffer, 0, bytes, sizeof bytes));
}

static void on_completion(struct gpuoffload_operation *operation, void *user_data)
{
    (void)user_data;
    succeeded(gpuoffload_operation_wait(operation, 0));
    caller.callbacks_due--;
}

static int operation_submit(struct gpuoffload_stream *stream,
                            const struct gpuoffload_submit *submit)
{
    struct gpuoffload_buffer *buffer = pick_buffer();
    struct gpuoffload_view view = gpuoffload_vector(buffer, 1 + pick(GPUOFFLOAD_FLOAT64), 8);
    struct gpuoffload_reduce_options options = {.size = sizeof options};
    struct gpuoffload_event **event = &caller.events[pick(2)];
    if (!*event)
        succeeded(gpuoffload_event_new(caller.gpu, event));
    switch (pick(6)) {
    case 0:
        return gpuoffload_reduce(stream, view, 1 + 127 * pick(256), NULL, submit);
    case 1:
        options.flags = GPUOFFLOAD_PARTIAL;
        return gpuoffload_reduce(stream, view, GPUOFFLOAD_SUM, &options, submit);
    case 2:
        return gpuoffload_fill(stream, view, &(uint64_t){0}, submit);
    case 3:
        return gpuoffload_event_record(stream, *event, submit);
    case 4:
        return gpuoffload_event_await(stream, *event, submit);
    default:
        return gpuoffload_plan_run(stream, caller.plan, submit);
    }
}

static void call_submit(void)
{
    static const uint32_t flags[] = {0, GPUOFFLOAD_TIMED, GPUOFFLOAD_NO_WAIT, GPUOFFLOAD_BLOCK};
    gpuoffload_operation_free(caller.operation);
    caller.operation = NULL;
    struct gpuoffload_submit submit = {
        .size = sizeof submit, .operation = &caller.operation, .flags = flags[pick(4)]};
    submit.callback = pick(2) ? on_completion : NULL;
    succeeded(operation_submit(pick_stream(), &submit));
    caller.callbacks_due += submit.callback && caller.operation;
}

static void call_collect(void)
{
    struct gpuoffload_result result = {.size = sizeof result};
    struct gpuoffload_partial partial;
    uint64_t queued_ns, device_ns;
    int64_t elapsed_ns;
    if (succeeded(gpuoffload_operation_result(caller.operation, &result)))
        require(gpuoffload_result_get(&result, result.ops & -result.ops).dtype);
    succeeded(gpuoffload_operation_partial(caller.operation, &partial));
    succeeded(gpuoffload_operation_timing(caller.operation, &queued_ns, &device_ns));
    succeeded(
        gpuoffload_event_elapsed(caller.events[0], caller.events[1], PATIENCE_MS, &elapsed_ns));
}

static void call_plan(void)
{
    struct gpuoffload_stream *plan_stream;
    gpuoffload_plan_free(caller.plan);
    require(gpuoffload_plan_new(caller.gpu, &caller.plan) == 0 || !caller.plan);
    if (succeeded(gpuoffload_plan_stream(caller.plan, GPUOFFLOAD_DEFAULT_DEVICE, &plan_stream)))
        succeeded(operation_submit(plan_stream, NULL));
    succeeded(gpuoffload_plan_finish(caller.plan));
}

static void call_stream(void)
{
    gpuoffload_stream_free(caller.stream);
    int device = gpuoffload_device_least_loaded(caller.gpu);
    require(!succeeded(device) || gpuoffload_device_get(caller.gpu, device)->name);
    succeeded(gpuoffload_stream_new(caller.gpu, device, &caller.stream));
}

static void call_wait(void)
{
    succeeded(pick(2) ? gpuoffload_wait(caller.gpu, PATIENCE_MS)
                      : gpuoffload_stream_wait(pick_stream(), GPUOFFLOAD_FOREVER));
}

static bool is_interrupted(void *user_data)
{
    (void)user_data;
    return actor_take_signal();
}

static void call_recover(void)
{
    uint32_t choice = pick(8);
    if (choice == 0)
        succeeded(gpuoffload_stream_acknowledge(pick_stream()));
    else if (choice == 1)
        succeeded(gpuoffload_operation_cancel(caller.operation));
    else if (choice == 2)
        succeeded(gpuoffload_operation_abandon(caller.operation));
    else if (choice == 3)
        succeeded(gpuoffload_stream_cancel(pick_stream()));
    else if (choice == 4)
        succeeded(gpuoffload_cancel(caller.gpu));
    else
        actor_signal_sleep(choice - 4);
}

static void call_dispatch(void)
{
    actor_answer();
    succeeded(gpuoffload_fd(caller.gpu));
    succeeded(gpuoffload_dispatch(caller.gpu));
}

static void call_administer(void)
{
    char *json;
    int status = pick(2) ? gpuoffload_status(caller.gpu, PATIENCE_MS, &json)
                         : gpuoffload_tune(caller.gpu, GPUOFFLOAD_DEFAULT_DEVICE, NULL, &json);
    require(succeeded(status) == (json != NULL));
    free(json);
}

static void (*const calls[])(void) = {
    call_submit, call_collect, call_host_buffer, call_open,    call_publish,  call_transfer,
    call_plan,   call_stream,  call_wait,        call_recover, call_dispatch, call_administer,
};

static void caller_finish(void)
{
    actor_hang_up();
    while (gpuoffload_dispatch(caller.gpu) >= 0)
        continue;
    require_that(caller.callbacks_due == 0, "exactly one callback for each operation");
    gpuoffload_disconnect(caller.gpu);
    gpuoffload_operation_free(caller.operation);
    gpuoffload_plan_free(caller.plan);
    gpuoffload_stream_free(caller.stream);
    for (size_t i = 0; i < 2; i++) {
        gpuoffload_buffer_free(caller.buffers[i]);
        gpuoffload_event_free(caller.events[i]);
    }
}

static int descriptors_count(void)
{
    int count = 0;
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptors = descriptors_count();
    caller = (typeof(caller)){{data, size}};
    actor_start(&caller.choices);
    struct gpuoffload_connect_options options = {.size = sizeof options,
                                                 .socket = "unused",
                                                 .flags = GPUOFFLOAD_CONNECT_NO_POLLING,
                                                 .is_interrupted = is_interrupted};
    if (succeeded(gpuoffload_connect(&options, &caller.gpu))) {
        for (int count = 0; count < MOST_CALLS && caller.choices.size > 0; count++)
            calls[pick(COUNT_OF(calls))]();
        caller_finish();
    }
    actor_hang_up();
    require_that(descriptors_count() == descriptors, "no descriptor left open");
    return 0;
}
