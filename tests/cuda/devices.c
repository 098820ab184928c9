/*
 * Opening, choosing and losing GPUs. The simulated driver reads its settings once, so each case
 * runs in a child process; it aborts there if a failed open leaves anything behind.
 */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "tests/backend/cases.h"

/* What a child found: open's status and message, or each device's UUID and problem. */
struct finding {
    int status;
    char message[ERROR_MESSAGE_SIZE];
    uint32_t count;
    struct device_info devices[3];
};

static void settings_apply(const char *settings)
{
    char name[64] = "GPUOFFLOAD_SIM_", value[32];
    for (int used; sscanf(settings, " %31[^=]=%31s%n", name + 15, value, &used) == 2;
         settings += used)
        setenv(name, value, 1);
}

static struct finding child_run(const char *settings, const char *selection,
                                void (*body)(const char *selection, struct finding *finding))
{
    struct finding finding = {0};
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGABRT, SIG_DFL);
        settings_apply(settings);
        body(selection, &finding);
        _exit(write(ends[1], &finding, sizeof finding) != sizeof finding);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &finding, sizeof finding), sizeof finding);
    close(ends[0]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return finding;
}

static void devices_list(const char *selection, struct finding *finding)
{
    struct backend *backend;
    struct error error = {0};
    finding->status =
        cuda_backend_ops.open(&(struct backend_options){.selection = selection}, &backend, &error);
    memcpy(finding->message, error.message, sizeof error.message);
    if (finding->status < 0)
        return;
    finding->count = cuda_backend_ops.device_count(backend);
    for (uint32_t i = 0; i < finding->count; i++)
        finding->devices[i] = *cuda_backend_ops.device_info(backend, i);
    cuda_backend_ops.close(backend);
}

static void assert_mentions(const char *message, const char *words)
{
    if (!strstr(message, words))
        fail_msg("\"%s\" does not mention \"%s\"", message, words);
}

static void test_refusals_name_their_cause(void **state)
{
    (void)state;
    static const struct {
        const char *settings, *selection, *words;
        int status;
    } cases[] = {
        {"DEVICES=0", NULL, "sees no GPU", -ENODEV},
        {"STUB=1", NULL, "toolkit's stub", -EIO},
        {"DRIVER_VERSION=11080", NULL, "supports CUDA 11.8", -ENOTSUP},
        {"INIT_ERROR=803", NULL, "reboot, or reload the module", -EIO},
        {"DEVICES=0", NULL, "/dev/dxg under WSL", -ENODEV},
        {"INIT_ERROR=805", NULL, "/tmp/nvidia-mps", -EIO},
        {"INIT_ERROR=806", NULL, "nvidia-cuda-mps-control", -EIO},
        {"INIT_ERROR=807", NULL, "MPS server is starting", -EIO},
        {"INIT_ERROR=808", NULL, "MPS server is full", -EIO},
        {"INIT_ERROR=809", NULL, "MPS server is full", -EIO},
        {"UNUSABLE_DEVICE=0", NULL, "/tmp/nvidia-mps", -EIO},
        {"CAPABILITY=70", NULL, "capability is 7.0", -EIO},
        {"UNUSABLE_DEVICE=0", NULL, "busy", -EIO},
        {"PIN_FAIL=1", NULL, "pinning", -EIO},
        {"FAULT=3", NULL, "dmesg", -EIO},
        {"DEVICES=2", "0,2", "no GPU '2'", -EINVAL},
        {"DEVICES=2", "GPU-zz", "no GPU 'GPU-zz'", -EINVAL},
        {"DEVICES=2", "GPU-", "more than one", -EINVAL},
        {"DEVICES=2", "1-3", "no GPU '2', which the range 1-3", -EINVAL},
        {"DEVICES=2", ",", "names no GPU", -EINVAL},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct finding finding = child_run(cases[i].settings, cases[i].selection, devices_list);
        assert_mentions(finding.message, cases[i].words);
        assert_int_equal(finding.status, cases[i].status);
    }
}

static void test_each_partial_open_is_unwound(void **state)
{
    (void)state;
    /* The context, modules, scratch, mailboxes, first stream and events, then later ones. */
    const int occasions[] = {1, 2, 3, 6, 7, 8, 9, 10, 11, 12, 13, 35, 158};
    for (size_t i = 0; i < sizeof occasions / sizeof occasions[0]; i++) {
        char settings[32];
        snprintf(settings, sizeof settings, "OOM=%d", occasions[i]);
        assert_mentions(child_run(settings, NULL, devices_list).message, "OUT_OF_MEMORY");
    }
}

