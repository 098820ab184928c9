/*
 * Vectors of 64-bit lanes, as wide as the instruction set being compiled for. This file holds all
 * that differs between instruction sets. Intrinsics appear only where the compiler's own vector
 * extensions give poor code: widening loads, blends, minima and maxima, and the choice of units.
 */
#ifndef CPU_VECTOR_VECTOR_H
#define CPU_VECTOR_VECTOR_H

#include "compute/dtype.h"

#if defined(__AVX512DQ__)
#define LANES 8
#define X86(name) _mm512_##name
#elif defined(__AVX2__) && defined(__F16C__)
#define LANES 4
#define X86(name) _mm256_##name
#else
#define LANES 2
#endif

#ifdef X86
#include <immintrin.h>
#endif

#define INLINE COMPUTE_INLINE
#ifndef UNROLLED
#define UNROLLED _Pragma("GCC unroll 32")
#endif

#define VECTOR_BYTES (8 * LANES)

/* A comparison gives `words`, with all bits set in the lanes where it holds. */
typedef double reals __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef int64_t words __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef uint64_t naturals __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef int32_t halfwords __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef float halfreals __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef int32_t indices __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));
typedef long long x86_integers __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (words){__VA_ARGS__})
#endif

INLINE words words_splat(int64_t value)
{
    return (words){0} + value;
}

INLINE reals reals_splat(double value)
{
    return (reals)words_splat((int64_t)bits_from_double(value));
}

/* Keeps the compiler from putting off the work that gives `value`, or reordering two of these. */
INLINE reals reals_now(reals value)
{
#ifdef __x86_64__
    __asm__ volatile("" : "+v"(value));
#endif
    return value;
}

INLINE words words_counting(void)
{
    static const int64_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return *(const words *)numbers;
}

INLINE words words_choose(words condition, words yes, words no)
{
#if LANES == 4
    return (words)_mm256_blendv_ps((halfreals)no, (halfreals)yes, (halfreals)condition);
#else
    return (yes & condition) | (no & ~condition);
#endif
}

INLINE reals reals_keep(reals values, words condition)
{
    return (reals)((words)values & condition);
}

/* `a + b`. With AVX-512 it comes from the multipliers, since AMD's adders also widen float32. */
INLINE reals reals_add_aside(reals a, reals b)
{
#if LANES == 8
    reals ones = reals_splat(1);
    __asm__("" : "+v"(ones)); /* or the compiler would make it an addition again */
    return _mm512_fmadd_pd(a, ones, b);
#else
    return a + b;
#endif
}

INLINE words reals_are_nan(reals values)
{
    return values != values; /* NOLINT(misc-redundant-expression) */
}

INLINE words words_min(words a, words b)
{
#if LANES == 8
    return (words)_mm512_min_epi64((x86_integers)a, (x86_integers)b);
#else
    return words_choose(a < b, a, b);
#endif
}

INLINE words words_max(words a, words b)
{
#if LANES == 8
    return (words)_mm512_max_epi64((x86_integers)a, (x86_integers)b);
#else
    return words_choose(a > b, a, b);
#endif
}

/* Of float32 or float64 lanes. What a NaN gives is left open. */
INLINE words floats_min(uint32_t dtype, words a, words b)
{
#ifdef X86
    if (dtype == DTYPE_FLOAT32)
        return (words)X86(min_ps)((halfreals)a, (halfreals)b);
    return (words)X86(min_pd)((reals)a, (reals)b);
#else
    if (dtype == DTYPE_FLOAT32)
        return words_choose((words)((halfreals)a < (halfreals)b), a, b);
    return words_choose((reals)a < (reals)b, a, b);
#endif
}

INLINE words floats_max(uint32_t dtype, words a, words b)
{
#ifdef X86
    if (dtype == DTYPE_FLOAT32)
        return (words)X86(max_ps)((halfreals)a, (halfreals)b);
    return (words)X86(max_pd)((reals)a, (reals)b);
#else
    return floats_min(dtype, a, b) ^ a ^ b;
#endif
}

