/* The machine that the settings describe, the faults they inject, and the statistics. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/sim/checks/harness.h"

/* A path that exists from the moment a scenario calls flag_raise. */
#define FLAG "/proc/self/fd/200"

static void flag_raise(void)
{
    assert_int_equal(dup2(STDERR_FILENO, 200), 200);
}

static void the_stub_touches_nothing(void)
{
    int version = -1;
    const char *name = NULL;
    assert_int_equal(cuInit(0), CUDA_ERROR_STUB_LIBRARY);
    assert_int_equal(cuDriverGetVersion(&version), CUDA_ERROR_STUB_LIBRARY);
    assert_int_equal(cuGetErrorName(CUDA_SUCCESS, &name), CUDA_ERROR_STUB_LIBRARY);
    assert_true(version == -1 && !name);
}

static void init_fails(void)
{
    assert_int_equal(cuInit(0), *(const int *)scenario_data);
}

static void a_symbol_is_missing(void)
{
    void *library = dlopen(INCOMPLETE_DRIVER, RTLD_NOW);
    assert_non_null(library);
    assert_non_null(dlsym(library, "cuMemAlloc_v2"));
    assert_null(dlsym(library, "cuMemHostRegister_v2"));
}

static void the_machine_is_as_set(void)
{
    int value;
    OK(cuInit(0));
    OK(cuDriverGetVersion(&value));
    assert_int_equal(value, 11040);
    OK(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    assert_int_equal(value, 7);
    OK(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
    assert_int_equal(value, 6);
}

static void visible_devices_are_chosen(void)
{
    char name[32];
    int count;
    CUuuid uuid;
    setenv("CUDA_VISIBLE_DEVICES", "2,GPU-afcd1d7b-39,9,1", 1);
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    assert_int_equal(count, 2);
    OK(cuDeviceGetName(name, sizeof name, 0));
    assert_string_equal(name, "Simulated GPU 2");
    OK(cuDeviceGetUuid_v2(&uuid, 1));
    assert_memory_equal(uuid.bytes, "\xaf\xcd\x1d\x7b\x39", 5);
}

static void no_device_is_visible(void)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    assert_int_equal(cuInit(0), CUDA_ERROR_NO_DEVICE);
}

static void one_device_is_unusable(void)
{
    context_open(0);
    assert_int_equal(cuDevicePrimaryCtxRetain(&gpu.context, 1), 46);
    context_open(2);
}

static void memory_runs_out_once(void)
{
    context_open(0);
    OK(cuMemAlloc(&gpu.memory, 1));
    assert_false(statistics_contain("injected"));
    assert_int_equal(cuEventCreate(&gpu.event, 0), CUDA_ERROR_OUT_OF_MEMORY);
    assert_true(statistics_contain("injected OOM\n"));
    OK(cuEventCreate(&gpu.event, 0));
}

static void pinning_fails_from_the_second_on(void)
{
    gpu_open();
    for (int attempt = 0; attempt < 2; attempt++)
        assert_int_equal(cuMemHostRegister(host_map(1), 1, PINNED), CUDA_ERROR_OPERATING_SYSTEM);
}

static void *page_register(void *page)
{
    OK(cuCtxSetCurrent(gpu.context));
    OK(cuMemHostRegister(page, 4096, PINNED));
    assert_int_equal(access(FLAG, F_OK), 0);
    return NULL;
}

static void pinning_is_held_while_other_calls_go_on(void)
{
    gpu_open();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, page_register, host_map(4096)), 0);
    while (!statistics_contain("injected PIN_HOLD"))
        usleep(1000);
    for (int round = 0; round < 20; round++) {
        OK(cuMemsetD8Async(gpu.memory, 0, 1, gpu.stream));
        OK(cuStreamSynchronize(gpu.stream));
    }
    flag_raise();
    assert_int_equal(pthread_join(thread, NULL), 0);
}

