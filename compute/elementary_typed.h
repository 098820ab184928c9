/*
 * The body of elementary.h, which includes it once for each type after defining the macros that
 * are undefined at the end. Integers and floats are converted by adding ROUNDER, because AVX2 has
 * no such conversion for 64 bits, and a GPU's are slow.
 */

#define FRACTION_BITS (PRECISION - 1)
#define HIDDEN ((BITS)1 << FRACTION_BITS)
#define SIGN ((BITS)1 << (8 * sizeof(BITS) - 1))
#define INFINITE ((REAL)INFINITY)
#define NOT_A_NUMBER FROM_BITS(SIGN - HIDDEN / 2)
#define LEAST_NORMAL FROM_BITS(HIDDEN)
/* Adding this rounds a small value to an integer, and leaves that in the low bits of the sum. */
#define ROUNDER ((REAL)HIDDEN * 3 / 2)
#define PAIR struct TYPED(pair)

COMPUTE_INLINE REAL TYPED(one_nan)(REAL value)
{
    return value == value ? value : NOT_A_NUMBER;
}

/* Negates `value` if the top bit of `sign` is set. */
COMPUTE_INLINE REAL TYPED(flip_sign)(REAL value, BITS sign)
{
    return FROM_BITS(TO_BITS(value) ^ (sign & SIGN));
}

/* The result must be normal. Only as many low bits of `exponent` count as fit above a fraction. */
COMPUTE_INLINE REAL TYPED(two_to_the)(BITS exponent)
{
    return FROM_BITS((exponent + BIAS) << FRACTION_BITS);
}

/* Takes two steps, so that only the second can overflow or round to a subnormal. */
COMPUTE_INLINE REAL TYPED(times_two_to_the)(REAL value, BITS exponent)
{
    return value * TYPED(two_to_the)(exponent >> 1) * TYPED(two_to_the)(exponent - (exponent >> 1));
}

/* A sum that has not been rounded, and so has about twice the precision. */
PAIR
{
    REAL high, low;
};

COMPUTE_INLINE PAIR TYPED(pair_of)(REAL high, REAL low)
{
    PAIR pair = {high, low};
    return pair;
}

/* Exact if `large` is a multiple of the last place of `small`, as when it is the larger. */
COMPUTE_INLINE PAIR TYPED(pair_sum)(REAL large, REAL small)
{
    REAL sum = large + small;
    return TYPED(pair_of)(sum, large - sum + small);
}

COMPUTE_INLINE PAIR TYPED(pair_add)(PAIR large, PAIR small)
{
    PAIR sum = TYPED(pair_sum)(large.high, small.high);
    return TYPED(pair_of)(sum.high, sum.low + (large.low + small.low));
}

COMPUTE_INLINE PAIR TYPED(pair_scale)(PAIR pair, REAL factor)
{
    REAL high = pair.high * factor;
    return TYPED(pair_of)(high, FMA(pair.low, factor, FMA(pair.high, factor, -high)));
}

COMPUTE_INLINE PAIR TYPED(pair_multiply)(PAIR left, PAIR right)
{
    PAIR product = TYPED(pair_scale)(left, right.high);
    return TYPED(pair_of)(product.high, FMA(left.high, right.low, product.low));
}

COMPUTE_INLINE PAIR TYPED(pair_divide)(PAIR top, PAIR bottom)
{
    REAL inverse = 1 / bottom.high, high = top.high * inverse;
    REAL rest = FMA(-high, bottom.low, FMA(-high, bottom.high, top.high) + top.low);
    return TYPED(pair_of)(high, rest * inverse);
}

/* e^x is 2^k e^r, where |r| is at most ln(2)/2. The parts other than `head` are small. */
struct TYPED(exponential) {
    BITS k;    /* in the low bits */
    REAL head; /* nearly r, and exact */
    REAL even; /* cosh(r) - 1 */
    REAL odd;  /* sinh(r) - head */
};

/* Splits e^(x + rest), where |x| is at most exp_limit and `rest` is within x's last places. */
COMPUTE_INLINE struct TYPED(exponential) TYPED(exponential_of)(REAL x, REAL rest)
{
    REAL rounded = FMA(x, (REAL)M_LOG2E, ROUNDER), k = rounded - ROUNDER;
    REAL head = FMA(k, -TYPED(ln2), x), tail = FMA(k, -TYPED(ln2_rest), rest);
    REAL r = head + tail, z = r * r;
    struct TYPED(exponential) parts = {TO_BITS(rounded), head, z * TYPED(cosh_series)(z),
                                       FMA(r * z, TYPED(sinh_series)(z), tail)};
    return parts;
}

