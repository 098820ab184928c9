/* The loops of cpu/quantile/rank_loops.h. The compiler vectorises most of them. */
#include "cpu/quantile/rank_loops.h"
#include "base/arithmetic.h"
#include "cpu/vector/vector.h"

#define GROUP_LENGTH 32
#define PREFETCH_BYTES 4096

INLINE uint64_t rank_at(const char *element, size_t size, struct ranking ranking, bool is_float)
{
    uint64_t wide = 0;
    if (size == 8) {
        memcpy(&wide, element, size);
        return element_rank_64(ranking, is_float, wide);
    }
    uint32_t raw = size == 4   ? *(const raw32 *)element
                   : size == 2 ? *(const raw16 *)element
                               : *(const uint8_t *)element;
    return element_rank_32(ranking, is_float, raw);
}

INLINE struct rank_bounds ranks_find_as(uint64_t *restrict ranks, const char *restrict elements,
                                        size_t count, size_t size, struct ranking ranking,
                                        bool is_float)
{
    /* Several of each keep the comparisons from waiting for one another. */
    uint64_t leasts[GROUP_LENGTH], greatests[GROUP_LENGTH] = {0};
    memset(leasts, 0xff, sizeof leasts);
    size_t done = 0;
    ranking.flip = 0;
    for (; done + GROUP_LENGTH <= count; done += GROUP_LENGTH) {
        for (size_t line = 0; line < GROUP_LENGTH * size; line += 64)
            __builtin_prefetch(
                (const void *)((uintptr_t)elements + done * size + line + PREFETCH_BYTES));
        for (size_t i = 0; i < GROUP_LENGTH; i++) {
            uint64_t rank = rank_at(elements + (done + i) * size, size, ranking, is_float);
            ranks[done + i] = rank;
            leasts[i] = lesser(leasts[i], rank);
            greatests[i] = greater(greatests[i], rank);
        }
    }
    uint64_t least = UINT64_MAX, greatest = 0;
    for (size_t i = 0; i < GROUP_LENGTH; i++) {
        least = lesser(least, leasts[i]);
        greatest = greater(greatest, greatests[i]);
    }
    for (; done < count; done++) {
        ranks[done] = rank_at(elements + done * size, size, ranking, is_float);
        least = lesser(least, ranks[done]);
        greatest = greater(greatest, ranks[done]);
    }
    return (struct rank_bounds){least, greatest};
}

INLINE struct rank_bounds ranks_find_sized(uint64_t *ranks, const void *elements, size_t count,
                                           size_t size, struct ranking ranking)
{
    if (size > 1 && ranking.infinity)
        return ranks_find_as(ranks, elements, count, size, ranking, true);
    return ranks_find_as(ranks, elements, count, size, ranking, false);
}

static struct rank_bounds ranks_find(uint64_t *ranks, const void *elements, size_t count,
                                     uint32_t size, struct ranking ranking)
{
    switch (size) {
    case 1:
        return ranks_find_sized(ranks, elements, count, 1, ranking);
    case 2:
        return ranks_find_sized(ranks, elements, count, 2, ranking);
    case 4:
        return ranks_find_sized(ranks, elements, count, 4, ranking);
    default:
        return ranks_find_sized(ranks, elements, count, 8, ranking);
    }
}

#if LANES == 4
/* For each set of lanes, the 32-bit halves that bring them to the front, one to a byte. */
static const uint64_t packings[16] = {
    0,          0x0100,         0x0302,         0x03020100,        0x0504,     0x05040100,
    0x05040302, 0x050403020100, 0x0706,         0x07060100,        0x07060302, 0x070603020100,
    0x07060504, 0x070605040100, 0x070605040302, 0x0706050403020100};
#endif

