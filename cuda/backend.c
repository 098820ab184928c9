/*
 * The back end for NVIDIA GPUs. It opens the chosen ones and hands each job to its GPU's thread.
 * The slow memory calls run on the caller's thread.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "cuda/chosen_gpus.h"
#include "cuda/gpu_thread.h"
#include "cuda/job_kinds.h"
#include "cuda/pinning.h"

struct selected_gpu {
    struct gpu *gpu;
    struct gpu_thread *thread; /* NULL for an unusable GPU */
};

struct cuda_backend {
    struct driver driver;
    struct backend_options options;
    struct selected_gpu devices[BACKEND_MAX_DEVICES];
    uint32_t device_count;
    const struct selected_gpu *pinning; /* a usable one, whose context owns every pinned range */
    struct gpu *gpus;                   /* all that the driver sees */
};

/* After a fatal error the driver is left alone: its teardown can hang. */
static void cuda_close(struct backend *handle)
{
    struct cuda_backend *backend = (struct cuda_backend *)handle;
    bool failed = false;
    for (uint32_t i = 0; i < backend->device_count; i++) {
        if (backend->devices[i].thread) {
            failed |= gpu_thread_has_failed(backend->devices[i].thread);
            gpu_thread_stop(backend->devices[i].thread);
        }
    }
    for (uint32_t i = 0; i < backend->device_count && !failed; i++)
        gpu_close(backend->devices[i].gpu);
    free(backend->gpus);
    free(backend);
}

static void problem_note(struct gpu *gpu, const struct error *error)
{
    snprintf(gpu->info.problem, sizeof gpu->info.problem, "%s", error->message);
}

/* Returns how many GPUs the driver sees. */
static int gpus_identify(struct cuda_backend *backend, struct error *error)
{
    const struct driver *driver = &backend->driver;
    int count = 0;
    int status = driver_check(driver, driver->device_count(&count), "counting the GPUs", error);
    if (status < 0)
        return status;
    if (count <= 0)
        return error_set(error, -ENODEV, "the NVIDIA driver sees no GPU; check nvidia-smi");
    count = (int)lesser(count, BACKEND_MAX_DEVICES);
    backend->gpus = calloc(count, sizeof *backend->gpus);
    if (!backend->gpus)
        return error_set(error, -ENOMEM, "out of memory for a list of %d GPUs", count);
    for (int i = 0; i < count; i++) {
        struct error problem;
        if (gpu_identify(&backend->gpus[i], driver, i, &problem) < 0)
            problem_note(&backend->gpus[i], &problem);
    }
    return count;
}

static void device_open(struct selected_gpu *device, const struct backend_options *options)
{
    struct gpu *gpu = device->gpu;
    struct error problem;
    if (gpu->info.problem[0])
        return;
    if (gpu_open(gpu, options->slice_bytes, &problem) < 0 ||
        gpu_thread_start(gpu, options, &device->thread, &problem) < 0) {
        gpu_close(gpu);
        problem_note(gpu, &problem);
    }
}

static int devices_open(struct cuda_backend *backend, struct error *error)
{
    uint32_t chosen[BACKEND_MAX_DEVICES] = {0};
    int count = gpus_identify(backend, error);
    if (count > 0)
        count = gpus_choose(backend->options.selection, backend->gpus, count, chosen, error);
    if (count < 0)
        return count;
    backend->device_count = count;
    for (int i = 0; i < count; i++) {
        struct selected_gpu *device = &backend->devices[i];
        device->gpu = &backend->gpus[chosen[i]];
        device_open(device, &backend->options);
        if (device->thread && !backend->pinning)
            backend->pinning = device;
    }
    if (backend->pinning)
        return 0;
    const struct gpu *first = &backend->gpus[chosen[0]];
    return error_set(error, -EIO, "no GPU is usable: GPU %d (%s): %s", first->index,
                     first->info.name, first->info.problem);
}

