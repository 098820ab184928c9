/* Partial results in a caller with odd floating-point habits, and after damage. */
#include <fenv.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "tests/client/session.h"

#define LENGTH (2 * GPUOFFLOAD_TILE_LENGTH)
#define OPS                                                                                        \
    (GPUOFFLOAD_SUM | GPUOFFLOAD_MEAN | GPUOFFLOAD_STD | GPUOFFLOAD_NORM2 | GPUOFFLOAD_ARGMAX)

#define FLUSH_TO_ZERO 0x8000u
#define DENORMALS_ARE_ZERO 0x40u

struct halves {
    struct gpuoffload_partial parts[2];
    struct gpuoffload_result whole;
};

static struct gpuoffload_partial partial_of(struct session *session, struct gpuoffload_view view,
                                            uint32_t ops)
{
    struct gpuoffload_reduce_options options = {.size = sizeof options,
                                                .flags = GPUOFFLOAD_PARTIAL};
    struct gpuoffload_operation *operation;
    struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &operation};
    struct gpuoffload_partial partial;
    assert_ok(gpuoffload_reduce(session->stream, view, ops, &options, &submit));
    assert_ok(gpuoffload_operation_partial(operation, &partial));
    gpuoffload_operation_free(operation);
    return partial;
}

static void halves_make(struct halves *halves, struct session *session, double scale)
{
    struct gpuoffload_buffer *buffer;
    assert_ok(gpuoffload_host_buffer_new(session->gpu, LENGTH * sizeof(double), 0, &buffer));
    double *values = gpuoffload_buffer_data(buffer);
    for (int i = 0; i < LENGTH; i++)
        values[i] = scale / (i + 3);
    struct gpuoffload_view view = gpuoffload_vector(buffer, GPUOFFLOAD_FLOAT64, LENGTH);
    halves->whole.size = sizeof halves->whole;
    assert_ok(gpuoffload_reduce_wait(session->stream, view, OPS, NULL, &halves->whole));
    for (uint64_t i = 0; i < 2; i++)
        halves->parts[i] =
            partial_of(session, gpuoffload_slice(view, 0, i * LENGTH / 2, LENGTH / 2, 1), OPS);
    gpuoffload_buffer_free(buffer);
}

static unsigned vector_mode(unsigned added)
{
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | added);
    return _mm_getcsr();
#else
    return added;
#endif
}

static void merge_in_mode(const struct halves *halves, int rounding)
{
    struct gpuoffload_partial merged = halves->parts[0];
    struct gpuoffload_result result = {.size = sizeof result};
    fesetenv(FE_DFL_ENV);
    fesetround(rounding);
    feenableexcept(FE_ALL_EXCEPT);
    int traps = fegetexcept();
    unsigned mode = vector_mode(FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
    int status = gpuoffload_partial_merge(&merged, &halves->parts[1]);
    if (status == 0)
        status = gpuoffload_partial_finish(&merged, &result);
    bool is_restored = fegetround() == rounding && fegetexcept() == traps &&
                       !fetestexcept(FE_ALL_EXCEPT) && (vector_mode(0) & mode) == mode;
    fesetenv(FE_DFL_ENV);
    assert_ok(status);
    assert_true(is_restored);
    assert_memory_equal(&result, &halves->whole, sizeof result);
}

static void the_callers_mode_changes_no_bit_and_is_kept(void **state)
{
    const double scales[] = {1, -1e-310, 1e300}; /* inexact, subnormal, and overflowing squares */
    const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        struct halves halves;
        halves_make(&halves, *state, scales[i]);
        for (size_t j = 0; j < COUNT_OF(roundings); j++)
            merge_in_mode(&halves, roundings[j]);
    }
}

static void the_callers_mode_moves_no_edge(void **state)
{
    (void)state;
    const double highs[] = {0.9, 1e-310, 1e300};
    for (size_t i = 0; i < COUNT_OF(highs); i++) {
        struct gpuoffload_histogram_options options = {.size = sizeof options, .high = highs[i]};
        double expected[101], edges[101];
        int dtype = gpuoffload_histogram_edges(GPUOFFLOAD_FLOAT32, 100, &options, expected);
        fesetround(FE_UPWARD);
        feenableexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
        vector_mode(FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
        int status = gpuoffload_histogram_edges(GPUOFFLOAD_FLOAT32, 100, &options, edges);
        bool is_restored = fegetround() == FE_UPWARD;
        fesetenv(FE_DFL_ENV);
        assert_true(dtype > 0 && status == dtype && is_restored);
        assert_memory_equal(edges, expected, sizeof edges);
    }
}

static void any_flipped_bit_is_noticed_and_changes_nothing(void **state)
{
    struct session *session = *state;
    const struct gpuoffload_partial good = partial_of(session, session->ramp, OPS);
    struct gpuoffload_result result = {.size = sizeof result};
    for (size_t bit = 0; bit < 8 * sizeof good.bytes; bit++) {
        struct gpuoffload_partial bad = good, into = good;
        bad.bytes[bit / 8] ^= 1 << bit % 8;
        int expected = bit / 32 == 1 ? -EOPNOTSUPP : -EINVAL; /* the second word is the version */
        assert_fails(gpuoffload_partial_finish(&bad, &result), expected, "partial result");
        assert_fails(gpuoffload_partial_merge(&into, &bad), expected, "partial result");
        assert_fails(gpuoffload_partial_merge(&bad, &good), expected, "partial result");
        assert_memory_equal(&into, &good, sizeof good);
    }
    assert_int_equal(result.ops, 0);
}

static void only_like_merges_with_like(void **state)
{
    struct session *session = *state;
    struct gpuoffload_partial sum = partial_of(session, session->ramp, GPUOFFLOAD_SUM);
    struct gpuoffload_partial max = partial_of(session, session->ramp, GPUOFFLOAD_MAX);
    assert_fails(gpuoffload_partial_merge(&sum, &max), -EINVAL, "only one has");
    assert_ok(gpuoffload_partial_merge(&sum, &sum));
    struct gpuoffload_result result = {.size = sizeof result};
    assert_ok(gpuoffload_partial_finish(&sum, &result));
    assert_int_equal(result.sum.integer, 2 * RAMP_SUM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_callers_mode_changes_no_bit_and_is_kept),
        cmocka_unit_test(the_callers_mode_moves_no_edge),
        cmocka_unit_test(any_flipped_bit_is_noticed_and_changes_nothing),
        cmocka_unit_test(only_like_merges_with_like),
    };
    return cmocka_run_group_tests(tests, session_set_up, session_tear_down);
}
