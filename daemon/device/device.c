#include "daemon/device/device.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "daemon/config/warnings.h"
#include "daemon/runtime/hang_pause.h"
#include "daemon/runtime/log.h"

#define HANG_CHECK_NS (250 * NS_PER_MS)
#define LONGEST_GAP_NS (2 * HANG_CHECK_NS)
#define BATCH_SIZE 64
#define AUTOMATIC_GPU_PERCENT 90

static void fatal_error_report(struct call *call)
{
    struct devices *devices = container_of(call, struct devices, fatal.call);
    devices->fatal.report(devices->fatal.message);
}

/* Any thread may call this and the next. */
static void backend_fail(void *context, const char *message)
{
    struct devices *devices = context;
    if (atomic_exchange(&devices->fatal.has_happened, true))
        return;
    snprintf(devices->fatal.message, sizeof devices->fatal.message, "%s", message);
    call_init(&devices->fatal.call, fatal_error_report);
    loop_post(&devices->fatal.call);
}

static void backend_complete(void *context, struct submission *const *submissions, size_t count)
{
    (void)context;
    for (size_t i = 0; i < count; i++)
        loop_post(&container_of(submissions[i], struct device_job, submission)->call);
}

static int backend_open(struct devices *devices, const struct backend_ops *ops, struct error *error)
{
    const struct startup_config *config = &devices->settings->startup;
    struct backend_options options = {
        .threads = (unsigned)config->threads,
        .isa = strcmp(config->isa, "auto") == 0 ? NULL : config->isa,
        .selection = *config->gpus ? config->gpus : NULL,
        .slice_bytes = config->slice_size.value,
        .poll_ns = config->poll_microseconds * NS_PER_US,
        .context = devices,
        .complete = backend_complete,
        .fail = backend_fail,
    };
    struct backend *backend;
    int status = ops->open(&options, &backend, error);
    for (uint32_t i = 0; status == 0 && i < ops->device_count(backend); i++) {
        assert(devices->count < MAX_DEVICES);
        struct device *device = &devices->all[devices->count];
        *device = (struct device){devices->count++, i, ops, backend, ops->device_info(backend, i),
                                  devices};
        devices->has_integrated_gpu |= device_is_usable(device) && device->info->is_integrated;
        if (!devices->preferred && device_is_usable(device))
            devices->preferred = device;
    }
    return status;
}

static int gpus_open(struct devices *devices, struct error *error)
{
#ifdef GPUOFFLOAD_HAVE_CUDA
    return backend_open(devices, &cuda_backend_ops, error);
#else
    (void)devices;
    return error_set(error, -ENODEV, "this gpuoffloadd was built without nvcc, so without CUDA");
#endif
}

int devices_open(struct devices *devices, const struct config *settings,
                 void (*fail)(const char *message), struct error *error)
{
    const struct startup_config *config = &settings->startup;
    devices->settings = settings;
    devices->fatal.report = fail;
    int status = strcmp(config->backend, "cpu") == 0 ? 0 : gpus_open(devices, error);
    if (status == -ENODEV && strcmp(config->backend, "auto") == 0 && !*config->gpus)
        memcpy(devices->fallback_reason, error->message, sizeof devices->fallback_reason);
    else if (status < 0)
        return error_set(error, status, "%s (to do without GPUs, use --backend cpu)",
                         error->message);
    devices->cpu = &devices->all[devices->count];
    return backend_open(devices, &cpu_backend_ops, error);
}

void devices_close(struct devices *devices)
{
    for (struct device *device = devices->all; device < devices->all + devices->count; device++) {
        assert(device->running_jobs == 0 && device->slabs.pool.reserved_bytes == 0);
        if (device->local_index == 0)
            device->ops->close(device->backend);
    }
}

static void device_send(struct call *call)
{
    struct device *device = container_of(call, struct device, send);
    while (!list_is_empty(&device->outgoing)) {
        struct submission *batch[BATCH_SIZE];
        size_t count = 0;
        for (struct list *link; count < BATCH_SIZE && (link = list_pop(&device->outgoing));)
            batch[count++] = &container_of(link, struct device_job, call.link)->submission;
        device->ops->submit(device->backend, batch, count);
    }
}