INLINE words floats_add(uint32_t dtype, words a, words b)
{
    if (dtype == DTYPE_FLOAT32)
        return (words)((halfreals)a + (halfreals)b);
    return (words)((reals)a + (reals)b);
}

INLINE halfwords halfwords_min(halfwords a, halfwords b)
{
#ifdef X86
    return (halfwords)X86(min_epi32)((x86_integers)a, (x86_integers)b);
#else
    return (halfwords)words_choose((words)(a < b), (words)a, (words)b);
#endif
}

INLINE halfwords halfwords_max(halfwords a, halfwords b)
{
#ifdef X86
    return (halfwords)X86(max_epi32)((x86_integers)a, (x86_integers)b);
#else
    return (halfwords)words_choose((words)(a > b), (words)a, (words)b);
#endif
}

/*
 * `a` then `b` hold groups of `2 * half` lanes. These give the lower and the upper halves of all
 * those groups, in order.
 */
INLINE words words_lower_halves(words a, words b, unsigned half)
{
#if LANES == 8
    if (half == 4)
        return SHUFFLE(a, b, 0, 1, 2, 3, 8, 9, 10, 11);
    return half == 2 ? SHUFFLE(a, b, 0, 1, 4, 5, 8, 9, 12, 13)
                     : SHUFFLE(a, b, 0, 2, 4, 6, 8, 10, 12, 14);
#elif LANES == 4
    return half == 2 ? SHUFFLE(a, b, 0, 1, 4, 5) : SHUFFLE(a, b, 0, 2, 4, 6);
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
    return half == 2 ? SHUFFLE(a, b, 2, 3, 6, 7, 10, 11, 14, 15)
                     : SHUFFLE(a, b, 1, 3, 5, 7, 9, 11, 13, 15);
#elif LANES == 4
    return half == 2 ? SHUFFLE(a, b, 2, 3, 6, 7) : SHUFFLE(a, b, 1, 3, 5, 7);
#else
    (void)half;
    return SHUFFLE(a, b, 1, 3);
#endif
}

/* One step of the fold in every group: its upper half is added onto its lower half. */
INLINE reals reals_halve(reals a, reals b, unsigned half)
{
    return (reals)words_lower_halves((words)a, (words)b, half) +
           (reals)words_upper_halves((words)a, (words)b, half);
}

/* These three leave their result in every lane. */
INLINE reals reals_fold(reals terms)
{
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        terms = reals_halve(terms, terms, half);
    return terms;
}

INLINE naturals naturals_total(naturals terms)
{
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        terms = (naturals)words_lower_halves((words)terms, (words)terms, half) +
                (naturals)words_upper_halves((words)terms, (words)terms, half);
    return terms;
}

INLINE words words_least(words values)
{
    UNROLLED
    for (unsigned half = LANES / 2; half > 0; half /= 2)
        values = words_min(words_lower_halves(values, values, half),
                           words_upper_halves(values, values, half));
    return values;
}

#ifdef X86

#if LANES == 8
#define X86_HALF(name) _mm256_##name
#else
#define X86_HALF(name) _mm_##name
#endif

typedef long long x86_half_integers __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef float x86_half_floats __attribute__((vector_size(VECTOR_BYTES / 2)));

INLINE __m128i narrow_load(const char *elements, uint32_t size)
{
    if (size * LANES == 16)
        return _mm_loadu_si128((const void *)elements);
    if (size * LANES == 8)
        return _mm_loadl_epi64((const void *)elements);
    int32_t bits;
    memcpy(&bits, elements, sizeof bits);
    return _mm_cvtsi32_si128(bits);
}

INLINE reals reals_from_indices(indices values)
{
    return X86(cvtepi32_pd)((x86_half_integers)values);
}

