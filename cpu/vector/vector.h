/*
 * Vectors as wide as the instruction set that is being compiled for, seen as 64-bit lanes. This
 * file, narrow.h, load.h and transpose.h hold all that differs between instruction sets. Intrinsics
 * appear only where the compiler's own vector extensions give poor code.
 */
#ifndef CPU_VECTOR_VECTOR_H
#define CPU_VECTOR_VECTOR_H

#include "compute/dtype.h"

#if defined(__AVX512DQ__)
#define LANES 8
#define X86(name) _mm512_##name
#define X86_HALF(name) _mm256_##name
#elif defined(__AVX2__) && defined(__F16C__)
#define LANES 4
#define X86(name) _mm256_##name
#define X86_HALF(name) _mm_##name
#else
#define LANES 2
#endif

#ifdef X86
#include <immintrin.h>
#endif

#define INLINE COMPUTE_INLINE

/* A build with sanitizers asks for compact loops, since it checks every access of each copy. */
#ifdef COMPACT_LOOPS
#define UNROLLED
#define UNROLLS_EVERY_LENGTH false
#define SPECIALISED static __attribute__((noinline))
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define UNROLLS_EVERY_LENGTH (LANES > 2)
#define SPECIALISED INLINE
#endif

#define VECTOR_BYTES (8 * LANES)
#define VECTOR_OF(bytes) __attribute__((vector_size(bytes), aligned(1), may_alias))

/* A comparison gives `words`, with all bits set in the lanes where it holds. */
typedef double reals VECTOR_OF(VECTOR_BYTES);
typedef int64_t words VECTOR_OF(VECTOR_BYTES);
typedef uint64_t naturals VECTOR_OF(VECTOR_BYTES);
typedef long long x86_integers __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __clang__
#define SHUFFLE_AS(type, a, b, ...) (words) __builtin_shufflevector((type)a, (type)b, __VA_ARGS__)
#else
#define SHUFFLE_AS(type, a, b, ...) (words) __builtin_shuffle((type)a, (type)b, (type){__VA_ARGS__})
#endif
#define SHUFFLE(a, b, ...) SHUFFLE_AS(words, a, b, __VA_ARGS__)

/* The float64 values of this size are consecutive integers, in the order of their bits. */
#define INTEGER_BASE 0x1.8p52

INLINE words words_splat(int64_t value)
{
    return (words){0} + value;
}

INLINE reals reals_splat(double value)
{
    return (reals)words_splat((int64_t)bits_from_double(value));
}

INLINE reals reals_at(const double *values)
{
    return *(const reals *)values;
}

/* Each lane holds its own number. */
INLINE words words_counting(void)
{
    static const int64_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return *(const words *)numbers;
}

/* The condition may come from comparing elements of any size. */
INLINE words words_choose(words condition, words yes, words no)
{
#if LANES == 4
    return (words)_mm256_blendv_epi8((x86_integers)no, (x86_integers)yes, (x86_integers)condition);
#else
    return (yes & condition) | (no & ~condition);
#endif
}

/* The values where the condition holds, and zero elsewhere. */
INLINE reals reals_keep(reals values, words condition)
{
    return (reals)((words)values & condition);
}

INLINE reals reals_abs(reals values)
{
    return reals_keep(values, words_splat(INT64_MAX));
}

INLINE words reals_are_nan(reals values)
{
    return values != values; /* NOLINT(misc-redundant-expression) */
}

/* Gives `b` where either is NaN. */
INLINE reals reals_max(reals a, reals b)
{
#ifdef X86
    return X86(max_pd)(a, b);
#else
    return (reals)words_choose(a > b, (words)a, (words)b);
#endif
}

INLINE reals reals_sqrt(reals values)
{
#ifdef X86
    return X86(sqrt_pd)(values);
#else
    return (reals){sqrt(values[0]), sqrt(values[1])};
#endif
}

#if defined(X86) || defined(__aarch64__)
#define HAS_FMA true
#else
#define HAS_FMA false
#endif

/* What rounding took from the products of `a` and `b`. Without HAS_FMA this is slow. */
INLINE reals products_errors(reals a, reals b, reals products)
{
#ifdef X86
    return X86(fmsub_pd)(a, b, products);
#else
    return (reals){fma(a[0], b[0], -products[0]), fma(a[1], b[1], -products[1])};
#endif
}

/* The products of integers that are below 2^32. */
INLINE naturals digits_multiply(naturals a, naturals b)
{
#ifdef X86
    return (naturals)X86(mul_epu32)((x86_integers)a, (x86_integers)b);
#else
    return a * b;
#endif
}

/* These two convert integers whose magnitude is below 2^51. */
INLINE reals reals_from_integers(words values)
{
#if LANES == 4
    return (reals)(values + (words)reals_splat(INTEGER_BASE)) - INTEGER_BASE;
#else
    return __builtin_convertvector(values, reals);
#endif
}

INLINE naturals integers_from_reals(reals values)
{
    return (naturals)(values + INTEGER_BASE) - (naturals)reals_splat(INTEGER_BASE);
}

/*
 * `a` and `b` hold groups of `2 * half` lanes. Each group of these has the lower, or the upper,
 * half of that of `a` and then of that of `b`. So joining vector i to vector i + half, for each
 * half from the largest down, leaves the total of vector i in lane i.
 */
