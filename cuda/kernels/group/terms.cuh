/*
 * Splits values and their squares into the digits of a window (compute/group/cell.h). A value is a
 * float, a double, or a uint64_t that holds a widened integer. The digits are those of cell_add(),
 * but a float has half as many, and a square is taken before it is shifted.
 */
#ifndef CUDA_KERNELS_GROUP_TERMS_CUH
#define CUDA_KERNELS_GROUP_TERMS_CUH

#include "cuda/group/launch.h"
#include "cuda/kernels/team.cuh"

namespace groups
{

constexpr int32_t FLOAT_MANTISSA_BITS = 24, LEAST_FLOAT_EXPONENT = -149;

/* A finite value, as `magnitude` shifted left by `offset` bits from the window's unit. */
template <typename Value>
struct term {
    std::conditional_t<sizeof(Value) == 4, uint32_t, uint64_t> magnitude;
    uint32_t offset;
    bool is_negative; /* never for a zero */
};

/* What to add to the limbs from `first` on. The last may be the one above the window. */
template <int COUNT, bool ARE_SPARSE>
struct digits {
    /* Whether they are so often 0 in a whole warp that a branch round each atomic pays. */
    static constexpr bool are_sparse = ARE_SPARSE;
    uint32_t words[COUNT];
    uint32_t first;
};

/*
 * A subnormal float lies at the offset of the least normal one, though its widened value has a
 * lower exponent. So its digits are in bounds only if the window reaches up to that.
 */
DEVICE_INLINE bool window_suits_floats(const cell_layout &layout)
{
    return layout.unit + (int32_t)layout.span >=
           LEAST_FLOAT_EXPONENT + FLOAT_MANTISSA_BITS - MANTISSA_BITS;
}

/* Only a zero can lie below the unit. */
DEVICE_INLINE uint32_t offset_find(const group_launch &launch, int32_t exponent)
{
    return max(exponent - launch.pass.layout.unit, 0);
}

DEVICE_INLINE term<float> term_make(const group_launch &launch, float value)
{
    constexpr int32_t FRACTION_BITS = FLOAT_MANTISSA_BITS - 1;
    const uint32_t absolute = __float_as_uint(value) & INT32_MAX;
    const int32_t shift = max(absolute >> FRACTION_BITS, 1u) - 1;
    return {absolute - (shift << FRACTION_BITS), offset_find(launch, shift + LEAST_FLOAT_EXPONENT),
            value < 0};
}

DEVICE_INLINE term<double> term_make(const group_launch &launch, double value)
{
    constexpr int32_t HIGH_FRACTION_BITS = MANTISSA_BITS - 1 - 32;
    const uint32_t high = __double2hiint(value) & INT32_MAX;
    const int32_t shift = max(high >> HIGH_FRACTION_BITS, 1u) - 1;
    const double magnitude =
        __hiloint2double(high - (shift << HIGH_FRACTION_BITS), __double2loint(value));
    return {bits_from_double(magnitude), offset_find(launch, shift + LEAST_EXPONENT),
            bits_from_double(value) > SIGN_BIT};
}

DEVICE_INLINE term<uint64_t> term_make(const group_launch &launch, uint64_t wide)
{
    const bool is_negative = launch.group.recipe.dtype != DTYPE_UINT64 && (int64_t)wide < 0;
    return {is_negative ? 0 - wide : wide, 0, is_negative};
}

/* Shifts a number left by `offset` bits. Its lowest word comes first, and `fill` lies above it. */
template <typename Value, typename... Words>
DEVICE_INLINE auto digits_place(uint32_t offset, uint32_t fill, Words... number)
{
    constexpr int COUNT = sizeof...(Words);
    if constexpr (std::is_integral_v<Value>) {
        return digits<COUNT, true>{{(uint32_t)number...}, 0};
    } else {
        const uint32_t words[] = {0, (uint32_t)number..., fill};
        digits<COUNT + 1, false> placed = {{}, offset / DIGIT_BITS};
#pragma unroll
        for (int i = 0; i <= COUNT; i++)
            placed.words[i] = __funnelshift_l(words[i], words[i + 1], offset);
        return placed;
    }
}

/* In two's complement. */
template <typename Value>
DEVICE_INLINE auto term_digits(const term<Value> &term)
{
    const auto low = term.is_negative ? 0 - term.magnitude : term.magnitude;
    const uint32_t fill = term.is_negative ? UINT32_MAX : 0;
    if constexpr (sizeof low == 4)
        return digits_place<Value>(term.offset, fill, low);
    else
        return digits_place<Value>(term.offset, fill, low, low >> DIGIT_BITS);
}

template <typename Value>
DEVICE_INLINE auto square_digits(const term<Value> &term)
{
    const uint64_t low = (uint64_t)term.magnitude * term.magnitude;
    if constexpr (sizeof term.magnitude == 4) {
        return digits_place<Value>(2 * term.offset, 0, low, low >> DIGIT_BITS);
    } else {
        const uint64_t high = __umul64hi(term.magnitude, term.magnitude);
        return digits_place<Value>(2 * term.offset, 0, low, low >> DIGIT_BITS, high,
                                   high >> DIGIT_BITS);
    }
}

} // namespace groups

#endif