/* dtype_widen() of as many adjacent elements as there are lanes. */
INLINE words words_load(uint32_t dtype, const char *elements)
{
    switch (dtype) {
    case DTYPE_BOOL:
        return (words)X86(cvtepu8_epi64)(_mm_min_epu8(narrow_load(elements, 1), _mm_set1_epi8(1)));
    case DTYPE_INT8:
        return (words)X86(cvtepi8_epi64)(narrow_load(elements, 1));
    case DTYPE_UINT8:
        return (words)X86(cvtepu8_epi64)(narrow_load(elements, 1));
    case DTYPE_INT16:
        return (words)X86(cvtepi16_epi64)(narrow_load(elements, 2));
    case DTYPE_UINT16:
        return (words)X86(cvtepu16_epi64)(narrow_load(elements, 2));
    case DTYPE_INT32:
        return (words)X86(cvtepi32_epi64)((x86_half_integers) * (const indices *)elements);
    case DTYPE_UINT32:
        return (words)X86(cvtepu32_epi64)((x86_half_integers) * (const indices *)elements);
    case DTYPE_FLOAT16:
        return (words)X86(cvtps_pd)(X86_HALF(cvtph_ps)(narrow_load(elements, 2)));
    case DTYPE_BFLOAT16:
        return (words)X86(cvtps_pd)((x86_half_floats)X86_HALF(slli_epi32)(
            X86_HALF(cvtepu16_epi32)(narrow_load(elements, 2)), 16));
    case DTYPE_FLOAT32:
        return (words)X86(cvtps_pd)(X86_HALF(loadu_ps)((const float *)elements));
    default:
        return *(const words *)elements;
    }
}

#else

typedef float floats __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));

INLINE reals reals_from_indices(indices values)
{
    return __builtin_convertvector(values, reals);
}

/* Moves the fields to their places, then mends subnormals, infinities and NaNs. */
INLINE words words_from_float16(naturals raw)
{
    reals value = (reals)(((raw & 0x7fff) << 42) + (UINT64_C(1008) << 52));
    value += reals_keep(value - 0x1p-14, value < 0x1p-14);
    return (words)value | ((value >= 0x1p16) & (int64_t)INFINITY_BITS) | (words)(raw >> 15 << 63);
}

/* dtype_widen() of as many adjacent elements as there are lanes. */
INLINE words words_load(uint32_t dtype, const char *elements)
{
    uint32_t size = dtype_size(dtype);
    if (size == 8)
        return *(const words *)elements;
    if (dtype == DTYPE_FLOAT32)
        return (words) __builtin_convertvector(*(const floats *)elements, reals);
    uint64_t first = 0, second = 0;
    memcpy(&first, elements, size);
    memcpy(&second, elements + size, size);
    if (dtype == DTYPE_FLOAT16)
        return words_from_float16((naturals){first, second});
    return (words)(naturals){dtype_widen(dtype, first), dtype_widen(dtype, second)};
}

#endif

/* dtype_to_double() of each lane. */
INLINE reals reals_from_wide(uint32_t dtype, words wide)
{
    if (dtype_is_float(dtype))
        return (reals)wide;
    if (dtype == DTYPE_UINT64)
        return __builtin_convertvector((naturals)wide, reals);
    if (dtype == DTYPE_INT64)
        return __builtin_convertvector(wide, reals);
    /* Doubles of this size are consecutive integers, in the order of their bits. */
    return (reals)(wide + (words)reals_splat(0x1.8p52)) - 0x1.8p52;
}

INLINE reals reals_load(uint32_t dtype, const char *elements)
{
    if (dtype == DTYPE_INT32)
        return reals_from_indices(*(const indices *)elements);
    return reals_from_wide(dtype, words_load(dtype, elements));
}

/* At most half a line at a time: AMD's cores read bursts of whole lines from memory slowly. */
INLINE reals reals_load_paced(uint32_t dtype, const char *elements)
{
#if LANES == 8
    if (dtype == DTYPE_FLOAT64) {
        const double *values = (const double *)elements;
        reals lower = reals_now(_mm512_castpd256_pd512(_mm256_loadu_pd(values)));
        return _mm512_insertf64x4(lower, _mm256_loadu_pd(values + 4), 1);
    }
#endif
    return reals_load(dtype, elements);
}

#endif
