/* Cancelling an operation at each place where it can be, on the back end that argv[1] names. */
#include <string.h>
#include <unistd.h>

#include "tests/api/client.h"
#include "tests/support/daemon.h"

#define ENDLESS (UINT64_C(1) << 45)
#define CELLS (1 + GPUOFFLOAD_HISTOGRAM_EXTRAS)

/* Too large to run on the daemon's loop, so it is sent to the device early. */
#define LARGE (160 << 10)

static struct test_daemon server;

static const struct gpuoffload_histogram_options accumulating = {.size = sizeof accumulating,
                                                                 .flags = GPUOFFLOAD_ACCUMULATE |
                                                                          GPUOFFLOAD_ALONG_AXIS,
                                                                 .axis = 1,
                                                                 .high = 1};

static int set_up(void **state)
{
    *state = client_new(test_daemon_connect(&server), "");
    return 0;
}

static struct gpuoffload_view vector(struct client *client, int place, enum gpuoffload_dtype dtype,
                                     uint64_t count)
{
    struct gpuoffload_buffer *buffer =
        client_buffer(client, place, count * gpuoffload_dtype_size(dtype));
    if (place == GPUOFFLOAD_HOST)
        memset(gpuoffload_buffer_data(buffer), 0, gpuoffload_buffer_size(buffer));
    return gpuoffload_vector(buffer, dtype, count);
}

/* One zero, repeated. */
static struct gpuoffload_view zeros(struct client *client, uint64_t rows, uint64_t length)
{
    return (struct gpuoffload_view){
        client_buffer(client, client->device, 4), 0, GPUOFFLOAD_FLOAT32, 2, {rows, length}};
}

static struct gpuoffload_view cells_new(struct client *client, int place, uint64_t rows)
{
    return gpuoffload_array(vector(client, place, GPUOFFLOAD_INT64, rows * CELLS).buffer,
                            GPUOFFLOAD_INT64, 2, (uint64_t[]){rows, CELLS});
}

static const struct gpuoffload_submit *endless_start(struct client *client,
                                                     struct gpuoffload_stream *stream)
{
    const struct gpuoffload_submit *tracked = client_tracked(client, 0);
    assert_ok(gpuoffload_reduce(stream, zeros(client, 1, ENDLESS), GPUOFFLOAD_SUM, NULL, tracked));
    return tracked;
}

static const struct gpuoffload_submit *fill_start(struct client *client,
                                                  struct gpuoffload_view view)
{
    const struct gpuoffload_submit *tracked = client_tracked(client, 0);
    assert_ok(gpuoffload_fill(client->stream, view, &(uint64_t){1}, tracked));
    return tracked;
}

static void cancel(const struct gpuoffload_submit *tracked)
{
    assert_ok(gpuoffload_operation_cancel(*tracked->operation));
}

static void assert_pending(struct client *client, const struct gpuoffload_submit *tracked)
{
    assert_ok(gpuoffload_device_least_loaded(client->gpu)); /* The daemon has read it. */
    assert_int_equal(gpuoffload_operation_wait(*tracked->operation, 0), -ETIMEDOUT);
}

static void assert_works(struct client *client)
{
    assert_ok(gpuoffload_reduce(client->stream, zeros(client, 1, 1), GPUOFFLOAD_SUM, NULL, NULL));
    assert_ok(gpuoffload_wait(client->gpu, PATIENCE_MS));
}

static void assert_untouched(struct gpuoffload_view host)
{
    const uint8_t *bytes = gpuoffload_buffer_data(host.buffer);
    assert_true(bytes[0] == 0 &&
                memcmp(bytes, bytes + 1, gpuoffload_buffer_size(host.buffer) - 1) == 0);
}

/* The daemon writes the word meanwhile, from another process. */
static void word_await(struct gpuoffload_view host, uint64_t index, int64_t value)
{
    const volatile int64_t *words = gpuoffload_buffer_data(host.buffer);
    for (int waited = 0; words[index] != value; waited++) {
        assert_true(waited < PATIENCE_MS);
        usleep(1000);
    }
}

