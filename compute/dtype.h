/*
 * Element types, and how each widens to one 64-bit word: a float to the bits of a float64, a
 * signed integer or a bool to an int64, an unsigned integer to a uint64. Widening is exact, and
 * everything after it depends only on that wide type.
 */
#ifndef COMPUTE_DTYPE_H
#define COMPUTE_DTYPE_H

#include "compute/portable.h"

/* The same numbers as on the wire and in the public header. */
enum dtype {
    DTYPE_NONE,
    DTYPE_BOOL,
    DTYPE_INT8,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_UINT8,
    DTYPE_UINT16,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_END
};

COMPUTE_INLINE bool dtype_is_valid(uint32_t dtype)
{
    return dtype > DTYPE_NONE && dtype < DTYPE_END;
}

COMPUTE_INLINE bool dtype_is_float(uint32_t dtype)
{
    return dtype >= DTYPE_FLOAT16;
}

COMPUTE_INLINE bool dtype_is_unsigned(uint32_t dtype)
{
    return dtype >= DTYPE_UINT8 && dtype <= DTYPE_UINT64;
}

COMPUTE_INLINE uint32_t dtype_size(uint32_t dtype)
{
    switch (dtype) {
    case DTYPE_BOOL:
    case DTYPE_INT8:
    case DTYPE_UINT8:
        return 1;
    case DTYPE_INT16:
    case DTYPE_UINT16:
    case DTYPE_FLOAT16:
    case DTYPE_BFLOAT16:
        return 2;
    case DTYPE_INT32:
    case DTYPE_UINT32:
    case DTYPE_FLOAT32:
        return 4;
    default:
        return 8;
    }
}

COMPUTE_INLINE uint32_t dtype_wide(uint32_t dtype)
{
    if (dtype_is_float(dtype))
        return DTYPE_FLOAT64;
    return dtype_is_unsigned(dtype) ? DTYPE_UINT64 : DTYPE_INT64;
}

/* The greatest value of an integer type or bool, widened. */
COMPUTE_INLINE uint64_t dtype_greatest(uint32_t dtype)
{
    if (dtype == DTYPE_BOOL)
        return 1;
    uint64_t ones = UINT64_MAX >> (64 - 8 * dtype_size(dtype));
    return dtype_is_unsigned(dtype) ? ones : ones >> 1;
}

/* The least value of an integer type or bool, widened. */
COMPUTE_INLINE uint64_t dtype_least(uint32_t dtype)
{
    return dtype == DTYPE_BOOL || dtype_is_unsigned(dtype) ? 0 : ~dtype_greatest(dtype);
}

/* The bits of a float type's infinity. */
COMPUTE_INLINE uint64_t dtype_infinity(uint32_t dtype)
{
    if (dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16)
        return dtype == DTYPE_FLOAT16 ? 0x7c00 : 0x7f80;
    return dtype == DTYPE_FLOAT32 ? 0x7f800000 : INFINITY_BITS;
}

COMPUTE_INLINE float float_from_half(uint16_t half)
{
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
#else
    uint32_t magnitude = half & 0x7fffu;
    float value;
    if (magnitude < 0x400)
        value = (float)magnitude * 0x1p-24f;
    else
        value = float_from_bits((magnitude << 13) + ((magnitude < 0x7c00 ? 112u : 224u) << 23));
    return half & 0x8000u ? -value : value;
#endif
}

/* Widens an element whose bytes are in the low end of `raw`. */
COMPUTE_INLINE uint64_t dtype_widen(uint32_t dtype, uint64_t raw)
{
    switch (dtype) {
    case DTYPE_BOOL:
        return (uint8_t)raw != 0;
    case DTYPE_INT8:
        return (uint64_t)(int64_t)(int8_t)raw;
    case DTYPE_INT16:
        return (uint64_t)(int64_t)(int16_t)raw;
    case DTYPE_INT32:
        return (uint64_t)(int64_t)(int32_t)raw;
    case DTYPE_UINT8:
        return (uint8_t)raw;
    case DTYPE_UINT16:
        return (uint16_t)raw;
    case DTYPE_UINT32:
        return (uint32_t)raw;
    case DTYPE_FLOAT16:
        return bits_from_double(float_from_half((uint16_t)raw));
    case DTYPE_BFLOAT16:
        return bits_from_double(float_from_bits((uint32_t)raw << 16));
    case DTYPE_FLOAT32:
        return bits_from_double(float_from_bits((uint32_t)raw));
    default:
        return raw;
    }
}

/* The same memory is read as floats elsewhere. */
typedef uint16_t __attribute__((may_alias)) raw16;
typedef uint32_t __attribute__((may_alias)) raw32;
typedef uint64_t __attribute__((may_alias)) raw64;

/* Reads `size` aligned bytes exactly once: a client may be rewriting them. */
COMPUTE_INLINE uint64_t element_read(uint64_t address, uint32_t size)
{
    switch (size) {
    case 1:
        return *(const volatile uint8_t *)address;
    case 2:
        return *(const volatile raw16 *)address;
    case 4:
        return *(const volatile raw32 *)address;
    default:
        return *(const volatile raw64 *)address;
    }
}

COMPUTE_INLINE void element_write(uint64_t address, uint32_t size, uint64_t raw)
{
    switch (size) {
    case 1:
        *(uint8_t *)address = (uint8_t)raw;
        break;
    case 2:
        *(raw16 *)address = (uint16_t)raw;
        break;
    case 4:
        *(raw32 *)address = (uint32_t)raw;
        break;
    default:
        *(raw64 *)address = raw;
    }
}

COMPUTE_INLINE uint64_t dtype_load(uint32_t dtype, uint64_t address)
{
    return dtype_widen(dtype, element_read(address, dtype_size(dtype)));
}

/* A widened element as a float64; 64-bit integers round to nearest. */
COMPUTE_INLINE double dtype_to_double(uint32_t dtype, uint64_t wide)
{
    if (dtype_is_float(dtype))
        return double_from_bits(wide);
    return dtype_is_unsigned(dtype) ? (double)wide : (double)(int64_t)wide;
}

#ifndef __CUDACC__
static inline const char *dtype_name(uint32_t dtype)
{
    static const char *const names[DTYPE_END] = {
        "",       "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",
        "uint16", "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};
    return dtype_is_valid(dtype) ? names[dtype] : NULL;
}
#endif

#endif
