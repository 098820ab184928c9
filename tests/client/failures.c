/* Which failure a stream holds, and what acknowledging covers, whatever the order of replies. */
#include "tests/client/fake.h"

static void a_refusal_out_of_order_ends_no_wait_early(void **state)
{
    struct fake *fake = *state;
    uint64_t first = fake_fill_and_take(fake, NULL), second = fake_fill_and_take(fake, NULL);
    fake_answer(fake, second, -EDQUOT, "over quota");
    assert_fails(gpuoffload_stream_wait(fake->stream, 1), -ETIMEDOUT, "stream");
    assert_fails(gpuoffload_wait(fake->gpu, 1), -ETIMEDOUT, "connection");
    fake_answer(fake, first, 0, "");
    assert_fails(gpuoffload_stream_wait(fake->stream, PATIENCE_MS), -EDQUOT, "over quota");
    assert_fails(gpuoffload_wait(fake->gpu, 0), -EDQUOT, "over quota");
}

static void the_earliest_real_failure_stands(void **state)
{
    struct fake *fake = *state;
    uint64_t ids[4];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = fake_fill_and_take(fake, NULL);
    fake_answer(fake, ids[2], -EDQUOT, "third");
    fake_answer(fake, ids[0], -ECANCELED, "first");
    fake_answer(fake, ids[1], -EOVERFLOW, "second");
    fake_answer(fake, ids[3], -EINVAL, "fourth");
    assert_fails(gpuoffload_stream_wait(fake->stream, PATIENCE_MS), -EOVERFLOW, "second");
}

static void acknowledging_covers_only_what_has_arrived(void **state)
{
    struct fake *fake = *state;
    uint64_t early = fake_fill_and_take(fake, NULL), refused = fake_fill_and_take(fake, NULL);
    assert_ok(gpuoffload_stream_acknowledge(fake->stream));
    assert_true(fake_is_idle(fake));
    fake_answer(fake, refused, -EDQUOT, "over quota");
    assert_ok(gpuoffload_dispatch(fake->gpu));
    assert_ok(gpuoffload_stream_acknowledge(fake->stream));
    assert_int_equal(fake_take(fake, WIRE(REQUEST__KIND_ACKNOWLEDGE))->id, 0);
    fake_answer(fake, early, -EOVERFLOW, "too big");
    assert_fails(gpuoffload_stream_wait(fake->stream, PATIENCE_MS), -EOVERFLOW, "too big");
}

static void only_later_cancellations_fail_the_stream_again(void **state)
{
    struct fake *fake = *state;
    uint64_t bad = fake_fill_and_take(fake, NULL), cancelled = fake_fill_and_take(fake, NULL);
    fake_answer(fake, bad, -EINVAL, "bad");
    assert_ok(gpuoffload_dispatch(fake->gpu));
    assert_ok(gpuoffload_stream_acknowledge(fake->stream));
    fake_take(fake, WIRE(REQUEST__KIND_ACKNOWLEDGE));
    fake_answer(fake, cancelled, -ECANCELED, "cancelled");
    assert_ok(gpuoffload_stream_wait(fake->stream, PATIENCE_MS));
    assert_ok(gpuoffload_wait(fake->gpu, 0));
    fake_answer(fake, fake_fill_and_take(fake, NULL), -ECANCELED, "its event failed");
    assert_fails(gpuoffload_stream_wait(fake->stream, PATIENCE_MS), -ECANCELED, "its event");
}

static void a_blocking_failure_is_its_own(void **state)
{
    struct fake *fake = *state;
    struct gpuoffload_operation *operation;
    struct gpuoffload_submit submit = {
        .size = sizeof submit, .operation = &operation, .flags = GPUOFFLOAD_BLOCK};
    fake_play_one(fake, reply_of(-EINVAL, "100%s bad"));
    assert_fails(fake_fill(fake, &submit), -EINVAL, "100%s bad");
    fake_finish(fake);
    assert_fails(gpuoffload_operation_wait(operation, 0), -EINVAL, "100%s bad");
    gpuoffload_operation_free(operation);
    assert_ok(gpuoffload_stream_wait(fake->stream, 0));
}

static void a_freed_stream_reports_its_failure_once(void **state)
{
    struct fake *fake = *state;
    uint64_t id = fake_fill_and_take(fake, NULL);
    gpuoffload_stream_free(fake->stream);
    fake->stream = NULL;
    fake_take(fake, WIRE(REQUEST__KIND_RELEASE));
    fake_answer(fake, id, -EINVAL, "bad");
    assert_fails(gpuoffload_wait(fake->gpu, PATIENCE_MS), -EINVAL, "bad");
    assert_ok(gpuoffload_wait(fake->gpu, 0));
}

