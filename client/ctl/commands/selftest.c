/* The `selftest` command tests one device after another, and says how each did. */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/selftest/cases.h"
#include "client/ctl/selftest/known_answers.h"
#include "client/ctl/terminal/report.h"

static void gpu_compare(struct session *session, struct selftest *test)
{
    if (!test->host_input) {
        test->host_input =
            session_buffer(session, GPUOFFLOAD_HOST, selftest_input_bytes(), "the input");
        test->host_output =
            session_buffer(session, GPUOFFLOAD_HOST, SELFTEST_LARGE_BYTES, "a GPU's output");
        test->cpu_output =
            session_buffer(session, GPUOFFLOAD_HOST, SELFTEST_LARGE_BYTES, "the CPU's output");
        selftest_input_make(gpuoffload_buffer_data(test->host_input));
    }
    test->device_input = session_buffer(session, test->device, selftest_input_bytes(), "the input");
    int status =
        gpuoffload_upload(test->stream, test->device_input, 0,
                          gpuoffload_buffer_data(test->host_input), selftest_input_bytes());
    if (status < 0)
        selftest_record_error(test, text_format("upload of the input"), status);
    else
        selftest_run_cases(test);
}

static bool device_test(struct session *session, struct selftest *test, int number)
{
    const struct gpuoffload_device *device = gpuoffload_device_get(session->gpu, number);
    bool is_gpu = strcmp(device->backend, "cpu") != 0;
    selftest_print(text_format("device %d: %s", number, device->name));
    if (device->problem) {
        selftest_print(text_format("  FAILED, unusable: %s", device->problem));
        return false;
    }
    test->device = number;
    test->case_count = test->failure_count = 0;
    check(gpuoffload_stream_new(session->gpu, number, &test->stream));
    test->device_output = session_buffer(
        session, number, is_gpu ? SELFTEST_LARGE_BYTES : SELFTEST_SMALL_BYTES, "the output");
    selftest_run_known(test);
    unsigned known_count = test->case_count;
    if (is_gpu)
        gpu_compare(session, test);
    gpuoffload_stream_free(test->stream);

    struct text verdict = text_format("  ok: %u known answers", known_count);
    if (is_gpu)
        text_append(&verdict, ", and the CPU's bits in %u cases", test->case_count - known_count);
    if (test->failure_count > 0)
        verdict = text_format("  %u of %u cases failed", test->failure_count, test->case_count);
    selftest_print(verdict);
    return test->failure_count == 0;
}

static void no_gpu_explain(struct session *session)
{
    json_t *status = session_status(session);
    const char *reason = json_string_value(json_object_get(status, "fallback_reason"));
    selftest_print(text_format("No GPU was tested: %s.", reason ?: "the daemon's back end is cpu"));
    json_decref(status);
}

static int selftest_run(const struct invocation *invocation)
{
    struct session session;
    session_open(&session, invocation, SESSION_WORK_TIMEOUT_MS);
    int count = gpuoffload_device_count(session.gpu), failures = 0;
    session.device = count - 1;
    session_start_stream(&session);
    struct selftest test = {.timeout_ms = session.timeout_ms, .cpu_stream = session.stream};
    for (int device = 0; device < count; device++)
        failures += !device_test(&session, &test, device);
    if (count == 1)
        no_gpu_explain(&session);
    session_close(&session);
    if (failures > 0)
        fail("the self-test failed on %d of %d devices", failures, count);
    return EXIT_SUCCESS;
}

const struct command selftest_command = {
    .name = "selftest",
    .arguments = "",
    .summary = "Check every GPU's kernels and copies against the CPU",
    .help = "It takes seconds, and about 60 MiB of pinned memory and 40 MiB of each GPU.\n"
            "The exit status is 1 if any bit differs or a GPU is unusable.\n\n"
            "Examples:\n"
            "  gpuoffloadctl selftest\n"
            "  gpuoffloadd --backend cuda -- gpuoffloadctl selftest    # without the service\n",
    .run = selftest_run,
};
