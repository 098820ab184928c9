/*
 * Loads and stores a stripe of a tile. A lane has pairs of neighbouring elements, so that a warp
 * moves a gapless run with each instruction, whether the elements have 1 byte or 8. Its slot s is
 * element `s / 2 * 64 + 2 * lane + s % 2` of the stripe.
 */
#ifndef CUDA_KERNELS_STRIPE_CUH
#define CUDA_KERNELS_STRIPE_CUH

#include "cuda/kernels/prefetch.cuh"
#include "cuda/kernels/register_file.cuh"

struct stripe {
    uint64_t outer; /* the index of the tile's first element */
    uint64_t start; /* of the span, which is added to the inner indices of inputs */
    uint32_t inner; /* of the lane's slot 0, from `evaluation.inner.first`; it may pass the pitch */
    uint32_t slots; /* one bit for each that is no padding */
};

using stripe_words = uint64_t[STRIPE_SLOTS];

DEVICE_INLINE uint32_t slot_element(int slot)
{
    return slot / 2 * 2 * WARP_THREADS + slot % 2;
}

DEVICE_INLINE uint32_t pitch_divide(const evaluation &evaluation, uint32_t number)
{
    return __umulhi(2 * number, evaluation.pitch_multiplier) >> evaluation.pitch_shift;
}

/* Where an element is if the access is linear. */
DEVICE_INLINE uint64_t linear_address(const access &access, uint64_t outer, uint64_t inner)
{
    return access.address + outer * access.outer_stride + inner * access.inner_stride;
}

/* Asks for the next `length` elements of each input, from lane 0's slot 0 on. */
DEVICE_INLINE void inputs_prefetch(const evaluation &evaluation, const stripe &stripe,
                                   uint32_t lane, uint32_t length)
{
    uint64_t inner = evaluation.inner.first + stripe.start + (stripe.inner - 2 * lane);
    uint32_t first = image_address() + sizeof(image_header);
    uint32_t end = first + evaluation.input_count * sizeof(access);
#pragma unroll 1
    for (uint32_t address = first; address < end; address += sizeof(access)) {
        const access &input = shared_at<access>(address);
        if (input.flags & ACCESS_PREFETCHED)
            elements_prefetch(linear_address(input, stripe.outer, inner), input.size, 0, length);
    }
}

/* Adds what the later dimensions of one side make of `indices`, which is used up. */
DEVICE_INLINE void wraps_add(stripe_words &addresses, stripe_words &indices,
                             const evaluation_side &side, const int64_t *wraps)
{
#pragma unroll 1
    for (uint32_t dimension = 0; dimension + 1 < side.rank; dimension = value_fresh(dimension + 1))
        unrolled<STRIPE_SLOTS>([&, wrap = wraps[dimension]](int i) {
            indices[i] = index_divide(indices[i], side.divisors[dimension]);
            addresses[i] += indices[i] * wrap;
        });
}

/* Finds the address of every slot from `first`, which is linear_address() of slot 0. */
DEVICE_INLINE void addresses_find(stripe_words &addresses, const evaluation &evaluation,
                                  const stripe &stripe, const access &access, uint64_t first)
{
    const uint64_t stride = access.inner_stride;
    unrolled<STRIPE_SLOTS>([&](int i) {
        addresses[i] = i == 0  ? first
                       : i % 2 ? addresses[i - 1] + stride
                               : addresses[i - 2] + 2 * WARP_THREADS * stride;
    });
    if (access.flags & ACCESS_LINEAR)
        return;
    /* Each use of these works them out afresh, since there are no registers to keep them in. */
    auto inner = [&](int i) { return value_fresh(stripe.inner) + slot_element(i); };
    auto steps = [&](int i) { return pitch_divide(evaluation, inner(i)); };
    if (evaluation.pitch % TILE_LENGTH != 0)
        unrolled<STRIPE_SLOTS>([&, wrap = access.outer_stride - evaluation.pitch * stride](int i) {
            addresses[i] += steps(i) * wrap;
        });
    stripe_words indices;
    if (evaluation.inner.rank > 1) {
        unrolled<STRIPE_SLOTS>([&](int i) {
            indices[i] = evaluation.inner.first + (inner(i) - steps(i) * evaluation.pitch);
        });
        wraps_add(addresses, indices, evaluation.inner, access.inner_wraps);
    }
    if (evaluation.outer.rank > 1) {
        unrolled<STRIPE_SLOTS>([&](int i) { indices[i] = stripe.outer + steps(i); });
        wraps_add(addresses, indices, evaluation.outer, access.outer_wraps);
    }
}

/* Where the slots of one access are. Aligned pairs need only the first address. */
struct stripe_addresses {
    uint64_t first;
    stripe_words of;
    uint32_t slots;
    bool is_paired;
};

DEVICE_INLINE void stripe_addresses_find(stripe_addresses &addresses, const evaluation &evaluation,
                                         const stripe &stripe, const access &access, uint64_t start)
{
    addresses.first =
        linear_address(access, stripe.outer, evaluation.inner.first + start + stripe.inner);
    addresses.slots = value_fresh(stripe.slots);
    addresses.is_paired = (access.flags & ACCESS_ADJACENT) != 0 & stripe.slots == ALL_SLOTS &
                          ((uint32_t)addresses.first & access.size) == 0;
    if (!addresses.is_paired)
        addresses_find(addresses.of, evaluation, stripe, access, addresses.first);
}

