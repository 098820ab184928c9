/* How the kernels of a search choose rows and load their elements. */
#ifndef CUDA_KERNELS_SEARCH_ROWS_CUH
#define CUDA_KERNELS_SEARCH_ROWS_CUH

#include "cuda/kernels/team.cuh"
#include "cuda/search/launch.h"

/* Calls `body` with the type as a constant, so that its loads have no branch between them. */
template <typename Body>
DEVICE_INLINE void dtype_dispatch(uint32_t dtype, Body body)
{
    if (dtype == DTYPE_FLOAT32)
        body(std::integral_constant<uint32_t, DTYPE_FLOAT32>());
    else if (dtype == DTYPE_FLOAT16)
        body(std::integral_constant<uint32_t, DTYPE_FLOAT16>());
    else if (dtype == DTYPE_BFLOAT16)
        body(std::integral_constant<uint32_t, DTYPE_BFLOAT16>());
    else if (dtype == DTYPE_INT8)
        body(std::integral_constant<uint32_t, DTYPE_INT8>());
    else if (dtype == DTYPE_UINT8)
        body(std::integral_constant<uint32_t, DTYPE_UINT8>());
    else
        body(std::integral_constant<uint32_t, DTYPE_FLOAT64>());
}

/*
 * Loads an element as a float, or as a double if it is one. An absent one is zero, and is not read.
 * Only the load is conditional: with the conversion behind a branch too, each would wait in turn.
 */
template <uint32_t dtype>
DEVICE_INLINE auto element_load(uint64_t address, bool is_present)
{
    auto load = [&](auto zero) -> decltype(zero) {
        return is_present ? *pointer_to<const decltype(zero)>(address) : zero;
    };
    if constexpr (dtype == DTYPE_FLOAT64)
        return value_fresh(load(0.0));
    else if constexpr (dtype == DTYPE_FLOAT32)
        return value_fresh(load(0.0f));
    else if constexpr (dtype == DTYPE_FLOAT16)
        return float_from_half(load(uint16_t()));
    else if constexpr (dtype == DTYPE_BFLOAT16)
        return float_from_bits(value_fresh((uint32_t)load(uint16_t())) << 16);
    else if constexpr (dtype == DTYPE_INT8)
        return (float)(int32_t)value_fresh((uint32_t)load(int8_t()));
    else
        return (float)value_fresh((uint32_t)load(uint8_t()));
}

DEVICE_INLINE uint64_t row_address(const search_round &round, uint32_t row)
{
    return round.matrix + row * (uint64_t)round.row_stride;
}

/* A thread's share of a row: `count` groups of four columns, whose starts are `step` apart. */
template <int count>
struct row_groups {
    uint4 words[count];

    /* Columns from `end` on are zeros, and are not read. */
    MEMBER_INLINE void load(const search_round &round, uint64_t row, uint32_t first, uint32_t step,
                            uint32_t end)
    {
        if (!round.packs)
            dtype_dispatch(round.dtype, [&](auto dtype) {
                load_elements<decltype(dtype)::value>(row, round.column_stride, first, step, end);
            });
        else if (round.column_stride == 4)
            load_packed<uint4>(row, first, step, end);
        else if (round.column_stride == 2)
            load_packed<uint2>(row, first, step, end);
        else
            load_packed<uint32_t>(row, first, step, end);
    }

    /* Calls `use` with each group's number and values. Nothing waits for the loads until then. */
    template <typename Use>
    MEMBER_INLINE void each(const search_round &round, Use use) const
    {
        dtype_dispatch(round.packs ? round.dtype : (uint32_t)DTYPE_FLOAT32, [&](auto dtype) {
            if constexpr (decltype(dtype)::value != DTYPE_FLOAT64) {
#pragma unroll
                for (int i = 0; i < count; i++)
                    use(i, unpack<decltype(dtype)::value>(words[i]));
            }
        });
    }

  private:
    template <typename Group>
    MEMBER_INLINE void load_packed(uint64_t row, uint32_t first, uint32_t step, uint32_t end)
    {
        const Group *groups = pointer_to<const Group>(row) + first / GROUP_SLOTS;
#pragma unroll
        for (int i = 0; i < count; i++) {
            Group group = {};
            if (first + i * step < end)
                group = __ldg(groups + i * (step / GROUP_SLOTS));
            if constexpr (std::is_same_v<Group, uint4>)
                words[i] = group;
            else if constexpr (std::is_same_v<Group, uint2>)
                words[i] = {group.x, group.y};
            else
                words[i] = {group};
        }
    }

    template <uint32_t dtype>
    MEMBER_INLINE void load_elements(uint64_t row, uint64_t stride, uint32_t first, uint32_t step,
                                     uint32_t end)
    {
#pragma unroll
        for (int i = 0; i < count; i++) {
            uint32_t column = first + i * step;
            uint64_t address = row + column * stride;
            auto next = [&] {
                float value = (float)element_load<dtype>(address, column++ < end);
                address += stride;
                return bits_from_float(value);
            };
            words[i] = {next(), next(), next(), next()};
        }
    }

    template <uint32_t dtype>
    static MEMBER_INLINE float4 unpack(uint4 word)
    {
        auto slot = [&](int i) {
            uint32_t pair = i < 2 ? word.x : word.y;
            if constexpr (dtype == DTYPE_FLOAT32)
                return float_from_bits(i == 0   ? word.x
                                       : i == 1 ? word.y
                                       : i == 2 ? word.z
                                                : word.w);
            else if constexpr (dtype == DTYPE_FLOAT16)
                return float_from_half((uint16_t)(pair >> i % 2 * 16));
            else if constexpr (dtype == DTYPE_BFLOAT16)
                return float_from_bits(i % 2 ? pair & 0xffff0000 : pair << 16);
            else {
                /* Conversions are slow, so the byte goes in the last bits of 2^23. */
                constexpr uint32_t bias = dtype == DTYPE_INT8 ? 0x80 : 0;
                uint32_t bits = __byte_perm(word.x ^ bias * 0x01010101, 0x4b000000, 0x7440 + i);
                return float_from_bits(bits) - (0x1p23f + bias);
            }
        };
        return {slot(0), slot(1), slot(2), slot(3)};
    }
};

DEVICE_INLINE bool query_wants(const search_round &round, uint32_t index, uint32_t row)
{
    const search_query &query = round.state->queries[index].query;
    uint64_t place = round.first_row + row;
    return place < query.row_count &&
           (!query.filter.address || element_read(strided_address(query.filter, place), 1));
}

DEVICE_INLINE bool round_has_stalled(const search_round &round)
{
    return *(const volatile uint32_t *)&round.state->stalled_round != 0;
}

/*
 * Lists those of the block's `block_rows` rows that any query wants, in any order, and returns how
 * many there are. There are none once the round has stalled.
 */
DEVICE_INLINE uint32_t rows_gather(const search_round &round, uint32_t block_rows, uint32_t *list)
{
    __shared__ uint32_t count;
    if (threadIdx.x == 0)
        count = 0;
    if (__syncthreads_or(round_has_stalled(round)))
        return 0;
    if (thread_number() < round.query_count)
        round.state->queries[threadIdx.x].hit_count = 0;
    uint32_t row = blockIdx.x * block_rows + threadIdx.x;
    if (threadIdx.x < block_rows && row < round.rows) {
        bool is_wanted = row < round.open_rows;
#pragma unroll 1
        for (uint32_t query = 0; !is_wanted && query < round.query_count; query++)
            is_wanted = query_wants(round, query, row);
        if (is_wanted)
            list[atomicAdd(&count, 1)] = row;
    }
    __syncthreads();
    return count;
}

#endif
