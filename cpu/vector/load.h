/* The typed loaders. Each reads as many adjacent elements as there are lanes, and widens them. */
#ifndef CPU_VECTOR_LOAD_H
#define CPU_VECTOR_LOAD_H

#include "cpu/vector/narrow.h"

/* Every type but bool, whose elements are read as uint8 once they have been made 0 or 1. */
/* clang-format off */
#define FOR_EACH_NUMERIC_DTYPE(each, ...)                                                          \
    each(DTYPE_INT8, ##__VA_ARGS__) each(DTYPE_INT16, ##__VA_ARGS__)                               \
    each(DTYPE_INT32, ##__VA_ARGS__) each(DTYPE_INT64, ##__VA_ARGS__)                              \
    each(DTYPE_UINT8, ##__VA_ARGS__) each(DTYPE_UINT16, ##__VA_ARGS__)                             \
    each(DTYPE_UINT32, ##__VA_ARGS__) each(DTYPE_UINT64, ##__VA_ARGS__)                            \
    each(DTYPE_FLOAT16, ##__VA_ARGS__) each(DTYPE_BFLOAT16, ##__VA_ARGS__)                         \
    each(DTYPE_FLOAT32, ##__VA_ARGS__) each(DTYPE_FLOAT64, ##__VA_ARGS__)
/* clang-format on */

#ifdef X86

typedef long long x86_half_integers VECTOR_OF(VECTOR_BYTES / 2);
typedef float x86_half_floats VECTOR_OF(VECTOR_BYTES / 2);

/* dtype_widen() of each element. A bool has already been made 0 or 1. */
INLINE words words_load(uint32_t dtype, const char *elements)
{
    switch (dtype) {
    case DTYPE_INT8:
        return (words)X86(cvtepi8_epi64)(x86_load_part(elements, LANES));
    case DTYPE_BOOL:
    case DTYPE_UINT8:
        return (words)X86(cvtepu8_epi64)(x86_load_part(elements, LANES));
    case DTYPE_INT16:
        return (words)X86(cvtepi16_epi64)(x86_load_part(elements, 2 * LANES));
    case DTYPE_UINT16:
        return (words)X86(cvtepu16_epi64)(x86_load_part(elements, 2 * LANES));
    case DTYPE_INT32:
        return (words)X86(cvtepi32_epi64)(*(const x86_half_integers *)elements);
    case DTYPE_UINT32:
        return (words)X86(cvtepu32_epi64)(*(const x86_half_integers *)elements);
    case DTYPE_FLOAT16:
        return (words)X86(cvtps_pd)(X86_HALF(cvtph_ps)(x86_load_part(elements, 2 * LANES)));
    case DTYPE_BFLOAT16:
        return (words)X86(cvtps_pd)((x86_half_floats)X86_HALF(slli_epi32)(
            X86_HALF(cvtepu16_epi32)(x86_load_part(elements, 2 * LANES)), 16));
    case DTYPE_FLOAT32:
        return (words)X86(cvtps_pd)(*(const x86_half_floats *)elements);
    default:
        return *(const words *)elements;
    }
}

#else

typedef float half_vector_floats VECTOR_OF(VECTOR_BYTES / 2);

/* Moves the fields to their places, then mends subnormals, infinities and NaNs. */
INLINE words words_from_float16(naturals raw)
{
    reals value = (reals)(((raw & 0x7fff) << 42) + (UINT64_C(1008) << 52));
    value += reals_keep(value - 0x1p-14, value < 0x1p-14);
    return (words)value | ((value >= 0x1p16) & (int64_t)INFINITY_BITS) | (words)(raw >> 15 << 63);
}

/* dtype_widen() of each element. */
INLINE words words_load(uint32_t dtype, const char *elements)
{
    uint32_t size = dtype_size(dtype);
    if (size == 8)
        return *(const words *)elements;
    if (dtype == DTYPE_FLOAT32)
        return (words) __builtin_convertvector(*(const half_vector_floats *)elements, reals);
    uint64_t first = element_read((uintptr_t)elements, size);
    uint64_t second = element_read((uintptr_t)elements + size, size);
    if (dtype == DTYPE_FLOAT16)
        return words_from_float16((naturals){first, second});
    return (words)(naturals){dtype_widen(dtype, first), dtype_widen(dtype, second)};
}

#endif

/* A 64-bit integer is the exact sum of these two: its upper 32 bits, and its lower 32 bits. */
INLINE reals integers_high_part(bool is_signed, naturals values)
{
    naturals upper = (values ^ (is_signed ? SIGN_BIT : 0)) >> 32;
    return (reals)(upper | (naturals)reals_splat(0x1p84)) - (is_signed ? 0x1p84 + 0x1p63 : 0x1p84);
}

INLINE reals integers_low_part(naturals values)
{
    return (reals)((values & UINT32_MAX) | (naturals)reals_splat(0x1p52)) - 0x1p52;
}

/* dtype_to_double() of each lane. */
INLINE reals reals_from_wide(uint32_t dtype, words wide)
{
    if (dtype_is_float(dtype))
        return (reals)wide;
    if (dtype_size(dtype) < 8)
        return reals_from_integers(wide);
    if (LANES == 8 && dtype == DTYPE_INT64)
        return __builtin_convertvector(wide, reals);
    return integers_high_part(dtype == DTYPE_INT64, (naturals)wide) +
           integers_low_part((naturals)wide);
}

INLINE reals reals_load(uint32_t dtype, const char *elements)
{
#ifdef X86
    if (dtype == DTYPE_INT32)
        return X86(cvtepi32_pd)(*(const x86_half_integers *)elements);
#endif
    return reals_from_wide(dtype, words_load(dtype, elements));
}

/* Reads less than a vector of float32 or float64, but not nothing. The other lanes are zero. */
INLINE reals reals_load_first(uint32_t dtype, const char *elements, int64_t count)
{
#if LANES == 8
    __mmask8 wanted =
        _mm512_cmplt_epi64_mask((x86_integers)words_counting(), _mm512_set1_epi64(count));
    return dtype == DTYPE_FLOAT64 ? _mm512_maskz_loadu_pd(wanted, elements)
                                  : _mm512_cvtps_pd(_mm256_maskz_loadu_ps(wanted, elements));
#elif LANES == 4
    if (dtype == DTYPE_FLOAT64)
        return _mm256_maskload_pd((const double *)elements,
                                  (x86_integers)(words_counting() < count));
    __m128i wanted = _mm_cmplt_epi32(_mm_setr_epi32(0, 1, 2, 3), _mm_set1_epi32((int)count));
    return _mm256_cvtps_pd(_mm_maskload_ps((const float *)elements, wanted));
#else
    (void)count;
    return (reals){double_from_bits(dtype_load(dtype, (uintptr_t)elements)), 0};
#endif
}

#endif