static int publish(struct gpuoffload_view view)
{
    struct gpuoffload_layout layout = {sizeof layout, view.dtype, view.rank, false, view.shape};
    return gpuoffload_publish(view.buffer, "name", &layout, NULL);
}

static void callback_count(struct gpuoffload_operation *operation, void *count)
{
    (void)operation;
    ++*(int *)count;
}

static void a_running_job_completes_once_and_fails_its_stream(void **state)
{
    struct client *client = *state;
    int count = 0;
    struct gpuoffload_submit tracked = *client_tracked(client, 0);
    tracked.callback = callback_count;
    tracked.user_data = &count;
    struct gpuoffload_view host = vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_UINT8, LARGE);
    assert_ok(gpuoffload_reduce(client->stream, zeros(client, 1, ENDLESS), GPUOFFLOAD_SUM, NULL,
                                &tracked));
    const struct gpuoffload_submit *behind = fill_start(client, host);
    assert_pending(client, &tracked);
    cancel(&tracked);
    cancel(&tracked);
    assert_fails(tracked_wait(&tracked), -ECANCELED, "cancelled");
    assert_fails(tracked_wait(behind), -ECANCELED, "earlier failure");
    assert_untouched(host);
    cancel(&tracked);
    assert_int_equal(gpuoffload_stream_wait(client->stream, PATIENCE_MS), -ECANCELED);
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    assert_works(client);
    assert_ok(gpuoffload_dispatch(client->gpu));
    assert_int_equal(count, 1);
}

/* The job ahead of it succeeds, so it gets its turn. If the daemon's turn ends just before the
 * cancellation, that is too late, and the test tries again. */
static void a_job_that_has_not_started_writes_nothing(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view first = vector(client, client->device, GPUOFFLOAD_UINT8, LARGE);
    for (uint64_t size = 8, tries = 0; size <= LARGE; tries++) {
        assert_in_range(tries, 0, 100);
        struct gpuoffload_view host = vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_UINT8, size);
        gpuoffload_batch_begin(client->gpu);
        const struct gpuoffload_submit *before = fill_start(client, first),
                                       *victim = fill_start(client, host);
        cancel(victim);
        assert_ok(gpuoffload_batch_end(client->gpu));
        assert_ok(tracked_wait(before));
        if (tracked_wait(victim) == -ECANCELED && strstr(gpuoffload_error(), "before it started")) {
            assert_untouched(host);
            size += LARGE - 8;
        }
        assert_ok(gpuoffload_stream_acknowledge(client->stream));
    }
}

static void abandoning_spares_what_came_before_and_what_comes_after(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view host = vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_UINT8, LARGE);
    struct gpuoffload_view device = vector(client, client->device, GPUOFFLOAD_UINT8, LARGE);
    const struct gpuoffload_submit *before = fill_start(client, device);
    const struct gpuoffload_submit *endless = endless_start(client, client->stream);
    const struct gpuoffload_submit *behind = fill_start(client, host),
                                   *unstarted = fill_start(client, device);
    assert_ok(gpuoffload_operation_abandon(*endless->operation));
    assert_works(client);
    assert_ok(tracked_wait(before));
    assert_int_equal(tracked_wait(endless), -ECANCELED);
    assert_fails(tracked_wait(behind), -ECANCELED, "before it started");
    assert_int_equal(tracked_wait(unstarted), -ECANCELED);
    assert_untouched(host);
    assert_ok(publish(device));
}