/* A long gap between two checks counts for little, because the whole process may have been
 * suspended. */
static uint64_t device_stalled_ns(struct device *device)
{
    if (device->running_jobs == 0)
        return 0; /* Its back end may be closing, so it must not be asked. */
    uint64_t now = clock_now_ns();
    uint64_t progress = device->ops->progress(device->backend, device->local_index);
    if (!hang_pause_is_in_force())
        device->stalled_ns += lesser(now - device->looked_ns, LONGEST_GAP_NS);
    if (progress != device->progress)
        device->stalled_ns = 0;
    device->progress = progress;
    device->looked_ns = now;
    return device->stalled_ns;
}

/* A GPU is named by its UUID: neither our numbers nor CUDA's need be those of nvidia-smi. */
static void device_report_hang(const struct device *device)
{
    struct devices *devices = device->devices;
    const char *advice = device == devices->cpu
                             ? "Check that the machine is not starved of CPU time "
                               "or memory, or raise hang_seconds"
                             : "Look for Xid errors in the kernel log; if it "
                               "hangs again after a restart, reset ";
    struct error hang;
    error_format(&hang, -EIO,
                 "device %u (%s) hangs: it has finished nothing for %" PRIu64
                 " s (hang_seconds). %s%s",
                 device->index, device->info->name, devices->settings->hang_seconds, advice,
                 device->info->uuid);
    backend_fail(devices, hang.message);
}

static void device_check_hang(struct call *call)
{
    struct device *device = container_of(call, struct device, hang_watch.call);
    if (device_stalled_ns(device) >= device->devices->settings->hang_seconds * NS_PER_SECOND)
        device_report_hang(device);
    else if (device->running_jobs > 0)
        watch_start_timer(&device->hang_watch, HANG_CHECK_NS);
}

void devices_start(struct devices *devices)
{
    for (struct device *device = devices->all; device < devices->all + devices->count; device++) {
        list_init(&device->outgoing);
        call_init(&device->send, device_send);
        watch_init(&device->hang_watch, -1, 0, device_check_hang);
        slab_pool_init(&device->slabs, device);
        if (device_is_usable(device))
            log_message(LOG_INFO, "device %u: %s, %s", device->index, device->info->name,
                        device->info->detail);
        else
            log_message(LOG_WARNING, "device %u is unusable: %s", device->index,
                        device->info->problem);
    }
    if (*devices->fallback_reason)
        log_message(LOG_NOTICE, "the CPU is the default device: %s", devices->fallback_reason);
}

/* The automatic limits of the pools that lie in main memory, as percentages of it. With the default
 * bookkeeping_limit, each set comes to three quarters. */
struct main_memory_split {
    double pinned, cpu_device, integrated_gpu;
};

static struct main_memory_split main_memory_split(const struct devices *devices)
{
    if (devices->has_integrated_gpu)
        return (struct main_memory_split){15, 10, 40};
    return devices->preferred == devices->cpu ? (struct main_memory_split){20, 45}
                                              : (struct main_memory_split){45, 20};
}

static uint64_t limit_resolve(struct size_limit limit, double automatic_percent, uint64_t whole)
{
    if (limit.is_automatic)
        limit.percent = automatic_percent;
    return size_limit_resolve(limit, whole);
}

static uint64_t device_limit_bytes(const struct device *device, struct main_memory_split split)
{
    const struct devices *devices = device->devices;
    struct size_limit limit = devices->settings->device_limit;
    uint64_t main_memory = devices->cpu->info->memory_bytes;
    if (device == devices->cpu)
        return limit_resolve(devices->settings->cpu_device_limit, split.cpu_device, main_memory);
    if (device->info->is_integrated && limit.is_automatic)
        return limit_resolve(limit, split.integrated_gpu,
                             lesser(device->info->memory_bytes, main_memory));
    return limit_resolve(limit, AUTOMATIC_GPU_PERCENT, device->info->memory_bytes);
}

