/*
 * Reads the operands of a grouped job. Each warp takes a run of adjacent places, so where an
 * operand's elements are adjacent too, all of a thread's loads share one address register.
 */
#ifndef CUDA_KERNELS_GROUP_LOADS_CUH
#define CUDA_KERNELS_GROUP_LOADS_CUH

#include "cuda/group/launch.h"
#include "cuda/kernels/batch.cuh"
#include "cuda/kernels/prefetch.cuh"

namespace groups
{

constexpr uint32_t RUN_PLACES = WARP_THREADS * BATCH_LENGTH;
constexpr uint32_t WHOLE_BATCH = (1u << BATCH_LENGTH) - 1;

/* A thread's share of a run. The places that are not selected may load as anything. */
struct run_batch : batch {
    bool is_whole; /* All of its places exist, whether or not they are selected. */
};

/* Where this warp's run starts, in the tile at `origin`. */
DEVICE_INLINE uint32_t run_start(uint32_t origin)
{
    return origin + threadIdx.x / WARP_THREADS * RUN_PLACES;
}

/* A batch loads its operands one after another, so each warp asks ahead for all of them. */
DEVICE_INLINE void run_prefetch(const group_launch &launch, uint32_t origin)
{
    const uint32_t start = run_start(origin);
    if (start + RUN_PLACES > (uint32_t)launch.launch.places)
        return;
#pragma unroll
    for (const dense_array &array : launch.dense)
        if (array.is_on_device)
            elements_prefetch(array.address, array.size, launch.launch.first_place + start,
                              RUN_PLACES);
}

template <typename Stored, typename Word>
DEVICE_INLINE void dense_read(Word (&raw)[BATCH_LENGTH], const batch &batch, uint64_t address)
{
    const Stored *elements = pointer_to<const Stored>(address) + batch.first;
    batch_each([&](int i) { raw[i] = __ldg(elements + i * WARP_THREADS); });
}

/* The bytes of each element, which must fit a Word. */
template <typename Word>
DEVICE_INLINE void raw_load(Word (&raw)[BATCH_LENGTH], const run_batch &batch,
                            const group_launch &launch, const operand &operand,
                            const dense_array &array)
{
    const uint32_t size = batch.is_whole ? array.size : 0;
    if (size == sizeof(Word)) {
        dense_read<Word>(raw, batch, array.address);
    } else if (size == 4) {
        dense_read<uint32_t>(raw, batch, array.address);
    } else if (size == 2) {
        dense_read<uint16_t>(raw, batch, array.address);
    } else if (size == 1) {
        dense_read<uint8_t>(raw, batch, array.address);
    } else {
        batch_words words;
        batch_load_raw(words, batch, launch.launch, operand, operand.address);
        batch_each([&](int i) { raw[i] = (Word)words[i]; });
    }
}

/* Widened elements. */
DEVICE_INLINE void elements_load(batch_words &wide, const run_batch &batch,
                                 const group_launch &launch, const operand &operand,
                                 const dense_array &array)
{
    raw_load(wide, batch, launch, operand, array);
    if (operand.dtype == DTYPE_INT32)
        batch_widen_as<DTYPE_INT32>(wide);
    else if (operand.dtype != DTYPE_INT64 && operand.dtype != DTYPE_FLOAT64)
        batch_widen(wide, operand.dtype);
}

DEVICE_INLINE void elements_load(batch_doubles &values, const run_batch &batch,
                                 const group_launch &launch, const operand &operand,
                                 const dense_array &array)
{
    batch_words wide;
    elements_load(wide, batch, launch, operand, array);
    batch_to_double(values, wide, operand.dtype);
}

/* For the types of dtype_fits_float32(). */
DEVICE_INLINE void elements_load(float (&values)[BATCH_LENGTH], const run_batch &batch,
                                 const group_launch &launch, const operand &operand,
                                 const dense_array &array)
{
    uint32_t raw[BATCH_LENGTH];
    raw_load(raw, batch, launch, operand, array);
    const uint32_t dtype = operand.dtype;
    if (dtype == DTYPE_FLOAT32)
        batch_each([&](int i) { values[i] = float_from_bits(raw[i]); });
    else if (dtype == DTYPE_FLOAT16)
        batch_each([&](int i) { values[i] = float_from_half((uint16_t)raw[i]); });
    else if (dtype == DTYPE_BFLOAT16)
        batch_each([&](int i) { values[i] = float_from_bits(raw[i] << 16); });
    else if (dtype == DTYPE_BOOL)
        batch_each([&](int i) { values[i] = raw[i] != 0; });
    else
        batch_each([&, sign = dtype == DTYPE_INT8    ? 0x80
                              : dtype == DTYPE_INT16 ? 0x8000
                                                     : 0](int i) {
            values[i] = (float)(((int32_t)raw[i] ^ sign) - sign);
        });
}

/* This thread's places in the tile at `origin`, without those that the mask leaves out. */
DEVICE_INLINE run_batch run_batch_at(const group_launch &launch, uint32_t origin)
{
    const batch places = batch_at(launch.launch.first_place, run_start(origin) + thread_lane(),
                                  WARP_THREADS, (uint32_t)launch.launch.places);
    run_batch batch = {places, places.selected == WHOLE_BATCH};
    if (launch.launch.job.mask.dtype) {
        uint32_t bytes[BATCH_LENGTH], kept = 0;
        raw_load(bytes, batch, launch, launch.launch.job.mask, launch.dense[RESULT_MASK]);
        batch_each([&](int i) { kept |= (bytes[i] != 0) << i; });
        batch.selected &= kept;
    }
    return batch;
}

/* Calls action(i) for each bit i. It unrolls actions so long that the compiler would refuse to. */
template <int INDEX = 0, typename Action>
DEVICE_INLINE void selected_each(uint32_t selected, Action action)
{
    if (selected >> INDEX & 1)
        action(INDEX);
    if constexpr (INDEX + 1 < BATCH_LENGTH)
        selected_each<INDEX + 1>(selected, action);
}

} // namespace groups

#endif
