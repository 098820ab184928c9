/*
 * What each instruction of a program computes, on values as compute/conversion.h holds them. Call
 * instruction_apply() with a constant form, and only that form's code remains. Every function here
 * is defined for all operands, and none traps.
 */
#ifndef COMPUTE_INSTRUCTION_H
#define COMPUTE_INSTRUCTION_H

#include "compute/conversion.h"
#include "compute/elementary.h"

/* The exponent is unsigned, and the result wraps. */
COMPUTE_INLINE uint64_t integer_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent > 0; exponent >>= 1, base *= base)
        power *= exponent & 1 ? base : 1;
    return power;
}

/* Floats have the definition that NumPy and Python share. `rest` is C's fmod(a, b). */
#define DEFINE_FLOAT_DIVISION(name, real, suffix)                                                  \
    COMPUTE_INLINE real remainder_##name(real b, real rest)                                        \
    {                                                                                              \
        real moved = (b < 0) != (rest < 0) ? rest + b : rest;                                      \
        return rest == 0 ? copysign##suffix((real)0, b) : moved;                                   \
    }                                                                                              \
                                                                                                   \
    COMPUTE_INLINE real floor_divide_##name(real a, real b, real rest)                             \
    {                                                                                              \
        real quotient = (a - rest) / b, plain = a / b;                                             \
        quotient = ((rest != 0) & ((b < 0) != (rest < 0))) ? quotient - 1 : quotient;              \
        real whole = floor##suffix(quotient);                                                      \
        whole = quotient - whole > (real)0.5 ? whole + 1 : whole;                                  \
        return b == 0 ? plain : quotient == 0 ? copysign##suffix((real)0, plain) : whole;          \
    }

/*
 * The two kinds of float differ only in their C types. The minimum and the maximum are NaN if
 * either operand is. Otherwise equal operands can differ only in the sign of zero, and -0 is less.
 */
#define DEFINE_FLOAT_INSTRUCTIONS(name, real, word, suffix)                                        \
    COMPUTE_INLINE word apply_##name(uint32_t opcode, word left, word right)                       \
    {                                                                                              \
        real a = real##_from_bits(left), b = real##_from_bits(right);                              \
        switch (opcode) {                                                                          \
        case OPCODE_ABS:                                                                           \
            return bits_from_##real(fabs##suffix(a));                                              \
        case OPCODE_SQRT:                                                                          \
            return bits_from_##real(sqrt##suffix(a));                                              \
        case OPCODE_FLOOR:                                                                         \
            return bits_from_##real(floor##suffix(a));                                             \
        case OPCODE_CEIL:                                                                          \
            return bits_from_##real(ceil##suffix(a));                                              \
        case OPCODE_TRUNC:                                                                         \
            return bits_from_##real(trunc##suffix(a));                                             \
        case OPCODE_RINT:                                                                          \
            return bits_from_##real(rint##suffix(a));                                              \
        case OPCODE_EXP:                                                                           \
            return bits_from_##real(exp_##name(a));                                                \
        case OPCODE_LOG:                                                                           \
            return bits_from_##real(log_##name(a));                                                \
        case OPCODE_SIN:                                                                           \
            return bits_from_##real(sin_##name(a));                                                \
        case OPCODE_COS:                                                                           \
            return bits_from_##real(cos_##name(a));                                                \
        case OPCODE_SINH:                                                                          \
            return bits_from_##real(sinh_##name(a));                                               \
        case OPCODE_COSH:                                                                          \
            return bits_from_##real(cosh_##name(a));                                               \
        case OPCODE_TANH:                                                                          \
            return bits_from_##real(tanh_##name(a));                                               \
        case OPCODE_ADD:                                                                           \
            return bits_from_##real(a + b);                                                        \
        case OPCODE_SUBTRACT:                                                                      \
            return bits_from_##real(a - b);                                                        \
        case OPCODE_MULTIPLY:                                                                      \
            return bits_from_##real(a * b);                                                        \
        case OPCODE_DIVIDE:                                                                        \
            return bits_from_##real(a / b);                                                        \
        case OPCODE_FLOOR_DIVIDE:                                                                  \
            return bits_from_##real(floor_divide_##name(a, b, fmod_##name(a, b)));                 \
        case OPCODE_REMAINDER:                                                                     \
            return bits_from_##real(remainder_##name(b, fmod_##name(a, b)));                       \
        case OPCODE_POWER:                                                                         \
            return bits_from_##real(pow_##name(a, b));                                             \
        case OPCODE_MINIMUM:                                                                       \
            return a == b ? left | right : ((a < b) | (a != a)) ? left : right;                    \
        case OPCODE_MAXIMUM:                                                                       \
            return a == b ? left & right : ((a > b) | (a != a)) ? left : right;                    \
        case OPCODE_EQUAL:                                                                         \
            return a == b;                                                                         \
        case OPCODE_NOT_EQUAL:                                                                     \
            return a != b;                                                                         \
        case OPCODE_LESS:                                                                          \
            return a < b;                                                                          \
        default:                                                                                   \
            return a <= b;                                                                         \
        }                                                                                          \
    }

