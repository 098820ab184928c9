/* Compares elements with a limit in their own width. The compiler vectorises these loops. */
#include "cpu/topk/sieve.h"

#define GROUP_BYTES 512
#define PREFETCH_BYTES 2048

/* Returns all ones if element `i` passes, and otherwise 0. */
#define VERDICT_FUNCTION(N)                                                                        \
    COMPUTE_INLINE uint##N##_t verdict_##N(const struct sieve *sieve, size_t i, bool is_float,     \
                                           bool is_selective)                                      \
    {                                                                                              \
        uint##N##_t raw, skips_nan = sieve->skips_nan ? UINT##N##_MAX : 0;                         \
        memcpy(&raw, (const char *)sieve->elements + i * sizeof raw, sizeof raw);                  \
        uint##N##_t rank = element_rank_##N(sieve->ranking, is_float, raw);                        \
        uint##N##_t verdict = rank <= (uint##N##_t)sieve->limit ? UINT##N##_MAX : 0;               \
        if (is_float)                                                                              \
            verdict &= element_is_nan_##N(sieve->ranking, raw) ? ~skips_nan : UINT##N##_MAX;       \
        return is_selective ? verdict & (sieve->mask[i] ? UINT##N##_MAX : 0) : verdict;            \
    }                                                                                              \
    COMPUTE_INLINE bool any_passes_##N(const struct sieve *sieve, size_t first, bool is_float,     \
                                       bool is_selective)                                          \
    {                                                                                              \
        uint##N##_t any = 0;                                                                       \
        for (size_t i = 0; i < GROUP_BYTES / sizeof any; i++)                                      \
            any |= verdict_##N(sieve, first + i, is_float, is_selective);                          \
        return any;                                                                                \
    }

VERDICT_FUNCTION(8)
VERDICT_FUNCTION(16)
VERDICT_FUNCTION(32)
VERDICT_FUNCTION(64)

#define BY_SIZE(size, name, ...)                                                                   \
    ((size) == 1   ? name##_8(__VA_ARGS__)                                                         \
     : (size) == 2 ? name##_16(__VA_ARGS__)                                                        \
     : (size) == 4 ? name##_32(__VA_ARGS__)                                                        \
                   : name##_64(__VA_ARGS__))

/* Each flag is 0 or 1, and those up to the next multiple of 8 are 0. */
static uint32_t flags_list(const uint8_t *flags, size_t count, size_t first, uint16_t *passed)
{
    uint32_t found = 0;
    for (size_t i = 0; i < count; i += 8) {
        uint64_t word;
        memcpy(&word, flags + i, sizeof word);
        for (; word; word &= word - 1)
            passed[found++] = (uint16_t)(first + i + (size_t)__builtin_ctzll(word) / 8);
    }
    return found;
}

COMPUTE_INLINE uint32_t sieve_run(struct sieve sieve, uint16_t *passed, size_t size, bool is_float,
                                  bool is_selective)
{
    uint32_t found = 0;
    size_t group = GROUP_BYTES / size;
    for (size_t first = 0; first < sieve.count; first += group) {
        size_t count = sieve.count - first < group ? sieve.count - first : group;
        uintptr_t ahead = (uintptr_t)sieve.elements + first * size + PREFETCH_BYTES;
        for (size_t line = 0; line < GROUP_BYTES; line += 64)
            __builtin_prefetch((const void *)(ahead + line));
        if (count == group && !BY_SIZE(size, any_passes, &sieve, first, is_float, is_selective))
            continue;
        uint8_t flags[GROUP_BYTES + 8];
        for (size_t i = 0; i < count; i++)
            flags[i] = BY_SIZE(size, verdict, &sieve, first + i, is_float, is_selective) & 1;
        memset(flags + count, 0, 8);
        found += flags_list(flags, count, first, passed + found);
    }
    return found;
}

COMPUTE_INLINE uint32_t sieve_run_sized(const struct sieve *sieve, uint16_t *passed, size_t size)
{
    if (size > 1 && sieve->ranking.infinity)
        return sieve->mask ? sieve_run(*sieve, passed, size, true, true)
                           : sieve_run(*sieve, passed, size, true, false);
    return sieve->mask ? sieve_run(*sieve, passed, size, false, true)
                       : sieve_run(*sieve, passed, size, false, false);
}

uint32_t SIEVE(KERNELS)(const struct sieve *sieve, uint16_t *passed)
{
    switch (sieve->size) {
    case 1:
        return sieve_run_sized(sieve, passed, 1);
    case 2:
        return sieve_run_sized(sieve, passed, 2);
    case 4:
        return sieve_run_sized(sieve, passed, 4);
    default:
        return sieve_run_sized(sieve, passed, 8);
    }
}
