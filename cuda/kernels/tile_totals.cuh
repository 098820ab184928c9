/* The sums and counts of one tile of a program's results, taken straight from its registers. */
#ifndef CUDA_KERNELS_TILE_TOTALS_CUH
#define CUDA_KERNELS_TILE_TOTALS_CUH

#include "cuda/kernels/stripe.cuh"

/*
 * The fold of compute/tile.h first adds stripe 2 onto stripe 0 and stripe 3 onto stripe 1, slot by
 * slot. Those two partial folds wait in the register file.
 */
struct tile_totals {
    uint32_t refolds; /* whether this is REFOLD_SUM (compute/refold.h) */
    uint32_t count = 0, nonzero = 0, nans = 0;
    uint32_t folds = 0;        /* the address of the partial folds */
    int64_t low = 0, high = 0; /* The halves of integers are summed apart. */

    template <uint32_t DTYPE>
    MEMBER_INLINE void integers_add(uint32_t needs, uint32_t operand, uint32_t selected)
    {
        stripe_words values;
        values_read<DTYPE>(values, operand);
        if (needs & NEED_NONZERO)
            nonzero += __popc(slots_where([&](int i) { return values[i] != 0; }) & selected);
        if (!(needs & NEED_INTEGER_SUM))
            return;
        unrolled<STRIPE_SLOTS>([&](int i) {
            uint64_t value = value_fresh(selected & 1u << i) ? values[i] : 0;
            if constexpr (DTYPE == DTYPE_INT32) {
                low += (int32_t)value;
            } else {
                low += (uint32_t)value;
                high += DTYPE == DTYPE_INT64 ? (int64_t)value >> 32 : (int64_t)(value >> 32);
            }
        });
    }

    /* Leaves the terms of the sum in `values`, and returns the slots that stay selected. */
    template <uint32_t DTYPE>
    MEMBER_INLINE uint32_t floats_count(stripe_words &values, const evaluation &evaluation,
                                        uint32_t operand, uint32_t selected)
    {
        values_read<DTYPE>(values, operand);
        auto x = [&](int i) {
            if constexpr (DTYPE == DTYPE_FLOAT32)
                return float_from_bits((uint32_t)values[i]);
            else
                return double_from_bits(values[i]);
        };
        if (evaluation.skips_nan || evaluation.needs & NEED_NANS) {
            uint32_t found = slots_where([&](int i) { return x(i) != x(i); }) & selected;
            nans += __popc(found);
            selected &= evaluation.skips_nan ? ~found : ALL_SLOTS;
        }
        if (evaluation.needs & NEED_NONZERO)
            nonzero += __popc(slots_where([&](int i) { return x(i) != 0; }) & selected);
        if (evaluation.needs & NEED_SUM)
            unrolled<STRIPE_SLOTS>([&](int i) {
                values[i] = bits_from_double(value_fresh(selected & 1u << i) ? x(i) : 0);
            });
        return selected;
    }

    MEMBER_INLINE void terms_add(stripe_words &terms, uint32_t stripe_number)
    {
        uint32_t fold = folds + stripe_number % 2 * WIDE_REGISTER_BYTES;
        if (refolds)
            unrolled<STRIPE_SLOTS>([&](int i) {
                terms[i] = bits_from_double(double_from_bits(value_fresh(terms[i])) *
                                            (1 / LARGE_SUM_UNIT));
            });
        if (stripe_number >= 2) {
            stripe_words earlier;
            values_read<DTYPE_FLOAT64>(earlier, fold);
            unrolled<STRIPE_SLOTS>([&](int i) {
                terms[i] =
                    bits_from_double(double_from_bits(earlier[i]) + double_from_bits(terms[i]));
            });
        }
        values_write<DTYPE_FLOAT64>(fold, terms);
    }

    MEMBER_INLINE void add(const evaluation &evaluation, uint32_t target, uint32_t operand,
                           uint32_t selected, uint32_t stripe_number)
    {
        const uint32_t dtype = evaluation.dtype, needs = evaluation.needs;
        if (dtype_is_float(dtype)) {
            stripe_words terms;
            selected = dtype == DTYPE_FLOAT32
                           ? floats_count<DTYPE_FLOAT32>(terms, evaluation, operand, selected)
                           : floats_count<DTYPE_FLOAT64>(terms, evaluation, operand, selected);
            folds = target;
            if (needs & NEED_SUM)
                terms_add(terms, stripe_number);
        } else if (dtype == DTYPE_BOOL) {
            nonzero += __popc(shared_at<uint32_t>(operand) & selected);
            low = nonzero;
        } else if (dtype == DTYPE_INT32) {
            integers_add<DTYPE_INT32>(needs, operand, selected);
        } else if (dtype == DTYPE_INT64) {
            integers_add<DTYPE_INT64>(needs, operand, selected);
        } else {
            integers_add<DTYPE_UINT64>(needs, operand, selected);
        }
        count += __popc(selected);
    }

    template <typename T>
    static MEMBER_INLINE T lanes_fold(T value, int lanes = WARP_THREADS)
    {
#pragma unroll
        for (int half = lanes / 2; half > 0; half /= 2)
            value += lane_exchange(value, half);
        return value;
    }

    /* The bits of a place, from high to low, are the stripe, the pair, the lane and the side. */
    MEMBER_INLINE double sum_fold(uint32_t length) const
    {
        stripe_words first, second;
        double terms[STRIPE_SLOTS];
        values_read<DTYPE_FLOAT64>(first, folds);
        unrolled<STRIPE_SLOTS>([&](int i) { terms[i] = double_from_bits(first[i]); });
        if (length > STRIPE_LENGTH) {
            values_read<DTYPE_FLOAT64>(second, folds + WIDE_REGISTER_BYTES);
            unrolled<STRIPE_SLOTS>([&](int i) { terms[i] += double_from_bits(second[i]); });
        }
        double even = (terms[0] + terms[4]) + (terms[2] + terms[6]);
        double odd = (terms[1] + terms[5]) + (terms[3] + terms[7]);
        /* The lower half of the warp goes on with the even side, and the upper with the odd. */
        constexpr int HALF = WARP_THREADS / 2;
        bool upper = thread_lane() >= HALF;
        double side = (upper ? odd : even) + lane_exchange(upper ? even : odd, HALF);
        side = lanes_fold(side, HALF);
        return side + lane_exchange(side, HALF);
    }

    /* All the lanes of a warp call this together, for a tile that is not empty. */
    MEMBER_INLINE state conclude(uint32_t needs, uint32_t length) const
    {
        state state = state_empty();
        uint32_t counts = lanes_fold(count | nonzero << 16);
        state.count = counts & 0xffff;
        state.nonzero = counts >> 16;
        if (needs & NEED_NANS)
            state.nans = lanes_fold(nans);
        if (needs & NEED_SUM)
            state.sum = sum_fold(length);
        if (refolds)
            state_set_scaled(&state, NEED_SUM, sum_settle(value_fresh(state.sum)));
        if (needs & NEED_INTEGER_SUM) {
            int64_t upper = lanes_fold(high);
            state.integer_sum = int128_add(int128_from_wide(DTYPE_INT64, lanes_fold(low)),
                                           {(uint64_t)upper << 32, (uint64_t)(upper >> 32)});
        }
        return state;
    }
};

#endif
