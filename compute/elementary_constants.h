/*
 * The numbers behind elementary.h. A constant in several parts is their sum: each part is the
 * nearest float to what the parts before it leave.
 *
 * Each series is a polynomial in z, the square of a reduced argument r. Its coefficients are those
 * of mpmath.chebyfit(function, [0, greatest z], terms) at 300 bits, rounded to nearest.
 *
 *   Series   Function                               Greatest z   Terms in float32, float64
 *   cosh     (cosh(r) - 1) / z                      0.121        3, 6
 *   sinh     (sinh(r) / r - 1) / z                  0.121        3, 5
 *   cos      (cos(r) - 1) / z                       0.625        4, 7
 *   sin      (sin(r) / r - 1) / z                   0.625        4, 7
 *   atanh    ((2 atanh(r) / r - 2) / z - 2/3) / z   0.0295       3, 8
 */
#ifndef COMPUTE_ELEMENTARY_CONSTANTS_H
#define COMPUTE_ELEMENTARY_CONSTANTS_H

#include "compute/portable.h"

static const float ln2_float32 = 0x1.62e43p-1f, ln2_rest_float32 = -0x1.05c61p-29f;
static const float half_pi_float32 = 0x1.921fb6p+0f, half_pi_rest_float32 = -0x1.777a5cp-25f;
static const float half_pi_last_float32 = -0x1.ee59dap-50f;
static const float two_thirds_float32 = 0x1.555556p-1f, two_thirds_rest_float32 = -0x1.555556p-26f;

static const double ln2_float64 = 0x1.62e42fefa39efp-1, ln2_rest_float64 = 0x1.abc9e3b39803fp-56;
static const double half_pi_float64 = 0x1.921fb54442d18p+0;
static const double half_pi_rest_float64 = 0x1.1a62633145c07p-54;
static const double half_pi_last_float64 = -0x1.f1976b7ed8fbcp-110;
static const double two_thirds_float64 = 0x1.5555555555555p-1;
static const double two_thirds_rest_float64 = 0x1.5555555555555p-55;

/* Beyond this, exp overflows or is nearer to zero than to the least subnormal. */
static const float exp_limit_float32 = 105;
static const double exp_limit_float64 = 746;

/* Below this, three parts of pi/2 leave enough bits of even the smallest remainder. */
static const float large_angle_float32 = 0x1p17f;
static const double large_angle_float64 = 0x1p40;

COMPUTE_INLINE float cosh_series_float32(float z)
{
    float sum = fmaf(0x1.6d454ep-10f, z, 0x1.5554e8p-5f);
    return fmaf(sum, z, 0x1p-1f);
}

COMPUTE_INLINE float sinh_series_float32(float z)
{
    float sum = fmaf(0x1.a126dcp-13f, z, 0x1.1110ep-7f);
    return fmaf(sum, z, 0x1.555556p-3f);
}

COMPUTE_INLINE float cos_series_float32(float z)
{
    float sum = fmaf(0x1.9a5c2p-16f, z, -0x1.6c0dcep-10f);
    sum = fmaf(sum, z, 0x1.55554cp-5f);
    return fmaf(sum, z, -0x1p-1f);
}

COMPUTE_INLINE float sin_series_float32(float z)
{
    float sum = fmaf(0x1.6db028p-19f, z, -0x1.a0137cp-13f);
    sum = fmaf(sum, z, 0x1.11110ep-7f);
    return fmaf(sum, z, -0x1.555556p-3f);
}

COMPUTE_INLINE float atanh_series_float32(float z)
{
    float sum = fmaf(0x1.d81032p-3f, z, 0x1.247a16p-2f);
    return fmaf(sum, z, 0x1.9999a4p-2f);
}

COMPUTE_INLINE double cosh_series_float64(double z)
{
    double sum = fma(0x1.1f80336041ebap-29, z, 0x1.27e4d3880bd35p-22);
    sum = fma(sum, z, 0x1.a01a01aa20178p-16);
    sum = fma(sum, z, 0x1.6c16c16c159e5p-10);
    sum = fma(sum, z, 0x1.5555555555557p-5);
    return fma(sum, z, 0x1p-1);
}

COMPUTE_INLINE double sinh_series_float64(double z)
{
    double sum = fma(0x1.af3a306392ed7p-26, z, 0x1.71de0d0985b3ep-19);
    sum = fma(sum, z, 0x1.a01a01a7eeb57p-13);
    sum = fma(sum, z, 0x1.111111111097cp-7);
    return fma(sum, z, 0x1.5555555555556p-3);
}

COMPUTE_INLINE double cos_series_float64(double z)
{
    double sum = fma(-0x1.8feda7ab1b5cbp-37, z, 0x1.1eea6a5bb3ffep-29);
    sum = fma(sum, z, -0x1.27e4f8ca3b38ap-22);
    sum = fma(sum, z, 0x1.a01a019dc2964p-16);
    sum = fma(sum, z, -0x1.6c16c16c15c7bp-10);
    sum = fma(sum, z, 0x1.555555555555p-5);
    return fma(sum, z, -0x1p-1);
}

COMPUTE_INLINE double sin_series_float64(double z)
{
    double sum = fma(-0x1.ab0c5c1f8c1d8p-41, z, 0x1.61216b761f44cp-33);
    sum = fma(sum, z, -0x1.ae6453f9e59c2p-26);
    sum = fma(sum, z, 0x1.71de3a54522b1p-19);
    sum = fma(sum, z, -0x1.a01a01a0198cp-13);
    sum = fma(sum, z, 0x1.111111111111p-7);
    return fma(sum, z, -0x1.5555555555555p-3);
}

COMPUTE_INLINE double atanh_series_float64(double z)
{
    double sum = fma(0x1.e0499f72e39b9p-4, z, 0x1.df7a2eafecf14p-4);
    sum = fma(sum, z, 0x1.1118d458653bcp-3);
    sum = fma(sum, z, 0x1.3b1395976d2fp-3);
    sum = fma(sum, z, 0x1.745d177b22bcfp-3);
    sum = fma(sum, z, 0x1.c71c71c6ea01fp-3);
    sum = fma(sum, z, 0x1.2492492492524p-2);
    return fma(sum, z, 0x1.999999999999ap-2);
}

/* 64 bits of floor(2^1216 * 2/pi), from the top. Word 0 is what comes before the binary point. */
COMPUTE_INLINE uint64_t two_over_pi_word(unsigned index)
{
    static const uint64_t words[20] = {
        0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
        0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
        0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
        0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
    };
    return words[index];
}

#endif
