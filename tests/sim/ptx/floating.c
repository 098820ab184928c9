/*
 * Floating-point arithmetic and conversions, on the host's IEEE 754 unit. Directed rounding sets
 * the host's mode around one instruction.
 */
#include <fenv.h>
#include <math.h>

#include "tests/sim/ptx/machine.h"

static const int host_rounding[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};

/* A NaN loses to a number, and -0 lies below +0. */
INLINE double extremum(double a, double b, bool greatest)
{
    uint64_t x = double_bits(a), y = double_bits(b);
    uint64_t tie = greatest ? x & y : x | y;
    bool first = (greatest ? a > b : a < b) | (b != b);
    return double_value(a == b ? tie : first ? x : y);
}

INLINE double double_result(enum opcode opcode, double a, double b, double c)
{
    switch (opcode) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_MAD:
        return fma(a, b, c);
    case OP_DIV:
        return a / b;
    case OP_RCP:
        return 1 / a;
    case OP_SQRT:
        return sqrt(a);
    case OP_ABS:
        return isnan(a) ? a : fabs(a);
    case OP_NEG:
        return -a;
    default:
        return extremum(a, b, opcode == OP_MAX);
    }
}

/* Double precision has over twice the digits, so rounding twice is harmless except in an fma. */
INLINE uint64_t float_result(enum opcode opcode, struct type type, uint64_t a, uint64_t b,
                             uint64_t c)
{
    uint64_t sign = (uint64_t)1 << (type.bits - 1);
    if (opcode == OP_COPYSIGN)
        return (a & sign) | (b & ~sign);
    if (type.bits == 64)
        return double_bits(
            double_result(opcode, double_value(a), double_value(b), double_value(c)));
    if (opcode == OP_MAD)
        return single_bits(fmaf(single_value(a), single_value(b), single_value(c)));
    return single_bits((float)double_result(opcode, single_value(a), single_value(b), 0));
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? (fraction + 1024) * 0x1p-25 * (1 << exponent)
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}

static uint64_t half_bits(double value, enum rounding rounding)
{
    if (isnan(value))
        return 0x7fff;
    unsigned sign = signbit(value) ? 0x8000 : 0;
    int exponent = fabs(value) < 0x1p-14 ? -14 : isinf(value) ? 16 : ilogb(value);
    if (exponent > 15) {
        bool outward = rounding == ROUND_NEAREST || rounding == (sign ? ROUND_DOWN : ROUND_UP);
        return sign | (outward || isinf(value) ? 0x7c00 : 0x7bff);
    }
    /* A significand that rounds up to 2048 carries into the exponent. */
    unsigned significand = (unsigned)fabs(nearbyint(ldexp(value, 10 - exponent)));
    return sign | (((exponent + 14) << 10) + significand);
}

static double float_value(uint64_t bits, struct type type)
{
    return type.bits == 64   ? double_value(bits)
           : type.bits == 32 ? single_value(bits)
                             : half_value(bits);
}

static uint64_t float_bits(double value, const struct instruction *instruction)
{
    if (instruction->flags & FLAG_SATURATE)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (instruction->type.bits == 32)
        return flushed(single_bits((float)value), instruction->type, instruction->flags);
    return instruction->type.bits == 64 ? double_bits(value)
                                        : half_bits(value, instruction->rounding);
}

static uint64_t integer_saturate(__int128 value, struct width width)
{
    __int128 least = -(__int128)width.sign, greatest = width.mask ^ width.sign;
    return (uint64_t)(value < least ? least : value > greatest ? greatest : value);
}

static uint64_t float_to_integer(double value, const struct instruction *instruction)
{
    struct width width = width_of(instruction->type);
    if (!isnan(value))
        return integer_saturate((__int128)fmax(fmin(value, 0x1p65), -0x1p65), width);
    /* PTX gives NaN the top bit alone when either type has 64 bits, and otherwise zero. */
    bool wide = instruction->source.bits == 64 || instruction->type.bits == 64;
    return wide ? narrow(width.mask / 2 + 1, width) : 0;
}

