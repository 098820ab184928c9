/*
 * The loader for rows with one stride. A team of threads takes a tile, and each member holds its
 * share in registers, called slots. All of a share's loads are in flight together.
 *
 * Slots come in groups of four. Member m of a team of T has its slot s at one of two places:
 *
 *     spread   s * T + m                    any stride, read element by element
 *     packed   (s / 4 * T + m) * 4 + s % 4  adjacent and aligned, read a group at a time
 *
 * Either way a member's places rise with s, so the slots before the end of the row come first, and
 * work on a short row stops at its first empty group. Empty slots hold zero.
 */
#ifndef CUDA_KERNELS_SHARE_CUH
#define CUDA_KERNELS_SHARE_CUH

#include "cuda/kernels/team.cuh"

struct share {
    uint32_t first; /* the place of slot 0, counted from the start of the chunk */
    uint32_t team;
    int filled; /* how many slots lie in the row */
    bool packed;
};

/* The share of `member` in the tile of `length` places that begins at `origin`.
 * A packed tile has whole groups. */
DEVICE_INLINE share share_find(uint32_t origin, uint32_t length, uint32_t team, uint32_t member,
                               bool packed)
{
    uint32_t scale = packed ? 2 : 0;
    uint32_t turns = ((length >> scale) + team - 1 - member) >> power_log2(team);
    return {origin + (member << scale), team, (int)(turns << scale), packed};
}

DEVICE_INLINE uint32_t slot_place(const share &share, uint32_t slot)
{
    uint32_t within = share.packed ? slot % GROUP_SLOTS : 0;
    return share.first + (slot - within) * share.team + within;
}

/* Tested in place, which takes one instruction. The compiler would shift the bit down first. */
DEVICE_INLINE bool slot_is_among(int slot, uint32_t slots)
{
    return value_fresh(slots & 1u << slot) != 0;
}

/* One bit for each filled slot. */
DEVICE_INLINE uint32_t share_filled_bits(const share &share)
{
    return __funnelshift_lc(UINT32_MAX, 0, share.filled);
}

/* Calls action(slot) with the first slot of group 0, and of each later group that is not empty. */
template <int SLOTS, typename Action>
DEVICE_INLINE void groups_each(const share &share, Action action)
{
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot += GROUP_SLOTS) {
        if (slot > 0 && share.filled <= slot)
            break;
        action(slot);
    }
}

/* Calls action(slot) with every slot of those groups. */
template <int SLOTS, typename Action>
DEVICE_INLINE void slots_each(const share &share, Action action)
{
    groups_each<SLOTS>(share, [&](int first) {
#pragma unroll
        for (int i = 0; i < GROUP_SLOTS; i++)
            action(first + i);
    });
}

/*
 * A zero that the compiler keeps in a register of its own. With a plain 0, it would clear all the
 * later slots again before each group's branch.
 */
template <typename Word, int SLOTS>
DEVICE_INLINE void words_clear(Word (&words)[SLOTS])
{
#pragma unroll
    for (int i = 0; i < SLOTS; i++)
        words[i] = value_fresh(Word{0});
}

/* Where a share lies in one operand. */
struct cursor {
    uint64_t address; /* of slot 0 */
    int64_t step;     /* from one spread slot to the next */

    /* Returns the address, and moves on. Each costs one addition, where an index would multiply. */
    MEMBER_INLINE uint64_t advance(int steps)
    {
        uint64_t here = address;
        address = value_fresh(address + steps * step);
        return here;
    }

    /* The same for a spread slot. With a PITCH of 2, every other group is passed over. */
    template <int PITCH>
    MEMBER_INLINE uint64_t advance_from(int slot)
    {
        return advance((slot + 1) % GROUP_SLOTS ? 1 : 1 + (PITCH - 1) * GROUP_SLOTS);
    }
};

DEVICE_INLINE cursor cursor_find(const share &share, const operand &operand, uint64_t chunk_address)
{
    return {chunk_address + operand.strides[0] * share.first, operand.strides[0] * share.team};
}

/*
 * Reads SIZE bytes into `word` if the slot lies in the row, and otherwise touches no memory. In
 * C++, each such load would get a branch of its own.
 */
template <int SIZE, typename Word>
DEVICE_INLINE void word_read(Word &word, uint64_t address, const share &share, int slot)
{
#define READ(type, constraint)                                                                     \
    asm volatile("{ .reg .pred p; setp.lt.s32 p, %2, %3; @p ld.global.nc." type " %0, [%1]; }"     \
                 : constraint(word)                                                                \
                 : "l"(address), "r"(slot), "r"(share.filled))
    if constexpr (SIZE == 8)
        READ("u64", "+l");
    else if constexpr (sizeof(Word) == 8)
        READ("u32", "+l");
    else if constexpr (SIZE == 4)
        READ("u32", "+r");
    else if constexpr (SIZE == 2)
        READ("u16", "+r");
    else
        READ("u8", "+r");
#undef READ
}

