/* What only the CPU back end promises: its floating-point mode, its refusals and its bounds. */
#include <errno.h>
#include <fenv.h>
#include <glob.h>
#include <malloc.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "compute/tile.h"
#include "cpu/histogram/loops.h"
#include "tests/backend/cases.h"
#include "tests/backend/cpu_rig.h"
#include "tests/unit/unit.h"

static struct job job_summing(const double *values, uint64_t count)
{
    return (struct job){JOB_REDUCE,
                        JOB_WHOLE,
                        {1, {1, 1, 1, 1}, 1},
                        {count, {count, 1, 1, 1}, 1},
                        .source = {(uintptr_t)values, (uintptr_t)values, {8}, {0}, DTYPE_FLOAT64},
                        .reduce.recipe = {1 << OP_SUM, NEED_SUM, DTYPE_FLOAT64}};
}

static void thread_flush_subnormals(void)
{
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(1) << 24));
#endif
}

static void test_the_callers_floating_point_mode_changes_nothing(void **state)
{
    (void)state;
    static const double values[] = {0x1p-1074, 0x1p-1073, 0x1p-1074, 0x1p-1074};
    struct job job = job_summing(values, 4);
    struct rig rig;
    struct ticket ticket;
    thread_flush_subnormals();
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 1});
    rig_prepare(&rig, &ticket, &job, 1);
    if (!cpu_backend_ops.run_inline(rig.backend, &ticket.submission)) {
        rig_submit(&rig, &ticket);
        rig_wait(&rig, &ticket);
    }
    fesetenv(FE_DFL_ENV);
    rig_close(&rig);
    assert_int_equal(bits_from_double(ticket.submission.outcome.state.sum), 5);
}

/* Runs a job of many slices. Returns how many of this process's threads may use just these CPUs. */
static size_t threads_count_after_a_job(struct rig *rig, const cpu_set_t *cpus)
{
    static double values[1 << 22];
    struct job job = job_summing(values, sizeof values / sizeof *values);
    struct ticket ticket;
    glob_t tasks;
    size_t count = 0;
    rig_prepare(rig, &ticket, &job, 1);
    rig_submit(rig, &ticket);
    rig_wait(rig, &ticket);
    assert_int_equal(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        cpu_set_t own;
        pid_t thread = (pid_t)strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10);
        count += sched_getaffinity(thread, sizeof own, &own) == 0 && CPU_EQUAL(&own, cpus);
    }
    globfree(&tasks);
    return count;
}

static void test_a_crowded_worker_moves_to_another_allowed_cpu(void **state)
{
    (void)state;
    cpu_set_t all, one = {0};
    struct rig rig;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    if (CPU_COUNT(&all) < 2)
        skip();
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 2, .slice_bytes = 65536});
    size_t confined = threads_count_after_a_job(&rig, &one);
    /* Only this thread is let out, so a worker has all the CPUs only once it has moved. */
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    size_t unconfined = 0;
    for (int i = 0; i < 100 && unconfined < 2; i++)
        unconfined = threads_count_after_a_job(&rig, &all);
    rig_close(&rig);
    assert_true(confined >= 3);
    assert_true(unconfined >= 2);
}

static void test_only_tiny_jobs_run_inline(void **state)
{
    (void)state;
    static const double values[100000];
    struct rig rig;
    struct ticket ticket;
    struct job job = job_summing(values, 1024);
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 1});
    rig_prepare(&rig, &ticket, &job, 1);
    assert_true(cpu_backend_ops.run_inline(rig.backend, &ticket.submission));
    job = job_summing(values, 100000);
    assert_false(cpu_backend_ops.run_inline(rig.backend, &ticket.submission));
    job = job_summing(values, 0);
    job.flags = 0;
    job.rows.count = job.rows.extents[0] = MAX_ELEMENTS;
    assert_false(cpu_backend_ops.run_inline(rig.backend, &ticket.submission));
    job = job_summing(values, 1);
    job.kind = JOB_HISTOGRAM;
    job.histogram.binning = binning_equal(60000, 0, 60000, DTYPE_FLOAT64, DTYPE_FLOAT64);
    assert_false(cpu_backend_ops.run_inline(rig.backend, &ticket.submission));
    rig_close(&rig);
}

