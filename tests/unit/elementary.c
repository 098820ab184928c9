/*
 * The elementary functions against MPFR, and fmod against the C library's, which is exact too.
 * $GPUOFFLOAD_TEST_ARGUMENTS is the number of random arguments for each function and type.
 */
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

#include <mpfr.h>

#include "compute/elementary.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

struct function {
    const char *name;
    float (*narrow)(float);
    double (*wide)(double);
    int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
};

static const struct function functions[] = {
    {"exp", exp_float32, exp_float64, mpfr_exp},
    {"log", log_float32, log_float64, mpfr_log},
    {"sin", sin_float32, sin_float64, mpfr_sin},
    {"cos", cos_float32, cos_float64, mpfr_cos},
    {"sinh", sinh_float32, sinh_float64, mpfr_sinh},
    {"cosh", cosh_float32, cosh_float64, mpfr_cosh},
    {"tanh", tanh_float32, tanh_float64, mpfr_tanh},
};

/* Each is used with both signs, and with its two neighbours. */
static const double landmarks[] = {
    0, INFINITY, NAN, 0.5, 1, 2, 3, 10, 24, 53, M_SQRT2, M_SQRT1_2, M_LN2 / 2, M_PI_4, M_PI_2, M_PI,
    FLT_TRUE_MIN, FLT_MIN, FLT_MAX, DBL_TRUE_MIN, DBL_MIN, DBL_MAX, 0x1p17, 0x1p23, 0x1p24, 0x1p40,
    0x1p52, 0x1p53,
    /* Here exp, sinh and cosh overflow, and exp underflows. */
    128 * M_LN2, 129 * M_LN2, 150 * M_LN2, 1024 * M_LN2, 1025 * M_LN2, 1075 * M_LN2,
    /* These are the floats that lie nearest to a multiple of pi/2. */
    16367173 * 0x1p72, 6381956970095103 * 0x1p797};

enum {
    LANDMARK_CASES = 6 * COUNT_OF(landmarks)
};

static long random_arguments(void)
{
    const char *text = getenv("GPUOFFLOAD_TEST_ARGUMENTS");
    return text ? strtol(text, NULL, 10) : 6000;
}

static double rounded(bool narrow, double value)
{
    return narrow ? (float)value : value;
}

static double landmark(bool narrow, long index)
{
    double value = rounded(narrow, landmarks[index / 6]), toward = index % 3 == 1 ? 0 : INFINITY;
    if (index % 3)
        value = narrow ? nextafterf((float)value, (float)toward) : nextafter(value, toward);
    return index % 6 < 3 ? value : -value;
}

static double random_within(struct random *random, double limit)
{
    return (double)(int64_t)random_bits(random) * 0x1p-63 * limit;
}

static double random_near_right_angles(struct random *random)
{
    MPFR_DECL_INIT(angle, 128);
    mpfr_const_pi(angle, MPFR_RNDN);
    mpfr_mul_ui(angle, angle, random_bits(random) >> random_between(random, 20, 63), MPFR_RNDN);
    return mpfr_get_d(angle, MPFR_RNDN) / 2;
}

static double random_argument(struct random *random, bool narrow)
{
    uint64_t bits = random_bits(random);
    switch (random_between(random, 0, 5)) {
    case 0:
        return narrow ? float_from_bits((uint32_t)bits) : double_from_bits(bits);
    case 1:
        return rounded(narrow, ldexp(random_within(random, 1), (int)(bits % 24) - 12));
    case 2:
        return rounded(narrow, 1 + ldexp(random_within(random, 1), -(int)(bits % 54)));
    case 3:
        return rounded(narrow, random_near_right_angles(random));
    case 4:
        return rounded(narrow, random_within(random, narrow ? 110 : 750));
    default:
        return rounded(narrow, random_within(random, 3));
    }
}

static uint64_t bits_of(bool narrow, double value)
{
    return narrow ? bits_from_float((float)value) : bits_from_double(value);
}

/* In units of the last place. A special result is either right to the bit or infinitely wrong. */
static double error_of(bool narrow, double actual, mpfr_srcptr exact)
{
    double nearest = narrow ? mpfr_get_flt(exact, MPFR_RNDN) : mpfr_get_d(exact, MPFR_RNDN);
    if (isnan(nearest))
        return bits_from_double(actual) == CANONICAL_NAN_BITS ? 0 : INFINITY;
    if (isnan(actual) || !signbit(actual) != !signbit(nearest))
        return INFINITY;
    if (isinf(nearest) || mpfr_zero_p(exact))
        return actual == nearest ? 0 : INFINITY;
    long least = narrow ? FLT_MIN_EXP : DBL_MIN_EXP, exponent = mpfr_get_exp(exact);
    long place = (exponent > least ? exponent : least) - (narrow ? FLT_MANT_DIG : DBL_MANT_DIG);
    MPFR_DECL_INIT(difference, 64);
    mpfr_sub_d(difference, exact, actual, MPFR_RNDN);
    mpfr_mul_2si(difference, difference, -place, MPFR_RNDN);
    return fabs(mpfr_get_d(difference, MPFR_RNDN));
}

static double function_error(const struct function *function, bool narrow, double x)
{
    MPFR_DECL_INIT(exact, 80);
    mpfr_set_d(exact, x, MPFR_RNDN);
    function->exact(exact, exact, MPFR_RNDN);
    double actual = narrow ? function->narrow((float)x) : function->wide(x);
    double error = error_of(narrow, actual, exact);
    if (error > 2)
        fail_msg("%s(%a) in %d bits is %a, off by %g", function->name, x, 64 >> narrow, actual,
                 error);
    return error;
}