static void cancelling_a_stream_or_everything_leaves_no_failure(void **state)
{
    struct client *client = *state;
    struct gpuoffload_stream *freed;
    const struct gpuoffload_submit *endless = endless_start(client, client->stream);
    cancel(endless);
    assert_int_equal(tracked_wait(endless), -ECANCELED);
    assert_ok(gpuoffload_stream_cancel(client->stream));
    assert_works(client);

    assert_ok(gpuoffload_stream_new(client->gpu, client->device, &freed));
    endless_start(client, freed);
    gpuoffload_stream_free(freed);
    endless_start(client, client->stream);
    assert_pending(client, endless_start(client, gpuoffload_default_stream(client->gpu)));
    assert_ok(gpuoffload_cancel(client->gpu));
    assert_works(client);
}

static void a_half_written_output_cannot_be_published_until_it_is_written_again(void **state)
{
    struct client *client = *state;
    uint64_t rows = client->simulated ? 1 << 13 : 1 << 16;
    struct gpuoffload_view source = zeros(client, rows, client->simulated ? 1 << 12 : 1 << 22);
    assert_ok(gpuoffload_upload(client->stream, source.buffer, 0, &(float){1}, 4));
    struct gpuoffload_output outputs[] = {
        {GPUOFFLOAD_COUNT_NONZERO, vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, rows)},
        {GPUOFFLOAD_ANY, vector(client, client->device, GPUOFFLOAD_BOOL, rows)}};
    struct gpuoffload_reduce_options options = {sizeof options, GPUOFFLOAD_ALONG_AXIS, 1,
                                                .outputs = outputs, .output_count = 2};
    const struct gpuoffload_submit *tracked = client_tracked(client, 0);
    assert_ok(gpuoffload_reduce(client->stream, source, GPUOFFLOAD_COUNT_NONZERO | GPUOFFLOAD_ANY,
                                &options, tracked));
    word_await(outputs[0].view, 0, (int64_t)source.shape[1]);
    assert_ok(gpuoffload_stream_cancel(client->stream));
    assert_fails(tracked_wait(tracked), -ECANCELED, "while it was running");

    struct gpuoffload_view half = outputs[1].view;
    assert_fails(publish(half), -ECANCELED, "bytes 0 to", "write them again");
    fill_start(client, gpuoffload_slice(half, 0, 0, rows / 2, 2));
    fill_start(client, gpuoffload_slice(half, 0, 0, 100, 1));
    assert_ok(gpuoffload_copy(client->stream, half,
                              vector(client, client->device, GPUOFFLOAD_BOOL, 1), NULL));
    struct gpuoffload_view nothing = vector(client, client->device, GPUOFFLOAD_BOOL, 1);
    assert_ok(gpuoffload_compress(client->stream, gpuoffload_slice(half, 0, 100, rows - 100, 1),
                                  (struct gpuoffload_view){0}, nothing, nothing, NULL));
    assert_fails(publish(half), -ECANCELED, "bytes 100 to");
    assert_ok(gpuoffload_buffer_check_written(half.buffer, 0, 100));
    assert_fails(gpuoffload_buffer_check_written(half.buffer, 99, 2), -ECANCELED, "bytes 100 to");
    assert_fails(gpuoffload_buffer_check_written(half.buffer, 1, rows), -EINVAL, "do not fit");
    fill_start(client, gpuoffload_slice(half, 0, 100, rows - 100, 1));
    assert_ok(publish(half));
}

/* Returns the cells, once the first row has been counted. */
static struct gpuoffload_view accumulation_start(struct client *client,
                                                 const struct gpuoffload_submit *submit)
{
    uint64_t rows = client->simulated ? 24 : 64, length = client->simulated ? 1 << 10 : 1 << 18;
    struct gpuoffload_view cells = cells_new(client, GPUOFFLOAD_HOST, rows);
    assert_ok(gpuoffload_histogram(client->stream, cells, zeros(client, rows, length),
                                   &accumulating, submit));
    word_await(cells, 0, (int64_t)length);
    return cells;
}

static void rows_await(struct gpuoffload_view cells)
{
    for (uint64_t row = 1; row < cells.shape[0]; row++)
        word_await(cells, row * CELLS, *(int64_t *)gpuoffload_buffer_data(cells.buffer));
}

