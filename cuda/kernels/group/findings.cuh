/* What a thread learns of the values for the host: their exponents, and whether one is -0. */
#ifndef CUDA_KERNELS_GROUP_FINDINGS_CUH
#define CUDA_KERNELS_GROUP_FINDINGS_CUH

#include "cuda/kernels/group/loads.cuh"

namespace groups
{

/* A *size* is 32 bits that start with a value's exponent field, and are 0 only for a zero. */
DEVICE_INLINE uint32_t size_of(float value)
{
    return __float_as_uint(value) << 1;
}

DEVICE_INLINE uint32_t size_of(double value)
{
    return (uint32_t)__double2hiint(value) << 1 | min((uint32_t)__double2loint(value), 1u);
}

/* As summand_make() has it for the widened value, so that every back end chooses one window. */
template <typename Value>
DEVICE_INLINE int32_t size_exponent(uint32_t size)
{
    if constexpr (std::is_same_v<Value, float>)
        size = (uint32_t)__double2hiint(float_from_bits(size >> 1)) << 1;
    return (int32_t)max(size >> 21, 1u) - 1 + LEAST_EXPONENT;
}

/* The least and greatest sizes that are not 0, or two zeros. */
struct size_range {
    uint32_t least, greatest;
};

template <typename Value>
DEVICE_INLINE size_range size_range_find(const Value (&values)[BATCH_LENGTH], uint32_t selected)
{
    uint32_t sizes[BATCH_LENGTH], below_least = UINT32_MAX, greatest = 0;
    batch_each([&](int i) { sizes[i] = size_of(values[i]); });
    if (selected != WHOLE_BATCH)
        batch_each([&](int i) { sizes[i] = selected >> i & 1 ? value_fresh(sizes[i]) : 0; });
    batch_each([&](int i) {
        below_least = min(below_least, sizes[i] - 1);
        greatest = max(greatest, sizes[i]);
    });
    return {below_least + 1, greatest};
}

struct findings {
    int32_t least = GREATEST_EXPONENT + 1, greatest = LEAST_EXPONENT - 1;
    bool has_negative_zero = false;

    /* Notes the exponents of the selected values, and returns those of them that are finite. */
    template <typename Value>
    MEMBER_INLINE uint32_t note(const Value (&values)[BATCH_LENGTH], uint32_t selected)
    {
        if constexpr (std::is_floating_point_v<Value>) {
            const uint32_t infinite = size_of((Value)INFINITY);
            size_range range = size_range_find(values, selected);
            if (range.greatest >= infinite) {
                batch_each([&](int i) { selected &= ~((size_of(values[i]) >= infinite) << i); });
                range = size_range_find(values, selected);
            }
            if (range.greatest) {
                least = min(least, size_exponent<Value>(range.least));
                greatest = max(greatest, size_exponent<Value>(range.greatest));
            }
        }
        return selected;
    }

    /* Whether the window takes all that has been noted. If not, the host will repeat the pass. */
    MEMBER_INLINE bool fit(const cell_layout &layout) const
    {
        return least >= layout.unit && greatest <= layout.unit + (int32_t)layout.span;
    }

    /* Every lane calls this. */
    MEMBER_INLINE void send(const launch &launch)
    {
#pragma unroll 1
        for (uint32_t distance = WARP_THREADS / 2; distance > 0; distance /= 2) {
            least = min(least, lane_exchange(least, distance));
            greatest = max(greatest, lane_exchange(greatest, distance));
        }
        group_report *report = &pointer_to<struct report>(launch.report)->group;
        exponent_range range = exponent_range_of(least, greatest);
        if (thread_lane() == 0 && range.above) {
            atomicMax(&report->below, range.below);
            atomicMax(&report->above, range.above);
        }
        if (__any_sync(ALL_LANES, has_negative_zero) && thread_lane() == 0)
            atomicOr(&report->has_negative_zero, 1);
    }
};

} // namespace groups

#endif