/* Reads a packed group, whose bytes go to the first one, two or four of `words`. */
template <int SIZE>
DEVICE_INLINE void group_read(uint32_t *words, uint64_t address)
{
    if constexpr (SIZE == 4) {
        uint4 quad = __ldg(pointer_to<const uint4>(address));
        words[0] = quad.x, words[1] = quad.y, words[2] = quad.z, words[3] = quad.w;
    } else if constexpr (SIZE == 2) {
        uint2 pair = __ldg(pointer_to<const uint2>(address));
        words[0] = pair.x, words[1] = pair.y;
    } else {
        words[0] = __ldg(pointer_to<const uint32_t>(address));
    }
}

/*
 * Starts the loads of elements of SIZE bytes into cleared words, and waits for none of them.
 * Elements of 8 bytes are never packed: a warp already reads 256 bytes of those at once.
 */
template <int SIZE, int PITCH = 1, typename Word, int SLOTS>
DEVICE_INLINE void words_read(Word (&words)[SLOTS], const share &share, cursor cursor)
{
    if constexpr (SIZE < 8 && sizeof(Word) < 8) {
        if (share.packed) {
            groups_each<SLOTS>(share, [&](int slot) {
                if (slot > 0 || share.filled > 0)
                    group_read<SIZE>(&words[slot], cursor.advance(GROUP_SLOTS * PITCH));
            });
            return;
        }
    }
    slots_each<SLOTS>(share, [&](int slot) {
        word_read<SIZE>(words[slot], cursor.advance_from<PITCH>(slot), share, slot);
    });
}

/* words_read() for an element size of 1, 2 or 4 that is known only now. */
template <int PITCH = 1, int SLOTS>
DEVICE_INLINE void narrow_words_read(uint32_t (&words)[SLOTS], const share &share,
                                     const cursor &cursor, uint32_t size)
{
    if (size == 4)
        words_read<4, PITCH>(words, share, cursor);
    else if (size == 2)
        words_read<2, PITCH>(words, share, cursor);
    else
        words_read<1, PITCH>(words, share, cursor);
}

/* Moves each packed element of 1 or 2 bytes to the low end of its own word. */
template <int SIZE, int SLOTS>
DEVICE_INLINE void words_unpack(uint32_t (&words)[SLOTS], const share &share)
{
    if (!share.packed)
        return;
    groups_each<SLOTS>(share, [&](int slot) {
#pragma unroll
        for (int i = GROUP_SLOTS - 1; i > 0; i--)
            words[slot + i] = words[slot + i * SIZE / 4] >> i * SIZE % 4 * 8;
    });
}

/* Reads a share of a mask, and returns one bit for each slot that it selects. */
template <int SLOTS, int PITCH = 1>
DEVICE_INLINE uint32_t mask_read(const share &share, const cursor &cursor)
{
    uint32_t bytes[SLOTS], selected = 0;
    words_clear(bytes);
    words_read<1, PITCH>(bytes, share, cursor);
    if (!share.packed) {
        slots_each<SLOTS>(share, [&](int slot) { selected |= bytes[slot] ? 1u << slot : 0; });
        return selected;
    }
    /* The sum sets the top bit of each byte that is not zero, and the product gathers the four. */
    groups_each<SLOTS>(share, [&](int slot) {
        uint32_t tops = (((bytes[slot] & 0x7f7f7f7f) + 0x7f7f7f7f) | bytes[slot]) & 0x80808080;
        selected += tops * 0x00204081 >> 28 << slot;
    });
    return selected;
}

/*
 * Each type is held exactly by one of four kinds of value, so that a kernel serves several:
 *
 *     float     float16, bfloat16, float32
 *     int32_t   bool, int8, int16, int32, uint8, uint16
 *     int64_t   int64, uint32, and the bits of uint64
 *     double    float64
 */

/* Turns the words of a type of up to 4 bytes into values. */
template <int SLOTS>
DEVICE_INLINE void narrow_values_decode(float (&values)[SLOTS], uint32_t (&words)[SLOTS],
                                        const share &share, uint32_t dtype, uint32_t size)
{
    if (size != 4) {
        words_unpack<2>(words, share);
        if (dtype == DTYPE_FLOAT16)
            slots_each<SLOTS>(share, [&](int slot) {
                words[slot] = __float_as_uint(float_from_half((uint16_t)words[slot]));
            });
        else
            slots_each<SLOTS>(share, [&](int slot) { words[slot] <<= 16; });
    }
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++)
        values[slot] = float_from_bits(words[slot]);
}

