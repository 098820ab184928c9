/* Blocking calls give up when they are interrupted or time out, and leave nothing behind. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/client/session.h"

#define MIB ((size_t)1 << 20)

struct subject {
    struct session *session;
    struct gpuoffload *gpu;
    struct gpuoffload_stream *stream;
    struct gpuoffload_buffer *device;
    struct gpuoffload_view one;
    atomic_bool is_interrupted;
};

static char data[12 * MIB];

static bool is_interrupted(void *subject)
{
    return ((struct subject *)subject)->is_interrupted;
}

static int subject_connect(struct subject *subject, struct gpuoffload **gpu)
{
    struct gpuoffload_connect_options options = {.size = sizeof options,
                                                 .socket = subject->session->daemon.socket,
                                                 .is_interrupted = is_interrupted,
                                                 .user_data = subject};
    return gpuoffload_connect(&options, gpu);
}

static int subject_set_up(void **state)
{
    session_set_up(state);
    struct subject *subject = check_allocate(sizeof *subject);
    subject->session = *state;
    assert_ok(subject_connect(subject, &subject->gpu));
    subject->stream = gpuoffload_default_stream(subject->gpu);
    assert_ok(gpuoffload_device_buffer_new(subject->gpu, 0, sizeof data, &subject->device));
    subject->one = gpuoffload_bytes(subject->device, 0, 1);
    *state = subject;
    return 0;
}

static int subject_tear_down(void **state)
{
    struct subject *subject = *state;
    gpuoffload_buffer_free(subject->device);
    gpuoffload_disconnect(subject->gpu);
    *state = subject->session;
    free(subject);
    return session_tear_down(state);
}

static int endless_submit(const struct subject *subject, struct gpuoffload_stream *stream,
                          uint32_t flags)
{
    struct gpuoffload_view view = {subject->device, 0, GPUOFFLOAD_UINT8, 1, {UINT64_C(1) << 45}};
    struct gpuoffload_submit submit = {.size = sizeof submit, .flags = flags};
    return gpuoffload_reduce(stream, view, GPUOFFLOAD_SUM, NULL, &submit);
}

static int publish(const struct subject *subject)
{
    struct gpuoffload_layout layout = {sizeof layout, GPUOFFLOAD_UINT8};
    return gpuoffload_publish(subject->device, "name", &layout, NULL);
}

/* What both connections hold of a quota. */
static uint64_t quota_used(const struct subject *subject, const char *quota)
{
    char *json;
    assert_ok(gpuoffload_status(subject->gpu, PATIENCE_MS, &json));
    const char *used = strstr(strstr(strstr(json, "\"quotas\""), quota), "\"used\":");
    uint64_t amount = strtoull(used + strlen("\"used\":"), NULL, 10);
    free(json);
    return amount;
}

static void quota_await(const struct subject *subject, const char *quota, uint64_t amount)
{
    for (int waited = 0; quota_used(subject, quota) != amount; waited++) {
        assert_true(waited < PATIENCE_MS / 10);
        usleep(1000);
    }
}

