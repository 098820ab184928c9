/* Modules and launches. A launch copies its arguments at the call and meets memory when it runs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/driver/image.h"
#include "tests/sim/driver/mapping.h"
#include "tests/sim/driver/memory.h"
#include "tests/sim/driver/queue.h"

/* An H100's multiprocessor has this much shared memory, and keeps some of it for each block. */
#define PROCESSOR_SHARED_BYTES (228 << 10)
#define RESERVED_SHARED_BYTES 1024

struct function {
    struct object object;
    const struct program *program;
    const struct kernel *kernel;
    uint64_t launches;
    uint32_t asked_shared_bytes; /* its limit on dynamic shared memory, if that has been set */
};

struct module {
    struct object object;
    struct program *program;
    struct function **functions; /* one for each kernel */
};

/* The kernel's name follows the parameters, as the operation may outlive its module. */
struct kernel_work {
    struct operation operation;
    struct launch launch;
    uint8_t parameters[];
};

static void function_report(const struct function *function)
{
    statistics_append("kernel %s launches=%" PRIu64 " size=%" PRIu64 "\n", function->kernel->name,
                      function->launches, kernel_weight(function->kernel));
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image)
{
    DRIVER_ENTER(NEED_CONTEXT);
    if (!handle || !image)
        return CUDA_ERROR_INVALID_VALUE;
    if (trigger_fires(&settings.out_of_memory))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct program *program;
    CUresult result = image_load(image, &program);
    if (result)
        return result;
    struct module *module = object_create(OBJECT_MODULE, device_current(), sizeof *module);
    module->program = program;
    module->functions = sim_allocate(program->kernel_count * sizeof(struct function *));
    for (size_t index = 0; index < program->kernel_count; index++) {
        struct function *function =
            object_create(OBJECT_FUNCTION, device_current(), sizeof *function);
        function->program = program;
        function->kernel = &program->kernels[index];
        module->functions[index] = function;
        function_report(function);
    }
    *handle = (CUmodule)module;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule handle)
{
    DRIVER_ENTER(NEED_CONTEXT);
    struct module *module = object_get(handle, OBJECT_MODULE);
    object_destroy(&module->object);
    for (size_t index = 0; index < module->program->kernel_count; index++) {
        object_destroy(&module->functions[index]->object);
        function_report(module->functions[index]);
    }
    CUresult result = queue_drain(NULL);
    if (result)
        return result;
    free(module->functions);
    program_free(module->program);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name)
{
    DRIVER_ENTER(NEED_CONTEXT);
    const struct module *module = object_get(handle, OBJECT_MODULE);
    if (!function || !name)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t index = 0; index < module->program->kernel_count; index++) {
        if (!strcmp(module->program->kernels[index].name, name)) {
            *function = (CUfunction)module->functions[index];
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    DRIVER_ENTER(NEED_CONTEXT);
    struct function *function = object_get(handle, OBJECT_FUNCTION);
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        sim_abort("cuFuncSetAttribute: attribute %d is not simulated", attribute);
    if (value < 0 || round_up(function->kernel->shared_bytes, 16) + value > settings_shared_bytes())
        return CUDA_ERROR_INVALID_VALUE;
    function->asked_shared_bytes = value;
    return CUDA_SUCCESS;
}

static struct window window_find(void *context, uint64_t address)
{
    const struct operation *operation = context;
    const struct device *device = operation->stream->object.device;
    struct window window = {0};
    pthread_mutex_lock(&driver.lock);
    struct memory *memory = memory_at_device(address, operation->issued);
    if (memory && memory_reachable(memory, device, address)) {
        memory_require_mapped(memory);
        window = (struct window){memory_address(memory, device), &memory->region};
    } else if (mapping_exists(address, 1)) {
        sim_abort("%s used the host pointer 0x%" PRIx64, operation->call, address);
    }
    pthread_mutex_unlock(&driver.lock);
    return window;
}

static void traffic_report(const struct launch *launch)
{
    const struct traffic *traffic = launch->traffic;
    const uint64_t *loaded = traffic->loaded;
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    uint64_t shared = launch->kernel->shared_bytes + launch->dynamic_shared_bytes;
    uint64_t blocks = PROCESSOR_SHARED_BYTES / (shared + RESERVED_SHARED_BYTES);
    if (blocks > launch->kernel->resident_blocks)
        blocks = launch->kernel->resident_blocks;
    uint64_t resident_warps = blocks * ((threads + 31) / 32);
    uint64_t in_flight = traffic->stalls ? traffic->awaited_bytes / traffic->stalls : 0;
    statistics_append(
        "launch %s loaded=%" PRIu64 " distinct=%zu width1=%" PRIu64 " width2=%" PRIu64
        " width4=%" PRIu64 " width8=%" PRIu64 " width16=%" PRIu64 " uncoalesced=%" PRIu64
        " stored=%" PRIu64 " instructions=%" PRIu64 " float64=%" PRIu64 " in_flight=%" PRIu64 "\n",
        launch->kernel->name, loaded[0] + loaded[1] + loaded[2] + loaded[3] + loaded[4],
        footprint_size(launch->footprint, ACCESS_READ), loaded[0], loaded[1], loaded[2], loaded[3],
        loaded[4], traffic->uncoalesced, traffic->stored, traffic->instructions,
        traffic->float64_operations, in_flight * resident_warps);
}

/* Adds rather than flips, so that corrupting a value twice does not restore it. */
static void output_corrupt(const struct footprint *footprint)
{
    for (int kind = ACCESS_WRITE; kind <= ACCESS_ATOMIC; kind++) {
        for (size_t index = 0; index < footprint->count[kind]; index++) {
            struct span span = footprint->spans[kind][index];
            for (ptrdiff_t offset = 0; offset < span.end - span.start; offset += 8)
                span.start[offset]++;
        }
    }
}

static CUresult kernel_run(struct operation *operation)
{
    struct launch launch = container_of(operation, struct kernel_work, operation)->launch;
    struct traffic traffic = {0};
    launch.traffic = settings.statistics ? &traffic : NULL;
    enum ptx_fault fault = launch_run(&launch);
    if (launch.traffic)
        traffic_report(&launch);
    if (operation->corrupts)
        output_corrupt(&operation->footprint);
    return (CUresult)fault;
}

static bool launch_fits(const struct launch *launch, uint32_t asked_shared_bytes)
{
    static const uint32_t grid_limits[] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
    static const uint32_t block_limits[] = {PTX_MAX_THREADS, PTX_MAX_THREADS, 64};
    for (int axis = 0; axis < 3; axis++)
        if (launch->grid[axis] - 1 >= grid_limits[axis] ||
            launch->block[axis] - 1 >= block_limits[axis])
            return false;
    uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
    return threads <= PTX_MAX_THREADS && threads <= launch->kernel->max_threads &&
           launch->dynamic_shared_bytes <=
               (asked_shared_bytes ?: PTX_MAX_SHARED - round_up(launch->kernel->shared_bytes, 16));
}

static void launch_submit(struct stream *stream, const struct launch *launch, void **arguments)
{
    const struct kernel *kernel = launch->kernel;
    size_t name_size = strlen(kernel->name) + 1;
    struct kernel_work *work = sim_allocate(sizeof *work + kernel->parameter_bytes + name_size);
    for (uint32_t index = 0; index < kernel->parameter_count; index++)
        memcpy(work->parameters + kernel->parameters[index].offset, arguments[index],
               kernel->parameters[index].size);
    work->launch = *launch;
    work->launch.parameters = work->parameters;
    work->launch.window_find = window_find;
    work->launch.context = &work->operation;
    work->launch.footprint = &work->operation.footprint;
    work->operation.run = kernel_run;
    work->operation.takes_set_time = settings.kernel_us > 0;
    work->operation.call =
        memcpy(work->parameters + kernel->parameter_bytes, kernel->name, name_size);
    work->operation.corrupts = trigger_fires(&settings.corrupt_kernel);
    queue_submit_work(stream, &work->operation);
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void **arguments, void **extra)
{
    DRIVER_ENTER(NEED_CONTEXT);
    struct stream *stream = stream_for_work(stream_handle);
    if (queue_wait_for_room(stream))
        return driver.sticky_error;
    struct function *function = object_get(handle, OBJECT_FUNCTION);
    if (function->object.device != device_current())
        sim_abort("cuLaunchKernel: %s was loaded in another context", function->kernel->name);
    if (extra)
        sim_abort("cuLaunchKernel: only kernelParams is simulated");
    struct launch launch = {
        .program = function->program,
        .kernel = function->kernel,
        .grid = {grid_x, grid_y, grid_z},
        .block = {block_x, block_y, block_z},
        .dynamic_shared_bytes = shared_bytes,
        .seed = settings.seed << 32 ^ function->launches,
    };
    if (!launch_fits(&launch, function->asked_shared_bytes) ||
        (!arguments && function->kernel->parameter_count))
        return CUDA_ERROR_INVALID_VALUE;
    if (trigger_fires(&settings.launch_out_of_memory))
        return CUDA_ERROR_OUT_OF_MEMORY;
    function->launches++;
    launch_submit(stream, &launch, arguments);
    return CUDA_SUCCESS;
}