static uint64_t convert_result(const struct instruction *instruction, uint64_t a)
{
    struct type from = instruction->source, to = instruction->type;
    if (from.kind == KIND_FLOAT) {
        double value = float_value(a, from);
        if (instruction->flags & FLAG_INTEGRAL)
            value = nearbyint(value);
        return to.kind == KIND_FLOAT ? float_bits(value, instruction)
                                     : float_to_integer(value, instruction);
    }
    a = narrow(a, width_of(from));
    bool is_signed = from.kind == KIND_SIGNED;
    if (to.kind != KIND_FLOAT)
        return integer_saturate(is_signed ? (__int128)(int64_t)a : (__int128)a, width_of(to));
    if (to.bits == 32)
        return float_bits(is_signed ? (float)(int64_t)a : (float)a, instruction);
    return float_bits(is_signed ? (double)(int64_t)a : (double)a, instruction);
}

/* Not inlined, so that no arithmetic can move across the change of rounding mode. */
__attribute__((noinline)) static void
general_map(struct warp *warp, const struct instruction *instruction, uint32_t active)
{
    struct type type = instruction->source;
    uint64_t *result = operand_row(warp, instruction, 0);
    FOR_EACH_LANE(lane, active) {
        uint64_t in[3];
        for (int index = 0; index < 3; index++)
            in[index] =
                flushed(operand_row(warp, instruction, index + 1)[lane], type, instruction->flags);
        if (instruction->opcode == OP_CVT) {
            result[lane] = convert_result(instruction, in[0]);
            continue;
        }
        result[lane] = float_result(instruction->opcode, type, in[0], in[1], in[2]);
        if (instruction->flags)
            result[lane] = float_bits(float_value(result[lane], type), instruction);
    }
}

static void general_execute(struct warp *warp, const struct instruction *instruction,
                            uint32_t active)
{
    if (instruction->rounding)
        fesetround(host_rounding[instruction->rounding]);
    general_map(warp, instruction, active);
    if (instruction->rounding)
        fesetround(FE_TONEAREST);
}

INLINE void frequent_map(enum opcode opcode, const struct warp *warp,
                         const struct instruction *instruction, uint64_t *restrict result)
{
    if (instruction->type.bits == 64)
        lanes_map(float_result, opcode, (struct type){KIND_FLOAT, 64}, warp, instruction, result);
    else
        lanes_map(float_result, opcode, (struct type){KIND_FLOAT, 32}, warp, instruction, result);
}

#define FREQUENT(opcode)                                                                           \
    case opcode:                                                                                   \
        frequent_map(opcode, warp, instruction, result);                                           \
        break

VECTORISED void float_execute(struct warp *warp, const struct instruction *instruction,
                              uint32_t active)
{
    row result;
    switch (instruction->flags || instruction->rounding ? OP_NONE : instruction->opcode) {
        FREQUENT(OP_ADD);
        FREQUENT(OP_SUB);
        FREQUENT(OP_MUL);
        FREQUENT(OP_MAD);
        FREQUENT(OP_DIV);
        FREQUENT(OP_ABS);
        FREQUENT(OP_MIN);
        FREQUENT(OP_MAX);
    default:
        general_execute(warp, instruction, active);
        return;
    }
    row_commit(operand_row(warp, instruction, 0), result, active);
}

VECTORISED void convert_execute(struct warp *warp, const struct instruction *instruction,
                                uint32_t active)
{
    struct type from = instruction->source, to = instruction->type;
    struct width from_width = width_of(from), to_width = width_of(to);
    const uint64_t *a = operand_row(warp, instruction, 1);
    bool plain = !instruction->flags && !instruction->rounding;
    bool to_double = plain && to.kind == KIND_FLOAT && to.bits == 64;
    row result;
    if (plain && from.kind != KIND_FLOAT && to.kind != KIND_FLOAT) {
        for (int lane = 0; lane < LANES; lane++)
            result[lane] = narrow(narrow(a[lane], from_width), to_width);
    } else if (to_double && from.kind == KIND_FLOAT && from.bits == 32) {
        for (int lane = 0; lane < LANES; lane++)
            result[lane] = double_bits(single_value(a[lane]));
    } else if (to_double && from.kind == KIND_SIGNED) {
        for (int lane = 0; lane < LANES; lane++)
            result[lane] = double_bits((double)(int64_t)narrow(a[lane], from_width));
    } else {
        general_execute(warp, instruction, active);
        return;
    }
    row_commit(operand_row(warp, instruction, 0), result, active);
}