void devices_configure(struct devices *devices)
{
    const struct config *settings = devices->settings;
    struct main_memory_split split = main_memory_split(devices);
    uint64_t largest = 0, total = 0;
    for (struct device *device = devices->all; device < devices->all + devices->count; device++) {
        uint64_t memory = device->info->memory_bytes;
        device->slabs.limit_bytes = device_limit_bytes(device, split);
        pool_keep(&device->slabs.pool, size_limit_resolve(settings->device_reserve, memory));
        if (device != devices->cpu || device == devices->preferred)
            largest = greater(largest, memory);
        total += memory;
    }
    devices->pinned_limit_bytes =
        limit_resolve(settings->pinned_limit, split.pinned, devices->cpu->info->memory_bytes);
    config_log_device_warnings(settings, largest, total);
}

void devices_trim(struct devices *devices, bool keep_reserve)
{
    for (struct device *device = devices->all; device < devices->all + devices->count; device++)
        pool_trim(&device->slabs.pool, keep_reserve ? device->slabs.pool.kept_bytes : 0);
}

struct device *device_find(struct devices *devices, uint32_t index, struct error *error)
{
    if (index >= devices->count)
        error_format(error, -ENODEV, "there is no device %u: they are numbered 0 to %u", index,
                     devices->count - 1);
    else if (!device_is_usable(&devices->all[index]))
        error_format(error, -ENODEV, "device %u is unusable: %s", index,
                     devices->all[index].info->problem);
    else
        return &devices->all[index];
    return NULL;
}

struct device *devices_least_loaded(struct devices *devices)
{
    struct device *best = devices->preferred;
    for (struct device *device = best + 1; device < devices->cpu; device++) {
        bool lighter = device->clients != best->clients ? device->clients < best->clients
                                                        : device->running_jobs < best->running_jobs;
        if (lighter && device_is_usable(device))
            best = device;
    }
    return best;
}

uint64_t devices_main_memory(const struct devices *devices)
{
    uint64_t bytes = 0;
    for (const struct device *device = devices->all; device < devices->cpu; device++)
        bytes += device_is_usable(device) ? device->info->memory_bytes : 0;
    return bytes ? bytes : devices->cpu->info->memory_bytes;
}

uint64_t devices_stalled_ns(struct devices *devices)
{
    uint64_t longest = 0;
    for (struct device *device = devices->all; device < devices->all + devices->count; device++) {
        uint64_t stalled = device_stalled_ns(device);
        longest = stalled > longest ? stalled : longest;
    }
    return longest;
}

static void device_job_finish(struct call *call)
{
    struct device_job *device_job = container_of(call, struct device_job, call);
    device_job->done(device_job);
}

static void device_job_return(struct call *call)
{
    struct device_job *device_job = container_of(call, struct device_job, call);
    assert(device_job->device->running_jobs > 0);
    device_job->device->running_jobs--;
    call_init(call, device_job_finish);
    line_join(device_job->line, call);
}

void device_submit(struct device_job *device_job, struct user *user)
{
    struct device *device = device_job->device;
    device_job->line = &user->line;
    assert(device_is_usable(device));
    if (device->running_jobs++ == 0) {
        device->stalled_ns = 0;
        device->looked_ns = clock_now_ns();
    }
    if (!watch_is_started(&device->hang_watch))
        watch_start_timer(&device->hang_watch, HANG_CHECK_NS);
    call_init(&device_job->call, device_job_return);
    list_append(&device->outgoing, &device_job->call.link);
    loop_soon(&device->send);
}

void devices_cancel(struct devices *devices, uint64_t client)
{
    for (struct device *device = devices->all; device < devices->all + devices->count; device++)
        device_send(&device->send); /* A back end can cancel only the jobs that it has. */
    for (struct device *device = devices->all; device < devices->all + devices->count; device++)
        if (device->local_index == 0)
            device->ops->cancel(device->backend, client);
}

int devices_pin(const struct devices *devices, void *memory, uint64_t size,
                uint64_t addresses[MAX_DEVICES], struct error *error)
{
    const struct device *first = devices->all;
    addresses[devices->cpu->index] = (uintptr_t)memory;
    if (!first->ops->pin)
        return 0;
    hang_pause_begin(size);
    int status = first->ops->pin(first->backend, memory, size, addresses, error);
    hang_pause_end();
    return status;
}

int devices_unpin(const struct devices *devices, void *memory, uint64_t size, struct error *error)
{
    const struct device *first = devices->all;
    return first->ops->unpin ? first->ops->unpin(first->backend, memory, size, error) : 0;
}