static int cuda_open(const struct backend_options *options, struct backend **opened,
                     struct error *error)
{
    struct cuda_backend *backend = calloc(1, sizeof *backend);
    if (!backend)
        return error_set(error, -ENOMEM, "out of memory for the CUDA back end");
    backend->options = *options;
    int status = driver_open(&backend->driver, error);
    if (status == 0)
        status = devices_open(backend, error);
    if (status < 0)
        cuda_close((struct backend *)backend);
    else
        *opened = (struct backend *)backend;
    return status;
}

static CUresult device_select(const struct selected_gpu *device)
{
    return device->gpu->driver->context_set_current(device->gpu->context);
}

/* An unknown error need not be fatal. If it is, the driver gives an error for any query too. */
static bool device_is_lost(const struct selected_gpu *device, CUresult result)
{
    if (result != CUDA_ERROR_UNKNOWN)
        return driver_result_is_fatal(result);
    result = device->gpu->driver->stream_query(device->gpu->streams[CHANNEL_PRIORITY_UPLOAD]);
    return result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
}

/* A fault of earlier work shows in whichever call comes next, which may be one of these. */
static int device_check(const struct selected_gpu *device, CUresult result, const char *verb,
                        uint64_t size, struct error *error)
{
    if (result == CUDA_SUCCESS)
        return 0;
    char action[96];
    if (size > 0)
        snprintf(action, sizeof action, "%s of %" PRIu64 " bytes", verb, size);
    int status = driver_check(device->gpu->driver, result, size > 0 ? action : verb, error);
    if (device_is_lost(device, result))
        gpu_thread_fail(device->thread, error);
    return status;
}

static int cuda_allocate(struct backend *handle, uint32_t number, uint64_t size, uint64_t *address,
                         struct error *error)
{
    struct cuda_backend *backend = (struct cuda_backend *)handle;
    const struct selected_gpu *device = &backend->devices[number];
    CUdeviceptr pointer = 0;
    CUresult result = device_select(device);
    if (!result)
        result = backend->driver.memory_allocate(&pointer, greater(size, 1));
    *address = pointer;
    return device_check(device, result, "allocating GPU memory", size, error);
}

/* A failure is left for the allocation that follows to report. */
static uint64_t cuda_free_bytes(struct backend *handle, uint32_t number)
{
    struct cuda_backend *backend = (struct cuda_backend *)handle;
    size_t available, total;
    if (device_select(&backend->devices[number]) || backend->driver.memory_info(&available, &total))
        return UINT64_MAX;
    return available;
}

static void cuda_release(struct backend *handle, uint32_t number, uint64_t address, uint64_t size)
{
    struct cuda_backend *backend = (struct cuda_backend *)handle;
    const struct selected_gpu *device = &backend->devices[number];
    if (gpu_thread_has_failed(device->thread))
        return;
    struct error error;
    CUresult result = device_select(device);
    if (!result)
        result = backend->driver.memory_free(address);
    device_check(device, result, "freeing GPU memory", size, &error);
}

/*
 * How much one registration takes of the `size` bytes at `memory`, from `offset` on. Kernels need
 * adjacent addresses for adjacent parts, which the driver promises only if it uses the host's own.
 */
static uint64_t part_size(const struct cuda_backend *backend, const char *memory, uint64_t size,
                          uint64_t offset)
{
    if (size <= PINNED_PART_BYTES || !backend->pinning->gpu->uses_host_addresses)
        return size;
    return bytes_before_cut(memory + offset, size - offset);
}

/* Unpins the parts that start before `end`. */
static int parts_unpin(const struct cuda_backend *backend, char *memory, uint64_t size,
                       uint64_t end, struct error *error)
{
    CUresult result = device_select(backend->pinning);
    for (uint64_t offset = 0; offset < end && !result;
         offset += part_size(backend, memory, size, offset))
        result = backend->driver.host_unregister(memory + offset);
    return device_check(backend->pinning, result, "unpinning host memory", 0, error);
}