static void every_call_gives_up_on_a_stopped_daemon_and_leaks_nothing(void **state)
{
    struct subject *subject = *state;
    struct gpuoffload *gpu = subject->gpu, *second;
    struct gpuoffload_buffer *buffer;
    struct gpuoffload_stream *stream;
    struct gpuoffload_event *event;
    struct gpuoffload_plan *plan;
    char *json;
    assert_ok(gpuoffload_plan_new(gpu, &plan));
    assert_ok(gpuoffload_fill(subject->stream, subject->one, "x", NULL));
    uint64_t handles = quota_used(subject, "handles"), pinned = quota_used(subject, "pinned_bytes");
    int descriptors = descriptors_count();
    session_freeze(subject->session);
    subject->is_interrupted = true;
    assert_fails(subject_connect(subject, &second), -EINTR, "interrupted");
    assert_int_equal(gpuoffload_device_buffer_new(gpu, 0, MIB, &buffer), -EINTR);
    assert_int_equal(gpuoffload_host_buffer_new(gpu, MIB, 0, &buffer), -EINTR);
    assert_int_equal(gpuoffload_stream_new(gpu, 0, &stream), -EINTR);
    assert_int_equal(gpuoffload_event_new(gpu, &event), -EINTR);
    assert_int_equal(gpuoffload_plan_finish(plan), -EINTR);
    assert_int_equal(gpuoffload_open(gpu, "absent", GPUOFFLOAD_FOREVER, &buffer), -EINTR);
    assert_int_equal(gpuoffload_status(gpu, GPUOFFLOAD_FOREVER, &json), -EINTR);
    assert_int_equal(gpuoffload_download(subject->stream, subject->device, 0, data, MIB), -EINTR);
    assert_int_equal(endless_submit(subject, subject->stream, GPUOFFLOAD_BLOCK), -EINTR);
    assert_int_equal(gpuoffload_wait(gpu, GPUOFFLOAD_FOREVER), -EINTR);
    subject->is_interrupted = false;
    assert_int_equal(kill(subject->session->daemon.pid, SIGCONT), 0);

    assert_ok(gpuoffload_wait(gpu, PATIENCE_MS));
    quota_await(subject, "queued_operations", 0);
    quota_await(subject, "handles", handles);
    quota_await(subject, "pinned_bytes", pinned);
    assert_in_range(descriptors_count(), 0, descriptors);
    assert_ok(gpuoffload_plan_finish(plan));
    gpuoffload_plan_free(plan);
    assert_ok(gpuoffload_upload(subject->stream, subject->device, 0, data, MIB));
}

static void a_submission_gives_up_when_there_is_no_room(void **state)
{
    struct subject *subject = *state;
    struct tally tally = {0};
    struct gpuoffload_submit submit = tally_submit(&tally);
    int submitted = 0, status;
    session_freeze(subject->session);
    subject->is_interrupted = true;
    while ((status = gpuoffload_fill(subject->stream, subject->one, "x", &submit)) == 0)
        submitted++;
    assert_fails(status, -EINTR, "room");
    subject->is_interrupted = false;
    assert_ok(gpuoffload_stream_cancel(subject->stream));
    assert_int_equal(kill(subject->session->daemon.pid, SIGCONT), 0);
    assert_ok(gpuoffload_wait(subject->gpu, PATIENCE_MS));
    assert_int_equal(gpuoffload_dispatch(subject->gpu), submitted);
}

static void an_interrupted_publication_does_not_happen_later(void **state)
{
    struct subject *subject = *state;
    struct gpuoffload_buffer *opened;
    assert_ok(endless_submit(subject, subject->stream, 0));
    assert_ok(gpuoffload_fill(subject->stream, subject->one, "x", NULL));
    subject->is_interrupted = true;
    assert_int_equal(publish(subject), -EINTR);
    subject->is_interrupted = false;
    quota_await(subject, "queued_operations", 2);
    assert_ok(gpuoffload_stream_cancel(subject->stream));
    assert_ok(gpuoffload_upload(subject->stream, subject->device, 0, "y", 1));
    assert_int_equal(gpuoffload_open(subject->gpu, "name", 0, &opened), -ENOENT);
}

static int publish_errand(void *subject)
{
    return publish(subject);
}

/* The publication takes the place in the window that operations leave free. */
static void a_waiting_publication_fails_if_its_write_is_cancelled(void **state)
{
    struct subject *subject = *state;
    struct gpuoffload_submit submit = {.size = sizeof submit, .flags = GPUOFFLOAD_NO_WAIT};
    struct errand errand;
    assert_ok(endless_submit(subject, subject->stream, 0));
    assert_ok(gpuoffload_device_least_loaded(subject->gpu));
    while (gpuoffload_fill(subject->stream, subject->one, "x", &submit) == 0 ||
           !strstr(gpuoffload_error(), "pending"))
        assert_ok(gpuoffload_dispatch(subject->gpu));
    errand_start(&errand, publish_errand, subject);
    errand_await_sleep(&errand);
    assert_ok(gpuoffload_stream_cancel(subject->stream));
    assert_ok(gpuoffload_wait(subject->gpu, PATIENCE_MS));
    assert_int_equal(errand_finish(&errand), -ECANCELED);
}