/*
 * Likewise for the three kinds of integer. Dividing by zero gives 0. Dividing by -1 is done without
 * the processor's division, which would trap on the least integer. A shift by a negative count, or
 * by the width or more, moves every bit out.
 */
#define DEFINE_INTEGER_INSTRUCTIONS(name, integer, word, is_signed)                                \
    COMPUTE_INLINE word divide_##name(uint32_t opcode, integer a, integer b, uint32_t *warnings)   \
    {                                                                                              \
        bool negates = (is_signed) && b == (integer) ~(word)0;                                     \
        integer divisor = ((b == 0) | negates) ? 1 : b;                                            \
        integer quotient = a / divisor, rest = a - quotient * divisor;                             \
        bool steps_down = (is_signed) && (rest != 0) & (word)(rest ^ b) >> (8 * sizeof a - 1);     \
        *warnings |= b == 0 ? WARNING_DIVISION_BY_ZERO : 0;                                        \
        if (opcode == OPCODE_REMAINDER)                                                            \
            return (word)rest + (steps_down ? (word)b : 0);                                        \
        return b == 0 ? 0 : negates ? 0 - (word)a : (word)quotient - steps_down;                   \
    }                                                                                              \
                                                                                                   \
    COMPUTE_INLINE word apply_##name(uint32_t opcode, word left, word right, uint32_t *warnings)   \
    {                                                                                              \
        integer a = (integer)left, b = (integer)right;                                             \
        word top = 8 * sizeof a - 1;                                                               \
        switch (opcode) {                                                                          \
        case OPCODE_ADD:                                                                           \
            return left + right;                                                                   \
        case OPCODE_SUBTRACT:                                                                      \
            return left - right;                                                                   \
        case OPCODE_MULTIPLY:                                                                      \
            return left * right;                                                                   \
        case OPCODE_FLOOR_DIVIDE:                                                                  \
        case OPCODE_REMAINDER:                                                                     \
            return divide_##name(opcode, a, b, warnings);                                          \
        case OPCODE_POWER:                                                                         \
            *warnings |= (is_signed) && right >> top ? WARNING_NEGATIVE_POWER : 0;                 \
            return (word)integer_power(left, right);                                               \
        case OPCODE_MINIMUM:                                                                       \
            return a < b ? left : right;                                                           \
        case OPCODE_MAXIMUM:                                                                       \
            return a > b ? left : right;                                                           \
        case OPCODE_AND:                                                                           \
            return left & right;                                                                   \
        case OPCODE_OR:                                                                            \
            return left | right;                                                                   \
        case OPCODE_XOR:                                                                           \
            return left ^ right;                                                                   \
        case OPCODE_SHIFT_LEFT:                                                                    \
            return right <= top ? left << right : 0;                                               \
        case OPCODE_SHIFT_RIGHT:                                                                   \
            return (is_signed) || right <= top ? (word)(a >> (right < top ? right : top)) : 0;     \
        case OPCODE_EQUAL:                                                                         \
            return a == b;                                                                         \
        case OPCODE_NOT_EQUAL:                                                                     \
            return a != b;                                                                         \
        case OPCODE_LESS:                                                                          \
            return a < b;                                                                          \
        default:                                                                                   \
            return a <= b;                                                                         \
        }                                                                                          \
    }

DEFINE_FLOAT_DIVISION(float32, float, f)
DEFINE_FLOAT_DIVISION(float64, double, )
DEFINE_FLOAT_INSTRUCTIONS(float32, float, uint32_t, f)
DEFINE_FLOAT_INSTRUCTIONS(float64, double, uint64_t, )
DEFINE_INTEGER_INSTRUCTIONS(int32, int32_t, uint32_t, true)
DEFINE_INTEGER_INSTRUCTIONS(int64, int64_t, uint64_t, true)
DEFINE_INTEGER_INSTRUCTIONS(uint64, uint64_t, uint64_t, false)

/*
 * Computes one of INSTRUCTION_FORMS, and ORs its warnings into `warnings`. Operands that it does
 * not have are ignored. A job's outcome has the warnings of every place of every row, whether or
 * not the mask selects it, and of no other place: not of a tile's padding, nor of what no segment
 * covers.
 */
COMPUTE_INLINE uint64_t instruction_apply(uint32_t opcode, uint32_t type, uint32_t result_type,
                                          uint64_t a, uint64_t b, uint64_t c, uint32_t *warnings)
{
    if (opcode == OPCODE_WHERE)
        return c ? a : b;
    if (opcode == OPCODE_CONVERT)
        return value_convert(type, result_type, a, warnings);
    switch (type) {
    case DTYPE_FLOAT32:
        return apply_float32(opcode, (uint32_t)a, (uint32_t)b);
    case DTYPE_FLOAT64:
        return apply_float64(opcode, a, b);
    case DTYPE_INT64:
        return apply_int64(opcode, a, b, warnings);
    case DTYPE_UINT64:
        return apply_uint64(opcode, a, b, warnings);
    default:
        return apply_int32(opcode, (uint32_t)a, (uint32_t)b, warnings);
    }
}

#endif