static int cuda_unpin(struct backend *handle, void *memory, uint64_t size, struct error *error)
{
    return parts_unpin((struct cuda_backend *)handle, memory, size, size, error);
}

static int pinned_addresses(struct cuda_backend *backend, void *memory, uint64_t size,
                            uint64_t *addresses, struct error *error)
{
    int status = 0;
    for (uint32_t i = 0; i < backend->device_count && status == 0; i++) {
        const struct selected_gpu *device = &backend->devices[i];
        CUdeviceptr pointer = 0;
        if (device->thread) {
            CUresult result = device_select(device);
            if (!result)
                result = backend->driver.host_address(&pointer, memory, 0);
            status = device_check(device, result, "mapping host memory", size, error);
        }
        addresses[i] = pointer;
    }
    return status;
}

static int cuda_pin(struct backend *handle, void *memory, uint64_t size, uint64_t *addresses,
                    struct error *error)
{
    struct cuda_backend *backend = (struct cuda_backend *)handle;
    CUresult result = device_select(backend->pinning);
    uint64_t pinned = 0;
    while (pinned < size && !result) {
        uint64_t part = part_size(backend, memory, size, pinned);
        result = backend->driver.host_register((char *)memory + pinned, part,
                                               CU_MEMHOSTREGISTER_PORTABLE |
                                                   CU_MEMHOSTREGISTER_DEVICEMAP);
        pinned += result ? 0 : part;
    }
    int status = device_check(backend->pinning, result, "pinning host memory", size, error);
    if (status == 0)
        status = pinned_addresses(backend, memory, size, addresses, error);
    struct error ignored;
    if (status < 0)
        parts_unpin(backend, memory, size, pinned, &ignored);
    return status;
}

static uint32_t cuda_device_count(const struct backend *handle)
{
    const struct cuda_backend *backend = (const struct cuda_backend *)handle;
    return backend->device_count;
}

static const struct device_info *cuda_device_info(const struct backend *handle, uint32_t device)
{
    const struct cuda_backend *backend = (const struct cuda_backend *)handle;
    return &backend->devices[device].gpu->info;
}

static uint64_t cuda_scratch_bytes(const struct backend *handle, uint32_t device,
                                   const struct job *job, const struct knob_values *knobs)
{
    const struct cuda_backend *backend = (const struct cuda_backend *)handle;
    return job_scratch_bytes(backend->devices[device].gpu, job, knobs);
}

static void cuda_submit(struct backend *handle, struct submission *const *submissions, size_t count)
{
    struct cuda_backend *backend = (struct cuda_backend *)handle;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t device = submissions[first]->device;
        while (end < count && submissions[end]->device == device)
            end++;
        backlog_submit(gpu_thread_backlog(backend->devices[device].thread), submissions + first,
                       end - first);
    }
}

static void cuda_cancel(struct backend *handle, uint64_t client)
{
    struct cuda_backend *backend = (struct cuda_backend *)handle;
    for (uint32_t i = 0; i < backend->device_count; i++)
        if (backend->devices[i].thread)
            backlog_cancel(gpu_thread_backlog(backend->devices[i].thread), client);
}

static uint64_t cuda_progress(const struct backend *handle, uint32_t device)
{
    const struct cuda_backend *backend = (const struct cuda_backend *)handle;
    const struct gpu_thread *thread = backend->devices[device].thread;
    return thread ? gpu_thread_progress(thread) : 0;
}

const struct backend_ops cuda_backend_ops = {
    .name = "cuda",
    .open = cuda_open,
    .close = cuda_close,
    .allocate = cuda_allocate,
    .free_bytes = cuda_free_bytes,
    .release = cuda_release,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .device_count = cuda_device_count,
    .device_info = cuda_device_info,
    .scratch_bytes = cuda_scratch_bytes,
    .submit = cuda_submit,
    .cancel = cuda_cancel,
    .progress = cuda_progress,
};