/* Does what ranks_keep() does for one vector. */
INLINE size_t vector_keep(uint64_t *kept, const uint64_t *ranks, const uint8_t *mask, uint64_t low,
                          uint64_t span)
{
#ifdef X86
    naturals values = *(const naturals *)ranks;
    uint64_t truths = 0;
    if (mask)
        memcpy(&truths, mask, LANES);
    __m128i falsehoods = _mm_cmpeq_epi8(_mm_cvtsi64_si128((int64_t)truths), _mm_setzero_si128());
    unsigned lanes = mask ? ~(unsigned)_mm_movemask_epi8(falsehoods) : ~0u;
#if LANES == 8
    lanes &= _mm512_cmple_epu64_mask((__m512i)(values - low), (__m512i)words_splat((int64_t)span));
    *(words *)kept = (words)_mm512_mask_compress_epi64((__m512i)values, lanes, (__m512i)values);
#else
    lanes &= (unsigned)_mm256_movemask_pd((__m256d)(values - low <= span));
    __m256i halves = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)packings[lanes]));
    *(words *)kept = (words)_mm256_permutevar8x32_epi32((__m256i)values, halves);
#endif
    return (size_t)__builtin_popcount(lanes);
#else
    size_t found = 0;
    for (size_t i = 0; i < LANES; i++) {
        kept[found] = ranks[i];
        found += (ranks[i] - low <= span) & (!mask || mask[i]);
    }
    return found;
#endif
}

static size_t ranks_keep(uint64_t *kept, const uint64_t *ranks, const uint8_t *mask, size_t count,
                         uint64_t low, uint64_t high)
{
    size_t found = 0, i = 0;
    for (; i + LANES <= count; i += LANES)
        found += vector_keep(kept + found, ranks + i, mask ? mask + i : NULL, low, high - low);
    for (; i < count; i++) {
        kept[found] = ranks[i];
        found += (ranks[i] - low <= high - low) & (!mask || mask[i]);
    }
    return found;
}

static void ranks_count(uint32_t *counters, struct rank_window *window, const uint64_t *ranks,
                        size_t count)
{
    uint64_t low = window->low, shift = window->shift, least = UINT64_MAX, greatest = 0;
    uint32_t bins[RANK_BLOCK];
    for (size_t i = 0; i < count; i++) {
        least = lesser(least, ranks[i]);
        greatest = greater(greatest, ranks[i]);
        bins[i] = (uint32_t)((ranks[i] - low) >> shift) * BIN_COPIES;
    }
    window->least = lesser(window->least, least);
    window->greatest = greater(window->greatest, greatest);
    /* Adds to one bin would all wait for each other. */
    if ((least - low) >> shift == (greatest - low) >> shift) {
        counters[((least - low) >> shift) * BIN_COPIES] += (uint32_t)count;
        return;
    }
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (size_t j = 0; j < 8; j++)
            (counters + j % BIN_COPIES)[bins[i + j]]++;
    for (; i < count; i++)
        counters[bins[i]]++;
}

INLINE void ranks_exchange(uint64_t *restrict lower, uint64_t *restrict upper, size_t count)
{
    for (size_t first = 0; first < count; first += SORT_LANES) {
        for (size_t i = 0; i < SORT_LANES; i++) {
            uint64_t a = lower[first + i], b = upper[first + i];
            lower[first + i] = lesser(a, b);
            upper[first + i] = greater(a, b);
        }
    }
}

/* Batcher's merge exchange, whose comparisons do not depend on the data. */
static void ranks_sort(uint64_t *ranks, size_t length, size_t rows)
{
    size_t half = power_ceiling(length) / 2;
    for (size_t run = half; run > 0; run /= 2) {
        size_t first = 0, distance = run;
        for (size_t reach = half; distance > 0; distance = reach - run, reach /= 2, first = run)
            for (size_t i = first; i + distance < length; i += 2 * run)
                ranks_exchange(ranks + i * rows, ranks + (i + distance) * rows,
                               lesser(run, length - distance - i) * rows);
    }
}

const struct rank_loops RANK_LOOPS(KERNELS) = {ranks_find, ranks_keep, ranks_count, ranks_sort};
