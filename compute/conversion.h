/*
 * How a program loads, converts and stores its values.
 *
 * A value is held in a 64-bit word. A bool is 0 or 1. An int32 or a float32 has its bits in the low
 * half, and the high half is zero.
 *
 * No instruction can tell one NaN from another, so a NaN may have any bits until it is stored.
 */
#ifndef COMPUTE_CONVERSION_H
#define COMPUTE_CONVERSION_H

#include "compute/program.h"

/*
 * These round to the nearest 16-bit float, but keep their own type. Adding a power of two that is
 * large enough pushes out the bits that it lacks, and the addition does the rounding.
 */
COMPUTE_INLINE float float_round_to_half(float value)
{
    float magnitude = fabsf(value);
    float power = float_from_bits(bits_from_float(magnitude) & 0x7f800000u);
    float shift = (power > 0x1p-14f ? power : 0x1p-14f) * 0x1p13f;
    return copysignf(magnitude >= 65520.0f ? INFINITY : (magnitude + shift) - shift, value);
}

COMPUTE_INLINE double double_round_to_half(double value)
{
    double magnitude = fabs(value);
    double power = double_from_bits(bits_from_double(magnitude) & INFINITY_BITS);
    double shift = (power > 0x1p-14 ? power : 0x1p-14) * 0x1p42;
    return copysign(magnitude >= 65520.0 ? (double)INFINITY : (magnitude + shift) - shift, value);
}

COMPUTE_INLINE double double_round_to_bfloat(double value)
{
    double magnitude = fabs(value);
    double power = double_from_bits(bits_from_double(magnitude) & INFINITY_BITS);
    double shift = (power > 0x1p-126 ? power : 0x1p-126) * 0x1p45;
    return copysign(magnitude >= 0x1.ffp127 ? (double)INFINITY : (magnitude + shift) - shift,
                    value);
}

