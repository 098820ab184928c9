/*
 * A vector seen as signed integers of 1, 2, 4 or 8 bytes, so that elements are compared in their
 * own width. `size` is always a constant. A flag is a byte that is 0 or 1.
 */
#ifndef CPU_VECTOR_NARROW_H
#define CPU_VECTOR_NARROW_H

#include "cpu/vector/vector.h"

typedef int8_t int8s VECTOR_OF(VECTOR_BYTES);
typedef int16_t int16s VECTOR_OF(VECTOR_BYTES);
typedef int32_t int32s VECTOR_OF(VECTOR_BYTES);
typedef uint8_t uint8s VECTOR_OF(VECTOR_BYTES);
typedef uint16_t uint16s VECTOR_OF(VECTOR_BYTES);
typedef uint32_t uint32s VECTOR_OF(VECTOR_BYTES);
typedef float floats VECTOR_OF(VECTOR_BYTES);

/* The numbers of cells have 32 bits, so a vector holds this many. */
#define CELL_LANES (VECTOR_BYTES / 4)

/* Calls `function(size, ...)` with the size as a constant. */
#define WITH_SIZE(size, function, ...)                                                             \
    ((size) == 1   ? function(1, __VA_ARGS__)                                                      \
     : (size) == 2 ? function(2, __VA_ARGS__)                                                      \
     : (size) == 4 ? function(4, __VA_ARGS__)                                                      \
                   : function(8, __VA_ARGS__))

/* Each byte holds its own number. */
INLINE int8s bytes_counting(void)
{
    return (int8s)(words_counting() * 0x0808080808080808 + 0x0706050403020100);
}

/* The same for elements of 32 bits. */
INLINE int32s int32s_counting(void)
{
    return (int32s)(words_counting() * 0x200000002 + 0x100000000);
}

INLINE uint64_t narrow_sign(uint32_t size)
{
    return UINT64_C(1) << (8 * size - 1);
}

/* The signed integer in the low bytes of `raw`. */
INLINE int64_t narrow_signed(uint32_t size, uint64_t raw)
{
    return (int64_t)(raw << (64 - 8 * size)) >> (64 - 8 * size);
}

INLINE words narrow_splat(uint32_t size, uint64_t raw)
{
    if (size == 1)
        return (words)((uint8s){0} + (uint8_t)raw);
    if (size == 2)
        return (words)((uint16s){0} + (uint16_t)raw);
    return size == 4 ? (words)((uint32s){0} + (uint32_t)raw) : words_splat((int64_t)raw);
}

/* Wraps around. */
INLINE words narrow_subtract(uint32_t size, words a, words b)
{
    if (size == 1)
        return (words)((uint8s)a - (uint8s)b);
    if (size == 2)
        return (words)((uint16s)a - (uint16s)b);
    return size == 4 ? (words)((uint32s)a - (uint32s)b) : (words)((naturals)a - (naturals)b);
}

/* Exchanges each even element of 1, 2 or 4 bytes with the next. */
INLINE words narrow_swap_pairs(uint32_t size, words a)
{
#ifdef X86
    words order = (words)bytes_counting() ^ narrow_splat(1, size);
    return (words)X86(shuffle_epi8)((x86_integers)a, (x86_integers)order);
#else
    if (size == 1)
        return (words)((uint16s)a << 8 | (uint16s)a >> 8);
    return size == 2 ? (words)((uint32s)a << 16 | (uint32s)a >> 16)
                     : SHUFFLE_AS(int32s, a, a, 1, 0, 3, 2);
#endif
}

INLINE words narrow_greater(uint32_t size, words a, words b)
{
    if (size == 1)
        return (words)((int8s)a > (int8s)b);
    if (size == 2)
        return (words)((int16s)a > (int16s)b);
    if (size == 4)
        return (words)((int32s)a > (int32s)b);
    return a > b;
}

/* Where `a` is greater than `b`, `yes`, and elsewhere `no`. */
INLINE words narrow_choose_if_greater(uint32_t size, words a, words b, words yes, words no)
{
#if LANES == 8
    x86_integers x = (x86_integers)a, y = (x86_integers)b;
    x86_integers one = (x86_integers)yes, other = (x86_integers)no;
    if (size == 1)
        return (words)_mm512_mask_blend_epi8(_mm512_cmpgt_epi8_mask(x, y), other, one);
    if (size == 2)
        return (words)_mm512_mask_blend_epi16(_mm512_cmpgt_epi16_mask(x, y), other, one);
    if (size == 4)
        return (words)_mm512_mask_blend_epi32(_mm512_cmpgt_epi32_mask(x, y), other, one);
    return (words)_mm512_mask_blend_epi64(_mm512_cmpgt_epi64_mask(x, y), other, one);
#else
    return words_choose(narrow_greater(size, a, b), yes, no);
#endif
}

/* The greater of each pair if `maximum` is set, and otherwise the lesser. */
INLINE words narrow_extreme(uint32_t size, bool maximum, words a, words b)
{
#ifdef X86
    x86_integers x = (x86_integers)a, y = (x86_integers)b;
    if (size == 1)
        return (words)(maximum ? X86(max_epi8)(x, y) : X86(min_epi8)(x, y));
    if (size == 2)
        return (words)(maximum ? X86(max_epi16)(x, y) : X86(min_epi16)(x, y));
    if (size == 4)
        return (words)(maximum ? X86(max_epi32)(x, y) : X86(min_epi32)(x, y));
#endif
#if LANES == 8
    return (words)(maximum ? _mm512_max_epi64(x, y) : _mm512_min_epi64(x, y));
#else
    return words_choose(narrow_greater(size, a, b), maximum ? a : b, maximum ? b : a);
#endif
}