static void a_fault_is_sticky(void)
{
    gpu_open();
    OK(cuMemsetD8Async(gpu.mapped, 1, 1, gpu.stream));
    OK(cuStreamSynchronize(gpu.stream));
    flag_raise();
    OK(cuMemsetD8Async(gpu.mapped, 2, 1, gpu.stream));
    assert_int_equal(cuStreamSynchronize(gpu.stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(cuStreamSynchronize(gpu.other_stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(cuMemFree(gpu.memory), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(gpu.host[0], 1);
}

static void one_stream_never_finishes(void)
{
    gpu_open();
    OK(cuMemsetD8Async(gpu.memory, 0, 1, gpu.stream));
    OK(cuEventRecord(gpu.event, gpu.stream));
    for (int round = 0; round < 20; round++) {
        OK(cuMemsetD8Async(gpu.memory + 1, 0, 1, gpu.other_stream));
        OK(cuStreamSynchronize(gpu.other_stream));
    }
    assert_int_equal(cuEventQuery(gpu.event), CUDA_ERROR_NOT_READY);
}

static void output_is_corrupted(void)
{
    gpu_open();
    OK(kernel_launch(kernel_load("st.global.u16 [%base], 0x1010;"), 1, gpu.memory, gpu.stream));
    OK(cuMemcpyDtoHAsync(gpu.host, gpu.memory, 2, gpu.stream));
    OK(cuStreamSynchronize(gpu.stream));
    assert_memory_equal(gpu.host, scenario_data, 2);
}

static void launches_are_counted(void)
{
    gpu_open();
    CUmodule module;
    CUfunction kernel;
    OK(cuModuleLoadData(&module, kernel_text("")));
    assert_true(statistics_contain("kernel probe launches=0 "));
    OK(cuModuleGetFunction(&kernel, module, "probe"));
    OK(kernel_launch(kernel, 1, 0, gpu.stream));
    OK(kernel_launch(kernel, 1, 0, gpu.stream));
    OK(cuModuleUnload(module));
    assert_true(statistics_contain("kernel probe launches=2 "));
}

static void loads_are_counted(void)
{
    gpu_open();
    CUfunction kernel = kernel_load("mad.wide.u32 %d0, %thread, 16, %base;"
                                    "ld.global.nc.v4.u32 {%r0, %r1, %r2, %r3}, [%d0];"
                                    "ld.global.u32 %r0, [%d0]; ld.global.u8 %r0, [%base+2000];"
                                    "st.global.u16 [%d0], 0;");
    OK(kernel_launch(kernel, 64, gpu.memory, gpu.stream));
    OK(cuStreamSynchronize(gpu.stream));
    assert_true(statistics_contain("launch probe loaded=1344 distinct=1025 width1=64 width2=0 "
                                   "width4=256 width8=0 width16=1024 uncoalesced=256 stored=128 "));
}

/* One warp waits first for two loads of 4 bytes a lane, and then for one of 16. */
static void costs_are_counted(void)
{
    gpu_open();
    const char *const bodies[] = {"", "ld.global.u32 %r0, [%base]; ld.global.u32 %r1, [%base+4];"
                                      "mov.b32 %r2, %r1; add.u32 %r0, %r0, %r2;"
                                      "ld.global.v2.u64 {%d0, %d1}, [%base];"
                                      "add.rn.f64 %d0, %d0, %d1; add.u64 %d0, %d0, %d1;"};
    for (size_t index = 0; index < COUNT_OF(bodies); index++)
        OK(kernel_launch(kernel_load(bodies[index]), 32, gpu.memory, gpu.stream));
    OK(cuStreamSynchronize(gpu.stream));
    assert_true(statistics_contain(" instructions=2 float64=0 in_flight=0\n"));
    assert_true(statistics_contain(" instructions=9 float64=1 in_flight=384\n"));
}

static const struct scenario scenarios[] = {
    {SCENARIO(the_stub_touches_nothing), .settings = {"STUB=1"}},
    {"init_error", init_fails, .settings = {"INIT_ERROR=803"}, .data = &(const int){803}},
    {"no_device", init_fails, .settings = {"DEVICES=0"}, .data = &(const int){100}},
    {"bad_number", gpu_open, "DEVICES cannot be 'two'", .settings = {"DEVICES=two"}},
    {"bad_trigger", gpu_open, "HANG cannot be 'soon'", .settings = {"HANG=soon"}},
    {SCENARIO(a_symbol_is_missing)},
    {SCENARIO(the_machine_is_as_set),
     .settings = {"DRIVER_VERSION=11040", "SMS=7", "CAPABILITY=86"}},
    {SCENARIO(visible_devices_are_chosen), .settings = {"DEVICES=3"}},
    {SCENARIO(no_device_is_visible)},
    {SCENARIO(one_device_is_unusable), .settings = {"DEVICES=3", "UNUSABLE_DEVICE=1"}},
    {SCENARIO(memory_runs_out_once), .settings = {"OOM=3"}},
    {SCENARIO(pinning_fails_from_the_second_on), .settings = {"PIN_FAIL=2+"}},
    {SCENARIO(pinning_is_held_while_other_calls_go_on),
     .settings = {"PIN_HOLD=2", "PIN_RELEASE=" FLAG}},
    {SCENARIO(a_fault_is_sticky), .says = "injected fault", .settings = {"FAULT=" FLAG}},
    {SCENARIO(one_stream_never_finishes), .settings = {"HANG=1"}},
    {"corrupt_kernel", output_is_corrupted, .settings = {"CORRUPT_KERNEL=1"}, .data = "\x11\x10"},
    {"corrupt_copy", output_is_corrupted, .settings = {"CORRUPT_COPY=1"}, .data = "\x10\x11"},
    {SCENARIO(launches_are_counted)},
    {SCENARIO(loads_are_counted)},
    {SCENARIO(costs_are_counted)},
};

int main(void)
{
    return scenarios_run("settings", scenarios, COUNT_OF(scenarios));
}
