/* The CPU as a device: its memory is anonymous pages, and its jobs run on a pool of threads. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/cgroup.h"
#include "base/mapping.h"
#include "cpu/cpu_job.h"
#include "cpu/knobs.h"
#include "cpu/thread_pool.h"

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

struct cpu_backend {
    const struct kernels *kernels;
    struct backend_options options;
    struct device_info info;
    struct thread_pool *pool;
    struct state empty_state; /* Copying this takes half as long as making one. */
    struct workspace inline_workspace;
};

static struct cpu_backend *cpu_of(const struct backend *backend)
{
    return (struct cpu_backend *)backend;
}

/* The best kernels that this CPU runs and that have this name, if one is given. */
static const struct kernels *kernels_choose(const char *name)
{
    const struct kernels *runnable[3] = {&kernels_baseline};
    size_t count = 1;
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C)
        runnable[count++] = &kernels_avx2;
    if (count == 2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        runnable[count++] = &kernels_avx512;
#endif
    while (count-- > 0)
        if (!name || strcmp(name, runnable[count]->name) == 0)
            return runnable[count];
    return NULL;
}

/* Returns false for want of memory or descriptors. */
static bool device_name_read(char *name, size_t size)
{
    snprintf(name, size, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return error_shortage_or(errno, 0) == 0;
    char line[256], model[128];
    for (int i = 0; i < 32 && fgets(line, sizeof line, file); i++)
        if (sscanf(line, "model name : %127[ -~]", model) == 1)
            snprintf(name, size, "%s", model);
    fclose(file);
    return true;
}

static int cpu_open(const struct backend_options *requested, struct backend **opened,
                    struct error *error)
{
    struct backend_options options = *requested;
    options.threads = options.threads ? options.threads : cgroup_usable_cpus();
    const struct kernels *kernels = kernels_choose(options.isa);
    if (!kernels)
        return error_set(error, -EINVAL,
                         "this CPU has no instruction set \"%s\"; its best is \"%s\"", options.isa,
                         kernels_choose(NULL)->name);

    struct cpu_backend *backend = aligned_alloc(_Alignof(struct cpu_backend), sizeof *backend);
    if (!backend)
        return error_set(error, -ENOMEM, "no memory for the CPU back end");
    backend->kernels = kernels;
    backend->options = options;
    backend->empty_state = state_empty();
    backend->info = (struct device_info){.memory_bytes = cgroup_usable_memory()};
    if (options.threads == CGROUP_UNKNOWN || backend->info.memory_bytes == CGROUP_UNKNOWN ||
        !device_name_read(backend->info.name, sizeof backend->info.name)) {
        free(backend);
        return error_set(error, -ENOMEM,
                         "out of memory or file descriptors while examining the CPU");
    }
    snprintf(backend->info.detail, sizeof backend->info.detail, "%s, %u thread%s", kernels->name,
             options.threads, options.threads == 1 ? "" : "s");
    knobs_describe(&backend->info, &options);
    int result = thread_pool_start(&options, kernels, &backend->pool, error);
    if (result < 0)
        free(backend);
    else
        *opened = (struct backend *)backend;
    return result;
}

static void cpu_close(struct backend *backend)
{
    thread_pool_stop(cpu_of(backend)->pool);
    free(backend);
}

static int cpu_allocate(struct backend *backend, uint32_t device, uint64_t size, uint64_t *address,
                        struct error *error)
{
    (void)device;
    if (size > cpu_of(backend)->info.memory_bytes)
        return error_set(error, -ENOMEM, "%" PRIu64 " bytes are more than the CPU's %" PRIu64, size,
                         cpu_of(backend)->info.memory_bytes);
    /* Huge pages back only aligned ranges, so map one more and trim both ends. */
    uint64_t page = (uint64_t)getpagesize(), length = (size + page - 1) / page * page;
    uint64_t slack = length >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *mapped =
        mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return error_set(error, -ENOMEM, "cannot map %" PRIu64 " bytes: %s", size, strerror(errno));
    uint64_t head = slack ? (0 - (uintptr_t)mapped) % HUGE_PAGE_BYTES : 0;
    if (head > 0)
        munmap(mapped, head);
    if (slack > 0) {
        munmap(mapped + head + length, slack - head);
        madvise(mapped + head, length, MADV_HUGEPAGE); /* small pages do as well, only slower */
    }
    *address = (uintptr_t)mapped + head;
    return 0;
}

static void cpu_release(struct backend *backend, uint32_t device, uint64_t address, uint64_t size)
{
    (void)backend, (void)device;
    mapping_remove((void *)address, size);
}

static uint32_t cpu_device_count(const struct backend *backend)
{
    (void)backend;
    return 1;
}

static const struct device_info *cpu_device_info(const struct backend *backend, uint32_t device)
{
    (void)device;
    return &cpu_of(backend)->info;
}

static uint64_t cpu_scratch_bytes(const struct backend *backend, uint32_t device,
                                  const struct job *job, const struct knob_values *knobs)
{
    (void)device;
    if (!cpu_job_kind_of(job)->scratch_bytes)
        return 0;
    struct cpu_strategy strategy;
    strategy_init(&strategy, job, cpu_of(backend)->kernels,
                  knobs_settings(knobs, &cpu_of(backend)->options, job));
    return cpu_job_kind_of(job)->scratch_bytes(&strategy);
}

/* A library built with -ffast-math can switch this on in any thread that loads it. */
static bool thread_flushes_subnormals(void)
{
    volatile double least = 0x1p-1074;
    return bits_from_double(least + least) == 0;
}

/* Planning a sum of one tile would take longer than the sum. */
static bool job_is_tile_sum(const struct job *job)
{
    const struct operand *source = &job->source;
    return job->kind == JOB_REDUCE && job->flags == JOB_WHOLE &&
           job->reduce.recipe.needs == NEED_SUM && source->dtype >= DTYPE_FLOAT32 &&
           job->walk.rank == 1 && job->walk.count <= TILE_LENGTH &&
           source->strides[0] == dtype_size(source->dtype) && !job->mask.dtype && !job->program;
}

/* Leaves a sum that may have overflowed to the usual way, which takes a second look. */
static bool tile_sum_run(struct cpu_backend *cpu, const struct job *job, struct outcome *outcome)
{
    double sum = cpu->kernels->sum_tile(job, &cpu->inline_workspace);
    if (!value_is_finite(sum))
        return false;
    outcome->code = OUTCOME_DONE;
    outcome->state = cpu->empty_state;
    outcome->state.count = job->walk.count;
    outcome->state.sum = sum;
    job_write_row(job, 0, &outcome->state);
    return true;
}

/* This stays out of line, so that the sum of a tile does not pay for its large stack frame. */
__attribute__((noinline)) static bool planned_job_run_inline(struct backend *backend,
                                                             struct submission *submission)
{
    const struct job *job = submission->job;
    struct cpu_job cpu_job;
    struct cpu_settings settings = knobs_inline_settings(&submission->knobs);
    cpu_job_init(&cpu_job, submission, cpu_of(backend)->kernels, settings);
    uint64_t work = strategy_work(&cpu_job.strategy);
    if (work > cpu_job.strategy.slice_work || cpu_job.strategy.table_pieces > 0)
        return false;
    /* A slice is at least a tile, which a costly program takes far too long over. */
    if (job->program && greater(work, LOOP_STEP) * strategy_place_bytes(&cpu_job.strategy) >
                            4 * settings.slice_bytes)
        return false;
    while (!cpu_job_conclude(&cpu_job)) {
        struct slice slice;
        cpu_job_claim(&cpu_job, &slice);
        slice_run(&slice, &cpu_of(backend)->inline_workspace);
        slice_settle(&slice);
    }
    return true;
}

static bool cpu_run_inline(struct backend *backend, struct submission *submission)
{
    const struct job *job = submission->job;
    if (thread_flushes_subnormals())
        return false;
    return (job_is_tile_sum(job) && tile_sum_run(cpu_of(backend), job, &submission->outcome)) ||
           planned_job_run_inline(backend, submission);
}

static void cpu_submit(struct backend *backend, struct submission *const *submissions, size_t count)
{
    thread_pool_submit(cpu_of(backend)->pool, submissions, count);
}

static void cpu_cancel(struct backend *backend, uint64_t client)
{
    thread_pool_cancel(cpu_of(backend)->pool, client);
}

static uint64_t cpu_progress(const struct backend *backend, uint32_t device)
{
    (void)device;
    return thread_pool_progress(cpu_of(backend)->pool);
}

const struct backend_ops cpu_backend_ops = {
    .name = "cpu",
    .open = cpu_open,
    .close = cpu_close,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .device_count = cpu_device_count,
    .device_info = cpu_device_info,
    .scratch_bytes = cpu_scratch_bytes,
    .run_inline = cpu_run_inline,
    .submit = cpu_submit,
    .cancel = cpu_cancel,
    .progress = cpu_progress,
};
