/*
 * The elementary functions of expressions. They use only additions, multiplications, divisions
 * and explicit fused multiply-adds, which IEEE 754 defines to the bit, so every machine gives the
 * same results. Each name exists with the suffixes _float32 and _float64:
 *
 *   exp, log, sin, cos, sinh, cosh, tanh, pow   within 2 units in the last place, everywhere
 *   fmod                                        exact
 *
 * Special cases are those of C99, and every NaN that results is the canonical one.
 *
 * Nothing branches or reads a table, so a compiler can vectorise a loop over these, except in the
 * rare cases of sin, cos and fmod. A loop avoids those by calling sin_small, cos_small or
 * fmod_short, and the full function only where angle_is_large or fmod_is_long holds. The bits are
 * the same. gcc needs -fno-trapping-math, and a target with fused multiply-adds.
 */
#ifndef COMPUTE_ELEMENTARY_H
#define COMPUTE_ELEMENTARY_H

#include <float.h>

#include "compute/elementary_constants.h"

/* An angle is `quarters` quarter turns, modulo 4, and a fraction of one more in [-1/2, 1/2]. */
struct quarter_turns {
    uint32_t quarters;
    double high, low; /* the fraction is their sum */
};

/*
 * Payne and Hanek's reduction of an angle of at least 2^-10. The angle is an integer times a power
 * of two, so the early bits of 2/pi give only whole turns, and the 192 after them are enough: no
 * float64 is nearer than 2^-62 to a multiple of pi/2.
 */
COMPUTE_INLINE struct quarter_turns quarter_turns_from_angle(double angle)
{
    uint64_t bits = bits_from_double(angle), hidden = UINT64_C(1) << 52;
    uint64_t integer = (bits & (hidden - 1)) | hidden;
    unsigned first = (unsigned)(bits >> 52) - 1013, word = first / 64, shift = first % 64;

    /* The product, modulo 2^192, has its binary point below the top two bits. */
    unsigned __int128 carry = 0;
    uint64_t top = 0, middle = 0, later = two_over_pi_word(word + 3);
    for (int part = 2; part >= 0; part--) {
        uint64_t earlier = two_over_pi_word(word + (unsigned)part);
        carry += (unsigned __int128)integer * (earlier << shift | later >> 1 >> (63 - shift));
        middle = top;
        top = (uint64_t)carry;
        carry >>= 64;
        later = earlier;
    }

    /* The fraction is taken as signed, in three pieces that each convert exactly. */
    double first_piece = (double)((int64_t)(top << 2) >> 22) * 0x1p-42;
    double second_piece = (double)(int64_t)((top & 0xfffff) << 22 | middle >> 42) * 0x1p-84;
    double third_piece = (double)(int64_t)(middle << 22 >> 22) * 0x1p-126;
    double sum = first_piece + second_piece;
    double rest = first_piece - sum + second_piece + third_piece;
    struct quarter_turns turns;
    turns.quarters = (uint32_t)(((top >> 61) + 1) >> 1);
    turns.high = sum + rest;
    turns.low = sum - turns.high + rest;
    return turns;
}

#define TYPED(name) name##_float32
#define REAL float
#define BITS uint32_t
#define PRECISION FLT_MANT_DIG
#define BIAS (FLT_MAX_EXP - 1)
#define FMA fmaf
#define ABS fabsf
#define TO_BITS bits_from_float
#define FROM_BITS float_from_bits
#include "compute/elementary_typed.h"

#define TYPED(name) name##_float64
#define REAL double
#define BITS uint64_t
#define PRECISION DBL_MANT_DIG
#define BIAS (DBL_MAX_EXP - 1)
#define FMA fma
#define ABS fabs
#define TO_BITS bits_from_double
#define FROM_BITS double_from_bits
#include "compute/elementary_typed.h" /* NOLINT(readability-duplicate-include) */

#endif