/* Sums the `count` elements that end at `end`, which is where readable memory ends. */
static void tile_sum_check(struct rig *rig, char *end, uint32_t dtype, uint32_t count)
{
    double terms[TILE_LENGTH];
    size_t size = dtype_size(dtype);
    char *first = end - count * size;
    for (uint32_t i = 0; i < count; i++) {
        float value = ldexpf((float)(i * 7919 % 1009) - 504.3F, (int)((i + count) * 13 % 61));
        terms[i] = value;
        memcpy(first + i * size, dtype == DTYPE_FLOAT32 ? (void *)&value : &terms[i], size);
    }
    struct ticket ticket;
    struct job job = job_summing((const double *)first, count);
    job.source.dtype = job.reduce.recipe.dtype = dtype;
    job.source.strides[0] = (int64_t)size;
    rig_prepare(rig, &ticket, &job, 1);
    assert_true(cpu_backend_ops.run_inline(rig->backend, &ticket.submission));
    assert_int_equal(bits_from_double(ticket.submission.outcome.state.sum),
                     bits_from_double(terms_fold_in_halves(terms, count)));
}

static void test_a_tile_of_any_length_sums_as_defined_and_within_bounds(void **state)
{
    (void)state;
    static const char *const names[] = {"baseline", "avx2", "avx512"};
    const size_t half = 1 << 16;
    char *memory = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(memory + half, half, PROT_NONE), 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct backend_options options = {.threads = 1, .isa = names[i]};
        struct rig rig;
        if (!cpu_rig_open(&rig, &options))
            continue;
        for (uint32_t count = 1; count <= TILE_LENGTH; count++) {
            tile_sum_check(&rig, memory + half, DTYPE_FLOAT32, count);
            tile_sum_check(&rig, memory + half, DTYPE_FLOAT64, count);
        }
        rig_close(&rig);
    }
    munmap(memory, 2 * half);
}

static void test_a_burst_of_jobs_leaves_little_in_the_heap(void **state)
{
    (void)state;
    enum {
        BURST = 20000
    };
    static const double value;
    static struct ticket tickets[BURST];
    static struct submission *submissions[BURST];
    struct rig rig;
    struct job job = job_summing(&value, 1);
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 1});
    for (size_t i = 0; i < BURST; i++) {
        rig_prepare(&rig, &tickets[i], &job, 1);
        submissions[i] = &tickets[i].submission;
    }
    size_t before = mallinfo2().uordblks;
    rig.ops->submit(rig.backend, submissions, BURST);
    for (size_t i = 0; i < BURST; i++)
        rig_wait(&rig, &tickets[i]);
    size_t after = mallinfo2().uordblks;
    rig_close(&rig);
    if (before == 0) /* a sanitizer has the heap */
        skip();
    assert_in_range(after, before, before + (2 << 20));
}

static void test_refusals_name_the_value(void **state)
{
    (void)state;
    struct rig rig;
    struct error error;
    uint64_t address;
    assert_int_equal(
        cpu_backend_ops.open(&(struct backend_options){.isa = "mmx"}, &rig.backend, &error),
        -EINVAL);
    assert_non_null(strstr(error.message, "\"mmx\""));
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){0});
    assert_int_equal(cpu_backend_ops.allocate(rig.backend, 0, UINT64_MAX, &address, &error),
                     -ENOMEM);
    assert_non_null(strstr(error.message, "18446744073709551615"));
    rig_close(&rig);
}

static void test_large_memory_is_whole_and_aligned_for_huge_pages(void **state)
{
    (void)state;
    const uint64_t size = (UINT64_C(9) << 20) + 1;
    struct rig rig;
    struct error error;
    uint64_t address;
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 1});
    assert_int_equal(cpu_backend_ops.allocate(rig.backend, 0, size, &address, &error), 0);
    assert_int_equal(address % (2 << 20), 0);
    memset((void *)address, 1, size);
    cpu_backend_ops.release(rig.backend, 0, address, size);
    assert_int_equal(msync((void *)(address + size - 1), 1, MS_ASYNC), -1);
    rig_close(&rig);
}

static void test_jobs_larger_than_the_caches_and_the_largest_histogram(void **state)
{
    (void)state;
    static const struct sketch sketches[] = {
        {JOB_COPY, .walk = {4200001}, .dtype = DTYPE_INT64, .flavour = FLAVOUR_SPREAD},
        {JOB_FILL, .walk = {8400003}, .dtype = DTYPE_INT32},
        {JOB_HISTOGRAM, .walk = {300000}, .dtype = DTYPE_FLOAT64, .bins = HISTOGRAM_MAX_BINS},
    };
    struct rig rig;
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 2});
    for (size_t i = 0; i < sizeof sketches / sizeof sketches[0]; i++) {
        struct trial trial;
        trial_start(&trial, &rig, 2 + i);
        sketch_build(&sketches[i], &trial);
        trial_stage(&trial, 1);
        rig_submit(&rig, &trial.ticket);
        rig_wait(&rig, &trial.ticket);
        assert_true(trial_finish(&trial));
    }
    rig_close(&rig);
}