static void functions_are_within_two_places(void **state)
{
    (void)state;
    for (size_t index = 0; index < 2 * COUNT_OF(functions); index++) {
        const struct function *function = &functions[index / 2];
        bool narrow = index % 2;
        struct random random = {index};
        double worst = 0;
        for (long at = 0; at < LANDMARK_CASES; at++)
            worst = fmax(worst, function_error(function, narrow, landmark(narrow, at)));
        for (long left = random_arguments(); left > 0; left--)
            worst = fmax(worst, function_error(function, narrow, random_argument(&random, narrow)));
        printf("%s in %d bits is off by at most %.3f\n", function->name, 64 >> narrow, worst);
    }
}

static double power(bool narrow, double x, double y)
{
    return narrow ? pow_float32((float)x, (float)y) : pow_float64(x, y);
}

static double power_error(bool narrow, double x, double y)
{
    MPFR_DECL_INIT(exact, 80);
    MPFR_DECL_INIT(exponent, 53);
    mpfr_set_d(exact, x, MPFR_RNDN);
    mpfr_set_d(exponent, y, MPFR_RNDN);
    mpfr_pow(exact, exact, exponent, MPFR_RNDN);
    double error = error_of(narrow, power(narrow, x, y), exact);
    if (error > 2)
        fail_msg("pow(%a, %a) in %d bits is %a, off by %g", x, y, 64 >> narrow, power(narrow, x, y),
                 error);
    return error;
}

static void powers_are_within_two_places(void **state)
{
    (void)state;
    for (int narrow = 0; narrow < 2; narrow++) {
        struct random random = {1};
        double worst = 0;
        for (long x = 0; x < LANDMARK_CASES; x += 3)
            for (long y = 0; y < LANDMARK_CASES; y++)
                worst = fmax(worst, power_error(narrow, landmark(narrow, x), landmark(narrow, y)));
        for (long left = random_arguments(); left > 0; left--) {
            /* The error is greatest where the power is near either end of the range. */
            double x = random_argument(&random, narrow);
            double y = random_within(&random, narrow ? 105 : 746) / log(fabs(x));
            y = rounded(narrow, x < 0 ? rint(y) : y);
            worst = fmax(worst, power_error(narrow, x, y));
        }
        printf("pow in %d bits is off by at most %.3f\n", 64 >> narrow, worst);
    }
}

static void whole_powers_that_fit_are_exact(void **state)
{
    (void)state;
    for (int narrow = 0; narrow < 2; narrow++) {
        for (int base = -1000; base <= 1000; base++) {
            double product = base;
            for (int y = 1; y < 60 && fabs(product) < (narrow ? 0x1p24 : 0x1p53); y++) {
                assert_same_double(power(narrow, base, y), product);
                product *= base;
            }
        }
    }
}

static void check_remainder(bool narrow, double x, double y)
{
    double actual = narrow ? fmod_float32((float)x, (float)y) : fmod_float64(x, y);
    if (bits_from_double(actual) != bits_canonical(fmod(x, y)))
        fail_msg("fmod(%a, %a) in %d bits is %a", x, y, 64 >> narrow, actual);
    if (narrow && !fmod_is_long_float32((float)x, (float)y))
        assert_int_equal(bits_from_float(fmod_short_float32((float)x, (float)y)),
                         bits_of(true, actual));
    if (!narrow && !fmod_is_long_float64(x, y))
        assert_int_equal(bits_from_double(fmod_short_float64(x, y)), bits_of(false, actual));
}

static void remainders_are_exact(void **state)
{
    (void)state;
    for (int narrow = 0; narrow < 2; narrow++) {
        struct random random = {2};
        for (long x = 0; x < LANDMARK_CASES; x++)
            for (long y = 0; y < LANDMARK_CASES; y++)
                check_remainder(narrow, landmark(narrow, x), landmark(narrow, y));
        for (long left = random_arguments(); left > 0; left--) {
            double x = random_argument(&random, narrow), y = random_argument(&random, narrow);
            double tiny = ldexp(y, (narrow ? -120 : -1020) - (int)random_between(&random, 0, 60));
            check_remainder(narrow, x, y);
            check_remainder(narrow, x, rounded(narrow, tiny));
            check_remainder(narrow, rounded(narrow, tiny * x), rounded(narrow, tiny));
            check_remainder(narrow, rounded(narrow, rint(x) * y), y);
        }
    }
}

static void the_forms_for_small_angles_give_the_same_bits(void **state)
{
    (void)state;
    struct random random = {3};
    for (long left = random_arguments(); left > 0; left--) {
        double wide = random_argument(&random, false);
        float narrow = (float)random_argument(&random, true);
        if (!angle_is_large_float64(wide)) {
            assert_same_double(sin_small_float64(wide), sin_float64(wide));
            assert_same_double(cos_small_float64(wide), cos_float64(wide));
        }
        if (!angle_is_large_float32(narrow)) {
            assert_same_double(sin_small_float32(narrow), sin_float32(narrow));
            assert_same_double(cos_small_float32(narrow), cos_float32(narrow));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_within_two_places),
        cmocka_unit_test(powers_are_within_two_places),
        cmocka_unit_test(whole_powers_that_fit_are_exact),
        cmocka_unit_test(remainders_are_exact),
        cmocka_unit_test(the_forms_for_small_angles_give_the_same_bits),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mpfr_free_cache();
    return failures;
}