/* A NaN passes through. */
COMPUTE_INLINE REAL TYPED(at_most)(REAL value, REAL limit)
{
    return value > limit ? limit : value;
}

COMPUTE_INLINE REAL TYPED(exp_of_pair)(PAIR x)
{
    bool beyond = ABS(x.high) > TYPED(exp_limit);
    REAL high = beyond ? TYPED(flip_sign)(TYPED(exp_limit), TO_BITS(x.high)) : x.high;
    struct TYPED(exponential) parts = TYPED(exponential_of)(high, beyond ? 0 : x.low);
    return TYPED(times_two_to_the)(1 + (parts.head + (parts.even + parts.odd)), parts.k);
}

COMPUTE_INLINE REAL TYPED(exp)(REAL x)
{
    return TYPED(one_nan)(TYPED(exp_of_pair)(TYPED(pair_of)(x, 0)));
}

/*
 * (e^x + sign e^-x) / 2 for x >= 0. With u = sign 2^-2k, that is 2^(k-1) times
 * (1 + u) cosh(r) + (1 - u) sinh(r), which needs no division and does not cancel near zero.
 */
COMPUTE_INLINE REAL TYPED(hyperbolic)(REAL x, REAL sign)
{
    struct TYPED(exponential) parts = TYPED(exponential_of)(TYPED(at_most)(x, TYPED(exp_limit)), 0);
    REAL u = x < PRECISION ? sign * TYPED(two_to_the)(0 - 2 * parts.k) : 0;
    PAIR plus = TYPED(pair_sum)(1, u);
    REAL small = FMA(1 - u, parts.odd, FMA(plus.high, parts.even, plus.low));
    return TYPED(times_two_to_the)(FMA(1 - u, parts.head, plus.high) + small, parts.k - 1);
}

COMPUTE_INLINE REAL TYPED(cosh)(REAL x)
{
    return TYPED(one_nan)(TYPED(hyperbolic)(ABS(x), 1));
}

COMPUTE_INLINE REAL TYPED(sinh)(REAL x)
{
    return TYPED(one_nan)(TYPED(flip_sign)(TYPED(hyperbolic)(ABS(x), -1), TO_BITS(x)));
}

/* (e^2x - 1) / (e^2x + 1), with both divided by 2^k. It rounds to 1 long before PRECISION. */
COMPUTE_INLINE REAL TYPED(tanh)(REAL x)
{
    struct TYPED(exponential) parts =
        TYPED(exponential_of)(TYPED(at_most)(2 * ABS(x), PRECISION), 0);
    REAL one = TYPED(two_to_the)(0 - parts.k);
    PAIR top = TYPED(pair_add)(TYPED(pair_sum)(1 - one, parts.head),
                               TYPED(pair_of)(parts.even + parts.odd, 0));
    PAIR bottom = TYPED(pair_add)(TYPED(pair_of)(2 * one, 0), top);
    PAIR ratio = TYPED(pair_divide)(top, bottom);
    return TYPED(one_nan)(TYPED(flip_sign)(ratio.high + ratio.low, TO_BITS(x)));
}

/* Gives f and `k` such that a finite x > 0 is 2^k (1 + f), with 1 + f within a factor of sqrt 2. */
COMPUTE_INLINE REAL TYPED(log_reduce)(REAL x, REAL *k)
{
    bool subnormal = x < LEAST_NORMAL;
    BITS least = TO_BITS((REAL)M_SQRT1_2);
    BITS bits = TO_BITS(x * (subnormal ? (REAL)HIDDEN : 1)) + (TO_BITS(1) - least);
    *k = FROM_BITS(TO_BITS(ROUNDER) + (bits >> FRACTION_BITS)) -
         (subnormal ? ROUNDER + (BIAS + FRACTION_BITS) : ROUNDER + BIAS);
    return FROM_BITS((bits & (HIDDEN - 1)) + least) - 1;
}