/* These get one, two, six and eight copies of their table, and the last has a tally with each.
 * Many ties make a lost count likely. */
static void test_a_histogram_with_copies_of_its_table_loses_no_count(void **state)
{
    (void)state;
    const struct sketch sketches[] = {
        {JOB_HISTOGRAM, .walk = {400000}, .dtype = DTYPE_FLOAT64, .flavour = FLAVOUR_TIES,
         .bins = 200000},
        {JOB_HISTOGRAM, .walk = {400000}, .dtype = DTYPE_FLOAT64, .flavour = FLAVOUR_TIES,
         .bins = 70000},
        {JOB_HISTOGRAM, .walk = {400000}, .dtype = DTYPE_FLOAT64, .flavour = FLAVOUR_TIES,
         .bins = 9000},
        {JOB_HISTOGRAM, .walk = {LEAST_LENGTH_FOR_TALLY + 5000}, .dtype = DTYPE_INT16,
         .flavour = FLAVOUR_PLAIN, .bins = 9000},
    };
    struct rig rig;
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 8});
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct trial trial;
        trial_start(&trial, &rig, seed);
        sketch_build(&sketches[seed % 4], &trial);
        trial_stage(&trial, 1);
        rig_submit(&rig, &trial.ticket);
        rig_wait(&rig, &trial.ticket);
        assert_true(trial_finish(&trial));
    }
    rig_close(&rig);
}

struct scribbler {
    const struct trial *trial;
    atomic_bool stop;
};

/* Swaps in small numbers, which pass for offsets, and random bits. The race is the point. */
__attribute__((no_sanitize("thread"))) static void *scribbler_main(void *argument)
{
    struct scribbler *scribbler = argument;
    const struct trial *trial = scribbler->trial;
    struct random random = {trial->seed};
    while (!atomic_load(&scribbler->stop)) {
        const struct mirror *mirror =
            &trial->buffers[random_between(&random, 0, trial->buffer_count - 1)];
        volatile uint64_t *words = (volatile uint64_t *)mirror->host;
        for (int i = 0; i < 64; i++)
            words[random_between(&random, 0, mirror->size / 8 - 1)] =
                random_bits(&random) >> (i % 4 ? 54 : 0);
        sched_yield();
    }
    return NULL;
}

/* A read or write beyond an operand's buffer faults, and a loop that runs away times out. */
static void test_jobs_end_while_a_client_rewrites_their_memory(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, &cpu_backend_ops, &(struct backend_options){.threads = 2, .slice_bytes = 16384});
    for (uint64_t seed = 0; seed < 10 * CASE_COUNT; seed++) {
        const struct test_case *test_case = &test_cases[seed % CASE_COUNT];
        if (!test_case->outline)
            continue;
        struct trial trial;
        struct scribbler scribbler = {&trial};
        pthread_t thread;
        case_draw(test_case, &trial, &rig, seed);
        trial_stage(&trial, 1);
        assert_int_equal(pthread_create(&thread, NULL, scribbler_main, &scribbler), 0);
        for (int repeat = 0; repeat < 4; repeat++) {
            rig_prepare(&rig, &trial.ticket, &trial.job, 1);
            rig_submit(&rig, &trial.ticket);
            rig_wait(&rig, &trial.ticket);
            assert_in_range(trial.ticket.submission.outcome.code, OUTCOME_DONE,
                            OUTCOME_REFUSED_ROW);
        }
        atomic_store(&scribbler.stop, true);
        pthread_join(thread, NULL);
        trial_discard(&trial);
    }
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_callers_floating_point_mode_changes_nothing),
        cmocka_unit_test(test_a_crowded_worker_moves_to_another_allowed_cpu),
        cmocka_unit_test(test_only_tiny_jobs_run_inline),
        cmocka_unit_test(test_a_tile_of_any_length_sums_as_defined_and_within_bounds),
        cmocka_unit_test(test_a_burst_of_jobs_leaves_little_in_the_heap),
        cmocka_unit_test(test_refusals_name_the_value),
        cmocka_unit_test(test_large_memory_is_whole_and_aligned_for_huge_pages),
        cmocka_unit_test(test_jobs_larger_than_the_caches_and_the_largest_histogram),
        cmocka_unit_test(test_a_histogram_with_copies_of_its_table_loses_no_count),
        cmocka_unit_test(test_jobs_end_while_a_client_rewrites_their_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