INLINE words uint32s_extreme(bool maximum, words a, words b)
{
#ifdef X86
    x86_integers x = (x86_integers)a, y = (x86_integers)b;
    return (words)(maximum ? X86(max_epu32)(x, y) : X86(min_epu32)(x, y));
#else
    return words_choose((words)((uint32s)a > (uint32s)b), maximum ? a : b, maximum ? b : a);
#endif
}

/* The lower 32 bits of each lane of `a`, and then of `b`. */
INLINE words words_truncate(words a, words b)
{
#if LANES == 8
    return SHUFFLE_AS(int32s, a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
#elif LANES == 4
    x86_integers mixed = (x86_integers)_mm256_shuffle_ps((floats)a, (floats)b, 0x88);
    return (words)_mm256_permute4x64_epi64(mixed, 0xd8);
#else
    return SHUFFLE_AS(int32s, a, b, 0, 2, 4, 6);
#endif
}

/* narrow_extreme() of float32 or float64. What a NaN gives is left open. */
INLINE words floats_extreme(uint32_t size, bool maximum, words a, words b)
{
#ifdef X86
    if (size == 4)
        return maximum ? (words)X86(max_ps)((floats)a, (floats)b)
                       : (words)X86(min_ps)((floats)a, (floats)b);
    return maximum ? (words)X86(max_pd)((reals)a, (reals)b)
                   : (words)X86(min_pd)((reals)a, (reals)b);
#else
    words is_greater = size == 4 ? (words)((floats)a > (floats)b) : (words)((reals)a > (reals)b);
    return words_choose(is_greater, maximum ? a : b, maximum ? b : a);
#endif
}

/* Adds to a condition the float32 or float64 elements that are NaN in `a` or in `b`. */
INLINE words floats_mark_nans(uint32_t size, words marks, words a, words b)
{
#if LANES == 8
    x86_integers old = (x86_integers)marks, ones = (x86_integers)words_splat(-1);
    if (size == 4)
        return (words)_mm512_mask_mov_epi32(old, _mm512_cmpunord_ps_mask((floats)a, (floats)b),
                                            ones);
    return (words)_mm512_mask_mov_epi64(old, _mm512_cmpunord_pd_mask((reals)a, (reals)b), ones);
#elif LANES == 4
    if (size == 4)
        return marks | (words)_mm256_cmp_ps((floats)a, (floats)b, _CMP_UNORD_Q);
    return marks | (words)_mm256_cmp_pd((reals)a, (reals)b, _CMP_UNORD_Q);
#else
    if (size == 4) /* NOLINTNEXTLINE(misc-redundant-expression) */
        return marks | (words)(((floats)a != (floats)a) | ((floats)b != (floats)b));
    return marks | reals_are_nan((reals)a) | reals_are_nan((reals)b);
#endif
}

#ifdef X86
/* Reads 4, 8 or 16 bytes. */
INLINE __m128i x86_load_part(const void *from, size_t bytes)
{
    if (bytes == 16)
        return _mm_loadu_si128(from);
    if (bytes == 8)
        return _mm_loadl_epi64(from);
    int32_t bits;
    memcpy(&bits, from, sizeof bits);
    return _mm_cvtsi32_si128(bits);
}
#endif

/* Turns one flag for each element into a condition. */
INLINE words narrow_from_flags(uint32_t size, const uint8_t *flags)
{
    words ones = {0};
#ifdef X86
    typedef long long half_vector VECTOR_OF(VECTOR_BYTES / 2);
    if (size == 2)
        ones = (words)X86(cvtepu8_epi16)(*(const half_vector *)flags);
    if (size == 4)
        ones = (words)X86(cvtepu8_epi32)(x86_load_part(flags, VECTOR_BYTES / 4));
    if (size == 8)
        ones = (words)X86(cvtepu8_epi64)(x86_load_part(flags, VECTOR_BYTES / 8));
#else
    for (uint32_t i = 0; size > 1 && i < VECTOR_BYTES / size; i++)
        ones[i * size / 8] |= (int64_t)flags[i] << i * size % 8 * 8;
#endif
    return narrow_subtract(size, (words){0}, size == 1 ? *(const words *)flags : ones);
}

/* Packs `size` conditions into one vector, with a flag for each of their elements. */
INLINE words narrow_to_flags(uint32_t size, const words *conditions)
{
    words packed[8];
    UNROLLED
    for (size_t i = 0; i < size; i++)
        packed[i] = conditions[i];
    UNROLLED
    for (int round = __builtin_ctz(size) - 1; round >= 0; round--) {
        UNROLLED
        for (size_t i = 0; i < 1u << round; i++) {
            words a = packed[2 * i], b = packed[2 * i + 1];
#ifdef X86
            /* This packs within each 16 bytes, so their halves are then put in order. */
            a = (words)X86(packs_epi16)((x86_integers)a, (x86_integers)b);
#if LANES == 8
            packed[i] = SHUFFLE(a, a, 0, 2, 4, 6, 1, 3, 5, 7);
#else
            packed[i] = SHUFFLE(a, a, 0, 2, 1, 3);
#endif
#else
            packed[i] =
                SHUFFLE_AS(int8s, a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
#endif
        }
    }
    return packed[0] & narrow_splat(1, 1);
}

/* A bit for each byte of a condition. */
INLINE uint64_t narrow_true_bytes(words condition)
{
#if LANES == 8
    return _mm512_movepi8_mask((x86_integers)condition);
#elif LANES == 4
    return (uint32_t)_mm256_movemask_epi8((x86_integers)condition);
#else
    naturals bits = (naturals)condition & 0x8040201008040201;
    return bits[0] * 0x0101010101010101 >> 56 | bits[1] * 0x0101010101010101 >> 56 << 8;
#endif
}

#endif
