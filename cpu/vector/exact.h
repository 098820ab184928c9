/*
 * Adds a tile to an exact sum without touching the wide accumulator for each value. Adding a large
 * constant to a value rounds it to a multiple of the constant's last place. That multiple can be
 * read from the bits and summed as an integer, and the remainder is exact. Two such levels cover
 * 103 bits below the tile's greatest value, which is all that most data has. The levels that held
 * one tile usually hold the next, which then takes a single pass.
 */
#ifndef CPU_VECTOR_EXACT_H
#define CPU_VECTOR_EXACT_H

#include "compute/exact.h"
#include "cpu/vector/prefetch.h"

/* After this many rounds of two levels, adding the values one by one is cheaper. */
#define EXACT_ROUNDS 4

/* The greatest exponent field of a level whose sums cannot round to infinity. */
#define LEVEL_MAX_EXPONENT 2045

/* A guess leaves room for values that are greater by this many bits. */
#define GUESS_HEADROOM 4

struct level {
    uint32_t exponent; /* the constant's field; its last place is bit `exponent - 1` of the sum */
    reals constant;
    naturals multiples;
};

INLINE struct level level_at(int32_t exponent)
{
    uint64_t field = exponent > 1 ? (uint64_t)exponent : 1;
    return (struct level){(uint32_t)field, reals_splat(double_from_bits((2 * field + 1) << 51))};
}

/* Returns what is left of values no greater than a third of the constant. */
INLINE reals level_extract(struct level *level, reals values)
{
    reals rounded = values + level->constant;
    level->multiples += (naturals)rounded;
    return values - (rounded - level->constant);
}

INLINE void level_deposit(const struct level *level, uint32_t vectors, struct exact *sum)
{
    uint64_t total = naturals_total(level->multiples - (naturals)level->constant * vectors)[0];
    uint32_t limb = (level->exponent - 1) / 32, shift = (level->exponent - 1) % 32;
    int64_t upper = (int64_t)total >> (32 - shift);
    sum->limbs[limb] += total << shift & EXACT_DIGIT_MASK;
    sum->limbs[limb + 1] += (uint64_t)upper & EXACT_DIGIT_MASK;
    sum->limbs[limb + 2] += (uint64_t)(upper >> 32);
}

/* The greatest exponent field. It lies in the upper half of a lane, and halves compare fast. */
INLINE int32_t exponent_greatest(const reals *values, uint32_t vectors, struct lookahead *ahead)
{
    halfwords greatest = {0};
    for (uint32_t i = 0; i < vectors; i++) {
        lookahead_step(ahead, LANES, 8);
        greatest = halfwords_max(greatest, (halfwords)((words)values[i] & (int64_t)INFINITY_BITS));
    }
    return (int32_t)(-words_least(-(words)greatest)[0] >> 52);
}

INLINE bool magnitudes_are_zero(naturals bits)
{
    return words_least(-((words)bits & INT64_MAX))[0] == 0;
}

/* Returns the upper level's exponent if one round took everything, and otherwise 0. */
static int32_t exact_add_in_rounds(struct exact *sum, const reals *values, uint32_t vectors,
                                   reals *rest, struct lookahead ahead)
{
    ahead.rate = (ahead.rate + 1) / 2; /* two passes share it */
    for (int round = 0; round < EXACT_ROUNDS; round++, values = rest, ahead.rate = 0) {
        int32_t exponent = exponent_greatest(values, vectors, &ahead) + 2;
        if (exponent > LEVEL_MAX_EXPONENT)
            break;
        struct level upper = level_at(exponent), lower = level_at(exponent - 52);
        naturals remaining = {0};
        for (uint32_t i = 0; i < vectors; i++) {
            lookahead_step(&ahead, LANES, 8);
            rest[i] = level_extract(&lower, level_extract(&upper, values[i]));
            remaining |= (naturals)rest[i];
        }
        level_deposit(&upper, vectors, sum);
        level_deposit(&lower, vectors, sum);
        if (magnitudes_are_zero(remaining))
            return round == 0 ? exponent : 0;
    }
    for (uint32_t i = 0; i < vectors; i++)
        for (uint32_t lane = 0; lane < LANES; lane++)
            exact_add(sum, values[i][lane]);
    return 0;
}

/*
 * Adds nothing, and returns false, unless two levels from `exponent` down hold every value. One
 * that is too great, or not finite, changes the sign or the exponent of the upper constant.
 */
static bool exact_add_at(struct exact *sum, const reals *values, uint32_t vectors, int32_t exponent,
                         struct lookahead ahead)
{
    struct level upper = level_at(exponent), lower = level_at(exponent - 52);
    naturals changed = {0}, remaining = {0};
    for (uint32_t i = 0; i < vectors; i++) {
        reals value = values[i];
        lookahead_step(&ahead, LANES, 8);
        changed |= (naturals)(value + upper.constant) ^ (naturals)upper.constant;
        remaining |= (naturals)level_extract(&lower, level_extract(&upper, value));
    }
    if (!magnitudes_are_zero(changed >> 52 | remaining))
        return false;
    level_deposit(&upper, vectors, sum);
    level_deposit(&lower, vectors, sum);
    return true;
}

/* `rest` is overwritten. `guess` is an exponent for the upper level, or 0 for none. */
INLINE void exact_add_tile(struct exact *sum, const reals *values, uint32_t vectors, reals *rest,
                           struct lookahead ahead, int32_t *guess)
{
    if (*guess != 0) {
        if (exact_add_at(sum, values, vectors, *guess, ahead))
            return;
        ahead.rate = 0;
    }
    int32_t exponent = exact_add_in_rounds(sum, values, vectors, rest, ahead);
    *guess = exponent ? (int32_t)lesser(exponent + GUESS_HEADROOM, LEVEL_MAX_EXPONENT) : 0;
}

#endif