static void a_started_accumulation_runs_to_its_end(void **state)
{
    struct client *client = *state;
    const struct gpuoffload_submit *tracked = client_tracked(client, 0);
    struct gpuoffload_view cells = accumulation_start(client, tracked);
    cancel(tracked);
    assert_ok(tracked_wait(tracked));
    rows_await(cells);
    assert_works(client);
}

static void a_started_store_in_place_runs_to_its_end(void **state)
{
    struct client *client = *state;
    uint64_t count = client->simulated ? 1 << 13 : 1 << 22;
    struct gpuoffload_variable x = {"x", vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, count)};
    struct gpuoffload_expression *expression;
    const struct gpuoffload_submit *tracked = client_tracked(client, 0);
    assert_ok(gpuoffload_expression_new("(x + 3) ** 5 % 7", &x, 1, &expression));
    assert_ok(
        gpuoffload_copy(client->stream, x.view, gpuoffload_expression_view(expression), tracked));
    gpuoffload_expression_free(expression);
    word_await(x.view, 0, 5);
    cancel(tracked);
    assert_ok(tracked_wait(tracked));
    const int64_t *words = gpuoffload_buffer_data(x.view.buffer);
    assert_memory_equal(words, words + 1, (count - 1) * sizeof *words);
}

static void an_accumulation_into_host_memory_outlasts_its_client(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view cells = accumulation_start(client, NULL);
    gpuoffload_disconnect(client->gpu);
    client->gpu = NULL;
    rows_await(cells);
}

/* Nobody else can see these cells, so the endless job ends when its client leaves. */
static void a_job_stops_waiting_for_its_accumulator(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view cells = cells_new(client, client->device, 1);
    const struct gpuoffload_submit *holder = client_tracked(client, 0),
                                   *waiter = client_tracked(client, 0);
    assert_ok(gpuoffload_histogram(client_stream(client, client->device), cells,
                                   zeros(client, 1, ENDLESS), &accumulating, holder));
    assert_ok(
        gpuoffload_histogram(client->stream, cells, zeros(client, 1, 1), &accumulating, waiter));
    assert_pending(client, waiter);
    cancel(waiter);
    assert_fails(tracked_wait(waiter), -ECANCELED, "before it started");
    assert_pending(client, holder);
}

/* So many bins need scratch memory, for which the daemon has to fetch a slab. */
static void a_job_that_takes_scratch_memory_gives_it_back(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view cells = vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_FLOAT64,
                                          (1 << 16) + GPUOFFLOAD_HISTOGRAM_EXTRAS);
    struct gpuoffload_histogram_options options = {
        .size = sizeof options, .high = 1, .weights = zeros(client, 1, ENDLESS)};
    const struct gpuoffload_submit *tracked = client_tracked(client, 0);
    gpuoffload_batch_begin(client->gpu);
    assert_ok(gpuoffload_histogram(client->stream, cells, options.weights, &options, tracked));
    assert_ok(gpuoffload_operation_abandon(*tracked->operation));
    assert_ok(gpuoffload_batch_end(client->gpu));
    assert_int_equal(tracked_wait(tracked), -ECANCELED);
    assert_works(client);
}

static void an_event_wait_ends_and_a_cancelled_record_passes_its_failure_on(void **state)
{
    struct client *client = *state;
    struct gpuoffload_stream *other = client_stream(client, client->device);
    struct gpuoffload_event *event = client_event(client);
    const struct gpuoffload_submit *endless = endless_start(client, other);
    const struct gpuoffload_submit *first = client_tracked(client, 0),
                                   *second = client_tracked(client, 0);
    assert_ok(gpuoffload_event_record(other, event, NULL));
    assert_ok(gpuoffload_event_await(client->stream, event, first));
    assert_pending(client, first);
    cancel(first);
    assert_fails(tracked_wait(first), -ECANCELED, "waited for its event");
    assert_pending(client, endless);
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    assert_ok(gpuoffload_event_await(client->stream, event, second));
    assert_ok(gpuoffload_stream_cancel(other));
    assert_fails(tracked_wait(second), -ECANCELED, "its event");
}