INLINE words words_lower_halves(words a, words b, unsigned half)
{
#if LANES == 8
    if (half == 4)
        return SHUFFLE(a, b, 0, 1, 2, 3, 8, 9, 10, 11);
    return half == 2 ? SHUFFLE(a, b, 0, 1, 8, 9, 4, 5, 12, 13)
                     : SHUFFLE(a, b, 0, 8, 2, 10, 4, 12, 6, 14);
#elif LANES == 4
    if (half == 2)
        return (words)_mm256_inserti128_si256((x86_integers)a,
                                              _mm256_castsi256_si128((x86_integers)b), 1);
    return SHUFFLE(a, b, 0, 4, 2, 6);
#else
    (void)half;
    return SHUFFLE(a, b, 0, 2);
#endif
}

INLINE words words_upper_halves(words a, words b, unsigned half)
{
#if LANES == 8
    if (half == 4)
        return SHUFFLE(a, b, 4, 5, 6, 7, 12, 13, 14, 15);
    return half == 2 ? SHUFFLE(a, b, 2, 3, 10, 11, 6, 7, 14, 15)
                     : SHUFFLE(a, b, 1, 9, 3, 11, 5, 13, 7, 15);
#elif LANES == 4
    return half == 2 ? SHUFFLE(a, b, 2, 3, 6, 7) : SHUFFLE(a, b, 1, 5, 3, 7);
#else
    (void)half;
    return SHUFFLE(a, b, 1, 3);
#endif
}

/* Lane i takes the lane that `lanes[i]` names. */
INLINE reals reals_permute(reals values, words lanes)
{
#ifdef __clang__
    return __builtin_shufflevector(values, lanes);
#else
    return __builtin_shuffle(values, lanes);
#endif
}

/* Exchanges the halves of each group of `2 * half` lanes. */
INLINE words words_swap_halves(words a, unsigned half)
{
#if LANES == 8
    if (half == 4)
        return SHUFFLE(a, a, 4, 5, 6, 7, 0, 1, 2, 3);
    return half == 2 ? SHUFFLE(a, a, 2, 3, 0, 1, 6, 7, 4, 5)
                     : SHUFFLE(a, a, 1, 0, 3, 2, 5, 4, 7, 6);
#elif LANES == 4
    x86_integers x = (x86_integers)a;
    return (words)(half == 2 ? _mm256_permute2x128_si256(x, x, 1) : _mm256_shuffle_epi32(x, 0x4e));
#else
    (void)half;
    return SHUFFLE(a, a, 1, 0);
#endif
}

/* The last lane of `a`, then all but the last of `b`. */
INLINE words words_shift_in(words a, words b)
{
#if LANES == 8
    return SHUFFLE(a, b, 7, 8, 9, 10, 11, 12, 13, 14);
#elif LANES == 4
    return SHUFFLE(a, b, 3, 4, 5, 6);
#else
    return SHUFFLE(a, b, 1, 2);
#endif
}

/* Keeps the compiler from reading a client's memory again instead of keeping the value. */
INLINE words words_read_once(words value)
{
#if defined(__x86_64__)
    __asm__("" : "+v"(value));
#elif defined(__aarch64__)
    __asm__("" : "+w"(value));
#else
    __asm__("" : "+m"(value));
#endif
    return value;
}

/* `a - b` on the multipliers, which some processors have beside their adders. */
INLINE reals reals_subtract_aside(reals a, reals b)
{
#ifdef X86
    return X86(fmsub_pd)(a, (reals)words_read_once((words)reals_splat(1)), b);
#else
    return a - b;
#endif
}

/* Writes an aligned vector past the caches. Other threads see it after streams_finish(). */
INLINE void words_stream(void *to, words values)
{
#ifdef X86
    X86(stream_pd)(to, (reals)values);
#else
    *(words *)to = values;
#endif
}

static inline void streams_finish(void)
{
#ifdef X86
    _mm_sfence();
#endif
}

INLINE bool words_any(words values)
{
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        values |= words_swap_halves(values, half);
    return values[0] != 0;
}

/* Lane i of `pair[0]` gets `values[starts[i]]`, and that of `pair[1]` gets the value after it. */
INLINE void reals_gather_pair(const double *values, const int64_t *starts, reals pair[2])
{
#ifdef X86
    reals joined[2];
    UNROLLED
    for (size_t i = 0; i < 2; i++) {
        __m256d lower = _mm256_loadu2_m128d(values + starts[i + 2], values + starts[i]);
#if LANES == 8
        __m256d upper = _mm256_loadu2_m128d(values + starts[i + 6], values + starts[i + 4]);
        joined[i] = _mm512_insertf64x4(_mm512_castpd256_pd512(lower), upper, 1);
#else
        joined[i] = lower;
#endif
    }
    pair[0] = X86(unpacklo_pd)(joined[0], joined[1]);
    pair[1] = X86(unpackhi_pd)(joined[0], joined[1]);
#else
    pair[0] = (reals){values[starts[0]], values[starts[1]]};
    pair[1] = (reals){values[starts[0] + 1], values[starts[1] + 1]};
#endif
}

#endif
