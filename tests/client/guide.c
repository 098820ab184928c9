/* Runs every snippet of docs/c-guide.md, and checks its answer. */
#include <math.h>
#include <stdlib.h>

#include "tests/client/session.h"

#include "guide_snippets.inc"

#define ROWS 20000 /* more than any window */

static const float values[3][2] = {{1, 2}, {3, NAN}, {5, 6}};

static void reductions(void **state)
{
    struct session *session = *state;
    struct gpuoffload_view matrix = upload_matrix(session->gpu, *values, 3, 2);
    struct gpuoffload_result result = describe_column(session->stream, matrix, 1);
    assert_true(result.mean == 4 && result.std == sqrt(8) && result.max.real == 6);
    struct gpuoffload_view ends = gpuoffload_slice(matrix, 0, 0, 2, 2);
    assert_int_equal(best_row(session->gpu, ends, gpuoffload_index(matrix, 0, 0)), 1);
    assert_true(total_of(partial_sum(session->stream, gpuoffload_index(matrix, 0, 0)),
                         partial_sum(session->stream, gpuoffload_index(matrix, 0, 2))) == 14);
    gpuoffload_buffer_free(matrix.buffer);
}

static void expressions(void **state)
{
    struct session *session = *state;
    struct gpuoffload_view matrix = upload_matrix(session->gpu, *values, 3, 2);
    assert_true(mean_square_above(session->stream, matrix, 4.5) == 30.5);
    replace_nans(session->stream, matrix);
    assert_true(mean_square_above(session->stream, matrix, -1) == 12.5);
    struct gpuoffload_buffer *room, *count;
    assert_ok(gpuoffload_host_buffer_new(session->gpu, 64, 0, &room));
    assert_ok(gpuoffload_host_buffer_new(session->gpu, 8, 0, &count));
    struct gpuoffload_view kept = gpuoffload_vector(room, matrix.dtype, 8);
    assert_int_equal(keep_positives(session->stream, kept, count, matrix), 5);
    gpuoffload_buffer_free(room);
    gpuoffload_buffer_free(count);
    assert_int_equal(closest_row(session->gpu, matrix, gpuoffload_index(matrix, 0, 1)), 1);
    gpuoffload_buffer_free(matrix.buffer);
}

static void recovery(void **state)
{
    struct session *session = *state;
    struct gpuoffload_view nothing = gpuoffload_slice(session->ramp, 0, 0, 0, 1);
    assert_ok(gpuoffload_reduce(session->stream, nothing, GPUOFFLOAD_MIN, NULL, NULL));
    assert_int_equal(finish_stream(session->stream), -EDOM);
    assert_int_equal(session_sum(session, RAMP_LENGTH), RAMP_SUM);
}

static void cancelling(void **state)
{
    struct session *session = *state;
    struct gpuoffload_view endless = gpuoffload_slice(session->ramp, 0, 0, UINT64_C(1) << 45, 0);
    assert_ok(gpuoffload_reduce(session->stream, endless, GPUOFFLOAD_SUM, NULL, NULL));
    assert_false(finish_within(session->stream, 1));
    assert_true(finish_within(session->stream, PATIENCE_MS));
}

static void event_loop(void **state)
{
    struct session *session = *state;
    struct gpuoffload_view matrix = upload_matrix(session->gpu, *values, 3, 2);
    assert_true(sum_row_by_row(session->gpu, gpuoffload_slice(matrix, 0, 2, ROWS, 0)) == 11 * ROWS);
    gpuoffload_buffer_free(matrix.buffer);
}

static void replay(void **state)
{
    struct session *session = *state;
    const int64_t expected[] = {800, 802, 0, 398, 0};
    struct gpuoffload_buffer *buffer;
    assert_ok(
        gpuoffload_host_buffer_new(session->gpu, sizeof expected, GPUOFFLOAD_ZEROED, &buffer));
    struct gpuoffload_view counts = gpuoffload_vector(buffer, GPUOFFLOAD_INT64, COUNT_OF(expected));
    struct gpuoffload_plan *plan = plan_histogram(session->gpu, counts, session->ramp, 800);
    assert_ok(gpuoffload_plan_run(session->stream, plan, NULL));
    assert_ok(gpuoffload_plan_run(session->stream, plan, NULL));
    assert_int_equal(finish_stream(session->stream), 0);
    assert_memory_equal(gpuoffload_buffer_data(buffer), expected, sizeof expected);
    gpuoffload_plan_free(plan);
    gpuoffload_buffer_free(buffer);
}

static void sharing(void **state)
{
    struct session *session = *state;
    setenv("GPUOFFLOAD_SOCKET", session->daemon.socket, 1);
    struct gpuoffload *publisher = connect_to_daemon();
    struct gpuoffload_view matrix = upload_matrix(publisher, *values, 3, 2);
    share_matrix(matrix, "weights");
    gpuoffload_buffer_free(matrix.buffer);
    gpuoffload_disconnect(publisher);
    matrix = open_matrix(session->gpu, "weights");
    assert_true(describe_column(session->stream, matrix, 0).mean == 3);
    gpuoffload_buffer_free(matrix.buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reductions), cmocka_unit_test(expressions), cmocka_unit_test(recovery),
        cmocka_unit_test(cancelling), cmocka_unit_test(event_loop),  cmocka_unit_test(replay),
        cmocka_unit_test(sharing),
    };
    return cmocka_run_group_tests(tests, session_set_up, session_tear_down);
}