/* Replaces the logarithm of an x >= 0 that is zero, infinite or NaN. */
COMPUTE_INLINE REAL TYPED(log_or_special)(REAL x, REAL logarithm)
{
    REAL finite = x == 0 ? -INFINITE : logarithm;
    return x < INFINITE ? finite : x;
}

/* log(1 + f) is 2 atanh(s) for s = f / (2 + f). Writing 2s as f - sf hides the rounding of s. */
COMPUTE_INLINE REAL TYPED(log)(REAL x)
{
    REAL k, f = TYPED(log_reduce)(x, &k);
    REAL s = f / (2 + f), z = s * s;
    REAL series = FMA(z, TYPED(atanh_series)(z), TYPED(two_thirds));
    REAL small = FMA(s, FMA(z, series, -f), k * TYPED(ln2_rest));
    REAL logarithm = TYPED(log_or_special)(x, FMA(k, TYPED(ln2), f + small));
    return x >= 0 ? logarithm : NOT_A_NUMBER;
}

/* The logarithm of x >= 0, with the extra bits that a power loses when it nears overflow. */
COMPUTE_INLINE PAIR TYPED(log_as_pair)(REAL x)
{
    REAL k, f = TYPED(log_reduce)(x, &k);
    PAIR s = TYPED(pair_divide)(TYPED(pair_of)(f, 0), TYPED(pair_sum)(2, f));
    PAIR z = TYPED(pair_multiply)(s, s);
    REAL higher = TYPED(atanh_series)(z.high);
    PAIR series = TYPED(pair_add)(TYPED(pair_of)(TYPED(two_thirds), TYPED(two_thirds_rest)),
                                  TYPED(pair_scale)(z, higher));
    PAIR sum = TYPED(pair_add)(TYPED(pair_of)(2 * s.high, 2 * s.low),
                               TYPED(pair_multiply)(TYPED(pair_multiply)(z, s), series));
    sum = TYPED(pair_add)(TYPED(pair_scale)(TYPED(pair_of)(TYPED(ln2), TYPED(ln2_rest)), k), sum);
    return TYPED(pair_of)(TYPED(log_or_special)(x, sum.high), sum.low);
}

/* For x >= 0. Infinity counts as whole. */
COMPUTE_INLINE bool TYPED(is_whole)(REAL x)
{
    REAL small = TYPED(at_most)(x, (REAL)HIDDEN);
    return small + (REAL)HIDDEN - (REAL)HIDDEN == small;
}

COMPUTE_INLINE REAL TYPED(pow)(REAL x, REAL y)
{
    REAL power = TYPED(exp_of_pair)(TYPED(pair_scale)(TYPED(log_as_pair)(ABS(x)), y));
    /* These are the cases in which that multiplied zero by infinity. */
    power = ((ABS(x) == 1) & (y == y)) ? 1 : power;
    power = ((x == 1) | (y == 0)) ? 1 : power;

    REAL of_whole = TYPED(is_whole)(ABS(y) / 2) ? power : TYPED(flip_sign)(power, TO_BITS(x));
    REAL of_fraction = ((x < 0) & (x > -INFINITE)) ? NOT_A_NUMBER : power;
    return TYPED(one_nan)(TYPED(is_whole)(ABS(y)) ? of_whole : of_fraction);
}

/* An angle is `quarters` times pi/2, plus a rest of at most about pi/4. */
struct TYPED(angle) {
    BITS quarters; /* in the two low bits */
    PAIR rest;
};

COMPUTE_INLINE bool TYPED(angle_is_large)(REAL x)
{
    return ABS(x) >= TYPED(large_angle);
}

/* Cody and Waite's reduction of x >= 0. The first product is subtracted exactly. */
COMPUTE_INLINE struct TYPED(angle) TYPED(angle_from_small)(REAL x)
{
    REAL rounded = FMA(x, (REAL)M_2_PI, ROUNDER), k = rounded - ROUNDER;
    PAIR second = TYPED(pair_scale)(TYPED(pair_of)(TYPED(half_pi_rest), TYPED(half_pi_last)), -k);
    PAIR rest = TYPED(pair_sum)(FMA(k, -TYPED(half_pi), x), second.high);
    struct TYPED(angle) angle = {TO_BITS(rounded), {rest.high, rest.low + second.low}};
    return angle;
}