static void cancelling_what_an_acknowledged_failure_cancelled_leaves_no_failure(void **state)
{
    struct client *client = *state;
    const struct gpuoffload_submit *endless = endless_start(client, client->stream);
    struct gpuoffload_view word = vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, 1);
    cancel(endless);
    assert_fails(tracked_wait(endless), -ECANCELED, "cancelled");
    const struct gpuoffload_submit *behind = fill_start(client, word);
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    cancel(behind);
    assert_fails(tracked_wait(behind), -ECANCELED, "earlier failure");
    assert_ok(gpuoffload_stream_wait(client->stream, GPUOFFLOAD_FOREVER));
}

/* Fills a stream of a daemon that queues three operations. The last one is refused. */
static void crowd_start(struct client *client, const struct gpuoffload_submit *tracked[4])
{
    struct gpuoffload_view word = vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, 1);
    tracked[0] = endless_start(client, client->stream);
    for (int i = 1; i < 4; i++)
        tracked[i] = fill_start(client, word);
    assert_fails(tracked_wait(tracked[3]), -EDQUOT, "queued_operations");
}

/* Another connection finds out, so that the first has not yet read its replies. */
static void crowd_await_end(const struct test_daemon *crowded)
{
    struct client *other = client_new(test_daemon_connect(crowded), "");
    struct gpuoffload_event *event = client_event(other);
    int status;
    while ((status = gpuoffload_event_record(other->stream, event, &blocking)) == -EDQUOT)
        usleep(1000);
    assert_ok(status);
    client_free(other);
}

static void a_refusal_does_not_hide_a_failure_of_the_operations_before_it(void **state)
{
    (void)state;
    struct test_daemon crowded;
    test_daemon_start(&crowded,
                      &(struct test_daemon_options){"cpu", "[quota]\nqueued_operations = 3\n"});
    struct client *client = client_new(test_daemon_connect(&crowded), "");
    const struct gpuoffload_submit *tracked[4];
    crowd_start(client, tracked);
    cancel(tracked[0]);
    assert_fails(tracked_wait(tracked[0]), -ECANCELED, "cancelled");
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    assert_works(client);

    /* The daemon may take the refusal's acknowledgement for that of the cancellation too. */
    crowd_start(client, tracked);
    cancel(tracked[0]);
    crowd_await_end(&crowded);
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    const struct gpuoffload_submit *later = endless_start(client, client->stream);
    assert_fails(tracked_wait(tracked[0]), -ECANCELED, "cancelled");
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    cancel(later);
    assert_fails(gpuoffload_stream_wait(client->stream, GPUOFFLOAD_FOREVER), -ECANCELED, "cancel");
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    assert_works(client);

    crowd_start(client, tracked);
    cancel(tracked[0]);
    crowd_await_end(&crowded);
    assert_ok(gpuoffload_operation_abandon(*tracked[2]->operation));
    assert_true(gpuoffload_stream_wait(client->stream, GPUOFFLOAD_FOREVER) < 0);
    assert_ok(gpuoffload_stream_acknowledge(client->stream));
    assert_works(client);
    client_free(client);
    test_daemon_stop(&crowded);
}