/* Rounds to the nearest bfloat16, which is the high half of the result's bits. */
COMPUTE_INLINE uint32_t float_round_to_bfloat(float value)
{
    uint32_t bits = bits_from_float(value);
    return value != value ? CANONICAL_NAN_BITS32 : (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000u;
}

COMPUTE_INLINE uint16_t half_from_float(float value)
{
    float magnitude = fabsf(float_round_to_half(value));
    /* The sum has a subnormal float16's bits at its low end. */
    uint32_t bits = magnitude < 0x1p-14f ? bits_from_float(magnitude + 0.5f) & 0x3ff
                                         : (bits_from_float(magnitude) >> 13) - (112u << 10);
    bits = (bits < 0x7c00 ? bits : 0x7c00) | (bits_from_float(value) >> 16 & 0x8000);
    return (uint16_t)(value != value ? 0x7e00 : bits);
}

/* Gives the value of an element whose bytes are in the low end of `raw`. */
COMPUTE_INLINE uint64_t value_load(uint32_t dtype, uint64_t raw)
{
    switch (dtype) {
    case DTYPE_FLOAT16:
        return bits_from_float(float_from_half((uint16_t)raw));
    case DTYPE_BFLOAT16:
        return (uint32_t)raw << 16;
    case DTYPE_FLOAT32:
        return (uint32_t)raw;
    default:
        raw = dtype_widen(dtype, raw);
        return computing_type(dtype) == DTYPE_INT32 ? (uint32_t)raw : raw;
    }
}

/* Gives an element's bytes in the low end. Integers wrap, floats round and a NaN is canonical. */
COMPUTE_INLINE uint64_t value_store(uint32_t dtype, uint64_t value)
{
    float single = float_from_bits((uint32_t)value);
    switch (dtype) {
    case DTYPE_FLOAT16:
        return half_from_float(single);
    case DTYPE_BFLOAT16:
        return float_round_to_bfloat(single) >> 16;
    case DTYPE_FLOAT32:
        return single != single ? CANONICAL_NAN_BITS32 : (uint32_t)value;
    case DTYPE_FLOAT64:
        return bits_are_nan(value) ? CANONICAL_NAN_BITS : value;
    default:
        return value & UINT64_MAX >> (64 - 8 * dtype_size(dtype));
    }
}

/*
 * These drop the fraction. A NaN or a number out of range gives the least signed integer, as it
 * does in NumPy on x86-64. A negative number that fits an int64 wraps to a uint64.
 */
COMPUTE_INLINE uint64_t integer_from_float(float value, uint32_t *warnings)
{
    bool fits = (value >= -0x1p31f) & (value < 0x1p31f);
    *warnings |= fits ? 0 : WARNING_CAST_OUT_OF_RANGE;
    return (uint32_t)(int32_t)(fits ? value : -0x1p31f);
}

COMPUTE_INLINE uint64_t integer_from_double(uint32_t dtype, double value, uint32_t *warnings)
{
    if (dtype == DTYPE_INT32) {
        bool fits = (value > -0x1p31 - 1) & (value < 0x1p31);
        *warnings |= fits ? 0 : WARNING_CAST_OUT_OF_RANGE;
        return (uint32_t)(int32_t)(fits ? value : -0x1p31);
    }
    if (dtype == DTYPE_UINT64 && (value >= 0x1p63) & (value < 0x1p64))
        value -= 0x1p64;
    bool fits = (value >= -0x1p63) & (value < 0x1p63);
    *warnings |= fits ? 0 : WARNING_CAST_OUT_OF_RANGE;
    return (uint64_t)(int64_t)(fits ? value : -0x1p63);
}

COMPUTE_INLINE uint64_t convert_int32(uint32_t to, int32_t value)
{
    switch (to) {
    case DTYPE_INT8:
        return (uint32_t)(int32_t)(int8_t)value;
    case DTYPE_INT16:
        return (uint32_t)(int32_t)(int16_t)value;
    case DTYPE_INT64:
        return (uint64_t)(int64_t)value;
    case DTYPE_FLOAT32:
        return bits_from_float((float)value);
    default:
        return bits_from_double((double)value);
    }
}

COMPUTE_INLINE uint64_t convert_int64(bool is_unsigned, uint32_t to, uint64_t value)
{
    if (to == DTYPE_INT32)
        return (uint32_t)value;
    if (to == DTYPE_FLOAT32)
        return bits_from_float(is_unsigned ? (float)value : (float)(int64_t)value);
    return bits_from_double(is_unsigned ? (double)value : (double)(int64_t)value);
}

COMPUTE_INLINE uint64_t convert_float32(uint32_t to, float value, uint32_t *warnings)
{
    switch (to) {
    case DTYPE_INT32:
        return integer_from_float(value, warnings);
    case DTYPE_FLOAT16:
        return bits_from_float(float_round_to_half(value));
    case DTYPE_BFLOAT16:
        return float_round_to_bfloat(value);
    default:
        return bits_from_double((double)value);
    }
}

COMPUTE_INLINE uint64_t convert_float64(uint32_t to, double value, uint32_t *warnings)
{
    if (!dtype_is_float(to))
        return integer_from_double(to, value, warnings);
    if (to == DTYPE_BFLOAT16)
        return bits_from_float((float)double_round_to_bfloat(value));
    return bits_from_float((float)(to == DTYPE_FLOAT16 ? double_round_to_half(value) : value));
}

/* `from` and `to` are those of a form of OPCODE_CONVERT. */
COMPUTE_INLINE uint64_t value_convert(uint32_t from, uint32_t to, uint64_t value,
                                      uint32_t *warnings)
{
    switch (from) {
    case DTYPE_INT32:
        return convert_int32(to, (int32_t)value);
    case DTYPE_FLOAT32:
        return convert_float32(to, float_from_bits((uint32_t)value), warnings);
    case DTYPE_FLOAT64:
        return convert_float64(to, double_from_bits(value), warnings);
    default:
        return convert_int64(from == DTYPE_UINT64, to, value);
    }
}

#endif