/* Whether the reply was read before the stream was freed must make no difference. */
static void freeing_a_stream_drops_only_a_failure_that_was_seen(void **state)
{
    struct fake *fake = *state;
    static const char *const messages[] = {"unseen", "waited for", "also unseen", "from a handle"};
    struct gpuoffload_operation *operations[COUNT_OF(messages)];
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &operations[i]};
        fake_answer(fake, fake_fill_and_take(fake, &submit), -EOVERFLOW, messages[i]);
        assert_ok(gpuoffload_dispatch(fake->gpu));
        if (i == 1)
            assert_int_equal(gpuoffload_stream_wait(fake->stream, 0), -EOVERFLOW);
        gpuoffload_stream_free(fake->stream);
        fake_play_one(fake, reply_of(0, ""));
        assert_ok(gpuoffload_stream_new(fake->gpu, 0, &fake->stream));
        fake_finish(fake);
    }
    assert_int_equal(gpuoffload_operation_wait(operations[3], 0), -EOVERFLOW);
    assert_fails(gpuoffload_wait(fake->gpu, 0), -EOVERFLOW, "unseen");
    assert_fails(gpuoffload_wait(fake->gpu, 0), -EOVERFLOW, "also unseen");
    assert_ok(gpuoffload_wait(fake->gpu, 0));
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        gpuoffload_operation_free(operations[i]);
}

static void a_refused_default_stream_says_why_and_is_tried_again(void **state)
{
    struct fake *fake = *state;
    struct gpuoffload_stream *stream = gpuoffload_default_stream(fake->gpu);
    struct gpuoffload_view view = gpuoffload_buffer_view(fake->buffer);
    struct gpuoffload_submit submit = {.size = sizeof submit, .flags = GPUOFFLOAD_BLOCK};
    gpuoffload_stream_free(stream);
    assert_true(fake_is_idle(fake));
    fake_play(fake,
              (struct cue[]){{reply_of(-EDQUOT, "too many handles")},
                             {reply_of(-EINVAL, "no such stream")}},
              2);
    assert_fails(gpuoffload_fill(stream, view, "x", &submit), -EDQUOT, "too many handles");
    fake_finish(fake);
    assert_ok(gpuoffload_fill(stream, view, "x", NULL));
    assert_ok(gpuoffload_fill(stream, view, "x", NULL));
    fake_take(fake, WIRE(REQUEST__KIND_NEW_STREAM));
    fake_take(fake, WIRE(REQUEST__KIND_FILL));
    fake_take(fake, WIRE(REQUEST__KIND_FILL));
}

static void a_closing_notice_stands_for_every_reply(void **state)
{
    struct fake *fake = *state;
    fake_fill_and_take(fake, NULL);
    fake_answer(fake, 0, -EIO, "the GPU fell off the bus");
    assert_fails(gpuoffload_stream_wait(fake->stream, PATIENCE_MS), -EIO, "fell off");
    assert_fails(gpuoffload_stream_acknowledge(fake->stream), -EIO, "fell off");
    assert_fails(fake_fill(fake, NULL), -EIO, "fell off");
}

static void the_notice_is_read_when_our_send_fails_first(void **state)
{
    struct fake *fake = *state;
    struct gpuoffload_operation *done, *pending, *unsent;
    struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &done};
    fake_answer(fake, fake_fill_and_take(fake, &submit), 0, "");
    submit.operation = &pending;
    assert_ok(fake_fill(fake, &submit));
    fake_answer(fake, 0, -ESHUTDOWN, "evicted");
    fake_hang_up(fake);
    submit.operation = &unsent;
    assert_fails(fake_fill(fake, &submit), -ESHUTDOWN, "evicted");
    assert_null(unsent);
    assert_ok(gpuoffload_operation_wait(done, 0));
    assert_fails(gpuoffload_operation_wait(pending, 0), -ESHUTDOWN, "evicted");
    gpuoffload_operation_free(done);
    gpuoffload_operation_free(pending);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fake_test(a_refusal_out_of_order_ends_no_wait_early),
        fake_test(the_earliest_real_failure_stands),
        fake_test(acknowledging_covers_only_what_has_arrived),
        fake_test(only_later_cancellations_fail_the_stream_again),
        fake_test(a_blocking_failure_is_its_own),
        fake_test(a_freed_stream_reports_its_failure_once),
        fake_test(freeing_a_stream_drops_only_a_failure_that_was_seen),
        fake_test(a_refused_default_stream_says_why_and_is_tried_again),
        fake_test(a_closing_notice_stands_for_every_reply),
        fake_test(the_notice_is_read_when_our_send_fails_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
