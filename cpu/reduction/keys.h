/*
 * An element's key is a signed integer of the same size. The greatest key marks the maximum, or
 * else the minimum. The two zeros have the same key, and every NaN has the greatest.
 */
#ifndef CPU_REDUCTION_KEYS_H
#define CPU_REDUCTION_KEYS_H

#include "cpu/vector/elements.h"

struct key_maker {
    words flip, greatest, infinity;
};

INLINE struct key_maker key_maker_make(uint32_t size, uint32_t dtype, bool maximum)
{
    uint64_t sign = narrow_sign(size), flip = maximum                 ? 0
                                              : dtype_is_float(dtype) ? sign
                                                                      : UINT64_MAX;
    return (struct key_maker){narrow_splat(size, flip ^ (dtype_is_unsigned(dtype) ? sign : 0)),
                              narrow_splat(size, sign - 1),
                              narrow_splat(size, dtype_infinity(dtype))};
}

INLINE words key_make(uint32_t size, bool is_float, const struct key_maker *maker, words bits)
{
    words zero = {0}, flipped = bits ^ maker->flip, magnitude = bits & maker->greatest;
    if (!is_float)
        return flipped;
    words key = narrow_choose_if_greater(size, zero, flipped,
                                         narrow_subtract(size, zero, magnitude), magnitude);
    return narrow_choose_if_greater(size, magnitude, maker->infinity, maker->greatest, key);
}

/*
 * Finds the greatest key in each lane of up to 128 vectors. They enter from the last to the first,
 * so that an earlier one wins a tie.
 */
struct contest {
    words keys, winners;
    words numbers; /* of the winners' vectors; -1 until an element is selected */
    words next;
};

INLINE struct contest contest_start(uint32_t size, size_t vectors)
{
    return (struct contest){narrow_splat(size, narrow_sign(size)),
                            {0},
                            words_splat(-1),
                            narrow_splat(size, vectors - 1)};
}

/* If `selected` is given, only the elements where it holds take part. */
INLINE void contest_enter(uint32_t size, bool is_float, const struct key_maker *maker,
                          struct contest *contest, const char *bytes, const words *selected)
{
    words bits = *(const words *)bytes, key = key_make(size, is_float, maker, bits),
          best = contest->keys;
    if (selected) {
        words stays = narrow_greater(size, best, key) | ~*selected;
        contest->keys = words_choose(stays, best, key);
        contest->numbers = words_choose(stays, contest->numbers, contest->next);
        contest->winners = words_choose(stays, contest->winners, bits);
    } else {
        contest->keys = narrow_extreme(size, true, best, key);
        contest->numbers =
            narrow_choose_if_greater(size, best, key, contest->numbers, contest->next);
        contest->winners = narrow_choose_if_greater(size, best, key, contest->winners, bits);
    }
    contest->next = narrow_subtract(size, contest->next, narrow_splat(size, 1));
}

#endif
