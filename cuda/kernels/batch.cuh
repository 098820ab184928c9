/*
 * The general loader. A thread takes BATCH_LENGTH evenly spaced places of a row, of any type and
 * with any strides. Each choice is made once for the batch, so its loads are all in flight
 * together.
 */
#ifndef CUDA_KERNELS_BATCH_CUH
#define CUDA_KERNELS_BATCH_CUH

#include "cuda/kernels/team.cuh"

using batch_words = uint64_t[BATCH_LENGTH];
using batch_doubles = double[BATCH_LENGTH];

struct batch {
    uint64_t first;
    uint32_t step;
    uint32_t selected; /* one bit for each place */

    __device__ __forceinline__ bool has(int i) const
    {
        return selected >> i & 1;
    }
};

template <typename Action>
DEVICE_INLINE void batch_each(Action action)
{
#pragma unroll
    for (int i = 0; i < BATCH_LENGTH; i++)
        action(i);
}

DEVICE_INLINE row_addresses row_addresses_find(const launch &launch, const span &span)
{
    const job &job = launch.job;
    return {row_address(launch, job.source, span),
            job.second.dtype ? row_address(launch, job.second, span) : 0,
            job.mask.dtype ? row_address(launch, job.mask, span) : 0};
}

/* The places `origin + offset + i * step` before `origin + length`. `step` is a power of two. */
DEVICE_INLINE batch batch_at(uint64_t origin, uint32_t offset, uint32_t step, uint32_t length)
{
    uint32_t count = offset < length ? (length - offset + step - 1) >> power_log2(step) : 0;
    return {origin + offset, step, (1u << min(count, (uint32_t)BATCH_LENGTH)) - 1};
}

DEVICE_INLINE void batch_offsets(batch_words &offsets, const batch &batch, const launch &launch,
                                 uint64_t base, const int64_t *strides)
{
    if (launch.job.walk.rank == 1) {
        uint64_t first = base + batch.first * strides[0], step = batch.step * (uint64_t)strides[0];
        batch_each([&](int i) { offsets[i] = i ? offsets[i - 1] + step : first; });
        return;
    }
    batch_words places;
    batch_each([&](int i) { places[i] = batch.first + i * batch.step; });
    offsets_find(offsets, places, base, launch.job.walk, launch.walk_divisors, strides);
}

/* Replaces each selected address by what it holds, and the others by zero. */
template <typename Stored>
DEVICE_INLINE void batch_read(batch_words &words, const batch &batch)
{
    std::conditional_t<sizeof(Stored) < 8, uint32_t, uint64_t> raw[BATCH_LENGTH];
    batch_each(
        [&](int i) { raw[i] = batch.has(i) ? __ldg(pointer_to<const Stored>(words[i])) : 0; });
    batch_each([&](int i) { words[i] = value_fresh(raw[i]); });
}

template <uint32_t DTYPE>
DEVICE_INLINE void batch_widen_as(batch_words &words)
{
    batch_each([&](int i) { words[i] = dtype_widen(DTYPE, words[i]); });
}

/* The types left out are already wide once their upper bytes are zero. */
DEVICE_INLINE void batch_widen(batch_words &words, uint32_t dtype)
{
    if (dtype == DTYPE_FLOAT32)
        batch_widen_as<DTYPE_FLOAT32>(words);
    else if (dtype == DTYPE_FLOAT16)
        batch_widen_as<DTYPE_FLOAT16>(words);
    else if (dtype == DTYPE_BFLOAT16)
        batch_widen_as<DTYPE_BFLOAT16>(words);
    else if (dtype == DTYPE_BOOL)
        batch_widen_as<DTYPE_BOOL>(words);
    else if (dtype < DTYPE_INT64)
        batch_each([&, sign = UINT64_C(1) << (8 * dtype_size(dtype) - 1)](int i) {
            words[i] = (words[i] ^ sign) - sign;
        });
}

/* The bytes of each selected element, with zeros above them. */
DEVICE_INLINE void batch_load_raw(batch_words &raw, const batch &batch, const launch &launch,
                                  const operand &operand, uint64_t row)
{
    batch_offsets(raw, batch, launch, row, operand.strides);
    uint32_t size = dtype_size(operand.dtype);
    if (size == 4)
        batch_read<uint32_t>(raw, batch);
    else if (size == 8)
        batch_read<uint64_t>(raw, batch);
    else if (size == 2)
        batch_read<uint16_t>(raw, batch);
    else
        batch_read<uint8_t>(raw, batch);
}

DEVICE_INLINE void batch_load(batch_words &wide, const batch &batch, const launch &launch,
                              const operand &operand, uint64_t row)
{
    batch_load_raw(wide, batch, launch, operand, row);
    batch_widen(wide, operand.dtype);
}

DEVICE_INLINE void batch_apply_mask(batch &batch, const launch &launch, uint64_t row)
{
    if (!launch.job.mask.dtype)
        return;
    batch_words bytes;
    batch_offsets(bytes, batch, launch, row, launch.job.mask.strides);
    batch_read<uint8_t>(bytes, batch);
    batch.selected = 0;
    batch_each([&](int i) { batch.selected |= ((uint32_t)bytes[i] != 0) << i; });
}

DEVICE_INLINE void batch_to_double(batch_doubles &values, const batch_words &wide, uint32_t dtype)
{
    if (dtype_is_float(dtype))
        batch_each([&](int i) { values[i] = dtype_to_double(DTYPE_FLOAT64, wide[i]); });
    else if (dtype_is_unsigned(dtype))
        batch_each([&](int i) { values[i] = dtype_to_double(DTYPE_UINT64, wide[i]); });
    else
        batch_each([&](int i) { values[i] = dtype_to_double(DTYPE_INT64, wide[i]); });
}

/* One bit for each NaN. */
DEVICE_INLINE uint32_t batch_nans(const batch_doubles &values)
{
    uint32_t nans = 0;
    batch_each([&](int i) { nans |= (values[i] != values[i]) << i; });
    return nans;
}

/* Loads the second operand, and drops the places where it holds a NaN that is to be skipped. */
DEVICE_INLINE void batch_load_second(batch_doubles &values, batch &batch, const launch &launch,
                                     uint64_t row)
{
    batch_words wide;
    batch_load(wide, batch, launch, launch.job.second, row);
    batch_to_double(values, wide, launch.job.second.dtype);
    if (launch.job.flags & JOB_SKIP_NAN)
        batch.selected &= ~batch_nans(values);
}

/* Brings the next value to the front. A loop that indexed instead would need local memory. */
DEVICE_INLINE void batch_advance(batch_doubles &values)
{
#pragma unroll
    for (int i = 1; i < BATCH_LENGTH; i++)
        values[i - 1] = values[i];
}

#endif
