#include "bench/gpu/ceiling.h"

#include <dlfcn.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "bench/gpu/ceiling_kernels.h"
#include "bench/gpu/fatal.h"
#include "cuda/driver.h"

#define BLOCK_BYTES (UINT64_C(16) * CEILING_THREADS * CEILING_LOADS)

__asm__(".pushsection .rodata\n.balign 16\nceiling_image:\n"
        ".incbin \"" CEILING_IMAGE_PATH "\"\n.popsection");
extern const char ceiling_image[] __attribute__((visibility("hidden")));

static struct driver driver;
static CUdevice device;
static CUstream stream;
static CUfunction plain_read, float64_adds;
static CUdeviceptr memory;
static unsigned blocks;

static void check(CUresult result, const char *action)
{
    struct error error;
    if (driver_check(&driver, result, action, &error) < 0)
        fatal("the plain read: %s", error.message);
}

void ceiling_open(int ordinal, uint64_t size)
{
    struct error error;
    CUcontext context;
    CUmodule module;
    if (driver_open(&driver, &error) < 0)
        fatal("the plain read: %s", error.message);
    blocks = (unsigned)divide_up(size, BLOCK_BYTES);
    check(driver.device_get(&device, ordinal), "finding the GPU");
    check(driver.context_set_flags(device, CU_CTX_SCHED_SPIN), "asking to spin");
    check(driver.context_retain(&context, device), "creating a CUDA context");
    check(driver.context_set_current(context), "selecting the CUDA context");
    check(driver.module_load(&module, ceiling_image), "loading the kernels");
    check(driver.module_function(&plain_read, module, "plain_read"), "finding a kernel");
    check(driver.module_function(&float64_adds, module, "float64_adds"), "finding a kernel");
    check(driver.stream_create(&stream, CU_STREAM_NON_BLOCKING, 0), "creating a stream");
    check(driver.memory_allocate(&memory, blocks * BLOCK_BYTES), "allocating GPU memory");
    check(driver.fill(memory, 0x5a, blocks * BLOCK_BYTES, stream), "filling GPU memory");
    check(driver.stream_synchronize(stream), "waiting for the fill");
}

static double launches_time(CUfunction kernel, unsigned argument, unsigned queued)
{
    void *arguments[] = {&memory, &argument};
    uint64_t start = clock_now_ns();
    for (unsigned i = 0; i < queued; i++)
        check(
            driver.launch(kernel, blocks, 1, 1, CEILING_THREADS, 1, 1, 0, stream, arguments, NULL),
            "launching a kernel");
    check(driver.stream_synchronize(stream), "waiting for a kernel");
    return (double)(clock_now_ns() - start);
}

double ceiling_read_rate(unsigned queued)
{
    return (double)(blocks * BLOCK_BYTES * queued) / launches_time(plain_read, 1, queued);
}

/* cuBLAS is opened by name, so that neither the build nor the pack needs it. */
double ceiling_product_ns(int rows, int columns, int queries, unsigned queued)
{
    enum {
        AS_IT_IS,
        TRANSPOSED
    };
    void *library = dlopen("libcublas.so.13", RTLD_NOW) ?: dlopen("libcublas.so.12", RTLD_NOW);
    if (!library)
        return 0;
    int (*create)(void **) = dlsym(library, "cublasCreate_v2");
    int (*set_stream)(void *, CUstream) = dlsym(library, "cublasSetStream_v2");
    int (*multiply)(void *, int, int, int, int, int, const float *, CUdeviceptr, int, CUdeviceptr,
                    int, const float *, CUdeviceptr, int) = dlsym(library, "cublasSgemm_v2");
    void *handle;
    if (!create || !set_stream || !multiply || create(&handle) != 0 ||
        set_stream(handle, stream) != 0)
        return 0;
    CUdeviceptr products;
    check(driver.memory_allocate(&products, sizeof(float) * rows * queries),
          "allocating GPU memory");
    const float one = 1, zero = 0;
    uint64_t start = 0;
    for (unsigned i = 0; i <= queued; i++) {
        if (multiply(handle, TRANSPOSED, AS_IT_IS, rows, queries, columns, &one, memory, columns,
                     memory, columns, &zero, products, rows) != 0)
            fatal("cuBLAS's product failed");
        if (i == 0 || i == queued)
            check(driver.stream_synchronize(stream), "waiting for cuBLAS");
        if (i == 0)
            start = clock_now_ns();
    }
    return (double)(clock_now_ns() - start) / queued;
}

double ceiling_float64_rate(unsigned rounds)
{
    double additions = (double)blocks * CEILING_THREADS * CEILING_SUMS * rounds;
    return additions / launches_time(float64_adds, rounds, 1);
}

bool ceiling_float64_is_slow(void)
{
    int ratio;
    check(driver.device_attribute(&ratio, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
                                  device),
          "asking how fast float64 is");
    return ratio > 4;
}