template <int SLOTS>
DEVICE_INLINE void narrow_values_decode(int32_t (&values)[SLOTS], uint32_t (&words)[SLOTS],
                                        const share &share, uint32_t dtype, uint32_t size)
{
    if (size != 4) {
        if (size == 2)
            words_unpack<2>(words, share);
        else
            words_unpack<1>(words, share);
        /* Each digit names the byte to take: 4 is a zero, and 8 + n the sign of byte n. */
        uint32_t bytes = dtype_is_unsigned(dtype) ? (size == 1 ? 0x4440 : 0x4410)
                                                  : (size == 1 ? 0x8880 : 0x9910);
        if (dtype == DTYPE_BOOL)
            slots_each<SLOTS>(share, [&](int slot) { words[slot] = min(words[slot] & 0xff, 1u); });
        else
            slots_each<SLOTS>(share, [&](int slot) {
                asm("prmt.b32 %0, %0, 0, %1;" : "+r"(words[slot]) : "r"(bytes));
            });
    }
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++)
        values[slot] = (int32_t)words[slot];
}

/*
 * Loads a share of the job's source, and returns one bit for each slot that lies in the row and
 * that the mask selects. The mask's loads fly beside the data's, unless the data alone fill half
 * of the registers.
 */
template <typename Value, int SLOTS>
DEVICE_INLINE uint32_t values_load(Value (&values)[SLOTS], const share &share, const launch &launch,
                                   const row_addresses &chunk)
{
    const job &job = launch.job;
    const cursor source = cursor_find(share, job.source, chunk.source);
    auto selection_read = [&] {
        return job.mask.dtype ? mask_read<SLOTS>(share, cursor_find(share, job.mask, chunk.mask))
                              : share_filled_bits(share);
    };
    if constexpr (sizeof(Value) == 8) {
        uint32_t selected = selection_read();
        uint64_t words[SLOTS];
        words_clear(words);
        if (std::is_integral_v<Value> && launch.source_size == 4)
            words_read<4>(words, share, source);
        else
            words_read<8>(words, share, source);
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            values[slot] = std::is_integral_v<Value> ? (Value)words[slot]
                                                     : (Value)double_from_bits(words[slot]);
        return selected;
    } else {
        uint32_t words[SLOTS], size = launch.source_size;
        if constexpr (std::is_same_v<Value, float>)
            size = size == 4 ? 4 : 2;
        words_clear(words);
        narrow_words_read(words, share, source, size);
        uint32_t selected = selection_read();
        narrow_values_decode(values, words, share, job.source.dtype, size);
        return selected;
    }
}

/* 64-bit integers as float64. The zeros of empty groups have the same bits in both. */
template <int SLOTS>
DEVICE_INLINE void integers_round(double (&doubles)[SLOTS], const int64_t (&values)[SLOTS],
                                  const share &share, uint32_t dtype)
{
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++)
        doubles[slot] = double_from_bits(values[slot]);
    if (dtype == DTYPE_UINT64)
        slots_each<SLOTS>(share, [&](int slot) { doubles[slot] = (double)(uint64_t)values[slot]; });
    else
        slots_each<SLOTS>(share, [&](int slot) { doubles[slot] = (double)values[slot]; });
}

template <typename Value>
DEVICE_INLINE bool either_is_nan(Value a, Value b)
{
    return value_fresh((uint32_t)((a != a) | (b != b))) != 0;
}

/* One bit for each NaN. They are rare, so the first look tests two values with each comparison. */
template <typename Value, int SLOTS>
DEVICE_INLINE uint32_t values_find_nans(const Value (&values)[SLOTS], const share &share)
{
    uint32_t nans = 0;
    bool any = false;
    groups_each<SLOTS>(share, [&](int slot) {
        const Value *x = &values[slot];
        any |= either_is_nan(x[0], x[1]) | either_is_nan(x[2], x[3]);
    });
    if (any)
        slots_each<SLOTS>(
            share, [&](int slot) { nans |= isnan(value_fresh(values[slot])) ? 1u << slot : 0; });
    return nans;
}

/* Clears the values that are not selected. */
template <typename Value, int SLOTS>
DEVICE_INLINE void values_select(Value (&values)[SLOTS], const share &share, uint32_t selected)
{
    if (selected == share_filled_bits(share))
        return;
    selected = value_fresh(selected);
    slots_each<SLOTS>(
        share, [&](int slot) { values[slot] = slot_is_among(slot, selected) ? values[slot] : 0; });
}

#endif
