/*
 * Transposes a few elements of a few rows. Each 16 bytes of a vector take a chunk of a
 * different row, and interleaving vectors within those 16 bytes then does the rest.
 */
#ifndef CPU_VECTOR_CHUNKS_H
#define CPU_VECTOR_CHUNKS_H

#include "cpu/vector/narrow.h"

#define CHUNK_BYTES 16

/* Reads each 16 bytes of a vector from an address `stride` after that of the last. */
INLINE words chunks_load(const char *first, int64_t stride)
{
#if LANES == 8
    __m512i vector = _mm512_castsi128_si512(_mm_loadu_si128((const void *)first));
    vector = _mm512_inserti32x4(vector, _mm_loadu_si128((const void *)(first + stride)), 1);
    vector = _mm512_inserti32x4(vector, _mm_loadu_si128((const void *)(first + 2 * stride)), 2);
    return (words)_mm512_inserti32x4(vector, _mm_loadu_si128((const void *)(first + 3 * stride)),
                                     3);
#elif LANES == 4
    return (words)_mm256_loadu2_m128i((const void *)(first + stride), (const void *)first);
#else
    (void)stride;
    return *(const words *)first;
#endif
}

/* Within each 16 bytes, byte i becomes the one that byte i of `order` names. */
INLINE words chunks_reorder(words chunks, words order)
{
#ifdef X86
    return (words)X86(shuffle_epi8)((x86_integers)chunks, (x86_integers)order);
#else
    (void)order; /* The portable loops take one row to a chunk. */
    return chunks;
#endif
}

/* Takes elements from `a` and `b` in turn, from the lower or the upper half of each 16 bytes. */
INLINE words chunks_interleave(uint32_t size, bool upper, words a, words b)
{
#ifdef X86
    x86_integers x = (x86_integers)a, y = (x86_integers)b;
    if (size == 1)
        return (words)(upper ? X86(unpackhi_epi8)(x, y) : X86(unpacklo_epi8)(x, y));
    if (size == 2)
        return (words)(upper ? X86(unpackhi_epi16)(x, y) : X86(unpacklo_epi16)(x, y));
    if (size == 4)
        return (words)(upper ? X86(unpackhi_epi32)(x, y) : X86(unpacklo_epi32)(x, y));
    return (words)(upper ? X86(unpackhi_epi64)(x, y) : X86(unpacklo_epi64)(x, y));
#else
    if (upper)
        a = SHUFFLE(a, a, 1, 1), b = SHUFFLE(b, b, 1, 1);
    if (size == 1)
        return SHUFFLE_AS(int8s, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    if (size == 2)
        return SHUFFLE_AS(int16s, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    if (size == 4)
        return SHUFFLE_AS(int32s, a, b, 0, 4, 1, 5);
    return SHUFFLE(a, b, 0, 2);
#endif
}

/* Transposes up to 16 bytes of as many rows as a vector has elements. */
INLINE void chunks_transpose(uint32_t size, const char *from, int64_t row_bytes, const words *order,
                             size_t places, char *to, size_t place_bytes)
{
    const size_t count = CHUNK_BYTES / size;
    words vectors[CHUNK_BYTES], next[CHUNK_BYTES];
    UNROLLED
    for (size_t i = 0; i < count; i++) {
        vectors[i] = chunks_load(from + (int64_t)i * row_bytes, (int64_t)count * row_bytes);
        if (order)
            vectors[i] = chunks_reorder(vectors[i], *order);
    }
    UNROLLED
    for (int round = 0; round < __builtin_ctzll(count); round++) {
        UNROLLED
        for (size_t i = 0; i < count; i++)
            next[i] = chunks_interleave(size, i % 2, vectors[i / 2], vectors[i / 2 + count / 2]);
        UNROLLED
        for (size_t i = 0; i < count; i++)
            vectors[i] = next[i];
    }
    UNROLLED
    for (size_t i = 0; i < count; i++) {
        if (i >= places)
            break;
        *(words *)(to + i * place_bytes) = vectors[i];
    }
}

#endif