COMPUTE_INLINE struct TYPED(angle) TYPED(angle_from)(REAL x)
{
    if (!TYPED(angle_is_large)(x) || x == INFINITE)
        return TYPED(angle_from_small)(x);
    struct quarter_turns turns = quarter_turns_from_angle(x);
    REAL high = (REAL)turns.high, low = (REAL)(turns.high - high + turns.low);
    struct TYPED(angle) angle = {
        turns.quarters, TYPED(pair_multiply)(TYPED(pair_of)(high, low),
                                             TYPED(pair_of)(TYPED(half_pi), TYPED(half_pi_rest)))};
    return angle;
}

/* The sine of the angle after `more` further quarter turns, negated by the top bit of `sign`. */
COMPUTE_INLINE REAL TYPED(sine_of)(struct TYPED(angle) angle, BITS more, BITS sign)
{
    BITS quarters = angle.quarters + more;
    REAL r = angle.rest.high, z = r * r;
    REAL sine = r + FMA(r * z, TYPED(sin_series)(z), angle.rest.low);
    REAL cosine = FMA(z, TYPED(cos_series)(z), (REAL)1);
    BITS odd = 0 - (quarters & 1);
    REAL chosen = FROM_BITS((TO_BITS(cosine) & odd) | (TO_BITS(sine) & ~odd));
    return TYPED(one_nan)(TYPED(flip_sign)(chosen, sign ^ quarters << (8 * sizeof(BITS) - 2)));
}

COMPUTE_INLINE REAL TYPED(sin_small)(REAL x)
{
    return TYPED(sine_of)(TYPED(angle_from_small)(ABS(x)), 0, TO_BITS(x));
}

COMPUTE_INLINE REAL TYPED(cos_small)(REAL x)
{
    return TYPED(sine_of)(TYPED(angle_from_small)(ABS(x)), 1, 0);
}

COMPUTE_INLINE REAL TYPED(sin)(REAL x)
{
    return TYPED(sine_of)(TYPED(angle_from)(ABS(x)), 0, TO_BITS(x));
}

COMPUTE_INLINE REAL TYPED(cos)(REAL x)
{
    return TYPED(sine_of)(TYPED(angle_from)(ABS(x)), 1, 0);
}

/* Whether x / y is finite, but has too many bits to be rounded to an integer in one step. */
COMPUTE_INLINE bool TYPED(fmod_is_long)(REAL x, REAL y)
{
    return (ABS(x) > ABS(y) * ((REAL)HIDDEN / 4)) & (ABS(x) < INFINITE) & (y != 0);
}

/* A remainder that is smaller than the divisor is a float, so nothing here rounds it. */
COMPUTE_INLINE REAL TYPED(fmod_short)(REAL x, REAL y)
{
    REAL top = ABS(x), bottom = ABS(y);
    REAL rest = FMA(ROUNDER - (top / bottom + ROUNDER), bottom, top);
    rest += rest < 0 ? bottom : 0;
    return TYPED(one_nan)(top < bottom ? x : TYPED(flip_sign)(rest, TO_BITS(x)));
}

/*
 * Long division: each step divides by y times a power of two, and takes at least PRECISION - 6
 * bits off x's exponent. So there are at most 16 steps for float32, and 45 for float64.
 */
COMPUTE_INLINE REAL TYPED(fmod)(REAL x, REAL y)
{
    BITS normal = TO_BITS(ABS(y) < LEAST_NORMAL ? y * (REAL)HIDDEN : y);
    REAL digits = FROM_BITS((normal & (HIDDEN - 1)) | TO_BITS(16 / (REAL)HIDDEN));
    bool is_long;
    do {
        is_long = TYPED(fmod_is_long)(x, y);
        REAL scale = ABS(x) < LEAST_NORMAL ? LEAST_NORMAL : FROM_BITS(TO_BITS(x) & (SIGN - HIDDEN));
        x = TYPED(fmod_short)(x, is_long ? digits * scale : y);
    } while (is_long);
    return x;
}

#undef FRACTION_BITS
#undef HIDDEN
#undef SIGN
#undef INFINITE
#undef NOT_A_NUMBER
#undef LEAST_NORMAL
#undef ROUNDER
#undef PAIR

#undef TYPED
#undef REAL
#undef BITS
#undef PRECISION
#undef BIAS
#undef FMA
#undef ABS
#undef TO_BITS
#undef FROM_BITS