static bool interrupt_once_uploading(void *context)
{
    struct subject *subject = context;
    struct subject observer = {.gpu = subject->session->gpu};
    return quota_used(&observer, "queued_operations") > 2;
}

static void an_interrupted_upload_cannot_be_published(void **state)
{
    struct subject *subject = *state;
    struct gpuoffload_connect_options options = {.size = sizeof options,
                                                 .socket = subject->session->daemon.socket,
                                                 .is_interrupted = interrupt_once_uploading,
                                                 .user_data = subject};
    gpuoffload_buffer_free(subject->device);
    gpuoffload_disconnect(subject->gpu);
    assert_ok(gpuoffload_connect(&options, &subject->gpu));
    assert_ok(gpuoffload_device_buffer_new(subject->gpu, 0, sizeof data, &subject->device));
    struct gpuoffload_stream *stream = gpuoffload_default_stream(subject->gpu);
    assert_ok(endless_submit(subject, stream, 0));
    assert_int_equal(gpuoffload_upload(stream, subject->device, 0, data, sizeof data), -EINTR);
    assert_ok(gpuoffload_stream_cancel(stream));
    quota_await(&(struct subject){.gpu = subject->session->gpu}, "queued_operations", 0);
    assert_fails(publish(subject), -ECANCELED, "write them again");
    for (size_t at = 0; at < sizeof data; at += MIB / 4)
        assert_ok(gpuoffload_upload(stream, subject->device, at, data, MIB / 4));
    assert_ok(publish(subject));
}

static void an_interrupted_search_stops(void **state)
{
    struct subject *subject = *state;
    struct gpuoffload_tune_options options = {sizeof options, GPUOFFLOAD_TUNE_EXHAUSTIVE};
    char *json;
    subject->is_interrupted = true;
    assert_int_equal(gpuoffload_tune(subject->gpu, 0, &options, &json), -EINTR);
    subject->is_interrupted = false;
    quota_await(subject, "queued_operations", 0);
    char *log = test_daemon_log(&subject->session->daemon);
    assert_non_null(strstr(log, "the search was cancelled"));
    free(log);
}

/* The name is there, so the late reply gives the client a buffer that it must not keep. */
static void an_open_times_out_on_a_stopped_daemon(void **state)
{
    struct subject *subject = *state;
    struct gpuoffload_buffer *opened;
    assert_ok(publish(subject));
    uint64_t handles = quota_used(subject, "handles");
    session_freeze(subject->session);
    assert_fails(gpuoffload_open(subject->session->gpu, "name", 1, &opened), -ETIMEDOUT,
                 "timed out");
    assert_int_equal(kill(subject->session->daemon.pid, SIGCONT), 0);
    assert_int_equal(session_sum(subject->session, RAMP_LENGTH), RAMP_SUM);
    assert_int_equal(quota_used(subject, "handles"), handles);
}

#define subject_test(test) cmocka_unit_test_setup_teardown(test, subject_set_up, subject_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        subject_test(every_call_gives_up_on_a_stopped_daemon_and_leaks_nothing),
        subject_test(a_submission_gives_up_when_there_is_no_room),
        subject_test(an_interrupted_publication_does_not_happen_later),
        subject_test(a_waiting_publication_fails_if_its_write_is_cancelled),
        subject_test(an_interrupted_upload_cannot_be_published),
        subject_test(an_interrupted_search_stops),
        subject_test(an_open_times_out_on_a_stopped_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