static void test_selection_by_index_and_uuid(void **state)
{
    (void)state;
    struct finding all = child_run("DEVICES=3 UNUSABLE_DEVICE=1", NULL, devices_list);
    assert_int_equal(all.count, 3);
    assert_string_equal(all.devices[0].problem, "");
    assert_mentions(all.devices[1].problem, "busy");
    assert_string_equal(all.devices[2].problem, "");

    char selection[64];
    snprintf(selection, sizeof selection, "%s,0,2", all.devices[2].uuid);
    struct finding some = child_run("DEVICES=3", selection, devices_list);
    assert_int_equal(some.count, 2);
    assert_string_equal(some.devices[0].uuid, all.devices[2].uuid);
    assert_string_equal(some.devices[1].uuid, all.devices[0].uuid);

    /* That is how nvidia-smi writes the UUID of an instance of a divided GPU. */
    snprintf(selection, sizeof selection, "MIG-%s", all.devices[2].uuid + strlen("GPU-"));
    struct finding one = child_run("DEVICES=3", selection, devices_list);
    assert_int_equal(one.count, 1);
    assert_string_equal(one.devices[0].uuid, all.devices[2].uuid);
}

static void test_host_slices_suit_the_link(void **state)
{
    (void)state;
    static const struct {
        const char *settings;
        uint64_t mebibytes;
    } cases[] = {{"SMS=8", 16}, {"SMS=8 HOST_PAGE_TABLES=1", 128}, {"SMS=8 INTEGRATED=1", 64}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct finding finding = child_run(cases[i].settings, NULL, devices_list);
        const struct knob *knob = &finding.devices[0].knobs[1];
        assert_string_equal(knob->name, "host_slice_bytes");
        assert_int_equal(knob->initial, cases[i].mebibytes << 20);
    }
}

static void second_device_try(const char *selection, struct finding *finding)
{
    struct rig rig;
    rig_open(&rig, &cuda_backend_ops, &(struct backend_options){.selection = selection});
    for (size_t i = 0; i < CASE_COUNT; i++) {
        rig.device = i % 2;
        finding->count += case_run(&test_cases[i], &rig, 1);
    }
    rig_close(&rig);
}

static void test_two_devices_share_pinned_memory(void **state)
{
    (void)state;
    assert_int_equal(child_run("DEVICES=2", NULL, second_device_try).count, CASE_COUNT);
}

static atomic_uint completions, failures;

static void completions_count(void *context, struct submission *const *submissions, size_t count)
{
    (void)context, (void)submissions;
    completions += count;
}

static void failure_note(void *context, const char *message)
{
    snprintf(context, ERROR_MESSAGE_SIZE, "%s", message);
    failures++;
}

/* A fill of memory that is not there faults, as any broken kernel would. */
static void fault_provoke(const char *selection, struct finding *finding)
{
    struct backend_options options = {.selection = selection,
                                      .context = finding->message,
                                      .complete = completions_count,
                                      .fail = failure_note};
    struct backend *backend;
    struct error error;
    uint64_t address;
    if (cuda_backend_ops.open(&options, &backend, &error) < 0 ||
        cuda_backend_ops.allocate(backend, 0, 256, &address, &error) < 0)
        abort();
    struct job job = {JOB_FILL,
                      0,
                      {1, {1, 1, 1, 1}, 1},
                      {1000, {1000, 1, 1, 1}, 1},
                      .destination = {address, 0, {2}, {0}, DTYPE_UINT8}};
    struct submission submission = {.job = &job}, *batch = &submission;
    cuda_backend_ops.submit(backend, &batch, 1);
    while (failures + completions == 0)
        usleep(1000);
    finding->status = cuda_backend_ops.allocate(backend, 0, 256, &address, &error);
    cuda_backend_ops.close(backend);
    finding->count = 10 * failures + completions;
}

static void test_a_fault_is_reported_once_and_completes_nothing(void **state)
{
    (void)state;
    struct finding finding = child_run("", NULL, fault_provoke);
    assert_mentions(finding.message, "GPU 0");
    assert_mentions(finding.message, "ILLEGAL_ADDRESS");
    assert_int_equal(finding.count, 10);
    assert_int_equal(finding.status, -EIO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_refusals_name_their_cause),
        cmocka_unit_test(test_each_partial_open_is_unwound),
        cmocka_unit_test(test_selection_by_index_and_uuid),
        cmocka_unit_test(test_host_slices_suit_the_link),
        cmocka_unit_test(test_two_devices_share_pinned_memory),
        cmocka_unit_test(test_a_fault_is_reported_once_and_completes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