template <typename Stored>
using pair_of = std::conditional_t<
    sizeof(Stored) == 8, ulonglong2,
    std::conditional_t<sizeof(Stored) == 4, uint2,
                       std::conditional_t<sizeof(Stored) == 2, ushort2, uchar2>>>;

/*
 * Padding is read as zero. Pairs are marked as streamed, so that they leave a piece in the cache.
 * No load may use the read-only path, because a store can be in place.
 */
template <typename Stored, typename Raw>
DEVICE_INLINE void elements_read(Raw (&raw)[STRIPE_SLOTS], const stripe_addresses &addresses)
{
    if (addresses.is_paired) {
        const auto *pairs = pointer_to<const pair_of<Stored>>(addresses.first);
        unrolled<STRIPE_SLOTS / 2>([&](int i) {
            auto pair = __ldcs(pairs + i * WARP_THREADS);
            raw[2 * i] = pair.x, raw[2 * i + 1] = pair.y;
        });
    } else {
        unrolled<STRIPE_SLOTS>([&](int i) {
            raw[i] = addresses.slots & 1u << i ? *pointer_to<const Stored>(addresses.of[i]) : 0;
        });
    }
}

template <typename Stored, typename Raw>
DEVICE_INLINE void elements_write(const stripe_addresses &addresses, const Raw (&raw)[STRIPE_SLOTS])
{
    if (addresses.is_paired) {
        auto *pairs = pointer_to<pair_of<Stored>>(addresses.first);
        unrolled<STRIPE_SLOTS / 2>([&](int i) {
            __stwb(pairs + i * WARP_THREADS,
                   pair_of<Stored>{(Stored)raw[2 * i], (Stored)raw[2 * i + 1]});
        });
    } else {
        unrolled<STRIPE_SLOTS>([&](int i) {
            if (addresses.slots & 1u << i)
                *pointer_to<Stored>(addresses.of[i]) = (Stored)raw[i];
        });
    }
}

template <uint32_t DTYPE, typename Raw>
DEVICE_INLINE void elements_decode(uint32_t target, const Raw (&raw)[STRIPE_SLOTS])
{
    stripe_words values;
    unrolled<STRIPE_SLOTS>([&](int i) { values[i] = value_load(DTYPE, raw[i]); });
    values_write<DTYPE>(target, values);
}

template <uint32_t DTYPE, typename Raw>
DEVICE_INLINE void elements_encode(Raw (&raw)[STRIPE_SLOTS], uint32_t operand)
{
    stripe_words values;
    values_read<DTYPE>(values, operand);
    unrolled<STRIPE_SLOTS>([&](int i) { raw[i] = (Raw)value_store(DTYPE, values[i]); });
}

DEVICE_INLINE void stripe_load(uint32_t target, const stripe_addresses &addresses, uint32_t dtype,
                               uint32_t size)
{
    if (size == 8) {
        stripe_words raw;
        elements_read<uint64_t>(raw, addresses);
        elements_decode<DTYPE_INT64>(target, raw);
        return;
    }
    uint32_t raw[STRIPE_SLOTS];
    if (size == 4)
        elements_read<uint32_t>(raw, addresses);
    else if (size == 2)
        elements_read<uint16_t>(raw, addresses);
    else
        elements_read<uint8_t>(raw, addresses);
    constexpr uint32_t AS_THEY_ARE =
        1u << DTYPE_INT32 | 1u << DTYPE_FLOAT32 | 1u << DTYPE_UINT16 | 1u << DTYPE_UINT8;
    if (AS_THEY_ARE >> dtype & 1)
        elements_decode<DTYPE_INT32>(target, raw);
    else if (dtype == DTYPE_BOOL)
        elements_decode<DTYPE_BOOL>(target, raw);
    else if (dtype == DTYPE_FLOAT16)
        elements_decode<DTYPE_FLOAT16>(target, raw);
    else if (dtype == DTYPE_BFLOAT16)
        elements_decode<DTYPE_BFLOAT16>(target, raw);
    else if (dtype == DTYPE_INT16)
        elements_decode<DTYPE_INT16>(target, raw);
    else if (dtype == DTYPE_INT8)
        elements_decode<DTYPE_INT8>(target, raw);
    else
        elements_decode<DTYPE_UINT32>(target, raw);
}

DEVICE_INLINE void stripe_store(const stripe_addresses &addresses, uint32_t operand, uint32_t dtype,
                                uint32_t size)
{
    if (size == 8) {
        stripe_words raw;
        if (dtype == DTYPE_FLOAT64)
            elements_encode<DTYPE_FLOAT64>(raw, operand);
        else
            elements_encode<DTYPE_INT64>(raw, operand);
        elements_write<uint64_t>(addresses, raw);
        return;
    }
    uint32_t raw[STRIPE_SLOTS];
    if (dtype == DTYPE_FLOAT32)
        elements_encode<DTYPE_FLOAT32>(raw, operand);
    else if (dtype == DTYPE_BOOL)
        elements_encode<DTYPE_BOOL>(raw, operand);
    else if (dtype == DTYPE_FLOAT16)
        elements_encode<DTYPE_FLOAT16>(raw, operand);
    else if (dtype == DTYPE_BFLOAT16)
        elements_encode<DTYPE_BFLOAT16>(raw, operand);
    else if (dtype == DTYPE_UINT32)
        elements_encode<DTYPE_UINT32>(raw, operand);
    else
        elements_encode<DTYPE_INT32>(raw, operand);
    if (size == 4)
        elements_write<uint32_t>(addresses, raw);
    else if (size == 2)
        elements_write<uint16_t>(addresses, raw);
    else
        elements_write<uint8_t>(addresses, raw);
}

#endif