static void a_replay_stops_and_can_run_again(void **state)
{
    struct client *client = *state;
    struct gpuoffload_plan *plan = client_plan(client);
    struct gpuoffload_view mark = vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_INT64, 1);
    struct gpuoffload_view after = vector(client, GPUOFFLOAD_HOST, GPUOFFLOAD_UINT8, LARGE);
    struct gpuoffload_output sum = {GPUOFFLOAD_SUM};
    struct gpuoffload_reduce_options options = {sizeof options, .outputs = &sum, .output_count = 1};
    for (int i = 0; i < 2; i++) {
        struct gpuoffload_stream *steps;
        sum.view = vector(client, client->device, GPUOFFLOAD_FLOAT64, 1);
        assert_ok(gpuoffload_plan_stream(plan, client->device, &steps));
        assert_ok(gpuoffload_fill(steps, mark, &(int64_t){7}, NULL));
        assert_ok(
            gpuoffload_reduce(steps, zeros(client, 1, ENDLESS), GPUOFFLOAD_SUM, &options, NULL));
        assert_ok(gpuoffload_fill(steps, after, "x", NULL));
    }
    assert_ok(gpuoffload_plan_finish(plan));
    for (int round = 0; round < 2; round++) {
        const struct gpuoffload_submit *tracked = client_tracked(client, 0);
        *(int64_t *)gpuoffload_buffer_data(mark.buffer) = 0;
        assert_ok(gpuoffload_plan_run(client->stream, plan, tracked));
        word_await(mark, 0, 7);
        cancel(tracked);
        assert_fails(tracked_wait(tracked), -ECANCELED, "step");
        assert_ok(gpuoffload_stream_acknowledge(client->stream));
    }
    assert_untouched(after);
    assert_fails(publish(sum.view), -ECANCELED, "write them again");
}

static void a_full_window_does_not_keep_a_cancellation_out(void **state)
{
    struct client *client = *state;
    struct gpuoffload_view one = zeros(client, 1, 1);
    struct gpuoffload_submit submit = {.size = sizeof submit, .flags = GPUOFFLOAD_NO_WAIT};
    const struct gpuoffload_submit *endless = endless_start(client, client->stream);
    while (gpuoffload_reduce(client->stream, one, GPUOFFLOAD_SUM, NULL, &submit) == 0 ||
           !strstr(gpuoffload_error(), "pending"))
        assert_ok(gpuoffload_dispatch(client->gpu));
    cancel(endless);
    assert_int_equal(gpuoffload_stream_wait(client->stream, PATIENCE_MS), -ECANCELED);
}

/* The daemon stops promptly only if no endless job is left. */
static int daemon_stop(void **state)
{
    (void)state;
    test_daemon_stop(&server);
    return 0;
}

static const char *backend;

static int daemon_start(void **state)
{
    (void)state;
    const char *config = strcmp(backend, "cpu") == 0 ? "" : "[daemon]\nslice_size = 4K\n";
    test_daemon_start(&server, &(struct test_daemon_options){backend, config});
    return 0;
}

#define CANCEL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, client_teardown)

int main(int argc, char **argv)
{
    backend = argc > 1 ? argv[1] : "cpu";
    const struct CMUnitTest tests[] = {
        CANCEL_TEST(a_running_job_completes_once_and_fails_its_stream),
        CANCEL_TEST(a_job_that_has_not_started_writes_nothing),
        CANCEL_TEST(abandoning_spares_what_came_before_and_what_comes_after),
        CANCEL_TEST(cancelling_a_stream_or_everything_leaves_no_failure),
        CANCEL_TEST(a_half_written_output_cannot_be_published_until_it_is_written_again),
        CANCEL_TEST(a_started_accumulation_runs_to_its_end),
        CANCEL_TEST(a_started_store_in_place_runs_to_its_end),
        CANCEL_TEST(an_accumulation_into_host_memory_outlasts_its_client),
        CANCEL_TEST(a_job_stops_waiting_for_its_accumulator),
        CANCEL_TEST(a_job_that_takes_scratch_memory_gives_it_back),
        CANCEL_TEST(an_event_wait_ends_and_a_cancelled_record_passes_its_failure_on),
        CANCEL_TEST(cancelling_what_an_acknowledged_failure_cancelled_leaves_no_failure),
        cmocka_unit_test(a_refusal_does_not_hide_a_failure_of_the_operations_before_it),
        CANCEL_TEST(a_replay_stops_and_can_run_again),
        CANCEL_TEST(a_full_window_does_not_keep_a_cancellation_out),
    };
    return cmocka_run_group_tests(tests, daemon_start, daemon_stop);
}
