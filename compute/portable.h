/* What lets the headers of this folder compile both as C and as CUDA device code. */
#ifndef COMPUTE_PORTABLE_H
#define COMPUTE_PORTABLE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define COMPUTE_INLINE static __host__ __device__ __forceinline__
#else
#define COMPUTE_INLINE static inline __attribute__((always_inline))
#endif

#define SIGN_BIT (UINT64_C(1) << 63)
#define INFINITY_BITS UINT64_C(0x7ff0000000000000)
#define CANONICAL_NAN_BITS UINT64_C(0x7ff8000000000000)
#define CANONICAL_NAN_BITS32 UINT32_C(0x7fc00000)

COMPUTE_INLINE uint64_t bits_from_double(double value)
{
#ifdef __CUDA_ARCH__
    return (uint64_t)__double_as_longlong(value);
#else
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
#endif
}

COMPUTE_INLINE double double_from_bits(uint64_t bits)
{
#ifdef __CUDA_ARCH__
    return __longlong_as_double((long long)bits);
#else
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
#endif
}

COMPUTE_INLINE uint32_t bits_from_float(float value)
{
#ifdef __CUDA_ARCH__
    return __float_as_uint(value);
#else
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
#endif
}

COMPUTE_INLINE float float_from_bits(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return __uint_as_float(bits);
#else
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
#endif
}

COMPUTE_INLINE bool bits_are_nan(uint64_t bits)
{
    return (bits & ~SIGN_BIT) > INFINITY_BITS;
}

/* The bits of a result. Hardware disagrees about NaN payloads, so there is only one NaN. */
COMPUTE_INLINE uint64_t bits_canonical(double value)
{
    uint64_t bits = bits_from_double(value);
    return bits_are_nan(bits) ? CANONICAL_NAN_BITS : bits;
}

/* `bits` is not zero. */
COMPUTE_INLINE unsigned bits_leading_zeros(uint64_t bits)
{
#ifdef __CUDA_ARCH__
    return (unsigned)__clzll((long long)bits);
#else
    return (unsigned)__builtin_clzll(bits);
#endif
}

#endif
